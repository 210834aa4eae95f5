"""Models and pools that pass every range check, yet that no honest agent would send."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from peermf.agent.pooled.packing import pack_model, unpack_model
from peermf.learning.model import Model
from peermf.protocol.settings import ModelSettings
from support.pooled import ITEMS, REQUEST_ID, SETTINGS, core, peer, read_request

sizes = st.sampled_from([0.0, 1e-30, 1e-6, 1.0, 1e3, 1e6])
shapes = st.sampled_from(["random", "even", "one item", "last row"])


def matrix(shape, size, rows, columns):
    values = np.random.default_rng(0).uniform(-1, 1, (rows, columns))
    if shape == "even":
        values[:] = 1
    elif shape == "one item":
        values[:, 1:] = 0
    elif shape == "last row":
        values[:-1] = 0
    return (values * size).astype(np.float32)


models = st.builds(
    Model,
    factors=st.builds(matrix, shapes, sizes, st.just(SETTINGS.rank), st.just(ITEMS)),
    trust=st.builds(np.full, st.just(ITEMS), sizes, st.just(np.float32)),
    curvature=st.builds(lambda *form: matrix(*form, 1, ITEMS)[0], shapes, sizes),
    maturity=st.sampled_from([0.0, 0.5, 3.0, 1e15]),
    variance=sizes,
    clip=st.sampled_from([1e-6, 1.0, 1e6]),
    stiffness=sizes,
    overlap=st.sampled_from([0.0, 1.0]),
    members=sizes,
)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(models, shapes, sizes, st.sampled_from(["wmf", "bpr"]))
def test_no_forgery_stops_an_agent_from_serving_saving_or_calling(model, shape, size, loss):
    victim = core(0, settings=ModelSettings(rank=SETTINGS.rank, loss=loss))
    victim.holding.take(unpack_model(pack_model(model), SETTINGS.rank), 5, 5)
    for turn in range(2):
        assert np.isfinite(victim.recommend(3)[1]).all()
        request = victim.call(peer(1 + turn), 0.0)
        victim.abandon()
        assert read_request(request).pool
        victim._read(peer(1), request[len(REQUEST_ID) :])
        cycle = victim.cycle
        cycle.pool, cycle.members = matrix(shape, size, *cycle.pool.shape), 1e7
        victim._close(cycle, 0.0)
        victim.restore(victim.snapshot())

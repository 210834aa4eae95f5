"""A first model from public ratings, for `create --start-from`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from peermf.agent.pooled.packing import pack_model
from peermf.data.catalogue import Catalogue
from peermf.data.interactions import Interactions
from peermf.data.splits import positions_in
from peermf.learning.history import History
from peermf.learning.losses import LOSSES, Loss
from peermf.learning.model import TRAINED, Model, initial_model
from peermf.learning.pool import Bounds, anchor, contribute, pool_shape, read_sums
from peermf.learning.step import next_model
from peermf.protocol import codec
from peermf.protocol.errors import UserError
from peermf.protocol.settings import ModelSettings

CYCLES = 8
FEWEST_USERS = 20
# More would take minutes, and would leave a club's own ratings no weight.
MOST_USERS = 6000


def train_start(data: Interactions, catalogue: Catalogue, settings: ModelSettings) -> bytes:
    positions = positions_in(catalogue.ids, data.items).astype(np.intp)
    histories = []
    for items, strengths in data.by_user():
        known = positions[items] >= 0
        if known.any():
            histories.append(History(positions[items][known], strengths[known]))
    if len(histories) < FEWEST_USERS:
        raise UserError(
            f"--start-from needs at least {FEWEST_USERS} users who rated items of the catalogue, and has "
            f"{len(histories)}: its item ids must be the catalogue's"
        )
    model = train_centrally(histories[:: -(-len(histories) // MOST_USERS)], len(catalogue), settings)
    if settings.rule == "direct":
        return codec.pack_floats(model.factors.T)
    return codec.encode(
        pack_model(replace(model, maturity=max(model.maturity, TRAINED), cycles=0, members=0.0))
    )


def train_centrally(histories: Sequence[History], items: int, settings: ModelSettings) -> Model:
    """The pooled rule's own steps, on exact sums."""
    loss = LOSSES[settings.loss]
    model = initial_model(items, settings.rank, settings.initial_seed, loss.regulariser)
    for _ in range(CYCLES):
        model = _cycle(model, loss, histories)
    return model


def _cycle(model: Model, loss: Loss, histories: Sequence[History]) -> Model:
    rank, items = model.factors.shape
    pool = np.zeros(pool_shape(items, rank), np.float32)
    pool[:rank, :items] = len(histories) * anchor(model, loss)
    for history in histories:
        contribute(model, loss, history, Bounds()).add_to(pool, 1)
    return next_model(model, read_sums(pool, len(histories), len(histories), model, loss), loss)

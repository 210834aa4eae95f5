"""Who hears what, and what happens when a message is wrong."""

from collections import defaultdict

import numpy as np
import pytest
from pytest import approx

from peermf.grid.block import Block, State
from peermf.grid.files import cut
from peermf.grid.kernels import sums_width
from peermf.grid.local import complete_blocks, run_stage
from peermf.grid.talk import Send
from peermf.protocol.errors import Refusal
from peermf.protocol.grid import pack_ids
from support.grid import shape, stars

TRAIN = stars()[0]
WIDTH = sums_width(3)
COUNT = 9  # where a user's number of entries stands in the sums at rank 3


def overhear(settings):
    heard = defaultdict(list)
    outcome = complete_blocks(
        cut(TRAIN, settings),
        settings,
        watch=lambda sender, send: heard[sender, send.to].append(bytes(send.body)),
    )
    return heard, outcome


def user_sums(bodies):
    size = 8 * WIDTH * (len(TRAIN.users) + 1)
    return [np.frombuffer(body, "<i8").reshape(-1, WIDTH)[:-1] for body in bodies if len(body) == size]


def entries_per_user(settings):
    counts = np.bincount(cut(TRAIN, settings)[0, 0].user_index, minlength=len(TRAIN.users))
    return counts[np.argsort(TRAIN.users)]


@pytest.mark.parametrize("method", ["sums", "published"])
def test_blocks_talk_only_to_their_neighbours(method):
    settings = shape(3, 4, method=method, sweeps=3)
    heard, _ = overhear(settings)
    assert set(heard) == {(at, other) for at in settings.positions() for other in settings.neighbours(at)}


def test_the_last_of_two_blocks_reads_the_firsts_sums():
    settings = shape(1, 2, sweeps=1)
    (sums,) = user_sums(overhear(settings)[0][(0, 0), (0, 1)])
    assert np.corrcoef(sums[:, COUNT], entries_per_user(settings))[0, 1] == approx(1)


def test_a_block_in_between_sees_only_fresh_masks():
    settings = shape(1, 3, sweeps=2)
    (heard, outcome), (heard_again, again) = overhear(settings), overhear(settings)
    first, second = user_sums(heard[(0, 0), (0, 1)])
    for seen in (first, second - first, user_sums(heard_again[(0, 0), (0, 1)])[0] - first):
        assert abs(np.corrcoef(seen[:, COUNT], entries_per_user(settings))[0, 1]) < 0.5
        assert np.unpackbits(seen.view(np.uint8)).mean() == approx(0.5, abs=0.01)
    assert np.array_equal(outcome.completion.user_side, again.completion.user_side)


def spoiling(talk, number, spoil):
    action, sent = next(talk), 0
    while True:
        if isinstance(action, Send):
            action = Send(action.to, spoil(bytes(action.body))) if sent == number else action
            sent += 1
        try:
            action = talk.send((yield action))
        except StopIteration:
            return


@pytest.mark.parametrize(
    ("sender", "stage", "number", "spoil", "complaint"),
    [
        (0, 0, 0, lambda body: b"[1, 2", "list of ids"),
        (2, 0, 0, lambda body: pack_ids(["stranger"]), "lacks some"),
        (0, 0, 1, lambda body: bytes(32), "no usable key"),
        (0, 1, 0, lambda body: body[:-8], "not an array of shape"),
        (0, 1, 0, lambda body: bytes(len(body)), "corrupt"),
        (2, 1, 0, lambda body: np.full(len(body) // 8, np.nan).tobytes(), "non-finite"),
        (2, 1, 0, lambda body: np.full(len(body) // 8, 1e100).tobytes(), "too large"),
    ],
)
def test_a_bad_message_is_refused_and_changes_nothing(sender, stage, number, spoil, complaint):
    settings = shape(1, 3)
    blocks = {at: Block(settings, at, part, State(0)) for at, part in cut(TRAIN, settings).items()}
    for _ in range(stage):
        run_stage({at: block.next_stage() for at, block in blocks.items()})
    before = blocks[0, 1].state
    talks = {at: block.next_stage() for at, block in blocks.items()}
    talks[0, sender] = spoiling(talks[0, sender], number, spoil)
    with pytest.raises(Refusal, match=complaint):
        run_stage(talks)
    assert blocks[0, 1].state is before

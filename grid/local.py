"""Runs the agents of all blocks in this process."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass

from peermf.data.interactions import Interactions
from peermf.grid.block import Block, State
from peermf.grid.completion import Completion, assemble
from peermf.grid.files import cut
from peermf.grid.talk import Receive, Send, Talk
from peermf.protocol.grid import Body, GridSettings, Position

Watcher = Callable[[Position, Send], None]


@dataclass(frozen=True)
class Outcome:
    completion: Completion
    converged: bool
    costs: list[float]
    """At the start and after each sweep."""
    block_updates: int
    bytes_sent: int


def complete(data: Interactions, settings: GridSettings, seed: int = 0) -> Outcome:
    return complete_blocks(cut(data, settings), settings, seed)


def complete_blocks(
    parts: dict[Position, Interactions], settings: GridSettings, seed: int = 0, watch: Watcher | None = None
) -> Outcome:
    blocks = {at: Block(settings, at, parts[at], State(seed)) for at in settings.positions()}
    sent = 0
    while not blocks[0, 0].finished:
        sent += run_stage({at: block.next_stage() for at, block in blocks.items()}, watch)
    return outcome(blocks, sent)


def outcome(blocks: dict[Position, Block], bytes_sent: int) -> Outcome:
    first = blocks[0, 0]
    column = [blocks[row, 0].completion() for row in range(first.settings.rows)]
    row = [blocks[0, column].completion() for column in range(first.settings.columns)]
    updates = sum(block.state.fit.updates for block in blocks.values() if block.state.fit is not None)
    return Outcome(assemble(column, row), first.converged, first.costs, updates, bytes_sent)


def run_stage(talks: dict[Position, Talk[None]], watch: Watcher | None = None) -> int:
    """Carry messages until every block has ended its stage. Returns the bytes carried."""
    links: defaultdict[tuple[Position, Position], deque[Body]] = defaultdict(deque)
    waiting: dict[Position, Position] = {}
    # A stack: a large message is taken up at once, while it is in the cache and before more pile up.
    ready: list[tuple[Position, Body | None]] = [(position, None) for position in reversed(talks)]
    sent = 0
    while ready:
        here, body = ready.pop()
        try:
            while True:
                action = next(talks[here]) if body is None else talks[here].send(body)
                body = None
                if isinstance(action, Receive):
                    if not links[action.sender, here]:
                        waiting[here] = action.sender
                        break
                    body = links[action.sender, here].popleft()
                    continue
                sent += len(action.body)
                if watch is not None:
                    watch(here, action)
                if waiting.get(action.to) == here:
                    del waiting[action.to]
                    ready.append(action)
                else:
                    links[here, action.to].append(action.body)
        except StopIteration:
            pass
    assert not waiting, "blocks wait for each other"
    return sent

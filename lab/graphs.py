"""Who may talk to whom."""

import numpy as np
from numpy.typing import NDArray

from peermf.protocol.errors import UserError

Graph = list[list[int]]
"""Each agent's neighbours. Every edge is listed at both its ends."""


def random_graph(agents: int, density: float, seed: int) -> Graph:
    """Each pair of agents is joined with probability `density`."""
    if not 0 < density <= 1:
        raise UserError(f"density must be above 0 and at most 1, not {density}")
    random = np.random.default_rng([seed, agents])
    # One object for each number, shared by all the lists: a dense graph has millions of entries.
    numbers = list(range(agents))
    graph: Graph = [[] for _ in numbers]
    for agent in numbers:
        for other in np.flatnonzero(random.random(agent) < density).tolist():
            graph[agent].append(numbers[other])
            graph[other].append(agent)
    return _with_an_edge(graph)


def graph_from_edges(agents: int, edges: NDArray[np.int32]) -> Graph:
    neighbours: list[set[int]] = [set() for _ in range(agents)]
    for one, other in edges.tolist():
        if one != other:
            neighbours[one].add(other)
            neighbours[other].add(one)
    return _with_an_edge([sorted(group) for group in neighbours])


def _with_an_edge(graph: Graph) -> Graph:
    if not any(graph):
        raise UserError("the graph joins no two agents, so nothing can be exchanged")
    return graph

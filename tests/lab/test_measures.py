import numpy as np
import pytest

from peermf.data.generated import taste_groups
from peermf.lab import baselines, diagnostics
from peermf.lab.datasets import split_data
from peermf.lab.dmf import Dmf
from peermf.lab.graphs import graph_from_edges, random_graph
from peermf.lab.metrics import Ranking, accuracy
from peermf.learning.history import History
from peermf.protocol.errors import UserError


def ranked(*items):
    return Ranking(np.array(items, np.intp), np.zeros(len(items), np.float32))


def likes(*items):
    return History(np.array(items, np.intp), np.ones(len(items), np.float32))


def test_one_held_out_item_ranked_first():
    assert accuracy([ranked(*range(10))], [np.array([0])]) == pytest.approx((0.1, 1, 1))


def test_hits_are_discounted_and_cut_at_n():
    measured = accuracy([ranked(5, 1, 6, 2)], [np.array([1, 2, 3, 4])], count=3)
    assert measured == pytest.approx((1 / 3, 1 / 4, 0.63093 / 2.13093), rel=1e-4)


def test_an_empty_list_counts_but_a_user_without_test_items_does_not():
    held_out = [np.array([0]), np.array([0]), np.array([], np.intp)]
    assert accuracy([ranked(0), ranked(), ranked(0)], held_out) == pytest.approx((0.05, 0.5, 0.5))


def test_q_norm_counts_only_an_items_raters():
    factors = [np.full((3, 2), value, np.float32) for value in (1, 3, 50)]
    # Item 0's two rows each lie 1 from their mean in both factors; the other items have one rater.
    assert diagnostics.q_norm(factors, [likes(0, 1), likes(0), likes(2)]) == pytest.approx(4 / 2)


def test_training_losses():
    state = [np.ones(1, np.float32)], [np.array([[0], [2], [0], [2], [0]], np.float32)], [likes(3, 1)]
    assert diagnostics.wmf_loss(*state, confidence=3) == pytest.approx(2)
    assert diagnostics.bpr_loss(*state, np.random.default_rng(0)) == pytest.approx(1 / (1 + np.e**2))


def test_a_random_graph_is_undirected_and_has_its_density():
    graph = random_graph(300, 0.2, seed=0)
    edges = {(one, other) for one, group in enumerate(graph) for other in group}
    assert all(one != other and (other, one) in edges for one, other in edges)
    assert len(edges) / (300 * 299) == pytest.approx(0.2, abs=0.01)


def test_edge_lists_lose_loops_and_repeats():
    assert graph_from_edges(3, np.array([[0, 1], [1, 0], [2, 2]])) == [[1], [0], []]
    with pytest.raises(UserError, match="joins no two"):
        graph_from_edges(3, np.array([[2, 2]]))


@pytest.fixture(scope="module")
def split():
    return split_data(taste_groups(60)[0])


def test_popularity_ranks_unseen_items_by_their_raters(split):
    raters = np.bincount(split.train.item_index, minlength=split.items)
    for (items, _), history in zip(baselines.popularity(split), split.histories, strict=True):
        assert raters[items].tolist() == sorted(np.delete(raters, history.items), reverse=True)[:10]


@pytest.mark.parametrize("model", ["wmf", "bpr", "dmf"])
def test_learned_baselines_beat_popularity_on_planted_tastes(split, model):
    if model == "dmf":
        dmf = Dmf(split, None, rank=8, seed=0)
        dmf.run_until(200)
        rankings = dmf.rankings()
    else:
        rankings = baselines.central(split, model, rank=8)
    popular = accuracy(baselines.popularity(split), split.held_out)
    assert accuracy(rankings, split.held_out).precision > 1.8 * popular.precision

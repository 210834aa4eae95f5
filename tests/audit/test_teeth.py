"""The audit finds each known leak when its remedy is off, and much less when it is on."""

from dataclasses import replace

import numpy as np
import pytest

from peermf.lab.audit import listening, meddling, membership, prior, sums
from peermf.lab.audit.run import run_audit
from peermf.learning import noise
from peermf.learning.history import History
from support.audit import plan


@pytest.fixture(autouse=True)
def quicker(monkeypatch):
    monkeypatch.setattr(prior, "INVENTED_USERS", 60)
    monkeypatch.setattr(listening, "LONE_OBSERVERS", 6)
    monkeypatch.setattr(sums, "EVENTS", 3)
    monkeypatch.setattr(sums, "MOST_TRAINING_CYCLES", 7)


def neighbour(audited):
    return run_audit(audited, [1]).findings[0]


@pytest.mark.parametrize("loss", ["wmf", "bpr"])
def test_direct_gives_histories_and_vectors_away(loss):
    found = neighbour(plan(40, rule="direct", loss=loss))
    assert found.history_auc > 0.9
    assert found.vector_cosine > 0.9 > found.average_user_cosine


def test_pooled_without_masks_gives_histories_away():
    found = neighbour(plan(40, "masks"))
    assert found.history_auc > 0.9
    assert found.match_rate > 0.8


def test_the_defaults_keep_a_neighbour_within_the_bound(monkeypatch):
    monkeypatch.setattr(listening, "LONE_OBSERVERS", 20)  # with six, the standard error is half the margin
    assert neighbour(plan(60)).history_auc < 0.55


@pytest.mark.parametrize("case", [1, 3])
def test_no_estimator_finds_anything_under_overwhelming_noise(case):
    # One run has about 30 trials, so the best of its many estimators is off by 0.05 through luck alone.
    runs = (run_audit(replace(plan(60, mask_noise=1000), seed=seed), [case]) for seed in range(3))
    findings = [found for run in runs for found in run.findings]
    for name in set.intersection(*(set(found.estimators) for found in findings)):
        assert np.mean([found.estimators[name] for found in findings]) == pytest.approx(0.5, abs=0.04), name
    assert findings[0].estimators


def test_comparing_notes_beats_listening_alone_and_differences_beat_sums():
    alone, _, many = run_audit(plan(60, mask_noise=2), [1, 3]).findings
    assert many.history_auc > alone.history_auc + 0.1
    assert "differences between messages" in many.estimator


def test_a_long_watch_averages_away_masks_that_do_not_grow(monkeypatch):
    monkeypatch.setattr(noise, "TRAINING_CYCLES", 1)  # they grow at once, so a short watch is a long one
    (grown,) = listening.long_watch(plan(16, cycles=16, mask_noise=2), 16)
    (fixed,) = listening.long_watch(plan(16, "growing-masks", cycles=16, mask_noise=2), 16)
    assert fixed.history_auc > grown.history_auc + 0.04


@pytest.mark.parametrize(
    ("remedy", "scenario"), [("spacing", meddling.prober), ("no-hand-over", meddling.shutdown)]
)
def test_a_meddler_recovers_whole_contributions_without_the_remedy(remedy, scenario):
    assert scenario(plan(48, remedy))[0].history_auc > 0.85
    assert scenario(plan(48))[0].history_auc < 0.62


@pytest.mark.parametrize("scenario", [meddling.forger, meddling.size_liar])
def test_a_liar_gains_little(scenario):
    finding = scenario(plan(32))[0]
    assert finding.history_auc < 0.6
    assert finding.trials > 16
    assert scenario(plan(32, "masks"))[0].history_auc > 0.85


def test_sums_show_each_change_without_lasting_noise():
    noisy, exact = sums.changes(plan(40)), sums.changes(plan(40, "lasting-noise"))
    assert len(noisy) == 3
    for with_remedy, without in zip(noisy, exact, strict=True):
        assert without.history_auc > max(0.85, with_remedy.history_auc + 0.1)


def test_a_small_model_names_its_members_items_without_lasting_noise():
    exact = membership.ten_known_items(plan(48, "lasting-noise"))[0]
    noisy = membership.ten_known_items(plan(48))[0]
    assert exact.history_auc > exact.non_member_auc + 0.08
    assert noisy.history_auc < noisy.non_member_auc + 0.05


def test_long_histories_are_matched_to_their_shares_without_bounds(monkeypatch):
    monkeypatch.setattr(listening, "LONE_OBSERVERS", 20)

    def longest_matched(*without):
        audited, random = plan(60, *without, mask_noise=3), np.random.default_rng(0)
        long = [History(random.permutation(900)[:450], np.full(450, 2, np.float32)) for _ in range(6)]
        return neighbour(
            replace(audited, items=900, histories=[*audited.histories, *long])
        ).longest_match_rate

    assert longest_matched("bounds") > longest_matched() + 0.2

"""The soak itself takes twenty minutes. These show that it runs, and that its checks can fail."""

import json
import sys
from random import Random

import pytest

from peermf.lab.enrolment.seats import Population
from peermf.lab.soak.daemons import Daemons
from peermf.lab.soak.run import Outcome, Rater, Usage
from peermf.protocol.settings import ModelSettings
from support.commands import launch


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_short_soak_kills_and_loses_nothing():
    # Its verdict on growth means nothing after a few seconds, so the exit status is not checked.
    output, _ = launch("soak", "--minutes=0", "--agents=2", "--kill-every=0", "--json").communicate(
        timeout=300
    )
    figures = json.loads(output)
    assert figures["kills"] == 4 and figures["ratings_acknowledged"] >= 12 and figures["ratings_lost"] == 0


def test_a_lost_rating_is_noticed(tmp_path):
    daemons = Daemons(tmp_path, Population.generated(1), ModelSettings(), interval=1)
    rater = Rater(daemons, Random(0))
    assert rater.rate(0) and rater.rate(0)
    rater.check(0)
    assert rater.lost == 0
    daemons.ask(0, "undo")
    rater.check(0)
    assert rater.lost == 1


@pytest.mark.parametrize(
    "last, failures",
    [(Usage(81, 42), []), (Usage(90, 40), ["memory grew"]), (Usage(80, 50), ["descriptors grew"])],
)
def test_growth_in_any_one_agent_fails_the_soak(last, failures):
    steady = Usage(80, 40)
    assert Outcome(1, 1, 0, 0, 1, 0.3, 0.1, [steady, steady], [steady, last]).failures == failures

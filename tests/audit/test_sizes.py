"""Under `pooled`, what someone on the network sees does not depend on what anyone rated."""

import numpy as np
import pytest

from peermf.lab.simulator import Simulation
from peermf.learning.history import History
from peermf.protocol.settings import ModelSettings
from support.audit import plan


def traffic(histories, loss, rounds):
    """The time and size of every message, and what each agent's status would say at the end."""
    simulation = Simulation(histories, 300, ModelSettings(rank=6, loss=loss), seed=0)
    sent = []
    simulation.swarm.count = lambda body: sent.append((simulation.network.now, len(body)))
    simulation.run_until(rounds)
    return sent, [core.progress() for core in simulation.cores]


@pytest.mark.parametrize("loss", ["wmf", "bpr"])
def test_no_message_size_depends_on_what_a_person_rated(loss):
    others = plan(23).histories
    one_like = History(np.array([7]), np.ones(1, np.float32))
    many = History(np.arange(250), np.linspace(-1, 2, 250, dtype=np.float32))
    sent, progress = traffic([one_like, *others], loss, 80)
    assert progress[0].contributions >= 3
    assert traffic([many, *others], loss, 80) == (sent, progress)

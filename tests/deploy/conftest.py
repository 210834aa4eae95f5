from contextlib import ExitStack

import pytest

from support.compose import Project
from support.namespaces import Network
from support.wheel import ROOT


@pytest.fixture
def project(tmp_path):
    with ExitStack() as stack:
        network = stack.enter_context(Network())
        yield lambda file="docker-compose.yml": stack.enter_context(Project(ROOT / file, tmp_path, network))

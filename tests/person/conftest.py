import pytest

from support.person import Person


@pytest.fixture
def person(tmp_path):
    return Person(tmp_path / "state")

import logging

import pytest

from support.network import Club


@pytest.fixture
async def club():
    async with Club() as made:
        yield made


@pytest.fixture(autouse=True)
def no_survived_errors(caplog):
    """An error that a daemon would log and survive fails the test."""
    yield
    errors = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert not errors

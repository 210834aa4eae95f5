from pathlib import Path

import pytest


@pytest.fixture
def samples():
    return Path(__file__).parents[1] / "samples"


@pytest.fixture
def write(tmp_path):
    def write(content, name="file.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write

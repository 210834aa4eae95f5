import gzip
import zipfile

import polars as pl
import pytest

from peermf.data import limits
from peermf.data.datasets import read_interactions
from peermf.data.errors import DataError
from peermf.data.exports import read_export


@pytest.mark.parametrize("read", [read_interactions, read_export])
def test_an_archive_that_unpacks_too_far_is_refused(write, tmp_path, read):
    text = b"a,x,1\n" * 3_000_000
    with zipfile.ZipFile(tmp_path / "packed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("ratings.csv", text)
    for path in (tmp_path / "packed.zip", write(gzip.compress(text), "packed.gz")):
        with pytest.raises(DataError, match="over the limit of 16 MiB"):
            read(path)


def test_a_file_past_the_limit_is_refused_unread(write):
    path = write("")
    with path.open("wb") as file:
        file.truncate(limits.MAX_EXPORT_BYTES + 1)
    with pytest.raises(DataError, match="over the limit of 1,024 MiB"):
        read_export(path)


@pytest.mark.parametrize("key", ["ms_played", "track_metadata", "uts"])
def test_deep_json_is_refused(write, key):
    with pytest.raises(DataError, match="deeper than the limit"):
        read_export(write(f'[{{"{key}": {"[" * 100_000}'))


def test_a_cut_archive_is_named_as_damaged(samples, write):
    with pytest.raises(DataError, match="damaged"):
        read_export(write((samples / "spotify/my_spotify_data.zip").read_bytes()[:-40]))


def test_a_workbook_gets_advice(tmp_path):
    with zipfile.ZipFile(tmp_path / "ratings.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    with pytest.raises(DataError, match="save it as CSV"):
        read_interactions(tmp_path / "ratings.xlsx")


def test_a_small_parquet_file_of_countless_cells_is_refused(tmp_path):
    same = pl.repeat(True, 9_000_000)
    pl.select(user=same, item=same).write_parquet(tmp_path / "same.parquet", row_group_size=9_000_000)
    with pytest.raises(DataError, match="cells for a Parquet file"):
        read_interactions(tmp_path / "same.parquet")


def test_a_history_of_too_many_rows_is_refused(write):
    with pytest.raises(DataError, match="over the limit of 1,000,000 rows"):
        read_export(write("title\n" + "Heat\n" * (limits.MAX_ENTRIES + 1)))

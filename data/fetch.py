"""Public data sets, downloaded from their makers and checked by content."""

import http.client
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from peermf.data.catalogue_files import read_catalogue
from peermf.data.datasets import read_interactions
from peermf.data.errors import DataError
from peermf.data.limits import MAX_DATA_SET_BYTES, MAX_DOWNLOAD_BYTES
from peermf.data.sources import open_sources
from peermf.data.text import printable, quoted

MAKERS_SITE = "https://files.grouplens.org/datasets"
_TIMEOUT_SECONDS = 30
_EXTRAS = ("readme*", "links.csv", "user_friends.dat", "u?.base", "u?.test")

Progress = Callable[[int, int | None], None]
"""Takes the bytes so far and the bytes in all."""


class Terms(NamedTuple):
    licence: str
    citation: str


class Contents(NamedTuple):
    """What a data set holds, whatever its line ends, order of rows or packing."""

    ratings: int
    users: int
    items: int
    total: float | None = None
    """The sum of all values, where it is known."""


class DataSet(NamedTuple):
    archive: str
    ratings_file: str
    catalogue_file: str
    terms: Terms
    contents: Contents


_MOVIELENS = Terms(
    "For research, with acknowledgement. No commercial use"
    " and no redistribution without GroupLens' permission.",
    "F. M. Harper and J. A. Konstan. The MovieLens Datasets: History and Context. ACM TiiS 5(4), 2015.",
)
_SHAREABLE_MOVIELENS = _MOVIELENS._replace(
    licence="For research, with acknowledgement. No commercial use without GroupLens' permission."
    " May be redistributed under the same conditions."
)
_HETREC = Terms(
    "For non-commercial use. Commercial use needs Last.fm's consent.",
    "I. Cantador, P. Brusilovsky and T. Kuflik. 2nd Workshop on Information Heterogeneity and Fusion in"
    " Recommender Systems (HetRec 2011). RecSys 2011. Cite Last.fm too.",
)


def _movielens(name: str, extension: str, contents: Contents, terms: Terms = _MOVIELENS) -> DataSet:
    return DataSet(f"movielens/{name}.zip", f"ratings.{extension}", f"movies.{extension}", terms, contents)


DATA_SETS = {
    "ml-100k": DataSet(
        "movielens/ml-100k.zip", "u.data", "u.item", _MOVIELENS, Contents(100_000, 943, 1_682, 352_986)
    ),
    "ml-1m": _movielens("ml-1m", "dat", Contents(1_000_209, 6_040, 3_706, 3_582_313)),
    "ml-10m": _movielens("ml-10m", "dat", Contents(10_000_054, 69_878, 10_677)),
    "ml-20m": _movielens("ml-20m", "csv", Contents(20_000_263, 138_493, 26_744)),
    "ml-25m": _movielens("ml-25m", "csv", Contents(25_000_095, 162_541, 59_047)),
    "ml-latest-small": _movielens(
        "ml-latest-small", "csv", Contents(100_836, 610, 9_724, 353_083), _SHAREABLE_MOVIELENS
    ),
    "lastfm": DataSet(
        "hetrec2011/hetrec2011-lastfm-2k.zip",
        "user_artists.dat",
        "artists.dat",
        _HETREC,
        Contents(92_834, 1_892, 17_632, 69_183_975),
    ),
}


def find(name: str) -> DataSet:
    if name.lower() not in DATA_SETS:
        raise DataError(f"no data set is called {quoted(name)}; choose from {', '.join(DATA_SETS)}")
    return DATA_SETS[name.lower()]


def fetch(data_set: DataSet, folder: Path, site: str = MAKERS_SITE, progress: Progress | None = None) -> bool:
    """Put the data set in `folder`, whole or not at all. False if it was there already."""
    if (folder / data_set.ratings_file).exists():
        _check(data_set, folder, f"{folder}, which is left as it is,")
        return False
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DataError(f"{folder} is in use; choose a new or empty folder")
    url = f"{site.rstrip('/')}/{data_set.archive}"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".fetch-", dir=folder) as temporary:
        archive, unpacked = Path(temporary, Path(data_set.archive).name), Path(temporary, "files")
        _download(url, archive, progress)
        _unpack(data_set, archive, unpacked)
        _check(data_set, unpacked, url)
        # The ratings go last: their presence says that the rest is there.
        for file in sorted(unpacked.iterdir(), key=lambda file: file.name == data_set.ratings_file):
            file.rename(folder / file.name)
    return True


def _download(url: str, target: Path, progress: Progress | None) -> None:
    if not url.startswith(("https://", "http://")):
        raise DataError(f"{quoted(url)} is not an http or https address")
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as reply, target.open("wb") as file:
            if url.startswith("https:") and not reply.url.startswith("https:"):
                raise OSError("it redirects to an address without TLS")
            size = reply.length
            while piece := reply.read1(1 << 18):
                if max(size or 0, file.tell() + len(piece)) > MAX_DOWNLOAD_BYTES:
                    raise OSError(f"it is over the limit of {MAX_DOWNLOAD_BYTES >> 20:,} MiB")
                file.write(piece)
                if progress:
                    progress(file.tell(), size)
            if size is not None and file.tell() < size:
                raise OSError("the connection closed early")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DataError(printable(f"could not download {url}: {error}")) from None


def _unpack(data_set: DataSet, archive: Path, folder: Path) -> None:
    """Only expected files, by their bare names, so that no member can choose where it lands."""
    folder.mkdir()
    patterns = (data_set.ratings_file, data_set.catalogue_file, *_EXTRAS)
    with open_sources(archive, MAX_DATA_SET_BYTES) as sources:
        for source in sources:
            if any(map(Path(source.name).match, patterns)):
                (folder / source.path.name).write_bytes(source.read())


def _check(data_set: DataSet, folder: Path, origin: str) -> None:
    for name in (data_set.ratings_file, data_set.catalogue_file):
        if not (folder / name).is_file():
            raise DataError(f"{origin} does not hold {name}")
    data = read_interactions(folder / data_set.ratings_file)
    found = Contents(len(data), len(data.users), len(data.items), float(data.values.sum(dtype=float)))
    for name, actual, expected in zip(Contents._fields, found, data_set.contents, strict=True):
        if expected is not None and actual != expected:
            raise DataError(f"{origin} is not the published data set: {name} {actual:,}, not {expected:,}")
    if not set(data.items) <= set(read_catalogue(folder / data_set.catalogue_file).ids):
        raise DataError(f"{origin} is not the published data set: some rated items have no title")

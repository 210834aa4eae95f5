"""The files behind a path, be it a plain file, a gzip file, a zip archive or a folder."""

import gzip
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path, PurePath, PurePosixPath

from peermf.data import limits
from peermf.data.errors import DataError
from peermf.data.text import printable


@dataclass(frozen=True)
class Source:
    path: PurePath
    read: Callable[[], bytes]

    @property
    def name(self) -> str:
        return self.path.name.lower().removesuffix(".gz")

    def error(self, problem: str, place: str = "") -> DataError:
        return DataError(printable(f"{self.path}{', ' if place else ''}{place}: {problem}"))


def as_utf8(raw: bytes) -> bytes:
    """Text in UTF-8, with composed accents and no byte-order mark."""
    if raw.isascii():
        return raw
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup
    return unicodedata.normalize("NFC", text or "").encode()


def file_source(path: Path, max_bytes: int) -> Source:
    return Source(path, partial(_read_file, path, max_bytes))


@contextmanager
def open_sources(path: Path | str, max_bytes: int) -> Iterator[list[Source]]:
    """Nothing is read until it is asked for, and nothing is unpacked to disk."""
    path = Path(path)
    whole = file_source(path, max_bytes)
    if not path.exists():
        raise whole.error("no such file")
    if path.is_dir():
        files = list(islice((file for file in path.rglob("*") if file.is_file()), limits.MAX_FILES + 1))
        _check_count(whole, len(files))
        yield [file_source(file, max_bytes) for file in sorted(files) if _visible(file.relative_to(path))]
    elif _is_zip(path):
        with _unpacking(whole):
            archive = zipfile.ZipFile(path)
        with archive:
            yield _members(whole, archive, unpacked_limit(path.stat().st_size, max_bytes))
    else:
        yield [whole]


def pick(sources: list[Source], patterns: Sequence[str], path: Path, wanted: str) -> list[Source]:
    """The only file, or else those that match the first pattern that any does."""
    if len(sources) == 1:
        return sources
    for pattern in patterns:
        found = [source for source in sources if PurePath(source.name).match(pattern)]
        if found and len({source.path.parent for source in found}) == 1:
            return found
    raise DataError(f"{path}: cannot tell which of its {len(sources)} files holds {wanted}; name that file")


def _is_zip(path: Path) -> bool:
    # A pipe can be read only once.
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


def _visible(path: PurePath) -> bool:
    return not any(part.startswith((".", "__MACOSX")) for part in path.parts)


def _members(whole: Source, archive: zipfile.ZipFile, limit: int) -> list[Source]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    _check_count(whole, len(members))
    _check_size(whole, sum(member.file_size for member in members), limit)
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise whole.error("this is a spreadsheet's own format; save it as CSV")
    # zipfile cannot bound what the other methods unpack.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise whole.error("this archive uses an unusual compression method; unpack it first")

    def read(member: zipfile.ZipInfo) -> bytes:
        with _unpacking(whole), archive.open(member) as file:
            return file.read(member.file_size + 1)

    named = ((PurePosixPath(member.filename.replace("\\", "/").lstrip("/")), member) for member in members)
    found = [Source(whole.path / name, partial(read, member)) for name, member in named if _visible(name)]
    return sorted(found, key=lambda source: source.path)


def _read_file(path: Path, max_bytes: int) -> bytes:
    source, size = Source(path, bytes), path.stat().st_size
    _check_size(source, size, max_bytes)
    with path.open("rb") as file:
        packed = file.peek(2)[:2] == b"\x1f\x8b"
        if size and not packed:
            return file.read()
        limit = unpacked_limit(size, max_bytes) if size else max_bytes
        stream = gzip.GzipFile(fileobj=file) if packed else file
        pieces, total = [], 0
        with _unpacking(source):
            while piece := stream.read(1 << 20):
                pieces.append(piece)
                total += len(piece)
                _check_size(source, total, limit)
        return b"".join(pieces)


def unpacked_limit(packed_bytes: int, max_bytes: int) -> int:
    return min(max_bytes, max(limits.ALWAYS_UNPACKED_BYTES, limits.MAX_PACKING_RATIO * packed_bytes))


def _check_size(source: Source, size: int, limit: int) -> None:
    if size > limit:
        raise source.error(f"its contents are over the limit of {limit >> 20:,} MiB for this file")


def _check_count(source: Source, files: int) -> None:
    if files > limits.MAX_FILES:
        raise source.error(f"it holds more than the limit of {limits.MAX_FILES:,} files")


@contextmanager
def _unpacking(source: Source) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, OSError, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise source.error(f"the archive is damaged or locked ({error})") from None

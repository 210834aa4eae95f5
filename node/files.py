"""Small binary files that hold keys: versioned, private to their owner, written whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgpack
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.x509 import InvalidVersion

from peermf.protocol.errors import Refusal, UserError

FORMAT = 1
_CERTIFICATE_ERRORS = (InvalidSignature, InvalidVersion, UnsupportedAlgorithm)


def pack(kind: str, **fields: object) -> bytes:
    return msgpack.packb({"peermf": kind, "format": FORMAT, **fields})


@contextmanager
def unpacked(kind: str, blob: bytes, source: object) -> Iterator[dict[str, Any]]:
    """Whatever goes wrong in the block is the file's fault, and is reported as such."""
    try:
        fields = msgpack.unpackb(blob)
        if fields["peermf"] != kind:
            raise UserError(f"{source} is a peermf {fields['peermf']!a} file, where {kind!a} is needed")
        if fields["format"] != FORMAT:
            raise UserError(f"{source} was written by another version of peermf: upgrade to read it")
        yield fields
    except Refusal as refusal:
        raise UserError(f"{source} cannot be used: {refusal.detail}") from None
    except (ValueError, TypeError, KeyError, msgpack.UnpackException, *_CERTIFICATE_ERRORS):
        raise UserError(f"{source} is not a peermf {kind} file, or is damaged") from None


def write_private(path: Path, blob: bytes) -> None:
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")  # mode 0600
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(blob)
            file.flush()
            os.fsync(handle)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def check_new(*paths: Path) -> None:
    for path in paths:
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise UserError(f"cannot write {path}: {path.parent} is not a folder that you can write to")
        if path.exists():
            raise UserError(f"{path} already exists, and replacing it could lose a key: choose another name")

"""Imports an export into a state folder. A daemon does it in a child, to stay clear of the table library."""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path

from peermf.agent.library.history import PersonalHistory
from peermf.agent.library.view import Answer
from peermf.agent.store.database import StorageError
from peermf.agent.store.folder import StateFolder
from peermf.agent.store.membership import member_of
from peermf.data.errors import DataError
from peermf.node.saved_swarm import newest_swarm
from peermf.protocol.errors import UserError


def import_file(folder: StateFolder, file: Path, scale: float | None = None) -> Answer:
    from peermf.data.exports import read_export

    swarm = newest_swarm(member_of(folder), folder.records)
    return PersonalHistory(folder, swarm.catalogue).add(read_export(file, scale))


async def import_in_child(folder: StateFolder, file: Path, scale: float | None = None) -> Answer:
    pipe = asyncio.subprocess.PIPE
    # -P keeps the working folder's files from standing in for modules.
    child = await asyncio.create_subprocess_exec(sys.executable, "-Pm", __name__, stdin=pipe, stdout=pipe)
    try:
        output, _ = await child.communicate(json.dumps([str(folder.path), str(file), scale]).encode())
    finally:
        with suppress(ProcessLookupError):
            child.kill()
    if child.returncode:
        raise DataError(f"reading {file} ended abruptly (exit code {child.returncode})")
    answer: Answer = json.loads(output)
    if "error" in answer:
        raise (StorageError if answer["storage"] else DataError)(answer["error"])
    return answer


def _serve_parent() -> None:
    folder, file, scale = json.load(sys.stdin)
    try:
        answer = import_file(StateFolder(Path(folder)), Path(file), scale)
    except (UserError, DataError, OSError) as error:
        answer = {"error": str(error), "storage": isinstance(error, StorageError)}
    except ModuleNotFoundError as error:  # a small container image
        answer = {"error": f"reading a file needs {error.name}, which is not installed", "storage": False}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    _serve_parent()

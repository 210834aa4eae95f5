"""Child processes that take orders over a pipe and never outlive their launcher."""

import asyncio
import gc
import inspect
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Self

from threadpoolctl import threadpool_limits

from peermf.node import heap, service
from peermf.protocol.errors import UserError


class Workers:
    """Each child builds one object, and runs the methods that it is asked to inside an event loop."""

    def __init__(self, preload: Sequence[str]) -> None:
        # The fork server imports `preload` once and has seen no data: a child knows only what it is sent.
        self._context: Any = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
        self._context.set_forkserver_preload(["peermf.cli.main", __name__, *preload])
        self._processes: list[BaseProcess] = []
        self._pipes: list[Connection] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            process.kill()
        for process, pipe in zip(self._processes, self._pipes, strict=True):
            process.join()
            pipe.close()

    def add(self, build: Callable[..., object], *arguments: object) -> int:
        ours, theirs = self._context.Pipe()
        process = self._context.Process(target=_work, args=(theirs, build, arguments), daemon=True)
        try:
            process.start()
        except (EOFError, ConnectionError):
            raise UserError("a process of the swarm ended while it was starting") from None
        theirs.close()
        self._processes.append(process)
        self._pipes.append(ours)
        return len(self._pipes) - 1

    def ask(self, workers: Sequence[int], method: str, *arguments: object) -> list[Any]:
        """The workers run the method side by side."""
        try:
            for worker in workers:
                self._pipes[worker].send((method, arguments))
            answers = [self._pipes[worker].recv() for worker in workers]
        except (EOFError, ConnectionError):
            raise self._lost() from None
        for answer in answers:
            if isinstance(answer, UserError):
                raise answer
        return answers

    def pause(self, seconds: float) -> None:
        """Sleeps, but notices at once if a worker dies."""
        if wait([process.sentinel for process in self._processes], seconds):
            raise self._lost()

    def _lost(self) -> UserError:
        wait([process.sentinel for process in self._processes], 5)
        code = next(filter(None, (process.exitcode for process in self._processes)), None)
        hint = "; the system may have run out of memory" if code == -9 else ""
        return UserError(f"a process of the swarm ended with status {code}{hint}")


class _FatalErrors(logging.Handler):
    """A daemon survives its own bugs, but a measurement that did would be worthless."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)
        os._exit(1)


def _work(pipe: Connection, build: Callable[..., object], arguments: tuple[object, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the launcher's to handle
    threading.Thread(target=_die_with_launcher, daemon=True).start()
    gc.freeze()  # or collections would touch, and so copy, every page shared with the other children
    threadpool_limits(1)
    heap.reuse_freed_memory()
    gc.set_threshold(20_000)
    logging.basicConfig(level=logging.ERROR, handlers=[_FatalErrors()], force=True)
    service.run(_obey(pipe, build, arguments))


def _die_with_launcher() -> None:
    launcher = multiprocessing.parent_process()
    assert launcher is not None
    launcher.join()
    os._exit(1)


async def _obey(pipe: Connection, build: Callable[..., object], arguments: tuple[object, ...]) -> None:
    servant = None
    while True:
        try:
            method, values = await asyncio.to_thread(pipe.recv)
        except (EOFError, ConnectionError):
            os._exit(1)
        try:
            servant = servant or build(*arguments)
            answer = getattr(servant, method)(*values)
            answer = await answer if inspect.isawaitable(answer) else answer
        except (UserError, OSError) as error:
            answer = UserError(str(error))
        pipe.send(answer)

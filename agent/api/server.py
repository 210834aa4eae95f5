"""Serves the API and the page on loopback."""

import asyncio
import json
import secrets
import shutil
import socket
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from aiohttp.http import HttpVersion11
from aiohttp.web_exceptions import (
    HTTPBadRequest,
    HTTPError,
    HTTPInsufficientStorage,
    HTTPMethodNotAllowed,
    HTTPNotFound,
    HTTPRequestEntityTooLarge,
)
from aiohttp.web_request import BaseRequest
from aiohttp.web_response import Response, json_response
from aiohttp.web_server import Server

from peermf.agent.api import PREFIX, guard
from peermf.agent.library import requests
from peermf.agent.library.importer import import_in_child
from peermf.agent.library.service import OPERATIONS, Library
from peermf.agent.store.database import StorageError
from peermf.agent.store.folder import ApiAddress
from peermf.data.errors import DataError
from peermf.protocol.errors import UserError

LOOPBACK = "127.0.0.1"
USUAL_PORT = 7450
MAX_REQUEST_BYTES = 16 << 10
MAX_UPLOAD_BYTES = 512 << 20
PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
BACKLOG = 128
SHUTDOWN_SECONDS = 2
READ, WRITE = ("GET", "HEAD"), ("POST",)


class _Route(NamedTuple):
    handle: Callable[[BaseRequest], Awaitable[Response]]
    methods: tuple[str, ...]
    public: bool = False


@asynccontextmanager
async def serving(library: Library, port: int | None) -> AsyncIterator[ApiAddress]:
    """The token is new at every start, so one that a browser kept is no use to the port's next owner."""
    token = secrets.token_urlsafe(32)
    loop = asyncio.get_running_loop()
    server = Server(
        _Site(library, token).respond,
        request_factory=partial(BaseRequest, loop=loop, client_max_size=MAX_REQUEST_BYTES),
        access_log=None,
    )
    with _listen(port) as listener:
        accepting = await loop.create_server(server, sock=listener, backlog=BACKLOG)
        try:
            yield ApiAddress(f"http://{LOOPBACK}:{listener.getsockname()[1]}", token)
        finally:
            accepting.close()
            await asyncio.sleep(0)  # so that requests already accepted can begin
            server.pre_shutdown()
            await server.shutdown(SHUTDOWN_SECONDS)


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise UserError(
            f"cannot serve the page on port {port}: {error.strerror}; change --api-port"
        ) from None


class _Site:
    """Routes by a table: aiohttp's application and router would cost a daemon 1.4 MB."""

    def __init__(self, library: Library, token: str) -> None:
        self._token = token
        self._routes = {PREFIX + "import": _Route(partial(_upload, library, asyncio.Lock()), WRITE)}
        for name, operation in OPERATIONS.items():
            methods = WRITE if operation.changes else READ + WRITE
            self._routes[PREFIX + name] = _Route(partial(_perform, library, name), methods)
        for file in files("peermf.agent").joinpath("page").iterdir():
            if kind := PAGE_TYPES.get(Path(file.name).suffix):
                path = "/" + file.name.removesuffix("index.html")
                self._routes[path] = _Route(partial(_page, file.read_bytes(), kind), READ, public=True)

    async def respond(self, request: BaseRequest) -> Response:
        try:
            response = await self._serve(request)
        except HTTPError as error:
            response = json_response({"error": error.text}, status=error.status)
            response.headers.extend((k, v) for k, v in error.headers.items() if k not in response.headers)
        except (UserError, DataError, OSError) as error:
            response = json_response({"error": str(error)}, status=_status_of(error))
        response.headers.update(guard.HEADERS)
        return response

    async def _serve(self, request: BaseRequest) -> Response:
        route = self._routes.get(request.rel_url.path_safe)
        guard.check_host(request)
        if not (route and route.public and request.method in route.methods):
            guard.check_caller(request, self._token)
        if route is None:
            raise HTTPNotFound
        if request.method not in route.methods:
            raise HTTPMethodNotAllowed(request.method, route.methods)
        # curl waits for this before it sends a large file.
        if request.version == HttpVersion11 and request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0  # the reply itself has not begun
        return await route.handle(request)


def _status_of(error: Exception) -> int:
    if isinstance(error, StorageError | OSError):
        return HTTPInsufficientStorage.status_code
    return (HTTPNotFound if isinstance(error, requests.UnknownItem) else HTTPBadRequest).status_code


async def _page(body: bytes, kind: str, request: BaseRequest) -> Response:
    return Response(body=body, content_type=kind, charset="utf-8")


async def _perform(library: Library, name: str, request: BaseRequest) -> Response:
    body = await request.read()
    try:
        fields = json.loads(body) if body else dict(request.query)
    except (ValueError, RecursionError):
        raise UserError("the body is not JSON") from None
    return json_response(await library.perform(name, fields))


async def _upload(library: Library, one_at_a_time: asyncio.Lock, request: BaseRequest) -> Response:
    upload = requests.checked(requests.Upload, dict(request.query))
    _check_size(request.content_length or 0)
    async with one_at_a_time:
        # Within the private folder: an export holds much that is not kept, such as addresses.
        library.folder.uploads.mkdir(mode=0o700, exist_ok=True)
        file = Path(tempfile.mkdtemp(dir=library.folder.uploads), upload.name)
        try:
            with await asyncio.to_thread(file.open, "wb") as out:
                async for chunk in request.content.iter_any():
                    _check_size(out.tell() + len(chunk))
                    out.write(chunk)
            return json_response(await import_in_child(library.folder, file, upload.scale))
        except DataError as error:
            raise DataError(str(error).replace(str(file), upload.name)) from None
        finally:
            shutil.rmtree(library.folder.uploads, ignore_errors=True)


def _check_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        text = f"an upload is at most {MAX_UPLOAD_BYTES >> 20} MiB; use `peermf import`"
        raise HTTPRequestEntityTooLarge(MAX_UPLOAD_BYTES, size, text=text)

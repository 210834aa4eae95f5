"""Serves the API and the page on loopback."""

import asyncio
import json
import secrets
import shutil
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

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


@asynccontextmanager
async def serving(library: Library, port: int | None) -> AsyncIterator[ApiAddress]:
    """The token is new at every start, so one that a browser kept is no use to the port's next owner."""
    token = secrets.token_urlsafe(32)
    runner = web.AppRunner(_application(library, token), access_log=None, shutdown_timeout=2)
    with _listen(port) as listener:
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            yield ApiAddress(f"http://{LOOPBACK}:{listener.getsockname()[1]}", token)
        finally:
            await runner.cleanup()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise UserError(
            f"cannot serve the page on port {port}: {error.strerror}; change --api-port"
        ) from None


def _application(library: Library, token: str) -> web.Application:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            guard.check_host(request)
            if request.match_info.route.resource not in public:
                guard.check_caller(request, token)
            response = await handler(request)
        except web.HTTPError as error:
            response = web.json_response({"error": error.text}, status=error.status)
            response.headers.extend((k, v) for k, v in error.headers.items() if k not in response.headers)
        except (UserError, DataError, OSError) as error:
            response = web.json_response({"error": str(error)}, status=_status_of(error))
        response.headers.update(guard.HEADERS)
        return response

    app = web.Application(middlewares=[guarded], client_max_size=MAX_REQUEST_BYTES)
    for name, operation in OPERATIONS.items():
        app.router.add_post(PREFIX + name, partial(_perform, library, name))
        if not operation.changes:
            app.router.add_get(PREFIX + name, partial(_perform, library, name))
    app.router.add_post(PREFIX + "import", partial(_upload, library, asyncio.Lock()))
    public = set()
    for file in files("peermf.agent").joinpath("page").iterdir():
        if kind := PAGE_TYPES.get(Path(file.name).suffix):
            path = "/" + file.name.removesuffix("index.html")
            public.add(app.router.add_get(path, partial(_page, file.read_bytes(), kind)).resource)
    return app


def _status_of(error: Exception) -> int:
    if isinstance(error, StorageError | OSError):
        return web.HTTPInsufficientStorage.status_code
    return (web.HTTPNotFound if isinstance(error, requests.UnknownItem) else web.HTTPBadRequest).status_code


async def _page(body: bytes, kind: str, request: web.Request) -> web.Response:
    return web.Response(body=body, content_type=kind, charset="utf-8")


async def _perform(library: Library, name: str, request: web.Request) -> web.Response:
    body = await request.read()
    try:
        fields = json.loads(body) if body else dict(request.query)
    except (ValueError, RecursionError):
        raise UserError("the body is not JSON") from None
    return web.json_response(await library.perform(name, fields))


async def _upload(library: Library, one_at_a_time: asyncio.Lock, request: web.Request) -> web.Response:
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
            return web.json_response(await import_in_child(library.folder, file, upload.scale))
        except DataError as error:
            raise DataError(str(error).replace(str(file), upload.name)) from None
        finally:
            shutil.rmtree(library.folder.uploads, ignore_errors=True)


def _check_size(size: int) -> None:
    if size > MAX_UPLOAD_BYTES:
        text = f"an upload is at most {MAX_UPLOAD_BYTES >> 20} MiB; use `peermf import`"
        raise web.HTTPRequestEntityTooLarge(MAX_UPLOAD_BYTES, size, text=text)

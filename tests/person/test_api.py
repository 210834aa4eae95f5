import asyncio
import io
import re
import sys
from pathlib import Path

import aiohttp
import pytest

from peermf.agent.api import server
from peermf.agent.daemon import Daemon
from peermf.agent.library.service import OPERATIONS
from peermf.data.catalogue import Catalogue
from peermf.protocol.errors import UserError
from support.network import local
from support.person import Person


class Api:
    def __init__(self, session, address):
        self.session, self.address = session, address

    async def __call__(self, path, method="POST", headers=None, **options):
        headers = {"Authorization": f"Bearer {self.address.token}"} | (headers or {})
        url = f"{self.address.url}/api/v1/{path}"
        async with self.session.request(method, url, headers=headers, **options) as response:
            assert "Access-Control-Allow-Origin" not in response.headers
            return response.status, await response.json()

    async def seen(self):
        return [row["item"] for row in (await self("history", "GET"))[1]["items"]]


@pytest.fixture
def person(tmp_path):
    return Person(
        tmp_path / "state", Catalogue(["42", "tt1", "007"], ["Answer", "One", "Spy"]), trained=False
    )


@pytest.fixture
async def api(person):
    async with (
        Daemon(person.folder, local(), api_port=0).running() as address,
        aiohttp.ClientSession() as session,
    ):
        yield Api(session, address)


async def test_an_id_may_be_a_number_or_a_string_and_an_unknown_one_is_named(api):
    as_number = await api("rate", json={"item": 42, "rating": 4})
    assert as_number == await api("rate", json={"item": "42", "rating": 4})
    assert as_number == (
        200,
        {"item": "42", "title": "Answer", "seen": True, "rating": 4, "plays": None, "liked": True},
    )
    assert await api("similar", json={"item": 42}) == await api("similar?item=42", "GET")
    assert await api("similar", json={"item": "nope"}) == (404, {"error": "unknown item 'nope'"})
    assert (await api("similar", json={"item": 7}))[0] == 404


async def test_every_operation_needs_the_token(api):
    for path in [*OPERATIONS, "import", "other"]:
        for offered in ("", "Bearer wrong", "Bearer é", api.address.token):
            assert (await api(path, headers={"Authorization": offered}))[0] == 401


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://example.org"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "example.org"},
        {"Host": "localhost.example.org", "Origin": "http://localhost.example.org"},
    ],
)
async def test_another_site_is_refused_even_with_the_token(api, headers):
    assert (await api("rate", json={"item": 42, "rating": 4}, headers=headers))[0] == 403
    assert await api.seen() == []


async def test_bad_requests_get_a_reason_and_change_nothing(api):
    for path, options, status, reason in [
        ("rate", {"data": b"{"}, 400, "not JSON"),
        ("rate", {"data": b"\xff\x00\xfe"}, 400, "not JSON"),
        ("rate", {"data": b"[" * 10_000}, 400, "not JSON"),
        ("rate", {"data": b" " * 20_000}, 413, "size"),
        ("rate", {"json": []}, 400, "the request"),
        ("rate", {"json": {"item": 42}}, 400, "rating"),
        ("rate", {"json": {"item": 42, "rating": 4, "stars": 4}}, 400, "stars"),
        ("rate", {"data": b'{"item": 42, "rating": NaN}'}, 400, "finite"),
        ("rate", {"json": {"item": "\ud800", "rating": 4}}, 400, "item"),
        ("rate?item=42&rating=4", {"method": "GET"}, 405, "Not Allowed"),
        ("nowhere", {}, 404, "Not Found"),
        ("nowhere", {"headers": {"Authorization": ""}}, 401, "token"),
        ("recommend?count=-1", {"method": "GET"}, 400, "count"),
        ("recommend?count=1001", {"method": "GET"}, 400, "1000"),
        ("import?name=../agent.sqlite3", {"data": b"item\n42\n"}, 400, "name"),
        ("import?name=..", {"data": b"item\n42\n"}, 400, "name"),
    ]:
        got, answer = await api(path, **options)
        assert (got, reason in answer["error"]) == (status, True), (path, answer)
    assert await api.seen() == []


async def test_an_upload_is_imported_and_the_file_is_not_kept(api, person):
    status, report = await api("import?name=mine.csv", data=b"item,rating,note\n007,5,my diary\nx,1,\n")
    assert (status, report["matched"], len(report["unmatched"])) == (200, 1, 1)
    assert await api.seen() == ["007"]
    assert b"my diary" not in person.stored_bytes()
    status, answer = await api("import?name=mine.csv", data=b"item,rating\n42,nan\n")
    assert status == 400 and re.match(r"mine\.csv.*line 2", answer["error"])


async def test_an_upload_that_waits_for_leave_to_continue_gets_it(api):
    async with asyncio.timeout(60):
        assert (await api("import?name=mine.csv", data=b"item,rating\n007,5\n", expect100=True))[0] == 200


async def test_an_upload_over_the_limit_is_refused_while_it_streams(api, person, monkeypatch):
    async def chunks():
        yield b"x" * 1001

    monkeypatch.setattr(server, "MAX_UPLOAD_BYTES", 1000)
    for body in (chunks(), io.BytesIO(b"x" * 1001)):
        assert (await api("import?name=big.csv", data=body))[0] == 413
    assert not person.folder.uploads.exists()


async def test_a_change_by_another_process_shows_in_the_next_answer(api, person):
    assert await api.seen() == []
    await asyncio.to_thread(person.import_text, "item,rating\ntt1,5\n")
    assert await api.seen() == ["tt1"]


async def test_overlapping_ratings_are_all_kept(api):
    await asyncio.gather(
        *(api("rate", json={"item": item, "rating": 3}) for item in ("42", "tt1", "007") * 5)
    )
    assert sorted(await api.seen()) == ["007", "42", "tt1"]


@pytest.mark.skipif(sys.platform != "linux", reason="reads the kernel's table of sockets")
async def test_it_listens_on_loopback_only(api):
    port = int(api.address.url.rpartition(":")[2])
    table = await asyncio.to_thread(Path("/proc/net/tcp").read_text)
    assert re.findall(rf"(\w+):{port:04X} 0+:0+ 0A", table) == ["0100007F"]


async def test_a_named_port_that_is_taken_is_an_error(api, tmp_path):
    other = Person(tmp_path / "other", trained=False)
    with pytest.raises(UserError, match="--api-port"):
        async with Daemon(other.folder, local(), api_port=int(api.address.url.rpartition(":")[2])).running():
            pass


def test_the_docs_describe_every_operation():
    page = (Path(__file__).parents[2] / "docs/local-api.md").read_text(encoding="utf-8")
    rows = dict(re.findall(r"^\| `(?:GET|POST) (\w+)` \|(.*?)\|", page, re.M))
    assert set(rows) == {*OPERATIONS, "import"}
    for name, operation in OPERATIONS.items():
        assert set(re.findall(r"`(\w+)`", rows[name])) == set(operation.request.model_fields)

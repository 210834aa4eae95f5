import json
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from typer.testing import CliRunner

from peermf.cli.commands.fetch import app
from peermf.data import fetch
from peermf.data.errors import DataError


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command against a local site, on which ml-100k is the small sample."""
    small = fetch.DATA_SETS["ml-100k"]._replace(contents=fetch.Contents(7, 3, 5, 22))
    monkeypatch.setitem(fetch.DATA_SETS, "ml-100k", small)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        options = ["--to", str(tmp_path / "out"), "--mirror", f"http://127.0.0.1:{server.server_port}"]
        yield lambda *words: CliRunner().invoke(app, [*words, *options], catch_exceptions=False)
        server.shutdown()


@pytest.fixture
def publish(tmp_path, samples):
    def publish(change=bytes):
        (tmp_path / "movielens").mkdir()
        with zipfile.ZipFile(tmp_path / "movielens/ml-100k.zip", "w") as archive:
            archive.writestr("ml-100k/u.data", change((samples / "movielens/ml-100k/u.data").read_bytes()))
            archive.write(samples / "movielens/ml-100k/u.item", "ml-100k/u.item")
            archive.writestr("../../README", "terms")
            archive.writestr("ml-100k/README", "terms")
            archive.writestr("ml-100k/mku.sh", "")

    return publish


def test_fetch_shows_the_licence_and_keeps_only_the_data(run, publish, tmp_path):
    publish(lambda text: text.replace(b"\n", b"\r\n"))
    assert "No commercial use" in run("ml-100k").stdout
    files = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*") if path.is_file()}
    assert files == {
        "movielens/ml-100k.zip",
        *(f"out/ml-100k/{name}" for name in ("u.data", "u.item", "README")),
    }
    assert json.loads(run("ml-100k", "--json").stdout)["downloaded"] is False


def test_other_contents_are_refused_and_leave_nothing(run, publish, tmp_path):
    publish(lambda text: text.replace(b"\t5\t", b"\t4\t"))
    with pytest.raises(DataError, match="not the published data set"):
        run("ml-100k")
    assert not list((tmp_path / "out/ml-100k").iterdir())


def test_an_oversized_download_is_refused(run, publish, monkeypatch):
    publish()
    monkeypatch.setattr(fetch, "MAX_DOWNLOAD_BYTES", 100)
    with pytest.raises(DataError, match="over the limit"):
        run("ml-100k")


def test_a_folder_in_use_is_left_alone(run, tmp_path):
    (tmp_path / "out/ml-100k/notes").mkdir(parents=True)
    with pytest.raises(DataError, match="in use"):
        run("ml-100k")


@pytest.mark.parametrize(("name", "message"), [("ml-1m", "404"), ("nope", "choose from ml-100k")])
def test_what_is_not_there_is_named(run, name, message):
    with pytest.raises(DataError, match=message):
        run(name)

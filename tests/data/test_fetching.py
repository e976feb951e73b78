import random
import shutil
import subprocess
import threading
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from seldbench.data import fetching
from seldbench.storage import file_digest

pytestmark = pytest.mark.skipif(not shutil.which("zip"), reason="needs the zip program, to make real split archives")


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.glob("*/**/*") if path.is_file()}


@pytest.fixture
def published(tmp_path, monkeypatch):
    root, rng = tmp_path / "published", random.Random(0)
    for name in fetching.ARCHIVES:
        (root / name).mkdir(parents=True)
        is_split = len(fetching.ARCHIVES[name]) > 1
        for clip in range(3):
            (root / name / f"mix{clip}").write_bytes(rng.randbytes(50_000 if is_split else 100) + bytes(9999))
        subprocess.run(["zip", "-qr", *["-s", "64k"] * is_split, name, name], cwd=root, check=True)
    checksums = {
        name: {part: file_digest(root / f"{name}.{part}") for part in parts}
        for name, parts in fetching.ARCHIVES.items()
    }
    monkeypatch.setattr(fetching, "ARCHIVES", checksums)
    monkeypatch.setattr(fetching, "_AUDIO_BYTES", 1000)
    monkeypatch.setattr(fetching.time, "sleep", lambda seconds: None)
    return root


@pytest.fixture
def server(published):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:].partition("?")[0]
            server.requests.append(name)
            content, mishap = (published / name).read_bytes(), server.mishaps.get(name, [])[:1]
            del server.mishaps.get(name, [])[:1]
            self.send_response(503 if mishap == ["busy"] else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[:99] if mishap == ["cut"] else content[::-1] if mishap == ["wrong"] else content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.mishaps = [], {}
        threading.Thread(target=partial(server.serve_forever, 0.01), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(seldbench, server):
    return partial(seldbench, "data", "fetch", "data", "--url", f"http://127.0.0.1:{server.server_port}")


@pytest.mark.parametrize(("audio", "kinds"), [("foa", "foa"), ("MIC", "mic"), ("both", "foa mic"), ("none", "")])
def test_split_archives_unpack_to_what_was_packed(fetch, published, audio, kinds):
    result = fetch("--audio", audio)
    wanted = {
        path: content
        for path, content in contents(published).items()
        if str(path).startswith(("metadata", *kinds.split()))
    }
    assert (result.exit_code, contents(Path("data")), "CC BY-NC 4.0" in result.stderr) == (0, wanted, True)


def test_mishaps_are_retried_and_nothing_finished_is_fetched_twice(fetch, server, published):
    server.mishaps = {"foa_dev.z01": ["cut", "busy", "wrong"], "foa_dev.zip": ["wrong"] * 5}
    result = fetch()
    assert (result.exit_code, "foa_dev.zip could not be downloaded" in result.stderr, "checksum" in result.stderr) == (
        2,
        True,
        True,
    )
    assert sorted(path.name for path in Path("data").glob("[ft]*")) == ["foa_dev.z01", "foa_dev.z02"]
    server.requests.clear()
    assert [fetch().exit_code, fetch().exit_code, server.requests] == [0, 0, ["foa_dev.zip", "foa_eval.zip"]]
    assert contents(Path("data")).items() <= contents(published).items()


def test_archives_on_disk_are_used_and_never_removed(fetch, server, published):
    assert (fetch("--archives", published).exit_code, server.requests) == (0, [])
    (published / "mic_dev.z02").write_text("mine")
    assert "mic_dev.z02 does not have the published checksum" in fetch("--archives", published, "--audio", "mic").stderr
    assert (published / "mic_dev.z02").read_text() == "mine"


def test_a_folder_that_is_there_is_left_alone(fetch):
    Path("data/foa_dev").mkdir(parents=True)
    Path("data/foa_dev/mix0").write_text("mine")
    assert (fetch().exit_code, Path("data/foa_dev/mix0").read_text()) == (0, "mine")


def test_too_little_space_stops_it_before_any_download(fetch, server, monkeypatch):
    monkeypatch.setattr(fetching, "_AUDIO_BYTES", 10**15)
    assert ("GB free" in fetch().stderr, server.requests) == (True, [])


@pytest.mark.parametrize("name", ["metadata_dev/../../out", "metadata_dev\\..\\..\\out", "/out", "C:out"])
def test_nothing_lands_outside_the_target(fetch, published, tmp_path, name):
    with zipfile.ZipFile(published / "metadata_dev.zip", "a") as archive:
        archive.writestr(name, "text")
    fetching.ARCHIVES["metadata_dev"]["zip"] = file_digest(published / "metadata_dev.zip")
    assert "would land outside" in fetch().stderr
    assert not [*tmp_path.rglob("*out"), *contents(Path("data"))]

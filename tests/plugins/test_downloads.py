"""Downloads, from a server on loopback."""

import hashlib
import io
import json
import threading
import time
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness_plugins.corpus import crowdspeech, downloads, uci

import harness


def zipped(members, text="0 25000 two"):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for member in members:
            archive.writestr(member, text)
    return buffer.getvalue()


@pytest.fixture
def server(monkeypatch):
    """Serves `files`. Each of `faults` spoils one answer."""
    state = SimpleNamespace(files={}, faults=[], agents=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.agents.append(self.headers["User-Agent"])
            body, fault = state.files.get(self.path[1:]), state.faults.pop(0) if state.faults else None
            self.send_response(429 if fault == "busy" else 200 if body else 404)
            self.send_header("Retry-After", "1")
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            self.wfile.write((body or b"")[: 10 if fault == "cut" else None])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        state.url = f"http://127.0.0.1:{listening.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("STREAMFUSE_GRID_RECORD", f"{state.url}/record")
        monkeypatch.setenv("STREAMFUSE_UCI", state.url)
        monkeypatch.setenv("STREAMFUSE_CROWDSPEECH", state.url)
        monkeypatch.setattr(downloads, "BACKOFF_SECONDS", 0)
        threading.Thread(target=partial(listening.serve_forever, 0.01), daemon=True).start()
        yield state
        listening.shutdown()


@pytest.fixture
def grid(server):
    """Archives with the layout and the defects of the public ones."""
    server.files |= {
        "s1.zip": zipped(["s1/bbaf2n.mpg", "s1/Thumbs.db", "s1/._bbaf2n.mpg", "__MACOSX/s1/._bbaf2n.mpg"]),
        "s2.zip": zipped(["s2/lgaz1a.mpg", "../../escape.mpg"]),
        "alignments.zip": zipped(
            ["alignments/s1/bbaf2n.align", "alignments/s7/lgaz1a.align", "alignments/s2/other.align"]
        ),
    }
    listed = [
        {"key": name, "checksum": f"md5:{hashlib.md5(body).hexdigest()}", "links": {"self": f"{server.url}/{name}"}}
        for name, body in server.files.items()
    ]
    server.files["record"] = json.dumps({"files": listed}).encode()
    return server


def test_the_download_mends_the_archives_defects(grid, bench):
    finished = bench("corpus", "get", "grid", "--talkers", "1,2")
    assert (finished.status, "CC BY 4.0" in finished.err) == (0, True)
    files = {path.as_posix() for path in Path("grid").glob("[!.]*/**/*") if path.is_file()}
    clips = {"grid/s1/bbaf2n.mpg", "grid/s2/lgaz1a.mpg", "grid/s2/escape.mpg"}
    assert files == clips | {"grid/alignments/s1/bbaf2n.align", "grid/alignments/s2/lgaz1a.align"}
    assert len(harness.check_corpus("grid")) >= 3  # none of these is a video, and each is named
    del grid.files["s1.zip"]
    assert bench("corpus", "get", "grid", "--talkers", "1").status == 0  # it is not fetched again


def test_the_download_refuses_a_wrong_checksum_and_talker_21(grid, bench):
    grid.files["s1.zip"] = b"tampered"
    finished = bench("corpus", "get", "grid", "--talkers", "1")
    assert (finished.status, "does not match" in finished.err, Path("grid/s1").exists()) == (2, True, False)
    assert "no video of talker '21'" in bench("corpus", "get", "grid", "--talkers", "21").err


@pytest.mark.parametrize(
    ("name", "archive", "member", "unpacked"),
    [
        ("dsads", "256/daily+and+sports+activities.zip", "data/a01/p1/s01.txt", "dsads/data/a01/p1/s01.txt"),
        ("mfeat", "72/multiple+features.zip", "mfeat-fou", "mfeat/mfeat-fou"),
    ],
)
def test_a_busy_or_cut_download_is_tried_again(server, bench, monkeypatch, name, archive, member, unpacked):
    server.files[archive], server.faults, started = zipped([member, "notes"]), ["busy", "cut"], time.monotonic()
    monkeypatch.setitem(uci.CHECKSUMS, name, hashlib.sha256(server.files[archive]).hexdigest())
    finished = bench("corpus", "get", name)
    assert (finished.status, "CC BY 4.0" in finished.err, Path(unpacked).read_text()) == (0, True, "0 25000 two")
    assert time.monotonic() - started >= 1  # as Retry-After asked
    assert [agent.partition("/")[0] for agent in server.agents] == ["streamfuse"] * 3


def test_crowdspeech_comes_with_its_credit_and_must_match_its_checksums(server, bench, monkeypatch):
    server.files |= {name: name.encode() for name in crowdspeech.CHECKSUMS}
    assert "does not match" in bench("corpus", "get", "crowdspeech").err
    for name, body in server.files.items():
        monkeypatch.setitem(crowdspeech.CHECKSUMS, name, hashlib.sha256(body).hexdigest())
    finished = bench("corpus", "get", "crowdspeech")
    assert (finished.status, "Pavlichenko" in finished.err, "--corpus crowdspeech" in finished.err) == (0, True, True)
    assert {file.name: file.read_bytes() for file in Path("crowdspeech").iterdir()} == server.files

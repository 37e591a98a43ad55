"""Downloads, against a server on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pooch.core
import pytest

from trainmark.messages.errors import UserError
from trainmark.prepare.fetch_dataset import MIRROR_VARIABLE, fetch_dataset
from trainmark.schema import catalog
from trainmark.system import datasets
from trainmark.system.processes.process_tree import StopRequest

CONTENTS = b"some data" * 1000


@pytest.fixture
def answers(monkeypatch):
    """What the server will send, one item per request: a body, or a status."""
    queue = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = queue.pop(0) if queue and self.path == "/toy/a.bin" else 404
            self.send_response(answer if isinstance(answer, int) else 200)
            self.end_headers()
            self.wfile.write(b"" if isinstance(answer, int) else answer)

    toy = catalog.Dataset("toy", files={"a.bin": hashlib.sha256(CONTENTS).hexdigest()})
    monkeypatch.setitem(catalog.DATASETS, "toy", toy)
    monkeypatch.setattr(pooch.core.time, "sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setenv(MIRROR_VARIABLE, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield queue
        server.shutdown()


def test_a_download_is_retried_verified_and_kept(answers):
    answers += [503, CONTENTS[:-1], CONTENTS, CONTENTS]
    fetch_dataset("toy", StopRequest())
    fetch_dataset("toy", StopRequest())
    assert (datasets.cache_folder("toy") / "a.bin").read_bytes() == CONTENTS
    assert len(answers) == 1


@pytest.mark.parametrize(("answer", "cause"), [(404, "HTTP 404"), (b"other", "wrong checksum")])
def test_a_failure_names_the_files_and_where_to_put_them(answers, answer, cause):
    answers += [answer] * 3
    with pytest.raises(UserError, match=f"{cause}.* Put a.bin from .* into {datasets.cache_folder('toy')}"):
        fetch_dataset("toy", StopRequest())
    assert not (datasets.cache_folder("toy") / "a.bin").exists()


def test_a_truncated_file_in_the_cache_is_named(answers):
    datasets.cache_folder("toy").mkdir(parents=True)
    (datasets.cache_folder("toy") / "a.bin").write_bytes(CONTENTS[:9])
    with pytest.raises(UserError, match=r"a\.bin is truncated"):
        fetch_dataset("toy", StopRequest())

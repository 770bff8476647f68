"""`pagefork fetch` against a local server that answers as arXiv does."""

import gzip
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise

import pytest

from pagefork import PageforkError
from pagefork.dataset.arxiv import parse_id
from pagefork.weak_labels.corpus.fetch import Fetcher
from tests.support.samples import document, run

SOURCE = gzip.compress(document("Text.").encode())


class Arxiv(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, time.monotonic()))
        answers = self.server.answers.get(self.path.removeprefix("/e-print/"), [404])
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        body = SOURCE if answer in ("cut", "cut, no length") else answer if isinstance(answer, bytes) else b""
        self.send_response(answer if isinstance(answer, int) else 200)
        if answer != "cut, no length":
            self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Encoding", "gzip")
        if answer == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body[:-10] if isinstance(answer, str) else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def arxiv():
    with HTTPServer(("127.0.0.1", 0), Arxiv) as server:
        server.requests, server.answers, server.url = [], {}, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def gaps(server):
    return [later - earlier for (_, earlier), (_, later) in pairwise(server.requests)]


def test_the_command_keeps_arxivs_rate_and_a_rerun_resumes(arxiv, tmp_path):
    arxiv.answers = {"1707.08043v2": [SOURCE], "hep-th/9901001": [SOURCE]}
    command = [
        "pagefork",
        "fetch",
        "arXiv:1707.08043v2",
        "../up",
        "hep-th/9901001",
        "-o",
        tmp_path,
        "--server",
        arxiv.url,
    ]
    done = run(*command, check=False)
    assert done.returncode and "../up: this is not an arXiv id" in done.stdout
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        "1707.08043v2.gz": SOURCE,
        "hep-th9901001.gz": SOURCE,
    }
    assert "0 fetched, 1 failed, 2 already" in run(*command, check=False).stdout
    (gap,) = gaps(arxiv)
    assert gap > 2.9


def test_a_busy_server_and_a_broken_download_are_tried_again(arxiv, tmp_path):
    arxiv.answers = {"1707.08043": [429, 503, "cut", SOURCE]}
    assert Fetcher(tmp_path, arxiv.url, 0.01).fetch(parse_id("1707.08043"))
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [SOURCE]
    assert gaps(arxiv)[0] > 0.9


@pytest.mark.parametrize(
    ("answer", "message", "requests"),
    [
        (404, "no such paper", 1),
        (b"%PDF-1.5", "only a PDF", 1),
        (b"<html>", "no source", 1),
        (503, "503 on every try", 5),
        ("cut", "download failed", 5),
        ("cut, no length", "cut off on every try", 5),
    ],
)
def test_a_failure_is_named_and_leaves_no_file(arxiv, tmp_path, answer, message, requests):
    arxiv.answers = {"1707.08043": [answer]}
    with pytest.raises(PageforkError, match=message):
        Fetcher(tmp_path, arxiv.url, 0.01).fetch(parse_id("1707.08043"))
    assert not list(tmp_path.iterdir()) and len(arxiv.requests) == requests


@pytest.mark.parametrize(
    ("typed", "stem"),
    [
        (" https://arxiv.org/pdf/1707.08043v2.pdf", "1707.08043v2"),
        ("math.GT/0309136", "math0309136"),
        ("0704.0001", "0704.0001"),
    ],
)
def test_an_id_is_read_as_people_type_it(typed, stem):
    assert parse_id(typed).stem == stem


def test_a_stump_from_an_earlier_run_is_not_counted_as_done(arxiv, tmp_path):
    (tmp_path / "1707.08043.gz").write_bytes(SOURCE[:-10])
    with pytest.raises(PageforkError, match=r"1707\.08043\.gz exists, and is not a whole gzip file"):
        Fetcher(tmp_path, arxiv.url).fetch(parse_id("1707.08043"))

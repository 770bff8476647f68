"""What pagefork asks of S3, as a local S3 server records it."""

import logging
import os
import threading

import pytest
import s3fs
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

from pagefork import Options, PageforkError
from pagefork.dataset import Dataset
from pagefork.dataset.writer import LabelledPaper
from pagefork.page import Page
from pagefork.pipelines import cluster
from pagefork.serving.batch.inputs import InputFile, InputFiles
from pagefork.serving.batch.rerun import Rerun
from pagefork.serving.batch.settings import ParseSettings
from pagefork.serving.batch.shards import Shards
from pagefork.storage import files
from pagefork.storage.hub import Weights
from tests.support.samples import write_dataset


@pytest.fixture
def requests(monkeypatch, request):
    """The method, the path and the answer's size of each. The credentials reach only `test/mine/`."""
    seen, moto = [], DomainDispatcherApplication(create_backend_app)

    def app(environ, respond):
        method, path = environ["REQUEST_METHOD"], environ["PATH_INFO"]
        if seen and path.rstrip("/") == "/test" and "prefix=mine" not in environ["QUERY_STRING"]:
            respond("403 Forbidden", [])
            body = b""
        else:
            body = b"".join(moto(environ, respond))
        seen.append((method, path, len(body)))
        return [body]

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    variables = {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "DEFAULT_REGION": "us-east-1"}
    variables |= {"EC2_METADATA_DISABLED": "true", "ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    s3fs.S3FileSystem.clear_instance_cache()
    s3fs.S3FileSystem().call_s3("create_bucket", Bucket="test")
    yield seen
    server.shutdown()


def downloaded(requests):
    return sum(size for method, _, size in requests if method == "GET")


def test_credentials_for_one_prefix_are_enough_and_an_index_reads_no_images(requests):
    paper = LabelledPaper(None, [(Page(f"a_{index}", index, 9, 9), os.urandom(100_000)) for index in range(64)])
    dataset = Dataset(write_dataset("s3://test/mine/pages", {"a": paper}))
    assert not [path for method, path, _ in requests[1:] if method == "PUT" and not path.startswith("/test/mine/")]
    del requests[1:]
    assert sum(len(entries) for _, entries in dataset.index()) == 64
    assert downloaded(requests) < 200_000


def test_a_mistyped_bucket_is_named_and_not_made(requests):
    with pytest.raises(PageforkError, match="s3://tset/pages cannot be written: its bucket does not exist"):
        write_dataset("s3://tset/pages", {})
    assert ("PUT", "/tset") not in [(method, path) for method, path, _ in requests]


def test_a_resumed_batch_downloads_neither_its_results_nor_its_unchanged_inputs(requests):
    items = [InputFile(f"s3://test/mine/in/{number}.pdf", str(number)) for number in range(8)]
    for item in items:
        files.write(item.location, bytes(100_000))
    rows = [
        {"source": item.shown, "reason": None, "stamp": files.stamp(item.location), "result": os.urandom(200_000).hex()}
        for item in items
    ]
    with Shards("s3://test/mine/out", ParseSettings(Options(), Weights("model", "1", "2"))).held() as shards:
        shards.begin()
        shards.save(items, rows)
        files.write(items[3].location, bytes(99_999) + b"1")
        del requests[1:]
        Rerun(shards, left := InputFiles(items))
    assert list(left) == [items[3]] and downloaded(requests) < 250_000


def test_workers_ask_a_store_as_the_driver_does_and_get_no_secret(monkeypatch):
    monkeypatch.setenv("FSSPEC_S3_REQUESTER_PAYS", "true")
    monkeypatch.setenv("FSSPEC_S3_SECRET", "secret")
    assert cluster._for_workers() == {"FSSPEC_S3_REQUESTER_PAYS": "true"}
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", '{"runtime_env": {"env_vars": {"FSSPEC_S3_REQUESTER_PAYS": ""}}}')
    assert cluster._for_workers() == {}

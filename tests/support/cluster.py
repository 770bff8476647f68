"""A Ray cluster that one module's tests share."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.support.samples import BIN, ROOT, free_port, wait_until


@contextmanager
def ray_node(log, environment, *options, prefix=()):
    command = [*prefix, "ray", "start", "--block", "--disable-usage-stats", "--object-store-memory=300000000", *options]
    with log.open("w") as output:
        node = psutil.Popen(command, cwd=ROOT, env=environment, stdout=output, stderr=subprocess.STDOUT)
    try:
        wait_until(lambda: "Ray runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        yield
    finally:
        for process in (*node.children(recursive=True), node) if node.poll() is None else ():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, request):
    """A cluster started in the checkout, as a user would. Yields its environment."""
    home, port, dashboard = tmp_path_factory.mktemp("home"), free_port(), free_port()
    scratch = tempfile.mkdtemp()  # pytest's own folders are too deep for the names of Ray's sockets
    request.addfinalizer(lambda: shutil.rmtree(scratch, ignore_errors=True))
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {
        "HOME": str(home),
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_TMPDIR": scratch,
        "PAGEFORK_INPUT": "examples/papers/tides",
        "PAGEFORK_OUTPUT": str(home / "bare"),
    }
    # Given 127.0.0.1, Ray would look for the machine's outside address instead.
    head = ["--head", "--node-ip-address=127.0.0.2", f"--port={port}", f"--dashboard-port={dashboard}"]
    with ray_node(home / "log", environment, *head):
        yield environment | {
            "RAY_ADDRESS": f"127.0.0.2:{port}",
            "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{dashboard}",
        }

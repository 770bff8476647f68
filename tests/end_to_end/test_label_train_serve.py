"""Label, train on two FSDP workers, serve and parse, with the installed command and default settings.

It all runs once, under strace, with none of the variables that keep Ray, vLLM and wandb quiet, in a folder that has
packages with our stages' names.
"""

import ipaddress
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from pagefork import Document
from pagefork.dataset import Dataset
from tests.support.samples import BIN, NAMESPACES, ROOT, document, run

pytestmark = [
    pytest.mark.long,
    pytest.mark.timeout(900),
    pytest.mark.skipif(
        subprocess.run([*NAMESPACES, "true"], capture_output=True).returncode != 0,
        reason="this user cannot make a network namespace",
    ),
]

TABLE = r"\begin{tabular}{ll}a & b\\ 1 & 2\end{tabular}"
PAPERS = {
    "wide": ("9cm,6cm", r"\section{Tides} The sea rises twice. \[ h = a \cos t \]"),
    "tall": ("6cm,9cm", rf"\begin{{itemize}}\item Ebb\end{{itemize}}{TABLE}\par\tikz\fill circle(1);"),
}


@pytest.fixture(scope="module")
def project(tmp_path_factory, granite):
    folder = tmp_path_factory.mktemp("project")
    for name in ("papers", "home"):
        (folder / name).mkdir()
    for name, (size, body) in PAPERS.items():
        preamble = rf"\usepackage[papersize={{{size}}},margin=5mm]{{geometry}}\usepackage{{tikz}}\pagestyle{{empty}}"
        (folder / "papers" / name).mkdir()
        (folder / "papers" / name / "main.tex").write_text(document(body, preamble))
    for name in ("training", "serving", "pipelines"):
        (folder / name).mkdir()
        (folder / name / "__init__.py").write_text("raise ImportError('this is the user\\'s own package')")
    bare = [
        "env",
        "-i",
        f"PATH={BIN}:{os.environ['PATH']}",
        f"HOME={folder}/home",
        f"HF_HUB_CACHE={granite.parents[2]}",
        f"SAVE_PAGE={ROOT}/examples/save_page.py",
    ]
    strace = ["strace", "-f", "--seccomp-bpf", "-yy", "-qq", "-s0", "-o", "trace", "-e", "signal=none"]
    calls = "trace=connect,listen,sendto,sendmsg,sendmmsg"
    run(*NAMESPACES, *strace, "-e", calls, *bare, "bash", ROOT / "tests/end_to_end/pipeline.sh", cwd=folder)
    return folder


def assert_learned(project, result, name):
    truth = next(page for page, _ in Dataset(str(project / "dataset")).pages() if page.name == f"{name}_0")
    (page,) = Document.load(result).pages
    assert len(truth.blocks) == 3 and not page.problems
    assert [(b.category, b.content, b.level) for b in page.blocks] == [
        (b.category, b.content, b.level) for b in truth.blocks
    ]
    for found, labelled in zip(page.blocks, truth.blocks, strict=True):
        assert found.bbox == pytest.approx(labelled.bbox, abs=0.001)


@pytest.mark.parametrize("engine", ["local", "vllm"])
def test_memorised_pages_come_back_over_http(project, engine):
    for name in PAPERS:
        assert_learned(project, project / engine / f"{name}.json", name)
    assert (project / engine / "wide.md").read_text() == "## 1 Tides\n\nThe sea rises twice.\n\n$$\nh=a\\cos t\n$$\n"
    assert json.loads((project / f"{engine}.health").read_text()) == {"status": "ok"}
    assert "empty.pdf: the file is empty (HTTP 400)" in (project / f"{engine}.errors").read_text()


def test_a_dead_engine_fails_the_health_check_and_is_replaced(project):
    assert_learned(project, project / "replaced/tall.json", "tall")


def test_parsing_with_no_server_keeps_two_files_of_one_stem_apart(project):
    assert_learned(project, *project.glob("direct/wide~*.json"), "wide")
    assert_learned(project, *project.glob("direct/Wide~*.json"), "tall")


def test_the_run_leaves_metrics_shards_and_an_offline_wandb_log(project):
    metrics = [json.loads(line) for line in (project / "run/metrics.jsonl").read_text().splitlines()]
    assert [line["step"] for line in metrics] == list(range(1, 141))
    assert len(list(project.glob("run/checkpoints/step-00000140/*.distcp"))) == 2
    assert list(project.glob("run/wandb/offline-run-*/*.wandb"))


def test_no_library_prints_a_warning(project):
    printed = "".join((project / f"{name}.errors").read_text() for name in ("train", "default")).replace("\r", "\n")
    assert [line for line in printed.splitlines() if line.strip() and not re.search(r"step \d+/140|%\|", line)] == []


def is_loopback(address):
    parsed = ipaddress.ip_address(address)
    return (getattr(parsed, "ipv4_mapped", None) or parsed).is_loopback


def test_nothing_leaves_the_machine_but_name_lookups(project):
    name_servers = re.findall(r"^nameserver\s+(\S+)", Path("/etc/resolv.conf").read_text(), re.MULTILINE)
    sent_to = set(re.findall(r'_port=htons\((\d+)\),[^"}]*"([^"]+)"', (project / "trace").read_text()))
    assert ("8000", "127.0.0.1") in sent_to
    assert {(port, host) for port, host in sent_to if not is_loopback(host)} <= {("53", host) for host in name_servers}


def test_all_listeners_are_on_loopback(project):
    listeners = set(re.findall(r"listen\(\d+<TCP(?:v6)?:\[(.*?)\]>", (project / "trace").read_text()))
    assert "127.0.0.1:8000" in listeners
    assert [address for address in listeners if not is_loopback(address.rpartition(":")[0].strip("[]"))] == []


def test_the_users_home_is_untouched(project):
    assert list((project / "home").rglob("*")) == []

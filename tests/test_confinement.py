"""A paper is a stranger's program."""

import subprocess
import sys
import time

import psutil
import pytest

from pagefork import PageforkError
from pagefork.tex import Sandbox
from tests.samples import document, label, wait_until

LOOP = document(r"\def\again{\again}\again")


def test_a_file_outside_cannot_be_copied_into_the_pdf(tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("the-secret")
    source = document(rf"\pdfcompresslevel=0 \immediate\pdfobj stream file{{{secret}}} Text.")
    (tmp_path / "plain.tex").write_text(source)
    subprocess.run(["pdflatex", "-interaction=batchmode", "plain"], cwd=tmp_path, capture_output=True, check=True)
    assert b"the-secret" in (tmp_path / "plain.pdf").read_bytes()  # it works where nothing stops it
    with pytest.raises(PageforkError, match="TeX stopped"):
        label(source)


def test_a_program_writes_only_in_its_folder_and_sees_none_of_our_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("A_KEY", "the-secret")
    inside = tmp_path / "inside"
    inside.mkdir()
    script = "env > ok; echo > ../escaped; ln -s /etc/passwd link; cat /etc/passwd > copy"
    Sandbox(inside, time.monotonic() + 30).run(["sh", "-c", script], inside)
    assert {file.name for file in tmp_path.rglob("*")} == {"inside", "ok", "copy"}
    assert (inside / "copy").read_text() == ""
    assert "the-secret" not in (inside / "ok").read_text()
    (tmp_path / "we-are-not-confined").write_text("")


def test_shell_escape_is_off():
    assert label(document(r"Escape is \the\pdfshellescape.")).pages[0][0].blocks[0].content == "Escape is 0."


def test_a_looping_paper_is_stopped():
    with pytest.raises(PageforkError, match="time limit of 1 s"):
        label(LOOP, timeout_s=1)
    assert "pdflatex" not in [child.name() for child in psutil.Process().children(recursive=True)]


def test_tex_does_not_outlive_a_killed_worker(tmp_path):
    code = f"from pagefork.weak_labels.paper import label_paper; label_paper('loop', {LOOP.encode()!r})"
    with psutil.Popen([sys.executable, "-c", f"import tempfile; tempfile.tempdir = '{tmp_path}'; {code}"]) as worker:
        wait_until(lambda: any("-draftmode" in c.cmdline() and c.name() == "pdflatex" for c in worker.children()))
        (tex,) = worker.children()
        worker.kill()
    wait_until(lambda: not tex.is_running() or tex.status() == psutil.STATUS_ZOMBIE, seconds=20)

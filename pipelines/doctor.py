#!/usr/bin/env python3
"""Check what each node has for labelling, training and serving, and say how to fix what it lacks."""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pagefork.errors import PageforkError
from pagefork.extras import install_line
from pagefork.pipelines.cluster import ask_nodes, ray_cluster

_ANSWER = "The answer: "  # This prefix marks a check's answer among the libraries' logs.
_TEX_FILES = {
    "amsmath.sty": "texlive-latex-base",
    "comment.sty": "texlive-latex-extra",
    "luatexbase.sty": "texlive-luatex",
    "libertine.sty": "texlive-fonts-extra",
    "revtex4-1.cls": "texlive-publishers",
    "algorithm2e.sty": "texlive-science",
    "tikz.sty": "texlive-pictures",
}


class Finding(NamedTuple):
    subject: str
    status: str  # `ok`, `FAILED`, or `absent` for something that only some jobs need.
    detail: str


class _Absent(Exception):
    pass


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command has no arguments. It checks the cluster that any other job would use."""


def run(args: argparse.Namespace) -> None:
    with ray_cluster():
        answers = ask_nodes(examine, None)
    findings = [answer for answer in answers if not isinstance(answer, PageforkError)]
    for node, own in findings:
        print(f"{node}\n" + "\n".join(f"  {status:7} {subject:12} {detail}" for subject, status, detail in own))
    failures = [
        f"{finding.subject} on {node}" for node, own in findings for finding in own if finding.status == "FAILED"
    ]
    if failures:
        raise PageforkError(f"to be fixed: {', '.join(failures)}")


def examine() -> tuple[str, list[Finding]]:
    import ray

    checks = {
        "Ray": _ray,
        "TeX": _tex,
        "confinement": _confinement,
        "GPU": _gpu,
        "attention": _attention,
        "engine": _local_engine,
        "vLLM": _vllm,
    }
    node = f"{socket.gethostname()} ({ray.util.get_node_ip_address()})"
    return node, [check(subject, function) for subject, function in checks.items()]


def check(subject: str, function: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, "ok", function())
    except _Absent as lack:
        return Finding(subject, "absent", str(lack))
    except Exception as error:  # A broken driver or build may raise anything.
        return Finding(subject, "FAILED", str(error) if isinstance(error, PageforkError) else repr(error))


def _ray() -> str:
    return f"{version('ray')} runs tasks here, with Python {sys.version.split()[0]} and {os.cpu_count()} cores"


def _tex() -> str:
    from pagefork.sandbox.tex import missing_program, tex_version

    if program := missing_program():
        raise _Absent(
            f"{program} is not installed, so this node will not label; infra/apt-packages.txt lists what to install"
        )
    found = subprocess.run(["kpsewhich", *_TEX_FILES], capture_output=True, text=True).stdout
    if lacking := [package for file, package in _TEX_FILES.items() if f"/{file}" not in found]:
        raise PageforkError(f"many papers will not compile: apt-get install {' '.join(lacking)}")
    return tex_version() + ("" if shutil.which("pandoc") else "; `typeset` also needs pandoc, which is not installed")


def _confinement() -> str:
    """A confined program must be able to write in its folder, and unable to read a file beside it."""
    from pagefork.sandbox.confinement import launcher
    from pagefork.sandbox.tex import Sandbox, missing_program

    if missing_program():
        raise _Absent("not tried, since there is no TeX to confine")
    try:
        method = launcher().__name__.removeprefix("under_")
    except PageforkError as error:
        raise PageforkError(f"{error}; use Linux 5.13 or later with Landlock, or apt-get install bubblewrap") from error
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "inside")).mkdir()
        Path(name, "outside").write_text("private")
        Sandbox(folder, time.monotonic() + 60).run(["sh", "-c", "cat ../outside >copy"], folder)
        if (folder / "copy").read_text():
            raise PageforkError(f"under {method}, a program could read outside its folder; do not label here")
    return f"{method} kept a program from reading outside its folder"


def _gpu() -> str:
    if not find_spec("torch"):
        raise _Absent(f"not tried, since torch is not installed: {install_line('train')}")
    if fault := _in_torch("from pagefork.model.driver import driver_fault; say(driver_fault() or '')"):
        raise PageforkError(fault)
    names = _in_torch("say(', '.join(map(torch.cuda.get_device_name, range(torch.cuda.device_count()))))")
    if not names and Path("/dev/nvidiactl").exists():
        raise PageforkError("there is an NVIDIA device, and torch cannot use it; update the driver to torch's CUDA")
    if not names:
        raise _Absent("none, so models run on the CPU")
    return names


def _attention() -> str:
    if not (find_spec("torch") and find_spec("transformers")):
        raise _Absent(f"not tried, since torch or transformers is not installed: {install_line('train')}")
    return _in_torch("from pagefork.model.attention import self_test; say(self_test())")


def _local_engine() -> str:
    if not (find_spec("torch") and find_spec("transformers")):
        raise _Absent(f"not tried, since torch or transformers is not installed: {install_line('serve')}")
    return _in_torch("from pagefork.serving.engines.trial import try_engine; say(try_engine('local'))")


def _vllm() -> str:
    if not find_spec("vllm"):
        raise _Absent(f"not installed, so serving has only the local engine: {install_line('vllm')}")
    if not _in_torch("from vllm.platforms import current_platform; say(current_platform.device_type)"):
        raise _Absent("not started, since this build of it needs a GPU")
    return _in_torch("from pagefork.serving.engines.trial import try_engine; say(try_engine('vllm'))")


def _in_torch(code: str) -> str:
    """Runs `code` and returns the line that it gives to `say`.

    It runs in a new process, which sees the GPUs that Ray hides from a task that asked for none.
    """
    environment = {name: value for name, value in os.environ.items() if (name, value) != ("CUDA_VISIBLE_DEVICES", "")}
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    command = [sys.executable, "-P", "-c", f"import torch; say = lambda text: print({_ANSWER!r} + text); {code}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"it ended with status {done.returncode}"
        raise PageforkError(f"{cause}; install torch, flash-attn and vLLM built for each other, as in uv.lock")
    return done.stdout.rpartition(_ANSWER)[2].partition("\n")[0]


if __name__ == "__main__":
    from pagefork.pipelines.cli import main

    main(["doctor", *sys.argv[1:]])

"""Inputs that several test files share."""

import io
import os
import secrets
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pymupdf
import pytest
from PIL import Image

from pagefork.dataset.writer import DatasetWriter, PaperOutcome, stage_shard
from pagefork.page import Box, Region
from pagefork.weak_labels.corpus.inputs import PaperInput, read_paper
from pagefork.weak_labels.paper import label_paper

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "tests/stored"
EXAMPLES = ROOT / "examples/papers"
CORPUS, OMNIDOCBENCH, ICDAR = (ROOT.parent / "shared/data" / name for name in ("papers", "omnidocbench", "icdar2013"))
DPBENCH = CORPUS.with_name("dpbench")
BIN = Path(sys.executable).parent
NAMESPACES = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
NAMESPACES += ["--map-root-user"] if os.geteuid() else []

EPS = "%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 200 100\n0 0 200 100 rectfill\n"
TABLE = '<table><tr><td rowspan="2">a &lt; b</td><td colspan="2">c</td></tr><tr><td></td><td>$d$</td></tr></table>'
BLOCKS = (
    Region(0, "heading", Box(0.1, 0.05, 0.5, 0.08), 0, "1 Tides", level=2),
    Region(1, "text", Box(0.1, 0.1, 0.9, 0.3), 1, "(Two) a day, with <|im_end|> and </text> as plain words."),
    Region(2, "graphic", Box(0.2, 0.32, 0.8, 0.5), 2),
    Region(3, "formula", Box(0.3, 0.52, 0.7, 0.56), 3, r"\frac{a}{b}"),
    Region(4, "tabular", Box(0.2, 0.6, 0.8, 0.8), 4, TABLE),
    Region(5, "table_caption", Box(0.2, 0.82, 0.8, 0.84), 5, "Table 1: Sizes."),
)


def document(body, preamble="", options=""):
    return f"\\documentclass[{options}]{{article}}\n{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"


def tar(files, mode="w:gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode, format=tarfile.GNU_FORMAT) as archive:
        for name, content in files.items():
            member, data = tarfile.TarInfo(name), content if isinstance(content, bytes) else content.encode()
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


def label(source, timeout_s=120, name="paper"):
    if isinstance(source, Path):
        source = read_paper(PaperInput("paper", str(source)))
    return label_paper(name, source.encode() if isinstance(source, str) else source, timeout_s)


@contextmanager
def dataset_writer(folder, **settings):
    with DatasetWriter(str(folder)).held() as writer:
        writer.begin({"labeller": None, "tex": None} | settings)
        yield writer


def write_dataset(folder, papers):
    with dataset_writer(folder) as writer:
        shard = stage_shard(str(folder), [PaperOutcome(name, name, paper=paper) for name, paper in papers.items()])
        writer.commit(shard, {name: name for name in papers})
    return folder


def noise(width, height, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8))


WORDS = ("Ebb", "Flood", "Neap")


def strip_pdf(*words):
    """A page for each word: a strip with a bar, whose place tells the tiny `reader_model` which word it is."""
    pdf = pymupdf.open()
    for word in words:
        left = 10 + 60 * WORDS.index(word)
        pdf.new_page(width=200, height=16).draw_rect((left, 4, left + 50, 12), fill=0)
    return pdf.tobytes()


def slow_pdf():
    """A sound page, and one of forms within forms that would take years to draw."""
    pdf, inner = pymupdf.open(stream=strip_pdf("Ebb", "Ebb")), None
    for _ in range(12):
        form = pdf.get_new_xref()
        resources = f"/Resources<</XObject<</F {inner} 0 R>>>>" if inner else ""
        pdf.update_object(form, f"<</Type/XObject/Subtype/Form/BBox[0 0 200 16]{resources}>>")
        pdf.update_stream(form, b"/F Do " * 20 if inner else b"0 0 1 1 re n")
        inner = form
    pdf.xref_set_key(pdf[1].xref, "Resources", f"<</XObject<</F {inner} 0 R>>>>")
    pdf.update_stream(pdf[1].get_contents()[0], b"/F Do")
    return pdf.tobytes()


def words_of(document):
    return [block.content for page in document.pages for block in page.blocks if block.content]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def run(*command, check=True, env=None, **options):
    """Returns the finished process, with both its outputs in `stdout`."""
    wanted = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"} | (env or {})
    env = {name: value for name, value in wanted.items() if value is not None}
    words = list(map(str, command))
    done = subprocess.run(words, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert not check or done.returncode == 0, done.stdout[-3000:]
    return done


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


def on_two_nodes(folder, *command, **variables):
    """Runs it in `folder`, under `two_nodes.sh`."""
    if run(*NAMESPACES, "ip", "link", "add", "type", "veth", check=False).returncode:
        pytest.skip("this user cannot make network namespaces")
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    with tempfile.TemporaryDirectory() as scratch:
        environment = {
            "HOME": str(folder),
            "HF_HOME": str(folder / "hub"),
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
            "RAY_TMPDIR": scratch,
        }
        return run(
            *NAMESPACES, "bash", ROOT / "tests/support/two_nodes.sh", *command, cwd=folder, env=environment | variables
        )


def latex_pdf(folder, body, preamble=""):
    """The PDF that pdfLaTeX makes of this body."""
    source = rf"\documentclass{{article}}{preamble}\begin{{document}}{body}\end{{document}}"
    (folder / "sample.tex").write_text(source)
    subprocess.run(["pdflatex", "-interaction=batchmode", "sample.tex"], cwd=folder, check=True, capture_output=True)
    return folder / "sample.pdf"


def chromium_pdf(folder, html, *, headers=False):
    """The PDF that Chromium prints of this HTML, perhaps with its own header and footer."""
    (folder / "sample.html").write_text(f"<!doctype html><meta charset=utf-8>{html}")
    options = ["--headless", "--no-sandbox", f"--user-data-dir={folder}/profile", f"--print-to-pdf={folder}/sample.pdf"]
    options += [] if headers else ["--no-pdf-header-footer"]
    subprocess.run(["chromium", *options, folder / "sample.html"], check=True, capture_output=True)
    return folder / "sample.pdf"

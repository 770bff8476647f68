"""The Python API that labels one paper."""

import re
import sys

import pytest

import pagefork
from tests.support.samples import EXAMPLES, ROOT, document, run, tar, write_dataset

IS_LOADED = "import sys; print('loaded:', [name for name in {} if name in sys.modules])"


def test_the_documented_example_runs_without_ray(tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES.parent)
    paper = pagefork.label(EXAMPLES / "tides")
    write_dataset(tmp_path / "dataset", {"tides": paper})
    assert list(pagefork.Dataset(tmp_path / "dataset").pages()) == paper.pages
    examples = re.findall(r"```python\n(import pagefork.*?)```", (ROOT / "docs/datasets.md").read_text(), re.DOTALL)
    output = run(sys.executable, "-c", "".join(examples) + IS_LOADED.format(("ray", "torch")), cwd=tmp_path).stdout
    assert output.splitlines() == [*re.findall(r"^ *# (.*)", "".join(examples), re.MULTILINE), "loaded: []"]


def test_importing_pagefork_stays_light():
    heavy = ("numpy", "pyarrow", "pymupdf", "ray", "scipy", "torch")
    assert run(sys.executable, "-c", f"import pagefork; {IS_LOADED.format(heavy)}").stdout == "loaded: []\n"


@pytest.mark.parametrize(("file", "name", "page_name"), [("ebb.tex", None, "ebb_0"), ("ebb.tar.gz", "low", "low_0")])
def test_a_file_or_an_archive_is_labelled(tmp_path, file, name, page_name):
    source = document("The sea falls.")
    (tmp_path / file).write_bytes(source.encode() if file.endswith(".tex") else tar({"main.tex": source}))
    paper = pagefork.label(str(tmp_path / file), name=name)
    ((page, png),) = paper.pages
    assert (page.name, page.blocks[0].content, page.problems) == (page_name, "The sea falls.", ())
    assert paper.pdf.startswith(b"%PDF") and png.startswith(b"\x89PNG")


def test_what_is_not_one_paper_is_named(tmp_path):
    for source, message in (
        (tmp_path / "nowhere", "no such file"),
        (tmp_path, "no paper is in"),
        (EXAMPLES, "several papers, such as pendulum and sorting"),
    ):
        with pytest.raises(pagefork.PageforkError, match=message):
            pagefork.label(source)

"""`pagefork.parse` and `pagefork.Parser`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pymupdf
import pytest

import pagefork
from pagefork.serving.engines.local import LocalEngine
from tests.support.layered import CREWS, page_of, scan
from tests.support.samples import WORDS, latex_pdf, run, strip_pdf, words_of


@pytest.fixture
def plain(tmp_path):
    (page := page_of(CREWS)).insert_text((300, 770), "17")
    page.parent.save(tmp_path / "Plain page.PDF")
    return tmp_path / "Plain page.PDF"


def test_a_path_and_its_bytes_give_one_text(plain):
    assert {pagefork.parse(each).to_markdown() for each in (plain, str(plain), plain.read_bytes())} == {f"{CREWS}\n"}
    assert pagefork.parse(plain, furniture=True).to_markdown() == f"{CREWS}\n\n17\n"


def test_it_works_where_a_loop_is_running(plain):
    async def as_in_a_notebook():
        return pagefork.parse(plain)

    assert words_of(asyncio.run(as_in_a_notebook())) == [CREWS, "17"]


@pytest.mark.parametrize("call", ["pagefork.parse(sys.argv[1])", "main(['parse', sys.argv[1], '-o', 'out'])"])
def test_a_plain_page_loads_neither_torch_nor_ray(plain, granite, call):
    script = f"import sys, pagefork; from pagefork.pipelines.cli import main; {call}; print('Loaded:', *sys.modules)"
    loaded = set(run("python", "-c", script, plain, cwd=plain.parent).stdout.split("Loaded:")[1].split())
    assert "pagefork.serving.parser" in loaded and not loaded & {"torch", "transformers", "ray", "pymupdf"}


def test_a_parser_loads_its_model_once_and_only_for_a_page_that_needs_it(plain, reader_model, monkeypatch):
    load, loads = LocalEngine.load, []
    monkeypatch.setattr(LocalEngine, "load", lambda folder: loads.append(folder) or load(folder))
    with pagefork.Parser(model=reader_model, engine="local") as parser, ThreadPoolExecutor(3) as threads:
        assert (parser.parse(plain).pages[0].route, loads) == ("text_layer", [])
        assert list(map(words_of, threads.map(parser.parse, map(strip_pdf, WORDS)))) == [[word] for word in WORDS]
        assert "](data:image/png" in parser.parse(strip_pdf("Neap"), figures=True).to_markdown()
    assert len(loads) == 1
    with pytest.raises(ValueError, match="closed"):
        parser.parse(plain)


@pytest.mark.long
def test_a_script_with_no_guard_can_use_vllm(reader_model, tmp_path):
    (tmp_path / "a.pdf").write_bytes(strip_pdf("Flood"))
    script = (
        f"import pagefork\nprint('Read:', pagefork.parse('a.pdf', model='{reader_model}', engine='vllm').to_markdown())"
    )
    (tmp_path / "script.py").write_text(script)
    assert run("python", "script.py", cwd=tmp_path).stdout.count("Read: Flood") == 1


def test_the_fast_effort_names_what_it_left_unread(monkeypatch, tmp_path):
    monkeypatch.delattr(LocalEngine, "load")
    formula = (pdf := pymupdf.open(latex_pdf(tmp_path, rf"{CREWS}\[y = 3x + 2\]", r"\pagestyle{empty}")))[0]
    found = [
        pagefork.parse(page.parent.tobytes(), effort="fast").pages[0]
        for page in (scan(CREWS, ""), formula, scan(CREWS, CREWS))
    ]
    assert [page.problems for page in found] == [
        ("the page needs the model for a scan, and this effort does not call it",),
        (
            "the page needs the model for mathematics, and this effort does not call it",
            "block 2 is a formula that the model did not read",
        ),
        ("block 1 has the words of the scan's OCR layer",),
    ]
    pdf.close()
    assert [block.content for block in found[1].blocks] == [CREWS, "y=3x+2"]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("missing.pdf", {}, "missing.pdf: No such file"),
        (b"", {}, "the file is empty"),
        (b"Dear Ann", {}, "neither a PDF nor an image"),
        (strip_pdf("Ebb"), {"pages": "3"}, "no page of 3 is in the file"),
        (strip_pdf("Ebb"), {"effort": "fast", "no_text_layer": True}, "calls no model"),
        (strip_pdf("Ebb"), {"model": "no such folder"}, "neither a folder nor a name"),
    ],
    ids=range(6),
)
def test_bad_input_names_its_cause(source, options, cause):
    with pytest.raises(pagefork.PageforkError, match=cause):
        pagefork.parse(source, **options)

"""The filters that need one paper, and how a paper is found in a benchmark."""

import pymupdf
import pytest

from pagefork import Dataset, Document, PageforkError
from pagefork.dataset.filters import PageFilters
from pagefork.dataset.overlap import Benchmarks
from pagefork.dataset.shingles import shingles, text_of
from pagefork.dataset.writer import LabelledPaper
from tests.support.prose import edited, page, words
from tests.support.samples import write_dataset

TESTED = words("tested")


def overlaps(benchmark, *texts):
    return Benchmarks([str(benchmark)]).overlap(shingles(" ".join(text)) for text in texts)


@pytest.mark.parametrize("form", ["PDF", "utf-8-sig", "utf-16", "json", "dataset"])
def test_a_benchmark_is_read_in_each_form(tmp_path, form):
    folder, text = tmp_path / "my benchmark", " ".join(TESTED)
    (folder / "deep").mkdir(parents=True)
    if form == "PDF":
        (pdf := pymupdf.open()).new_page().insert_textbox((50, 50, 550, 800), text.upper())
        pdf.save(folder / "deep/A.PDF")
    elif form == "json":
        (folder / "a.json").write_text(Document((page("a", text),)).to_json())
    elif form == "dataset":
        write_dataset(folder, {"a": LabelledPaper(None, [(page("a", text), b"")])})
    else:
        (folder / "a.md").write_text(text.replace(" ", "\r\n"), form)
    assert overlaps(folder, words(1), edited(TESTED)) and not overlaps(folder, words(1), words(2))


def test_a_passage_counts_across_a_page_break_and_a_quotation_does_not(tmp_path):
    (benchmark := tmp_path / "a.md").write_text(" ".join(TESTED))
    first, second = words(1) + TESTED[:100], TESTED[100:200] + words(2)
    assert overlaps(benchmark, first, second) and overlaps(benchmark, TESTED[:40])
    assert not overlaps(benchmark, first, words(3), second)


def test_the_labels_of_a_paper_are_found_in_its_pdf(examples_dataset, tmp_path):
    dataset = Dataset(examples_dataset)
    for paper_id, pdf in dataset.pdfs(lambda _: True):
        (file := tmp_path / f"{paper_id}.pdf").write_bytes(pdf)
        benchmarks = Benchmarks([str(file)])
        found = {own.name.split("_")[0] for own in dataset.labels() if benchmarks.overlap([shingles(text_of(own))])}
        assert found == {paper_id}


@pytest.mark.parametrize(
    ("printed", "labelled"),
    [
        ("The ﬁrst well-\nknown cafe\u0301 has xi tides", r"the first well-known **café** has $\alpha x_i$ tides"),
        ("Port depth 12.50 tide", '<table><tr><td colspan="2">Port depth</td><td>12.50</td><td>tide</td></tr></table>'),
        ("潮の満ち\n引き", "潮の満ち引き"),
        ("ज्वार भाटा समुद्र तट पर प्रतिदिन कलरव हलचल चमकदार लहरें", "ज्वार भाटा समुद्र तट पर\nप्रतिदिन कलरव हलचल चमकदार लहरें"),
    ],
)
def test_print_and_labels_have_the_same_shingles(printed, labelled):
    assert shingles(printed).tolist() == shingles(labelled).tolist() != []


def test_a_benchmark_that_cannot_be_compared_is_refused(tmp_path):
    with pytest.raises(PageforkError, match="no such file"):
        Benchmarks([str(tmp_path / "none")])
    (scan := pymupdf.open()).new_page()
    scan.save(tmp_path / "scan.pdf")
    with pytest.raises(PageforkError, match="has no text to compare"):
        Benchmarks([str(tmp_path)])
    (tmp_path / "a.md").write_text(" ".join(TESTED))
    assert "too little text to compare (page 1 of scan.pdf)" in next(Benchmarks([str(tmp_path)]).skipped.lines())
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.7 cut")
    with pytest.raises(PageforkError, match=r"cut\.pdf cannot be read"):
        Benchmarks([str(tmp_path)])


def test_the_cap_keeps_the_pages_that_teach_and_every_other_is_counted():
    formula, table = ("formula", "a"), ("tabular", "<table><tr><td>1</td></tr></table>")
    pages = [
        page("plain", "Tides"),
        page("russian", "Приливы", formula),
        page("formula", "Tides", formula),
        page("wrong", "Tides", formula, table, ("code", "x"), problems=("ink is in no block",)),
        page("both", "Tides", formula, table),
    ]
    kept, dropped = PageFilters(frozenset({"latin"}), frozenset({"formula"}), per_paper=1).apply(pages)
    assert kept == [4]
    assert dropped == {"with none of the categories": 1, "in none of the scripts": 1, "past the cap for each paper": 2}


@pytest.mark.parametrize(
    ("wanted", "cause"), [({"scripts": {"russian"}}, "not a script"), ({"categories": {"cs.cl"}}, "--subject")]
)
def test_a_name_that_no_page_could_have_is_refused(wanted, cause):
    with pytest.raises(PageforkError, match=cause):
        PageFilters(**{key: frozenset(names) for key, names in wanted.items()})

"""Papers as arXiv and authors have them."""

import gzip
import io
import json
import unicodedata
import zipfile

import fsspec
import pymupdf
import pytest

from pagefork import PageforkError
from pagefork.reading.skipped import Skipped
from pagefork.weak_labels import paper as paper_module
from pagefork.weak_labels.compiling import unpack as unpacking
from pagefork.weak_labels.compiling.project import prepare
from pagefork.weak_labels.compiling.unpack import unpack
from pagefork.weak_labels.corpus.folders import find_inputs
from pagefork.weak_labels.corpus.inputs import PaperInput, papers_in, read_paper, without_suffix
from tests.support.samples import EPS, document, label, tar, zipped

BODY = "% a comment\nCafé at $t_0$."
PAPER = document(BODY)
INCLUDING = document(r"\input{Parts/Body}")

FORMS = {
    "tex": PAPER.encode(),
    "gz": gzip.compress(PAPER.encode()),
    "tar.gz": tar({"./a.tex": PAPER}),
    "tar": tar({"deep/My Paper #1.TEX": PAPER}, "w"),
    "zip": zipped({"paper/a.tex": PAPER, "__MACOSX/paper/._a.tex": "junk"}),
    "zip from Windows": zipped({"a.tex": INCLUDING, "Parts\\Body.tex": BODY}),
    "crlf": PAPER.replace("\n", "\r\n").encode(),
    "cr": PAPER.replace("\n", "\r").encode(),
    "bom": PAPER.encode("utf-8-sig"),
    "accents apart": unicodedata.normalize("NFD", PAPER).encode(),
    "latin-1": PAPER.encode("latin-1"),
    "declared latin-1": document(BODY, r"\usepackage[latin1]{inputenc}").encode("latin-1"),
    "other letter case": tar({"a.tex": INCLUDING, "parts/body.TEX": BODY}),
    "spaces": tar({"a b.tex": document(r"\input{my parts/the body}"), "my parts/the body.tex": BODY}),
    "class in another file": tar(
        {"a.tex": PAPER.replace(r"\documentclass[]{article}", r"\input{top}"), "top.tex": r"\documentclass{article}"}
    ),
    "subfolder, paths from the top": tar({"src/a.tex": document(r"\input{./src/body}"), "src/body.tex": BODY}),
    "subfolder, paths from there": tar({"src/a.tex": document(r"\input{../body}"), "body.tex": BODY}),
    "TeX errors": document(r"\undefined " + BODY + "}").encode(),
    "LaTeX 2.09": PAPER.replace(r"\documentclass[]", r"\documentstyle").replace("é", r"\'e").encode(),
    "latexmkrc": tar({"a.tex": PAPER, "latexmkrc": "die;", "a.aux": r"\stop"}),
}


def words(paper):
    return [block.content for page, _ in paper.pages for block in page.blocks if block.category != "page_number"]


def project(tmp_path, files):
    unpack(zipped(files), tmp_path)
    (found,) = prepare(tmp_path)
    return found


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_labels(form):
    paper = label(FORMS[form])
    assert words(paper) == ["Café at $t_{0}$."]
    assert not paper.pages[0][0].problems


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        pytest.param(FORMS["tar.gz"][:-30], "cut off", id="cut"),
        pytest.param(tar({"a.tex": PAPER, "b.tex": PAPER}, "w")[:1024], "cut off", id="cut between files"),
        pytest.param(FORMS["zip"][:-30], "cut off", id="cut zip"),
        pytest.param(b"%PDF-1.5", "needs its LaTeX source", id="pdf"),
        pytest.param(gzip.compress(b"%auto-ignore"), "withdrawn", id="withdrawn"),
        pytest.param(b"", r"no \.tex file", id="empty"),
        pytest.param(tar({"../a.tex": ""}), "outside its folder", id="escape"),
        pytest.param(tar({"a": "", "a/b.tex": ""}), "cannot exist", id="file in a file"),
        pytest.param(tar({"a/" * 70 + "b.tex": ""}), "at most 64 deep", id="deep"),
        pytest.param(document("", r"\usepackage{no-such}").encode(), "no-such.sty' not found", id="package"),
        pytest.param(document("").encode(), "no pages", id="blank"),
        pytest.param(tar({"a.tex": PAPER, "00README.json": "[1"}), "00README.json cannot be read", id="readme"),
        pytest.param(tar({"a.tex": PAPER, "00README.XXX": "b.tex toplevelfile"}), "missing: b.tex", id="no main"),
    ],
)
def test_a_bad_paper_fails_with_its_reason(source, reason):
    with pytest.raises(PageforkError, match=reason):
        label(source)


@pytest.mark.parametrize(
    ("module", "limit", "value", "source", "message"),
    [
        (unpacking, "MAX_BYTES", 1 << 20, gzip.compress(bytes(2 << 20)), "at most 1 MiB"),
        (unpacking, "MAX_BYTES", 1 << 20, zipped({"a": bytes(2 << 20)}), "at most 1 MiB"),
        (unpacking, "MAX_FILES", 2, tar(dict.fromkeys("abc", "")), "in 2 files"),
        (paper_module, "MAX_PAGES", 1, document(r"a\newpage b"), "2 pages; the limit is 1"),
    ],
    ids=["gzip", "zip", "files", "pages"],
)
def test_a_paper_past_a_limit_is_refused(module, limit, value, source, message, monkeypatch):
    monkeypatch.setattr(module, limit, value)
    with pytest.raises(PageforkError, match=message):
        label(source)


def test_the_main_file_is_not_a_figure_a_supplement_or_an_attachment(tmp_path):
    figure = PAPER.replace("article", "standalone") * 9
    files = {"a.tex": PAPER, "figure.tex": figure, "supplement.tex": PAPER * 9, "old.tex": f"% {PAPER}"}
    assert project(tmp_path, {**files, "anc/main.tex": PAPER}).main.name == "a.tex"


def test_a_rule_of_percent_signs_after_the_class_command_is_one_comment(tmp_path):
    rule = "\\documentclass" + "%" * 80
    assert (
        project(tmp_path, {"a.tex": rule + "\n[12pt]{article}", "main.tex": rule + " {article}\n\\relax"}).main.name
        == "a.tex"
    )


@pytest.mark.parametrize(
    "readme",
    [
        {"00README.XXX": "nostamp\r\nthe other.tex toplevelfile\r\n"},
        {"00README.XXX": "main.tex ignore\n"},
        {"00README.yaml": "process:\r\n  compiler: pdflatex\r\nsources:\r\n  - filename: the other.tex\r\n"},
        {"00readme.TOML": '[[sources]]\nfilename = "main.tex"\nusage = "ignore"'},
        {
            "00README.json": json.dumps(
                {"sources": [{"filename": "The Other.tex"}, {"filename": "main.tex", "usage": "include"}]}
            )
        },
    ],
)
def test_a_readme_chooses_the_main_file(readme, tmp_path):
    assert project(tmp_path, {"main.tex": PAPER, "the other.tex": PAPER, **readme}).main.name == "the other.tex"


def test_several_main_files_are_joined_in_the_readmes_order():
    readme = json.dumps({"sources": [{"filename": name, "usage": "toplevel"} for name in ("b.tex", "a.tex")]})
    paper = label(tar({"a.tex": document("Later."), "b.tex": document("First."), "00README.json": readme}))
    assert words(paper) == ["First.", "Later."]
    assert [page.name for page, _ in paper.pages] == ["paper_0", "paper_1"]
    assert "Later" in pymupdf.open(stream=paper.pdf)[1].get_text()


@pytest.mark.parametrize(
    ("files", "engine"),
    [
        ({"a.tex": PAPER}, "pdflatex"),
        ({"a.tex": PAPER, "f.eps": EPS}, "latex"),
        ({"a.tex": PAPER, "f.eps": EPS, "g.png": ""}, "pdflatex"),
        ({"a.tex": document("", r"\usepackage[dvips]{graphicx}")}, "latex"),
        ({"a.tex": document("", r"\usepackage{amsmath, pstricks}")}, "latex"),
        ({"a.tex": document("", r"\usepackage{mine}"), "mine.sty": r"\RequirePackage{fontspec}"}, "xelatex"),
        ({"a.tex": document("", "% \\usepackage{fontspec}")}, "pdflatex"),
        ({"a.tex": PAPER, "00README.json": '{"process": {"compiler": "latex"}}'}, "latex"),
        ({"a.tex": PAPER, "00README.json": '{"process": {"compiler": {"engine": "xetex"}}}'}, "xelatex"),
    ],
)
def test_the_engine_is_the_one_that_the_paper_needs(files, engine, tmp_path):
    assert project(tmp_path, files).engines[0] == engine


def test_pstricks_draws_and_xelatex_sets_unicode():
    drawing = r"\begin{pspicture}(3,2)\psline(0,0)(3,2)\rput(1,1.5){in}\end{pspicture}" + "\n\nAfter."
    assert words(label(document(drawing, r"\usepackage{pstricks}"))) == [None, "After."]
    paper = label(document(r"Łódź, $\alpha_1^2$ and \[\sum_i x_i\]", r"\usepackage{unicode-math}"))
    assert words(paper) == [r"Łódź, $\alpha_{1}^{2}$ and", r"\sum_{i}x_{i}"]
    assert not paper.pages[0][0].problems


BIB = "@book{a, title={Silt}, author={Example}, year=2000, publisher={Press}}"


def test_a_shipped_bbl_is_used_as_it_is_and_else_bibtex_runs():
    files = {"My Paper.tex": document(r"\cite{a}\bibliographystyle{plain}\bibliography{refs}"), "refs.bib": BIB}
    bbl = r"\begin{thebibliography}{9}\bibitem{a} Shipped, $\frac{a}{b}$.\end{thebibliography}"
    assert words(label(tar(files))) == ["[1]", "References", "[1] Example. Silt. Press, 2000."]
    assert words(label(tar({**files, "my paper.bbl": bbl}))) == ["[1]", "References", r"[1] Shipped, $\frac{a}{b}$."]


def test_ids_lose_only_archive_suffixes():
    names = ["1707.08043.tar.gz", "1707.08043v2.gz", "1707.08043", "A b.TGZ", "x.y.tex"]
    assert list(map(without_suffix, names)) == ["1707.08043", "1707.08043v2", "1707.08043", "A b", "x.y"]


@pytest.fixture(params=["folder", "url"])
def store(request, tmp_path):
    """Writes files, and returns the location of their folder."""
    location = str(tmp_path / "my [papers]") if request.param == "folder" else f"memory://{tmp_path.name}"

    def write(files):
        fs, root = fsspec.url_to_fs(location)
        for name, data in files.items():
            fs.makedirs(f"{root}/{name}".rpartition("/")[0], exist_ok=True)
            with fs.open(f"{root}/{name}", "wb") as file:
                file.write(data if isinstance(data, bytes) else data.encode())
        return location

    return write


def listed(location):
    return {paper.name: paper for item in find_inputs([location]) for paper in papers_in(item)}


def test_a_folder_is_one_paper_or_many(store):
    files = {"one/main.tex": INCLUDING, "one/Parts/Body.tex": BODY, "one/figures.zip": "", "notes.txt": ""}
    papers = listed(store({**files, "more/two.tar.gz": FORMS["tar.gz"], "three.tar": FORMS["tar"]}))
    assert list(papers) == ["two", "one", "three"]
    assert [words(label(read_paper(paper))) for paper in papers.values()] == [["Café at $t_{0}$."]] * 3


PROJECT = {"thesis.tex": INCLUDING, "Parts/Body.tex": BODY}
ARCHIVES = {f"p{number}.gz": FORMS["gz"] for number in range(4)}


@pytest.mark.parametrize(
    ("files", "papers", "unused"),
    [
        (ARCHIVES | {"notes.tex": document(r"\cite{p0,p1,p2,p3}")}, ["notes", "p0", "p1", "p2", "p3"], 0),
        ({"a.tex": PAPER, "b.TEX": PAPER, "b.pdf": "", ".DS_Store": "", "c.tex": BODY}, ["a", "b"], 3),
        ({"letter1.tex": PAPER, "letter2.tex": PAPER}, ["letter1", "letter2"], 0),
        ({"notes.tex": PAPER, "a/main.tex": PAPER, "b/ms.tex": PAPER, "00readme.txt": ""}, ["a", "b", "notes"], 1),
        (ARCHIVES | PROJECT, ["p0", "p1", "p2", "p3", "thesis"], 0),
        (PROJECT | {"thesis.synctex.gz": "", "Parts/figure.tex": PAPER}, ["folder"], 0),
        (PROJECT | {"supplement.tex": PAPER, "old.tex": PAPER, "arxiv.tar.gz": ""}, ["folder"], 3),
        (ARCHIVES | {"a.tex": PAPER, "00README.XXX": ""}, ["folder"], 0),
    ],
    ids=["archives", "documents", "letters", "folders", "a project among papers", "a project", "drafts", "a readme"],
)
def test_every_file_of_a_folder_is_labelled_or_counted(store, files, papers, unused):
    location, skipped = store({f"folder/{name}": data for name, data in files.items()}), Skipped()
    found = list(find_inputs([f"{location}/folder"], skipped))
    assert ([paper.name for paper in found], skipped.counts.total()) == (papers, unused)
    assert words(label(read_paper(found[-1]))) == ["Café at $t_{0}$."]


SHARD = {"0001/0001.00001.gz": FORMS["gz"], "0001/hep-th0001002.gz": FORMS["tar.gz"], "0001/0001.00003.pdf": "%PDF"}


def test_a_bulk_shard_is_many_papers(store):
    papers = listed(store({"arXiv_src_0001_001.tar": tar(SHARD, "w")}) + "/arXiv_src_0001_001.tar")
    assert list(papers) == ["0001.00001", "hep-th0001002", "0001.00003"]
    assert [read_paper(papers[name]) for name in list(papers)[:2]] == [FORMS["gz"], FORMS["tar.gz"]]
    with pytest.raises(PageforkError, match="only a PDF"):
        read_paper(papers["0001.00003"])


@pytest.mark.parametrize("length", [1024, 1100, 1600])
def test_a_cut_off_shard_keeps_its_whole_papers_and_says_so(store, length):
    papers = listed(store({"shard.tar": tar(SHARD, "w")[:length]}))
    assert read_paper(papers["0001.00001"]) == FORMS["gz"]
    with pytest.raises(PageforkError, match="shard is cut off"):
        read_paper(papers["shard"])


def test_a_star_in_a_url_matches_files():
    fsspec.filesystem("memory").pipe({f"/starred/{name}.gz": b"" for name in ("a1", "a2", "b1")})
    assert list(listed("memory://starred/a*.gz")) == ["a1", "a2"]


def test_a_link_out_of_a_folder_is_not_followed(tmp_path):
    unpack(zipped({"paper/main.tex": PAPER, "private.txt": "private"}), tmp_path)
    (tmp_path / "paper/link.tex").symlink_to(tmp_path / "private.txt")
    (tmp_path / "paper/up").symlink_to(tmp_path)
    packed = read_paper(PaperInput("paper", str(tmp_path / "paper")))
    assert zipfile.ZipFile(io.BytesIO(packed)).namelist() == ["main.tex"]

import gzip
import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from pagefork import PageforkError
from pagefork.weak_labels import inputs
from pagefork.weak_labels.inputs import find_main, find_papers, paper_id, read_paper, unpack
from pagefork.weak_labels.paper import label_paper
from tests.samples import document

PAPER = document("% a comment\nCafé at $t_0$.")


def tar(files, mode="w:gz"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return packed.getvalue()


FORMS = {
    "tex": PAPER.encode(),
    "gz": gzip.compress(PAPER.encode()),
    "tar.gz": tar({"./a.tex": PAPER.encode()}),
    "tar": tar({"deep/My Paper #1.TEX": PAPER.encode()}, "w"),
    "zip": zipped({"paper/a.tex": PAPER, "__MACOSX/paper/._a.tex": "junk"}),
    "crlf": PAPER.replace("\n", "\r\n").encode(),
    "cr": PAPER.replace("\n", "\r").encode(),
    "bom": PAPER.encode("utf-8-sig"),
    "latin-1": PAPER.replace("\n\n", "\n\\usepackage[latin1]{inputenc}\n").encode("latin-1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_labels(form):
    ((page, _),) = label_paper("paper", FORMS[form]).pages
    assert [block.content for block in page.blocks] == ["Café at $t_0$.", "1"]
    assert not page.problems


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (FORMS["tar.gz"][:-30], "cut off"),
        (b"%PDF-1.5", "needs its LaTeX source"),
        (b"", r"no \.tex file"),
        (tar({"../a.tex": b""}), "outside its folder"),
        (document("", r"\usepackage{no-such-package}").encode(), "no-such-package.sty' not found"),
        (document("").encode(), "no pages"),
    ],
    ids=["cut", "pdf", "empty", "escape", "package", "blank"],
)
def test_a_bad_paper_fails_with_its_reason(source, reason):
    with pytest.raises(PageforkError, match=reason):
        label_paper("paper", source)


def test_a_paper_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_BYTES", 1 << 20)
    with pytest.raises(PageforkError, match="at most 1 MiB"):
        unpack(gzip.compress(bytes(2 << 20)), tmp_path)


def test_ids_lose_only_archive_suffixes():
    names = ["1707.08043.tar.gz", "1707.08043v2.gz", "1707.08043", "A b.TGZ", "x.y.tex"]
    assert [paper_id(Path(name)) for name in names] == ["1707.08043", "1707.08043v2", "1707.08043", "A b", "x.y"]


def test_a_folder_is_one_paper_or_many(tmp_path):
    unpack(zipped({"one/main.tex": PAPER, "one/figures.zip": "", "two.tar.gz": "", "notes.txt": ""}), tmp_path)
    assert [path.name for path in find_papers([tmp_path])] == ["one", "two.tar.gz"]


def test_the_main_file_is_not_a_figure_or_a_supplement(tmp_path):
    figure = PAPER.replace("article", "standalone") * 9
    files = {"a.tex": PAPER, "figure.tex": figure, "supplement.tex": PAPER * 9, "old.tex": f"% {PAPER * 1}"}
    unpack(zipped(files), tmp_path)
    assert find_main(tmp_path).name == "a.tex"


def test_a_link_out_of_a_folder_is_not_followed(tmp_path):
    unpack(zipped({"paper/main.tex": PAPER, "private.txt": "private"}), tmp_path)
    (tmp_path / "paper/link.tex").symlink_to(tmp_path / "private.txt")
    assert zipfile.ZipFile(io.BytesIO(read_paper(tmp_path / "paper"))).namelist() == ["main.tex"]


def test_a_rule_of_percent_signs_after_the_class_command_is_one_comment(tmp_path):
    rule = "\\documentclass" + "%" * 80
    unpack(zipped({"a.tex": rule + "\n[12pt]{article}", "main.tex": rule + " {article}\n\\relax"}), tmp_path)
    assert find_main(tmp_path).name == "a.tex"

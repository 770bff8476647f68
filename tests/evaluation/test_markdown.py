"""`pagefork eval markdown` against DP-Bench's published scores, and DP-Bench's own truth."""

import csv
import json
from statistics import fmean

import pytest
from apted import APTED, Config
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from pagefork.dataset import Dataset
from pagefork.evaluation.markdown import heading_similarity, outline, score_texts
from pagefork.pipelines.cli import main
from tests.support.layered import CREWS, page_of
from tests.support.samples import DPBENCH


def scores(capsys, kind, truth, predicted):
    main(["eval", kind, "--truth", str(truth), "--predicted", str(predicted), "--json", "--workers", "1"])
    return json.loads(capsys.readouterr().out)


@pytest.mark.skipif(not DPBENCH.is_dir(), reason="DP-Bench is not on this machine")
@pytest.mark.parametrize("peer", ["docling", "opendataloader-hybrid", "marker", "mineru"])
def test_the_published_scores_are_reproduced(capsys, peer):
    with (DPBENCH / "scores.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["peer"] == peer]
    ours = scores(capsys, "markdown", DPBENCH / "markdown", DPBENCH / "peers" / peer)
    # Marker's and MinerU's headings were scored against a truth in which a heading ended with its first line.
    for name in ("nid", "teds") if peer in ("marker", "mineru") else ("nid", "teds", "mhs", "overall"):
        assert ours[name] == pytest.approx(fmean(float(row[name]) for row in rows if row[name]), abs=0.001)


def test_a_pipe_table_is_its_html_and_a_missing_file_scores_nothing(tmp_path, capsys):
    for name, text in {
        "truth/a.md": "# Tides\r\n\r\n<table><tr><td>a</td><td>b</td></tr><tr><td>1</td><td>2</td></tr></table>",
        "truth/b.md": "Ebb",
        "ours/A.MD": "\ufeff### Tides\n\n| a | b |\n|---|:-:|\n| 1 | 2 |\n",
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(text.encode())
    found = scores(capsys, "markdown", tmp_path / "truth", tmp_path / "ours")
    assert (found["teds"], found["missing"], found["by_page"]["b"]) == (1, 1, {"overall": 0, "nid": 0})
    assert found["mhs"] > 0.95 and score_texts("# Tides", "Tides")["mhs"] == 0


class Outlines(Config):
    def children(self, node):
        return node[2]

    def rename(self, a, b):
        return Levenshtein.normalized_distance(a[1], b[1]) if a[0] == b[0] else 1


def tree(opening, sections):
    headings = [("heading", title, [("text", body, [])] if body else []) for title, body in sections]
    return "root", "", [*([("text", opening, [])] if opening else []), *headings]


DOCUMENTS = st.tuples(
    st.text("ab", max_size=3),
    st.lists(st.tuples(st.text("ab", min_size=1, max_size=3), st.text("ab", max_size=3)), min_size=1, max_size=4),
)


@given(DOCUMENTS, DOCUMENTS)
def test_the_distance_between_outlines_is_apteds(a, b):
    ours, theirs = (
        outline(opening + "".join(f"\n# {title}\n{body}" for title, body in rest)) for opening, rest in (a, b)
    )
    distance = APTED(tree(*a), tree(*b), Outlines()).compute_edit_distance()
    assert heading_similarity(ours, theirs) == pytest.approx(1 - distance / (max(len(ours), len(theirs)) + 1))


def test_the_reference_file_is_imported_and_scores_layout(tmp_path, capsys):
    page_of(CREWS).parent.save(tmp_path / "notice.pdf")
    corners = [{"x": x, "y": y} for x, y in ((0.09, 0.09), (0.91, 0.09), (0.91, 0.14), (0.09, 0.14))]
    element = {"coordinates": corners, "category": "Paragraph", "page": 1, "content": {"text": CREWS, "html": ""}}
    (reference := tmp_path / "reference.json").write_text(json.dumps({"notice.pdf": {"elements": [element]}}))
    main(["import", str(tmp_path / "notice.pdf"), "--labels", str(reference), "-o", str(tmp_path / "dataset")])
    (page,) = Dataset(str(tmp_path / "dataset")).labels()
    assert (page.width, page.height, page.problems, page.blocks[0].content) == (600, 800, (), CREWS)
    capsys.readouterr()
    assert scores(capsys, "layout", reference, tmp_path / "dataset")["f1"] == pytest.approx(1)

"""From boxes to a tree, from rows and columns to cells, and the tree in other projects' formats."""

import json
import random
from dataclasses import replace
from itertools import pairwise

import pytest
from docling_core.types.doc import DoclingDocument
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from pagefork import Document
from pagefork.dataset import Dataset
from pagefork.formats import coco, docling, docparser
from pagefork.formats.grid import grid_html
from pagefork.hierarchy.cells import find_cells
from pagefork.hierarchy.grammar import GRAMMAR, PAPER, Rules
from pagefork.hierarchy.nesting import nest, refine
from pagefork.hierarchy.ordering import by_columns, by_halves
from pagefork.hierarchy.tree import Hierarchy, paper_tree
from pagefork.page import BLOCKS, CONTAINERS, PARTS, Box, Page, Region, Word
from tests.support import samples


def page_of(*rows, index=0, ordered=False):
    """Each row is a category, a box in hundredths, and perhaps more fields."""
    regions = (
        Region(i, category, Box(*(e / 100 for e in box)), i if ordered else None, **(more[0] if more else {}))
        for i, (category, box, *more) in enumerate(rows)
    )
    return Page(f"p_{index}", index, 600, 800, tuple(regions))


def shape(entity):
    children = [shape(child) for child in entity.children]
    return (entity.category, *children) if children else entity.category


def built(*pages):
    return Document(tuple(map(Hierarchy().add, pages)))


edges = st.integers(0, 12).map(lambda n: n / 12) | st.floats(0, 1)
boxes = st.tuples(edges, edges, edges, edges).map(lambda e: Box(min(e[::2]), min(e[1::2]), max(e[::2]), max(e[1::2])))
categories = st.sampled_from((*BLOCKS, *PARTS, *CONTAINERS * 2, *("graphic", "figure", "item", "figure_caption") * 3))
contents = st.sampled_from([None, "Abstract", "(a) Left", "Words"])
any_regions = st.lists(st.tuples(categories, boxes, contents, st.integers(1, 3)), max_size=16).map(
    lambda rows: tuple(Region(3 * i, c, box, content=text, level=n) for i, (c, box, text, n) in enumerate(rows))
)


@settings(max_examples=150)
@given(any_regions, st.booleans())
def test_any_boxes_give_a_forest_within_the_grammar_that_loses_no_block(regions, is_ordered):
    blocks = {region.id: region for region in regions if region.category in BLOCKS}
    given_order = {number: place for place, number in enumerate(blocks)} if is_ordered else {}
    page = Page("p", 0, 1, 1, tuple(replace(region, order=given_order.get(region.id)) for region in regions))
    for result in (paper_tree(page), ours := Hierarchy().add(page), Hierarchy().add(ours)):
        by_id = {region.id: region for region in result.regions}
        assert len(by_id) == len(result.regions)
        assert {b.id: (b.category, b.bbox) for b in result.blocks} == {
            i: (b.category, b.bbox) for i, b in blocks.items()
        }
        assert [block.order for block in result.blocks] == list(range(len(blocks)))
        for region in result.regions:
            seen = {region.id}
            while region.parent is not None:
                assert region.category in GRAMMAR[by_id[region.parent].category] and region.parent not in seen
                seen.add((region := by_id[region.parent]).id)
    assert not is_ordered or [block.id for block in ours.blocks] == list(blocks)
    document = Document((ours,))
    assert sum(len(entity.pieces) for entity in document.tree.walk()) == len(ours.regions)
    DoclingDocument.model_validate(document.to_docling())


@settings(max_examples=150)
@given(any_regions)
def test_refinement_ends_before_its_limit(regions):
    assert refine(regions, PAPER)[1] < PAPER.rounds


@pytest.mark.parametrize(
    ("figure", "is_parent"),
    [((10, 10, 30, 30), True), ((20, 5, 60, 40), True), ((22, 5, 60, 40), False), ((11, 10, 32, 31), False)],
    ids=["the same box", "covers half", "covers two fifths", "hardly larger"],
)
def test_the_first_heuristic(figure, is_parent):
    graphic, _ = nest(page_of(("graphic", (10, 10, 30, 30)), ("figure", figure)).regions, PAPER)
    assert (graphic.parent == 1) == is_parent


def test_grammar_grandchildren_and_the_best_of_several_parents():
    rows = ("figure", (0, 0, 90, 90)), ("figure", (5, 5, 50, 50)), ("figure", (8, 8, 95, 40))
    nested = nest(page_of(*rows, ("graphic", (10, 10, 30, 30)), ("header", (10, 10, 30, 12))).regions, PAPER)
    assert [region.parent for region in nested] == [None, 2, 0, 1, None]


def test_refinement_grows_merges_wraps_and_adopts():
    page = page_of(
        *[("figure", (10, 10, 90, 40)), ("graphic", (10, 10, 45, 30)), ("graphic", (50, 8, 90, 30))],
        *[("figure_caption", (10, 39, 90, 45)), ("table", (9, 59, 91, 81)), ("table", (10, 60, 90, 80))],
        ("tabular", (10, 60, 90, 80)),
    )
    figure = ("figure", ("figure", "graphic"), ("figure", "graphic"), "figure_caption")
    assert shape(Document((refined := paper_tree(page),)).tree) == ("document", figure, ("table", "tabular"))
    assert Box(0.1, 0.08, 0.9, 0.45) in [region.bbox for region in refined.regions]
    plain = ("figure", "graphic", "graphic"), "figure_caption", ("table", ("table", "tabular"))
    assert shape(Document((paper_tree(page, Rules(rounds=0)),)).tree) == ("document", *plain)


@pytest.mark.parametrize("columns", range(1, 7))
def test_any_number_of_columns_is_read_in_order(columns):
    chance, width, rows = random.Random(columns), 90 / columns, [("title", (45, 2, 55, 5))]
    for top in (8, 54):
        for left in (5 + column * width for column in range(columns)):
            cuts = [top, top + 12, top + chance.randint(18, 30), top + 38]
            rows += [("text", (left, a, left + width - 2, b - 1)) for a, b in pairwise(cuts)]
        rows.append(("tabular", (5, top + 39, 95, top + 44)))
    regions = page_of(*rows).regions
    shuffled = chance.sample(regions, len(regions))
    assert by_columns(shuffled) == list(regions)
    assert (by_halves(shuffled, PAPER) == list(regions)) == (columns <= 2)


FIRST = page_of(
    ("title", (30, 5, 70, 8), {"content": "Tides"}),
    ("heading", (45, 10, 55, 12), {"content": "Abstract", "level": 1}),
    ("text", (20, 13, 80, 18), {"content": "We look."}),
    ("heading", (10, 20, 30, 22), {"content": "1 Sea", "level": 1}),
    ("formula", (40, 24, 60, 27), {"content": "h = a"}),
    ("formula_number", (87, 25, 90, 26), {"content": "(1)"}),
    ("graphic", (10, 30, 48, 45)),
    ("graphic", (52, 30, 90, 45)),
    ("figure_caption", (10, 46, 90, 48), {"content": "Figure 1: Two."}),
    ("heading", (10, 50, 30, 52), {"content": "1.1 Ebb", "level": 2}),
    ("item", (12, 54, 90, 58), {"content": "• One"}),
    ("item", (16, 59, 90, 62), {"content": "– Inner"}),
    ("item", (12, 63, 90, 66), {"content": "• Two"}),
    ("text", (10, 70, 90, 88), {"content": "The water goes"}),
    ("page_number", (49, 94, 51, 96), {"content": "1"}),
)
SECOND = page_of(
    ("table_caption", (20, 5, 80, 7), {"content": "Table 1: Sizes."}),
    ("tabular", (20, 8, 80, 20), {"content": samples.TABLE}),
    ("text", (10, 24, 90, 30), {"content": "out.", "continues": True}),
    ("heading", (10, 32, 30, 34), {"content": "References", "level": 1}),
    ("reference", (10, 36, 90, 39), {"content": "[1] A."}),
    ("reference", (10, 40, 90, 43), {"content": "[2] B."}),
    index=1,
)
THIRD = page_of(("reference", (10, 5, 90, 9), {"content": "[3] C."}), index=2)


def test_flat_blocks_imply_containers_and_sections_run_over_pages():
    document = built(*(replace(page, regions=page.regions[::-1]) for page in (FIRST, SECOND, THIRD)))
    subsection = ("section", "heading", ("list", "item", ("list", "item"), "item"), "text")
    assert shape(document.tree) == (
        *("document", "title", ("abstract", "heading", "text")),
        ("section", "heading", ("equation", "formula", "formula_number"), subsection),
        *(("figure", "graphic", "graphic", "figure_caption"), "page_number", ("table", "table_caption", "tabular")),
        ("section", "heading", ("bibliography", *["reference"] * 3)),
    )
    assert document.outline() == [(1, "1 Sea", 0), (2, "1.1 Ebb", 0), (1, "References", 1)]
    assert "The water goes out." in [entity.content for entity in document.tree.walk()]
    relations = {(a.category, kind, b.category) for a, kind, b in document.relations()}
    assert {("figure", "parent_of", "graphic"), ("formula", "followed_by", "formula_number")} < relations
    assert not any("page_number" in relation for relation in relations)


def test_a_models_own_order_is_kept():
    page = page_of(("text", (10, 50, 90, 60)), ("text", (10, 10, 90, 20)), ordered=True)
    assert [block.id for block in Hierarchy().add(page).blocks] == [0, 1]


def test_the_examples_labels_come_back_from_their_blocks(examples_dataset):
    for truth in Dataset(str(examples_dataset)).labels():
        flat = replace(truth, regions=tuple(replace(block, parent=None, order=None) for block in truth.blocks[::-1]))
        if truth.page_index == 0:
            found, expected = (shape(Document((page,)).tree) for page in (Hierarchy().add(flat), truth))
            assert found == without_parts(expected)


def without_parts(tree):
    if isinstance(tree, str):
        return tree
    return "tabular" if tree[0] == "tabular" else (tree[0], *map(without_parts, tree[1:]))


def blocks_of(pages):
    return sorted((p.page_index, b.category, *(round(e, 6) for e in b.bbox)) for p in pages for b in p.blocks)


def test_coco_opens_in_pycocotools_and_reads_back(tmp_path):
    (file := tmp_path / "coco.json").write_text(json.dumps(data := (document := built(FIRST)).to_coco(2)))
    opened = COCO(file)
    (title,) = opened.loadAnns(opened.getAnnIds(catIds=opened.getCatIds(catNms=["title"])))
    assert title["bbox"] == pytest.approx([360, 80, 480, 48]) and opened.annToMask(title).sum() == 480 * 48
    assert blocks_of(coco.read_image(image).page for image in coco.annotated_images(data)) == blocks_of(document.pages)


def test_docling_opens_in_docling_core_and_reads_back():
    opened = DoclingDocument.model_validate((document := built(FIRST, SECOND, THIRD)).to_docling("p"))
    assert opened.validate_tree(opened.body)
    markdown = opened.export_to_markdown()
    assert all(text in markdown for text in ("# Tides", "### 1.1 Ebb", "$$h = a$$", "The water goes out.", "Inner"))
    assert opened.tables[0].caption_text(opened) == "Table 1: Sizes." and opened.tables[0].data.num_cols == 3
    pages = list(docling.read_document(opened.export_to_dict()))
    assert [page.name for page in pages] == ["p_0", "p_1", "p_2"]
    for found, page in zip(pages, document.pages, strict=True):
        assert {(b.content, b.level, b.continues) for b in found.blocks} == {
            (b.content, b.level, b.continues) for b in page.blocks
        }


def test_docparsers_annotations_read_back(tmp_path):
    document = built(FIRST, SECOND, THIRD)
    for index in range(3):
        samples.noise(600, 800).save(tmp_path / f"p-{index}.png", compress_level=0)
    items = json.loads(json.dumps(document.to_docparser()))
    assert {"content_block", "itemize", "bib_block", "figure_graphic", "page_nr"} < {i["category"] for i in items}
    pages = list(docparser.read_annotations(items, tmp_path / "p.json"))
    assert blocks_of(pages) == blocks_of(document.pages)
    found, expected = (set(map(shape, Document(tuple(own[:1])).tree.children)) for own in (pages, document.pages))
    assert found == expected


def test_rows_and_columns_give_cells_with_their_spans():
    found = page_of(
        *(("table_row", (10, top, 70, top + 2)) for top in (10, 13, 16)),
        *(("table_column", (left, 10, left + 14, 18)) for left in (10, 30, 50)),
        ("table_row", (10, 13.2, 70, 15.1), {"score": 0.6}),
        ("table_cell", (10, 10, 20, 15)),
    ).regions
    printed = [("Sea", 10, 11.2), ("Both", 35, 10), ("the", 42.5, 10), ("tides", 50, 10), ("a", 30, 13), ("b", 50, 13)]
    printed += [("North", 10, 16), ("2", 50, 16), ("missed", 30, 20)]
    words = [Word(text, Box(x / 100, y / 100, (x + 7) / 100, (y + 2) / 100), 10, False) for text, x, y in printed]
    assert grid_html(find_cells(found, words, 1)) == (
        '<table><tr><td rowspan="2">Sea</td><td colspan="2">Both the tides</td></tr><tr><td>a</td><td>b</td></tr>'
        "<tr><td>North</td><td></td><td>2</td></tr><tr><td></td><td>missed</td><td></td></tr></table>"
    )
    assert [(len(slot.rows), len(slot.columns)) for slot in find_cells(found, [], 1)] == [(2, 1)] + [(1, 1)] * 7


def test_a_cells_lines_join_its_rows_but_a_heading_row_and_leaders_do_not():
    printed = [("Sea", 10, 10), ("Highest", 30, 10), ("tide", 30, 12), ("Depth", 50, 11), ("North", 10, 15)]
    printed += [("Wash", 10, 17), (".....", 18, 17), ("7", 30, 17), ("9", 50, 17)]
    words = [Word(text, Box(x / 100, y / 100, (x + 7) / 100, (y + 2) / 100), 10, False) for text, x, y in printed]
    texts = [slot.text for slot in find_cells([], words, 1)]
    assert texts == ["Sea", "Highest tide", "Depth", "North", "", "", "Wash", "7", "9"]


@given(st.lists(st.tuples(st.sampled_from(PARTS), boxes), max_size=10), st.lists(boxes, max_size=10))
def test_any_detections_give_a_whole_grid_with_every_word_once(parts, places):
    words = [Word(f"w{number}", box, 10, False) for number, box in enumerate(places)]
    grid = find_cells([Region(0, *part) for part in parts], words, 1)
    assert sorted(text for slot in grid for text in slot.text.split()) == sorted(word.text for word in words)
    covered = [(row, column) for slot in grid for row in slot.rows for column in slot.columns]
    assert len(covered) == len(set(covered)) == len({r for r, _ in covered}) * len({c for _, c in covered})

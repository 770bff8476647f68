"""Whatever a doubtful block's content is, no model is taught anything else."""

import io
from dataclasses import replace

import numpy as np
import pymupdf
import pytest
from PIL import Image

from pagefork.dataset.writer import LabelledPaper
from pagefork.model.card import DetectorSpec
from pagefork.model.markups import TRAINABLE
from pagefork.page import BLOCKS, PARTS, Box, Page, Region
from pagefork.pipelines.cli import main
from pagefork.reading.render import open_pages
from pagefork.training.branches.packing import pack
from pagefork.training.branches.setup import card_of
from pagefork.training.branches.tokenizing import PageTokenizer
from pagefork.training.config import read_config
from pagefork.training.data.augment import Sample
from pagefork.training.detector.task import views
from pagefork.training.layout.examples import UNKNOWN, example_of
from tests.support import samples
from tests.support.recital import model_with


def page_with(formula, doubtful=(3,)):
    blocks = tuple(replace(block, content=formula) if block.id == 3 else block for block in samples.BLOCKS)
    Image.new("RGB", (64, 64)).save(file := io.BytesIO(), "PNG")
    return Page("a_0", 0, 64, 64, blocks, ("a formula",), True, doubtful), file.getvalue()


@pytest.mark.parametrize("objective", ["tree", "sequential"])
@pytest.mark.parametrize("markup", TRAINABLE)
def test_no_token_predicts_or_sees_doubtful_content(markup, objective, request):
    settings = {"dataset": "d", "output": "o", "sequence_tokens": 4096, "markup": markup, "objective": objective}
    config = read_config("tiny", settings)
    codec = model_with(request.getfixturevalue("random_qwen" if markup == "compact" else "granite"), markup)
    tokenizer = PageTokenizer(replace(codec, card=card_of(config)), config)
    whole = tokenizer.prepare(Sample(*page_with("x", ()))).example.tree
    prepared, *others = (tokenizer.prepare(Sample(*page_with(content))) for content in ("x", r"\wrong", None))
    tree = prepared.example.tree
    assert all(other.example.tree == tree for other in others)
    if objective == "tree":
        assert (tree, prepared.untaught) == (replace(whole, branches=whole.branches[:2] + whole.branches[3:]), 1)
    else:
        assert (tree.tokens, prepared.untaught) == (whole.tokens[: whole.inline[3].start], 3)
    assert pack([prepared.example]).target_count == tree.targets < whole.targets


def test_the_plan_counts_what_is_not_taught(tmp_path, capsys):
    dataset = samples.write_dataset(tmp_path, {"a": LabelledPaper(None, [page_with("x")])})
    main(["train", "tiny", "--dataset", str(dataset), "--objective", "sequential", "--dry-run"])
    assert "Content that is not taught: 3 blocks in a pass" in capsys.readouterr().out


def test_a_doubtful_table_teaches_its_box_and_no_cell(tmp_path):
    sheet, regions = (pdf := pymupdf.open()).new_page(width=100, height=100), []
    regions.append(Region(0, "tabular", Box(0.1, 0.1, 0.9, 0.5), 0, "<table></table>"))
    for row in range(2):
        box = Box(0.1, 0.1 + row / 5, 0.9, 0.3 + row / 5)
        regions.append(Region(len(regions), "table_row", box, parent=0))
        for column, cell in enumerate((box._replace(x1=0.5), box._replace(x0=0.5))):
            sheet.insert_text((100 * cell.x0 + 2, 100 * cell.y1 - 6), "Ebb", fontsize=8)
            spans = {"rows": (row, row), "columns": (column, column)}
            regions.append(Region(len(regions), "table_cell", cell, content="Ebb", parent=0, **spans))
    pdf.save(path := tmp_path / "a.pdf")
    sound = Page("a_0", 0, 100, 100, tuple(regions))
    pages = sound, replace(sound, doubtful_blocks=(0,))

    tables, blocks = (
        DetectorSpec(kind, "resnet18", own, 64, 1) for kind, own in (("tables", PARTS), ("pages", BLOCKS))
    )
    assert [len(views(page, tables)) for page in pages] == [1, 0] and views(pages[1], blocks) == views(sound, blocks)
    with_cells, without = (example_of(page, open_pages(path).draw(0)) for page in pages)
    assert (with_cells.flags_NF != UNKNOWN).all() and (with_cells.links_NKL[..., 1:] != UNKNOWN).any()
    assert (without.flags_NF == UNKNOWN).all() and (without.links_NKL[..., 1:] == UNKNOWN).all()
    assert np.array_equal(without.categories_N, with_cells.categories_N)
    assert np.array_equal(without.links_NKL[..., 0], with_cells.links_NKL[..., 0])

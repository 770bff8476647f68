"""What a short run teaches granite-docling, held to Docling's own writer of DocTags."""

import re

import pytest
from docling_core.types.doc import DocItemLabel, DoclingDocument, TableCell, TableData
from transformers import AutoTokenizer

from pagefork.model.markups import MARKUPS
from pagefork.page import Box, Region

TOP, FOOT = Box(0.1, 0.02, 0.2, 0.04), Box(0.1, 0.92, 0.2, 0.94)


@pytest.fixture(scope="module")
def taught(granite):
    tokenizer = AutoTokenizer.from_pretrained(granite)

    def taught(*blocks):
        tokens = MARKUPS["doctags-blind"].build(tokenizer).as_sequence((), blocks).tokens
        return re.sub(r"<loc_\d+>", "", tokenizer.decode(tokens))

    return taught


def test_a_sequence_is_spelled_as_docling_spells_it(taught):
    theirs = DoclingDocument(name="page")
    cell = TableCell(
        text="1", start_row_offset_idx=0, end_row_offset_idx=1, start_col_offset_idx=0, end_col_offset_idx=1
    )
    below = cell.model_copy(update={"start_row_offset_idx": 1, "end_row_offset_idx": 2})
    header = cell.model_copy(update={"text": "n", "column_header": True})
    data = TableData(table_cells=[header, below], num_rows=2, num_cols=1)
    theirs.add_table(data, caption=theirs.add_text(DocItemLabel.CAPTION, "Table 1"))
    theirs.add_picture(caption=theirs.add_text(DocItemLabel.CAPTION, "Figure 1"))
    items = theirs.add_list_group()
    for text in "ab":
        theirs.add_list_item(text, parent=items)
    theirs.add_code("x = 1")
    ours = [
        ("table_caption", "Table 1"), ("tabular", "<table><tr><th>n</th></tr><tr><td>1</td></tr></table>"),
        ("graphic", None), ("figure_caption", "Figure 1"), ("item", "a"), ("reference", "b"), ("code", "x = 1"),
    ]  # fmt: skip
    assert taught(*(Region(0, kind, TOP, 0, content) for kind, content in ours)) == theirs.export_to_doctags()


def test_a_caption_goes_into_its_own_float(taught):
    blocks = [Region(0, "graphic", TOP, parent=1), Region(0, "figure_caption", TOP, content="A", parent=2)]
    assert "</picture>\n<picture><caption>A</caption></picture>" in taught(*blocks, Region(0, "graphic", TOP, parent=2))


@pytest.mark.parametrize(("box", "tag"), [(TOP, "page_header"), (FOOT, "page_footer")])
def test_a_page_number_is_tagged_by_where_it_is(taught, box, tag):
    assert f"<{tag}>7</{tag}>" in taught(Region(0, "page_number", box, 0, "7"))

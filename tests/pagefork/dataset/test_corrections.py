"""What a page becomes when a person changes it in an annotation tool."""

from dataclasses import replace

import pytest

from pagefork.dataset.corrections import IN_DOUBT, corrected
from pagefork.dataset.labels import read
from pagefork.formats import label_studio
from pagefork.hierarchy.tree import Hierarchy
from pagefork.page import Box, Mark, Page, Region
from tests.support.annotating import delete, draw, save, submitted, values_of
from tests.support.samples import BLOCKS

BOLD = replace(BLOCKS[1], content="Two tdies a day", marks=(Mark(12, 15, "bold"),), continues=True)
CELL = Region(90, "table_cell", Box(0.2, 0.6, 0.4, 0.8), None, "a < b", 4, rows=(0, 1), columns=(0, 0))
NESTED = Hierarchy().add(Page("a_3", 3, 612, 792, (BLOCKS[0], BOLD, *BLOCKS[2:])))
PAGE = replace(NESTED, regions=(*NESTED.regions, CELL))


@pytest.fixture
def task():
    return submitted(label_studio.to_task(PAGE, "a", "data:,", "a_3", (1224, 1584)))


def page_of(task):
    return corrected(label_studio.read_task(task, label_studio.categories_in([task])))


def test_a_task_that_is_submitted_as_it_came_is_the_same_page(task):
    page = page_of(task)
    assert set(page.regions) == set(PAGE.regions) and replace(page, regions=()) == replace(PAGE, regions=())


def test_emphasis_follows_its_words(task):
    values_of(task, 1)["text"]["text"] = ["About two tides a day\r\n"]
    block = page_of(task).blocks[1]
    assert [block.content[mark.start : mark.end] for mark in block.marks] == ["day"] and block.continues


@pytest.mark.parametrize(
    ("block", "number", "ids"), [(0, 3, [1, 2, 0, 3]), (3, 2, [0, 3, 1, 2]), (0, 2.5, [1, 0, 2, 3])]
)
def test_a_block_goes_to_the_place_that_it_is_given(task, block, number, ids):
    values_of(task, block)["order"]["number"] = number
    assert [own.id for own in page_of(task).blocks[:4]] == ids


def test_a_deleted_table_takes_its_cells_and_its_container_along(task):
    delete(task, 4)
    delete(task, 5)
    assert not {"table", "tabular", "table_cell"} & {region.category for region in page_of(task).regions}


def test_a_retyped_cell_keeps_its_box(task):
    values_of(task, 4)["text"]["text"] = [PAGE.blocks[4].content.replace("a &lt; b", "e")]
    assert [(r.content, r.bbox) for r in page_of(task).regions if r.category == "table_cell"] == [("e", CELL.bbox)]


def test_a_table_of_another_shape_loses_only_its_cells_boxes(task):
    values_of(task, 4)["text"]["text"] = ["<table>\n <tr><td> one </td></tr>\n</table>"]
    page = page_of(task)
    assert page.blocks[4].content == "<table><tr><td>one</td></tr></table>" and CELL not in page.regions


def test_text_that_becomes_a_table_is_in_doubt_until_it_is_retyped(task):
    values_of(task, 1)["category"]["rectanglelabels"] = ["tabular"]
    page = page_of(task)
    assert (page.problems, page.doubtful_blocks, page.can_train) == ((IN_DOUBT,), (1,), True)


def test_a_new_box_with_no_text_is_placed_by_its_position_and_teaches_no_content(task):
    draw(task, Box(0.1, 0.305, 0.9, 0.315), "text")
    page = page_of(task)
    assert page.blocks[2].content is None and page.doubtful_blocks == (page.blocks[2].id,) and not page.problems


def test_the_latest_task_of_a_page_counts(task, tmp_path):
    later = submitted(label_studio.to_task(PAGE, "a", "data:,", "a_3", (1224, 1584)), at="2027-02-01T00:00:00Z")
    values_of(later, 0)["text"]["text"] = ["1 Later"]
    (page,) = read(str(save(tmp_path / "tasks.json", [later, task])), is_truth=True).by_key.values()
    assert page.blocks[0].content == "1 Later"

"""The file that `view` writes, in headless Chromium."""

import io
import re
import shutil
from dataclasses import replace

import pytest
from PIL import Image
from selenium.webdriver import Keys

from pagefork import Document
from pagefork.dataset import Dataset
from pagefork.dataset.writer import LabelledPaper, PaperOutcome
from pagefork.page import Box, Mark, Page, Region, Source, Timing
from pagefork.pipelines.cli import main
from pagefork.weak_labels.problems import at, in_block, in_cell
from tests.pagefork.viewer.browser import PHONE_PX, SCRIPT
from tests.support import samples

LONG_NAME = "a_paper_whose_name_is_long_" * 5
FORMULA = r"\mathbb{RE} {\cal L} \mathbf{x} \boldsymbol{\alpha} \mathrm{d} \bigl\{ \text{if $y$} \bigr\}"
TABLE = '<table><tr><th rowspan="2">Port</th><th>Tide</th></tr><tr><td>high $h_0$</td></tr></table>'
# The ids run against the reading order, so that a number that was taken from an id would show.
BLOCKS = [
    Region(99 - n, "text", Box(0.1, n / 42, 0.9, (n + 0.8) / 42), n, f"Paragraph {n + 1}, with $x_{{{n}}}$.")
    for n in range(36)
]
BLOCKS[0] = replace(
    BLOCKS[0],
    content="Bold, italic, struck and linked",
    marks=(Mark(0, 4, "bold"), Mark(6, 12, "italic"), Mark(14, 20, "struck"), Mark(25, 31, "link", "https://a.test/")),
)
BLOCKS[1] = replace(BLOCKS[1], category="formula", content=FORMULA)
TABULAR = Region(1, "tabular", Box(0.2, 0.88, 0.8, 0.96), 36, TABLE)
CELLS = [
    Region(2, "table_cell", Box(0.2, 0.88, 0.4, 0.96), None, "Port", 1, rows=(0, 1), columns=(0, 0)),
    Region(3, "table_cell", Box(0.6, 0.88, 0.8, 0.91), None, "Tide", 1, rows=(0, 0), columns=(1, 1)),
    Region(4, "table_cell", Box(0.6, 0.93, 0.8, 0.96), None, "high $h_0$", 1, rows=(1, 1), columns=(1, 1)),
]
CELLS[2] = replace(CELLS[2], marks=(Mark(0, 4, "bold"),), source=Source("sections/the_tables_of_tides.tex", 417))
PROBLEMS = (
    in_block("a box is not tight", BLOCKS[30]),
    in_block("two blocks overlap", BLOCKS[3], BLOCKS[4]),
    in_cell("a reference is not resolved", TABULAR, CELLS[2]),
    at("ink is in no block", Box(0.5, 0.97, 0.7, 0.99)),
    "the page is a pasted PDF",
)


def blank_png():
    Image.new("L", (60, 80), 255).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def paper(name, *problems):
    """A page for each tuple of problems."""
    regions = (*BLOCKS, TABULAR, *CELLS)
    pages = (Page(f"{name}_{index}", index, 600, 800, regions, own) for index, own in enumerate(problems))
    return LabelledPaper(None, [(page, blank_png()) for page in pages])


def written(folder, *words):
    main(["view", *map(str, words), "-o", str(folder / "view.html")])
    return (folder / "view.html").as_uri()


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """The address of a view of five pages: the long name's, árvíz_0, and tides_0 to tides_2."""
    folder = tmp_path_factory.mktemp("labels")
    papers = {
        LONG_NAME: paper(LONG_NAME, (f"TeX printed {LONG_NAME}",)),
        "tides": paper("tides", (), PROBLEMS, PROBLEMS[:1]),
        "árvíz": paper("árvíz", ()),
    }
    return written(folder, samples.write_dataset(folder / LONG_NAME, papers))


def result(folder, *pages):
    """The address of a view of a parse result."""
    (folder / "a.json").write_text(Document(pages).to_json())
    return written(folder, folder / "a.json")


def marked_numbers(browser):
    return [box.get_attribute("data-number") for box in browser.all(".box.marked")]


def test_a_labelled_dataset_opens_on_its_summary_and_a_box_marks_its_content(browser, examples_dataset, tmp_path):
    dataset = shutil.copytree(examples_dataset, tmp_path / "dataset")
    with samples.dataset_writer(dataset) as writer:
        writer.fail(PaperOutcome("lost", "0", reason="TeX stopped: File `a.cls' not found"))
        writer.save_failures()
    pages = list(Dataset(str(dataset)).labels())
    browser.open(written(tmp_path, dataset))
    assert all(
        fact in browser.text("#summary") for fact in ("75.0%\nyield: 3 papers labelled, 1 failed", "TeX stopped")
    )
    formulas = sum(region.category == "formula" for page in pages for region in page.regions)
    assert f"formula\n{formulas}" in browser.texts(".counts button")

    formula = next(block for block in pages[0].blocks if block.category == "formula")
    browser.click(".box[data-category=formula]")
    assert browser.one(".entry.marked math").size["width"] > 20
    assert browser.text("#detail") == f"{formula.order + 1} formula · {formula.source.file}:{formula.source.line}"

    browser.choose("#paper", "sorting")
    browser.choose("#category", "table_cell")
    assert "sorting_" in browser.text(".side h2") and browser.text("#place") == "1 of 1"
    assert len(browser.all(".box.filtered")) == len(browser.all(".entry td, .entry th")) > 0


def test_a_problem_marks_its_place_and_choosing_it_goes_there(browser, labels):
    browser.open(f"{labels}#page=tides_1")
    assert browser.texts(".problems li") == list(PROBLEMS) and len(browser.all(".problems button")) == 4
    assert {box.get_attribute("data-number") for box in browser.all(".box.block.doubtful")} == {"4", "5", "31"}
    browser.press("+", "+", "+")

    browser.click(".problems button", "block 31")
    assert marked_numbers(browser) == ["31"] and re.match(r"31 text\n.*\nParagraph 31,", browser.text(".entry.marked"))
    assert browser.is_on_screen(".entry.marked") and browser.one(".viewport").get_property("scrollTop") > 0
    browser.press(Keys.DOWN)
    assert marked_numbers(browser) == ["32"]
    browser.click(".problems button", "blocks 4 and 5")
    assert sorted(marked_numbers(browser)) == ["4", "5"] and browser.is_on_screen(".entry.marked")
    browser.click(".problems button", "row 2, column 2")
    assert browser.text("td.marked").startswith("high") and browser.is_on_screen(".box.part.marked")
    browser.click(".problems button", "blocks 4 and 5")
    browser.click(".problems button", "ink is in no block")
    page, place = browser.one(".page").rect, browser.one(".box.place.marked").rect
    assert (place["x"] - page["x"]) / page["width"] == pytest.approx(0.5, abs=0.01)
    assert browser.is_on_screen(".box.place")


@pytest.mark.parametrize(("route", "named"), [("model", 3), (None, 97)], ids=["by number", "by id, as released"])
def test_a_results_block_has_one_number_everywhere(browser, tmp_path, route, named):
    blocks = tuple(replace(block, timing=Timing(0, 1, 1)) for block in BLOCKS[:4])
    problems = (f"block {named} looped, and is incomplete", "ink at (0.10, 0.52, 0.31, 0.60) is in no block")
    browser.open(result(tmp_path, Page("a", 0, 600, 800, blocks, problems, route)))
    browser.click(".counts button", "looped")
    assert browser.text(".problems .marked") == "block 3 looped, and is incomplete" and marked_numbers(browser) == ["3"]
    assert browser.text(".track.marked span") == browser.text(".entry.marked small:first-child") == "3 text"
    assert len(browser.all(".box.place")) == 1


def test_the_sample_has_each_kind_of_problem_and_the_summary_filters_to_it(browser, tmp_path):
    kinds = [(problem,) for problem in PROBLEMS]
    papers = {"common": paper("common", *kinds[:1] * 20, *[()] * 20), "rare": paper("rare", *kinds[1:])}
    browser.open(written(tmp_path, samples.write_dataset(tmp_path / "d", papers), "--sample", 3))
    browser.choose("#paper", "common")  # A row must find its page whatever the other filters were.
    for problem in PROBLEMS:
        browser.click("header button", "Summary")
        browser.click(".counts button", problem.split(",")[0])
        assert browser.text(".problems") == problem and browser.text("#place") == "1 of 1"
        assert browser.is_on_screen(".problems")


def test_a_cell_shows_its_content_and_is_marked_on_both_sides(browser, labels):
    browser.open(f"{labels}#page=tides_0")
    low_cell = next(box for box in browser.all(".box.part") if "top: 93%" in box.get_attribute("style"))
    browser.point_at(low_cell)
    assert browser.text("#detail") == "37 tabular · table_cell, row 2, column 2 · sections/the_tables_of_tides.tex:417"
    assert browser.text("#cell b") == "high" and browser.text("#cell .latex") == "h_0"
    assert browser.text(".content .marked").startswith("high") and browser.is_on_screen("td.marked")
    browser.point_at(browser.all("th")[1])
    assert browser.text("#cell") == browser.text(".content .marked") == "Tide"
    (box,) = browser.all(".box.marked")
    assert "left: 60%; top: 88%" in box.get_attribute("style")


def test_a_cell_with_no_box_of_its_own_marks_its_tables(browser, tmp_path):
    browser.open(result(tmp_path, Page("a", 0, 600, 800, (TABULAR,))))
    browser.point_at(browser.one("th"))
    assert browser.text("#cell") == browser.text(".content .marked") == "Port" and marked_numbers(browser) == ["37"]


def test_the_keys_move_by_one_wherever_the_pointer_is(browser, labels):
    browser.open(f"{labels}#page=tides_0")
    browser.point_at(browser.all(".entry")[5])
    for number in range(7, 25):  # The pane scrolls under the pointer on the way.
        browser.press(Keys.DOWN)
        assert marked_numbers(browser) == [str(number)]
    assert browser.is_on_screen(".entry.marked") and browser.one(".content").get_property("scrollTop") > 0


def test_a_focused_filter_keeps_its_keys_until_it_is_left(browser, labels):
    browser.open(f"{labels}#page=tides_0")
    browser.focus("#category")
    browser.press("text")
    assert browser.one("#category").get_property("value") == "text" and browser.text("#save-wrong") == "Save list (0)"
    browser.focus("#paper")
    browser.press(Keys.DOWN, Keys.DOWN)
    assert browser.one("#paper").get_property("value") == "tides" and browser.text("#place") == "1 of 3"
    browser.press(Keys.RIGHT, Keys.DOWN)
    assert browser.text("#place") == "2 of 3" and marked_numbers(browser) == ["2"]
    browser.focus("#paper")
    browser.press(Keys.ESCAPE, Keys.DOWN)
    assert browser.text("#place") == "2 of 3" and marked_numbers(browser) == ["3"]


def test_a_formula_has_its_latex_and_its_alphabets_and_prose_has_its_marks(browser, labels):
    browser.open(f"{labels}#page=tides_0")
    assert browser.texts(".latex") == [FORMULA]
    typeset, source = browser.one(".formula.block math"), browser.one(".formula.block .latex")
    assert typeset.get_property("textContent") == "ℝ𝔼ℒ𝐱𝜶d{if\N{NO-BREAK SPACE}y}"
    assert typeset.rect["x"] + typeset.rect["width"] <= source.rect["x"]
    upright = browser.one(".formula.block").find_element("xpath", ".//*[text()='d']")
    assert upright.value_of_css_property("text-transform") == "none"
    browser.press("l")
    assert browser.texts(".latex")[1:3] == ["x_{2}", "x_{3}"]
    assert [browser.text(f".body > {tag}") for tag in "bisu"] == ["Bold", "italic", "struck", "linked"]
    assert browser.one("u").get_attribute("title") == "https://a.test/" and browser.texts("th") == ["Port", "Tide"]


def test_a_new_page_starts_afresh_and_the_address_brings_it_back(browser, labels):
    browser.open(labels)
    browser.choose("#paper", "tides")
    browser.click(".box[data-number='36']")
    assert browser.one(".content").get_property("scrollTop") > 0
    browser.press(Keys.RIGHT)
    assert browser.one(".content").get_property("scrollTop") == 0 and browser.text("#detail") == ""

    browser.choose("#problem", "a box is not tight")
    browser.choose("#category", "formula")
    browser.press(Keys.RIGHT)
    browser.driver.refresh()
    filters = [select.get_property("value") for select in browser.all("select")]
    assert filters == ["tides", "formula", "a box is not tight"]
    assert browser.text(".side h2") == "Labels · tides_2 · not verified" and browser.text("#place") == "2 of 2"
    browser.open(f"{labels}#page=árvíz_0")
    browser.wait_for(".side h2", "árvíz_0")
    assert browser.text("#place") == "5 of 5"


def test_the_page_zooms_with_its_boxes_and_stays_zoomed(browser, labels):
    def widths():
        return [browser.one(selector).rect["width"] for selector in (".page", ".box[data-number='1']")]

    browser.open(f"{labels}#page=tides_0")
    fitted = widths()
    browser.click("[aria-label='zoom in']")
    browser.press("+", Keys.RIGHT, Keys.LEFT)
    assert widths() == pytest.approx([2 * width for width in fitted], abs=2) and browser.text("#zoom") == "200%"
    browser.press("0")
    assert widths() == fitted


def test_pages_that_are_marked_as_wrong_outlive_a_reload_and_are_saved_as_a_list(browser, labels):
    browser.open(f"{labels}#page=tides_1")
    browser.press("x", Keys.RIGHT, "x", "x", Keys.RIGHT)
    browser.click("#wrong")
    browser.driver.refresh()
    assert browser.one("#wrong").get_attribute("aria-pressed") == "true"
    browser.click("#save-wrong")
    assert browser.saved(f"{LONG_NAME}-wrong-pages.txt") == "tides_1\nárvíz_0\n"
    browser.choose("#problem", "marked as wrong")
    assert browser.text("#place") == "2 of 2"
    browser.click("#clear-wrong")
    browser.driver.refresh()
    assert browser.text("#save-wrong") == "Save list (0)"


@pytest.mark.parametrize("width", [1280, PHONE_PX])
def test_no_button_moves_under_the_pointer_and_marks_can_be_undone(browser, tmp_path, width):
    browser.resize(width, 720)
    browser.open(result(tmp_path, *(Page(f"a_{index}", index, 600, 800) for index in range(11))))
    places = "return [...document.querySelectorAll('header button')].map(each => each.getBoundingClientRect().toJSON())"
    before, wrong = browser.run(places), browser.centre("#wrong")
    for _ in range(2):
        browser.click_at(wrong)
        browser.press(Keys.RIGHT)
    browser.press(*["x", Keys.RIGHT] * 8)
    assert browser.text("#save-wrong") == "Save list (10)" and browser.run(places) == before

    browser.click("#clear-wrong")
    browser.press("x")
    browser.click("#undo")
    assert browser.text("#save-wrong") == "Save list (0)"
    browser.press_undo()
    browser.driver.refresh()
    assert browser.text("#save-wrong") == "Save list (10)"


def test_a_result_shows_its_markdown_and_each_blocks_confidence(browser, tmp_path):
    blocks = (
        replace(BLOCKS[0], score=0.984),
        replace(BLOCKS[2], category="heading", content="1 Tides", score=0.0),
        replace(BLOCKS[3], content=SCRIPT),
        replace(BLOCKS[4], category="page_number", content="Page 7"),
        TABULAR,
    )
    browser.open(result(tmp_path, Page("a_0", 0, 600, 800, blocks), Page("a_1", 1, 600, 800, (BLOCKS[5],))))
    assert browser.texts(".confidence") == ["confidence 0.98", "confidence 0.00"] and not browser.texts("article")
    browser.press(Keys.DOWN)
    assert browser.text("#detail") == "1 text · confidence 0.98"

    browser.click("#show-markdown")
    assert [browser.text(f"article {tag}") for tag in ("strong", "h2")] == ["Bold", "1 Tides"]
    assert SCRIPT in browser.text("article") and "Page 7" not in browser.text("article")
    assert browser.is_on_screen("article table") and not browser.all("article :is(img, script, a)")
    browser.press(Keys.RIGHT)
    browser.driver.refresh()
    assert browser.text("article").startswith("Paragraph 6") and not browser.texts(".entry")
    browser.press("m")
    assert browser.texts(".entry") and not browser.texts("article")


def test_a_link_shows_its_own_page_or_says_why_not_and_back_retraces_each_step(browser, labels):
    browser.open(labels)
    browser.choose("#paper", "tides")
    browser.press(Keys.RIGHT)
    browser.open(f"{labels}#page=tides_9")
    browser.wait_for(".notice", "Page tides_9 is not among the 5 pages here")
    assert not browser.all(".side") and not browser.one("#wrong").is_enabled()
    for name in ("tides_1", "tides_0", LONG_NAME):
        browser.driver.back()
        browser.wait_for(".side h2", name)
    assert browser.is_on_screen("#summary") and browser.one("#paper").get_property("value") == ""
    browser.open(f"{labels}#page=tides_0&problem=any+problem")
    browser.wait_for(".side h2", "tides_0")


def test_many_problems_are_counted_and_a_wide_formula_is_not_squeezed(browser, tmp_path):
    row = " + ".join([r"a_i \text{ for every } b_i"] * 8)
    wide = replace(BLOCKS[1], content=rf"\begin{{aligned}} x &= {row} & y &= {row} \\ z &= 1 \end{{aligned}}")
    problems = tuple(f"block 2 has fault {number}" for number in range(34))
    browser.open(result(tmp_path, Page("a", 0, 600, 800, (wide,), problems, "model")) + "#page=a")
    assert browser.text(".count") == "34 problems" and not browser.is_on_screen(".problems li:nth-child(12)")
    browser.click(".count")
    assert browser.is_on_screen(".problems li:nth-child(12)")

    spills = "return [...document.querySelectorAll('mtd')].filter(cell => cell.scrollWidth > cell.clientWidth).length"
    assert browser.run(spills) == 0
    browser.press("m")
    assert browser.texts("article mtd") and browser.run(spills) == 0


def test_the_summary_counts_verified_pages_and_each_page_says_whether_it_is(browser, labels, tmp_path):
    browser.open(labels)
    assert "40.0%\nverified: 2 of 5" in browser.texts(".facts .card")
    for name, verdict in (("tides_0", "verified"), ("tides_1", "not verified")):
        browser.open(f"{labels}#page={name}")
        browser.wait_for(".side h2", f"{name} · {verdict}")
    browser.open(written(tmp_path, samples.write_dataset(tmp_path / "d", {"a": paper("a", PROBLEMS)})))
    assert browser.texts(".facts .card") == [
        "100.0%\nyield: 1 paper labelled, 0 failed",
        "1\npage",
        "0.0%\nverified: 0 of 1",
        "1\nshown, 1 with problems",
    ]


def test_a_phone_cuts_nothing_off_a_problem_or_a_cell(browser, labels):
    is_whole = """const { top, right, bottom } = document.querySelector('#detail').getBoundingClientRect();
        const frame = document.querySelector('footer > div').getBoundingClientRect();
        return top >= frame.top && right <= frame.right && bottom <= Math.min(frame.bottom, innerHeight)"""
    browser.resize(PHONE_PX, 720)
    browser.open(f"{labels}#page=tides_1")
    browser.click(".problems button", "row 2, column 2")
    assert browser.text("#detail").endswith("row 2, column 2") and browser.run(is_whole)
    browser.click("td")
    assert browser.text("#detail").endswith(".tex:417") and browser.run(is_whole) and browser.is_on_screen("#cell")


def test_it_works_on_a_phone(browser, labels):
    browser.resize(PHONE_PX, 720)
    browser.open(labels)
    assert LONG_NAME in browser.text(".side h2") and not browser.overflows()
    browser.choose("#paper", "tides")
    assert browser.is_on_screen(".page")
    browser.click(".box[data-number='30']")
    assert browser.is_on_screen(".box.marked") and browser.is_on_screen(".entry.marked")
    browser.click("header button", "Summary")
    browser.click(".counts button", "a reference is not resolved")
    assert all(map(browser.is_on_screen, (".box.marked", "td.marked", ".problems .marked"))) and not browser.overflows()


def test_what_a_paper_says_stays_text(browser, tmp_path):
    formula = r"\text{<script>x</script>} \href{javascript:alert(1)}{a} \style{background:url(//a.test)}{b}"
    contents = [
        ("text", f"{SCRIPT} $\\text{{{SCRIPT}}}$"),
        ("code", SCRIPT),
        ("formula", formula),
        ("formula", "\\frac{"),
        ("tabular", f"<table><tr><td onclick='alert(1)'>&lt;b&gt;{SCRIPT}</td></tr></table>"),
    ]
    blocks = [Region(i, kind, Box(0, i / 9, 1, i / 9 + 0.1), i, text) for i, (kind, text) in enumerate(contents)]
    blocks[0] = replace(blocks[0], marks=(Mark(0, 9, "link", "javascript:alert(1)"),))
    png = samples.label(samples.document(r"\verb|<script>alert(1)</script>|"), name=SCRIPT).pages[0]
    pages = [png, (Page("b", 1, 600, 800, tuple(blocks), (SCRIPT,)), png[1])]
    browser.open(written(tmp_path, samples.write_dataset(tmp_path / "d", {SCRIPT: LabelledPaper(None, pages)})))
    assert "<script>alert(1)</script>" in browser.text(".content") and SCRIPT in browser.text("#paper")
    browser.choose("#problem", "any problem")
    assert browser.text(".content").count(SCRIPT) >= 2 and browser.text(".problems") == SCRIPT
    assert not browser.all("main :is(script, a, b:not(#summary b), [href], [onclick], .content img, math [style])")
    assert browser.driver.title == "d"


def test_a_result_has_a_timeline_with_an_axis_and_the_worst_page_comes_first(browser, tmp_path):
    (tmp_path / "a.pdf").write_bytes(samples.strip_pdf(*samples.WORDS))
    truth = [Page(f"a_{index}", index, 200, 16, samples.BLOCKS) for index in range(3)]
    timed = [replace(block, timing=Timing(block.id, block.id + 3, 9)) for block in samples.BLOCKS]
    parsed = [replace(page, regions=tuple(timed[:kept])) for page, kept in zip(truth, (6, 1, 4), strict=True)]
    for name, pages in (("truth", truth), ("parsed", parsed)):
        (tmp_path / f"{name}.json").write_text(Document(tuple(pages)).to_json())
    browser.open(written(tmp_path, tmp_path / "parsed.json", "--files", tmp_path / "a.pdf"))
    trunk, first, _, third, *_, last = (bar.rect for bar in browser.all(".track i"))
    assert trunk["x"] == first["x"] and last["x"] == pytest.approx(trunk["x"] + trunk["width"], abs=1)
    assert browser.texts(".axis span") == ["0 s", "2 s", "4 s", "6 s", "8 s"]
    tick = browser.all(".axis span")[1].rect
    assert tick["x"] + tick["width"] / 2 == pytest.approx(third["x"], abs=1)
    assert browser.one(".page img").get_property("naturalWidth") == 400

    browser.open(written(tmp_path, tmp_path / "parsed.json", "--truth", tmp_path / "truth.json"))
    titles = [browser.text(".heading h2") + (browser.press(Keys.RIGHT) or "") for _ in truth]
    assert [title.split()[2] for title in titles] == ["a_1", "a_2", "a_0"] and "|Parsed" in titles[0]
    assert "PageIoU 1.00, text similarity 1.00" in titles[2]

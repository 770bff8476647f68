"""Each repair mends the mistake that it is for, is counted, and can be turned off."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import pymupdf
import pytest

from pagefork import Options, PageforkError
from pagefork.api.options import REPAIR_NAMES
from pagefork.model.families import FAMILIES, family_named
from pagefork.page import Box, Region
from pagefork.reading.ink import Ink
from pagefork.reading.render import open_pages, render_page
from pagefork.serving.decoding.repairs import REPAIRS
from tests.support.layered import CREWS
from tests.support.recital import BLOCKS, PROSE, Recital, decode, inked, model_with, parse, untimed


def assert_counted_and_optional(model, streams, image, name, helped=1, without=""):
    """The repair acts once. With it turned off it does not act, and the page is different only if it had helped."""
    on, off = (
        decode(model, streams, Ink(image), disabled_repairs=disabled) for disabled in (without, f"{name} {without}")
    )
    assert (name, 1, helped) in on.repairs and name not in [count.name for count in off.repairs]
    on, off = ([(block.region.category, block.region.content) for block in page.blocks] for page in (on, off))
    assert (on != off) == bool(helped)


def test_the_names_of_repairs_agree_everywhere():
    listed = {name for family in FAMILIES for names in family_named(family).markups.values() for name in names}
    assert listed == set(REPAIRS) == set(REPAIR_NAMES)
    assert Options(disabled_repairs="Rejoin, gap-at-corner").disabled_repairs == ("gap-at-corner", "rejoin")
    with pytest.raises(PageforkError, match="'gaps' is not a repair; they are forced-captions, "):
        Options(disabled_repairs=("gaps",))


def test_a_block_that_a_blind_models_trunk_skips_is_found_and_put_in_its_place(blind):
    blocks = (*BLOCKS[:2], replace(BLOCKS[3], id=2, order=2))
    hasty, *_ = blind.markup.tree((), blocks[::2]).paths()
    rest, *_ = blind.markup.tree((), blocks[1:]).paths()
    _, *branches = blind.markup.tree((), blocks).paths()
    streams = Recital([hasty, blind.markup.sequence_prefix(blocks[:1]) + rest[1:], *branches], trunks=2)
    page = parse(blind, streams, inked(blocks))
    assert ([block.content for block in page.blocks], page.problems) == ([block.content for block in blocks], ())
    assert_counted_and_optional(blind, streams, inked(blocks), "gap-after-words")


@pytest.mark.parametrize("name", ["compact", "doctags"])
@pytest.mark.parametrize("skipped", range(4))
def test_prose_that_a_trained_trunk_skips_is_found_and_put_in_its_place(name, skipped, random_qwen, granite, tmp_path):
    model = model_with(random_qwen if name == "compact" else granite, name)
    pdf, blocks = pymupdf.open(), []
    sheet = pdf.new_page(width=500, height=700)
    for number, (x, y) in enumerate([(50, 70), (50, 350), (270, 70), (270, 350)]):
        assert sheet.insert_textbox((x, y, x + 180, y + 140), PROSE * 2, fontsize=10) > 0
        blocks.append(
            Region(
                number,
                "text",
                Box(x / 500, y / 700, (x + 180) / 500, (y + 140) / 700),
                number,
                f"{x}{y} {PROSE * 2}".strip(),
            )
        )
    pdf.save(tmp_path / "page.pdf")
    image, *_ = open_pages(tmp_path / "page.pdf").draw(0)
    others, true = blocks[:skipped] + blocks[skipped + 1 :], blocks[skipped].bbox
    (patch,) = Ink(image).without(block.bbox for block in others).patches()
    assert patch[:2] == pytest.approx(true[:2], abs=0.006)
    blocks[skipped] = replace(blocks[skipped], bbox=Box(*patch[:2], *true[2:]))
    (hasty, *first), (whole, *second) = model.markup.tree((), others).paths(), model.markup.tree((), blocks).paths()
    page = parse(model, streams := Recital([hasty, whole, *first, *second], trunks=2), image)
    assert ([block.content for block in page.blocks], page.problems) == ([block.content for block in blocks], ())
    assert_counted_and_optional(model, streams, image, "gap-at-corner")


def test_an_untrained_trunk_that_stalls_goes_on_from_the_words_so_far(zero_shot):
    blocks = (*BLOCKS[:2], replace(BLOCKS[3], id=2, order=2))
    stalled, *_ = zero_shot.markup.tree((), blocks[:2] * 20).paths()
    rest, *_ = zero_shot.markup.tree((), blocks[2:]).paths()
    _, *branches = zero_shot.markup.tree((), blocks).paths()
    streams = Recital([stalled, zero_shot.markup.sequence_prefix(blocks[:2]) + rest[1:], *branches], trunks=2)
    page = parse(zero_shot, streams, inked(blocks), disabled_repairs="ink-paragraphs")
    assert (untimed(page), page.problems) == (blocks, ())


class Reader(Recital):
    """Recites a trunk, and answers a branch on any box with the text that is printed at its middle."""

    def __init__(self, model, trunk, printed):
        super().__init__([trunk])
        self._markup, self._printed = model.markup, printed

    def generate(self, request):
        if not request.urgent:
            asked = self._markup.advance(request.tokens).fork.region
            best = max(self._printed, key=lambda each: asked.bbox.iou(each.bbox))
            content = best.content if asked.bbox.iou(best.bbox) > 0.3 else f"x{len(self.paths)}"
            self.paths.append(request.tokens + self._markup.grammar.branch_tokens(replace(asked, content=content)))
        return super().generate(request)


def test_after_a_trunk_that_loops_the_ink_gives_the_paragraphs_and_the_tables(zero_shot):
    page = pymupdf.open().new_page(width=500, height=700)
    printed = []
    for number, (left, top) in enumerate([(50, 70), (50, 210), (270, 70), (270, 210)]):
        page.insert_textbox((left, top, left + 180, top + 110), text := f"{number} {PROSE * 2}".strip(), fontsize=9)
        printed.append(
            Region(0, "text", Box(left - 4, top - 4, left + 184, top + 110).scaled(1 / 500, 1 / 700), 0, text)
        )
    for left, top in product((50, 250), (400, 430)):
        page.draw_rect((left, top, left + 200, top + 30))
        page.insert_text((left + 5, top + 20), "High water at noon")
    table = "<table>" + "<tr><td>High water at noon</td><td>High water at noon</td></tr>" * 2 + "</table>"
    printed.append(Region(0, "tabular", Box(0.08, 0.55, 0.92, 0.68), 0, table))
    by_habit = [Region(0, "text", Box(0.1, top, 0.16, top + 0.02), 0, "x") for top in (0.1, 0.12, 0.3)]
    trunk, *_ = zero_shot.markup.tree((), by_habit * 5).paths()
    found = parse(zero_shot, Reader(zero_shot, trunk, printed), render_page(page))
    assert [block.content for block in found.blocks] == [each.content for each in printed]
    assert found.problems == ("the layout loops",)


@pytest.mark.parametrize(("category", "times"), [("text", 1), ("graphic", 1), ("text", 2)])
def test_paragraphs_under_one_box_that_does_not_account_for_them_are_read_again(zero_shot, category, times):
    page, printed = pymupdf.open().new_page(width=500, height=700), []
    for number, top in enumerate((70, 140, 210)):
        page.insert_textbox((50, top, 300, top + 60), text := f"{number} {PROSE}{number} {CREWS}", fontsize=9)
        printed.append(Region(0, "text", Box(46, top - 4, 304, top + 55).scaled(1 / 500, 1 / 700), 0, text))
    over_all = Region(0, category, printed[0].bbox | printed[2].bbox, 0, " ".join([printed[2].content] * times))
    trunk, *_ = zero_shot.markup.tree((), [over_all]).paths()
    reader = Reader(zero_shot, trunk, [*printed, over_all])
    found = parse(zero_shot, reader, render_page(page))
    assert ([block.content for block in found.blocks], found.problems) == ([each.content for each in printed], ())


class Typist(Recital):
    """Answers a branch with the words that are printed in its box."""

    def __init__(self, model, trunk, page):
        super().__init__([trunk])
        self._markup, self._page = model.markup, page

    def generate(self, request):
        if not request.urgent:
            box = self._markup.advance(request.tokens[:-1]).fork.region.bbox
            words = self._page.get_text("words")
            text = " ".join(word[4] for word in words if Box(*word[:4]).cover(box.scaled(*self._page.rect[2:])) > 0.45)
            self.paths.append(request.tokens + self._markup.grammar.branch_tokens(Region(0, "text", box, 0, text)))
        return super().generate(request)


@pytest.mark.parametrize("fault", ["lines that touch", "a box on part of a line", "a box on part of two lines"])
def test_no_line_is_read_twice_where_a_box_from_the_ink_overlaps_another(compact, fault):
    model = SimpleNamespace(markup=compact.markup, repairs=["ink-paragraphs"])
    page = pymupdf.open().new_page(width=500, height=700)
    words = [f"{word}{number}" for number, word in enumerate(("gipsy quay by the high jetty " * 30).split())]
    touches = fault == "lines that touch"
    for number in range(3):
        box, text = (50, 70 + 150 * number, 350, 210 + 150 * number), " ".join(words[60 * number :][:60])
        page.insert_textbox(box, text, fontsize=9, fontname="tibo", lineheight=0.9 if touches else 1.3, align=3)
    image = render_page(page).resize((500, 700)) if touches else render_page(page)
    boxes = [Box(*word[:4]).scaled(1 / 500, 1 / 700) for word in page.get_text("words")]
    second_line = next(box for box in boxes if box.y0 > boxes[0].y0)
    part = boxes[0] | boxes[3] | (second_line if fault == "a box on part of two lines" else boxes[0])
    trunk, *_ = model.markup.tree((), [] if touches else [Region(0, "text", part, 0, "x")]).paths()
    found = parse(model, Typist(model, trunk, page), image)
    assert [block.content.split() for block in found.blocks] == [words[:60], words[60:120], words[120:]]


@pytest.mark.parametrize(("read", "category"), [(PROSE * 4, "text"), ("0.5", "graphic")])
def test_a_boxed_theorem_does_not_vanish_as_a_figure(zero_shot, printed, read, category):
    block, image, _ = printed(PROSE * 4, frame=True)
    (trunk,) = zero_shot.markup.tree((), [replace(block, category="graphic")]).paths()
    _, branch = zero_shot.markup.tree((), [replace(block, content=read)]).paths()
    (found,) = parse(zero_shot, Recital([trunk, branch]), image, disabled_repairs="ink-paragraphs").regions
    assert (found.category, found.content) == (category, read.strip() if category == "text" else None)
    assert_counted_and_optional(
        zero_shot, Recital([trunk, branch]), image, "framed-prose", int(category == "text"), "ink-paragraphs"
    )


def test_a_blind_branch_that_repeats_its_neighbour_starts_over_after_it(blind):
    first, second = BLOCKS[0], BLOCKS[1]
    trunk, first_path, mistaken = blind.markup.tree((), [first, replace(second, content=first.content)]).paths()
    _, alone = blind.markup.tree((), [second]).paths()
    streams = Recital([trunk, first_path, mistaken, first_path + blind.markup.grammar.separator + alone[1:]])
    assert untimed(parse(blind, streams, inked(BLOCKS[:2]))) == BLOCKS[:2]
    assert_counted_and_optional(blind, streams, inked(BLOCKS[:2]), "rejoin")


@pytest.mark.parametrize(
    ("text", "category"),
    [
        ("Table 1: Sizes.", "table_caption"),
        ("Supplementary Table S2 Sizes", "table_caption"),
        ("Taulukko 3. Koot", "table_caption"),
        ("As we saw", "text"),
        ("In 2019 the quay was rebuilt.", "text"),
        ("The table shows 3 sizes.", "text"),
    ],
)
def test_a_caption_is_forced_after_a_table_and_is_text_unless_it_has_a_number(zero_shot, text, category):
    table, below = BLOCKS[4], replace(BLOCKS[5], content=text)
    markup, grammar = zero_shot.markup, zero_shot.markup.grammar
    without_caption, table_branch = markup.tree((), [table]).paths()
    _, with_caption = markup.fork_after(without_caption[:-1], below)  # The table is closed, and then its caption comes.
    _, caption_branch = markup.tree((), [below]).paths()
    streams = Recital([without_caption, (*with_caption, grammar.trunk_end), table_branch, caption_branch], trunks=2)
    on, off = (
        decode(zero_shot, streams, Ink(inked([table, below])), disabled_repairs=disabled)
        for disabled in ((), "forced-captions,gap-after-words,ink-paragraphs")
    )
    assert [block.region.category for block in on.blocks] == ["tabular", category]
    assert on.repairs == [("forced-captions", 1, int(category == "table_caption"))]
    assert ([block.region.category for block in off.blocks], off.repairs) == (["tabular"], [])
    only_text = decode(
        zero_shot, streams, Ink(inked([table, below])), categories="text", disabled_repairs="gap-after-words"
    )
    assert [block.region.content for block in only_text.blocks] == [None, text if category == "text" else None]

"""The scheduler and the markups, over a stand-in for a model that has learned one page by heart."""

import asyncio
from dataclasses import replace
from itertools import cycle, islice

import numpy as np
import pymupdf
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from pagefork import Options
from pagefork.model.backbone import Codec
from pagefork.model.card import Card
from pagefork.model.spacing import spaced
from pagefork.page import Box, Page, Region
from pagefork.reading.ink import Ink, _patch_numbers
from pagefork.reading.render import open_pages
from pagefork.serving.captions import order_captions
from pagefork.serving.checks import check_page
from pagefork.serving.decoding.loops import Watch, repeating_tail
from pagefork.serving.decoding.scheduler import decode_page
from tests import samples
from tests.samples import noise

BLOCKS = tuple(replace(b, content=spaced(b.content)) if b.category == "formula" else b for b in samples.BLOCKS)
PROSE = "The sea rises twice a day, and the height of each tide follows the moon, as every sailor on this coast knows. "


class Recital:
    """Goes on with the first known path that a request begins and allows, a token a turn of the event loop."""

    room = 9000

    def __init__(self, paths, trunks=1):
        self.paths, self.log, self._trunks = list(paths), [], trunks

    async def generate(self, request):
        start = len(request.tokens)
        paths = self.paths[: self._trunks] if request.urgent else self.paths[self._trunks :]
        paths = [path for path in paths if path[:start] == request.tokens and path[start:]]
        paths = [path for path in paths if path[start] in (request.allowed or {path[start]})]
        path = next(path for path in paths if not (request.min_tokens and path[start] in request.stops))
        for token in path[start : start + request.max_tokens]:
            await asyncio.sleep(0)
            self.log.append((self.paths.index(path), token))
            yield token
            if token in request.stops:
                return


def inked(blocks):
    image = Image.new("RGB", (400, 400), "white")
    for block in blocks:
        box = [round(400 * edge) for edge in block.bbox]
        image.paste(noise(400, 400).crop(box), box[:2])
    return image


def parse(markup, streams, image=None, words=(), seen=None, **options):
    ink = Ink(image or inked(BLOCKS))
    decoded = asyncio.run(
        decode_page(markup, streams, ink, Options(**options), (seen if seen is not None else []).append)
    )
    return check_page(Page("page", 0, 200, 200), decoded, ink, words)


@pytest.fixture
def printed(tmp_path):
    """A real page with this text in one box: its block, its image and its text layer."""

    def printed(text, category="text", frame=False):
        pdf = pymupdf.open()
        page = pdf.new_page(width=500, height=700)
        assert page.insert_textbox((52, 72, 448, 208), text, fontsize=10) > 0
        if frame:
            page.draw_rect((50, 70, 450, 210))
        pdf.save(tmp_path / "page.pdf")
        image, _, words = open_pages(tmp_path / "page.pdf").draw(0)
        return Region(0, category, Box(0.1, 0.1, 0.9, 0.3), 0, text), image, words

    return printed


def untimed(page):
    return tuple(replace(region, timing=None) for region in page.regions)


@pytest.fixture
def compact(random_qwen):
    return Codec.load(random_qwen).markup


@pytest.fixture
def zero_shot(granite):
    return Codec.load(granite).markup


@pytest.fixture(params=["doctags-blind", "doctags-zero-shot"])
def blind(request, granite):
    return replace(Codec.load(granite), card=Card(request.param, 256)).markup


@pytest.mark.parametrize("name", ["compact", "doctags", "doctags-blind"])
def test_what_a_model_is_taught_reads_back_as_the_page(name, random_qwen, granite):
    markup = replace(Codec.load(random_qwen if name == "compact" else granite), card=Card(name, 256)).markup
    page = parse(markup, Recital(markup.tree((), BLOCKS).paths()))
    assert (untimed(page), page.problems) == (BLOCKS, ())


def test_doctags_teaches_a_formula_in_the_models_own_spelling_and_prose_as_it_is(granite):
    markup = replace(Codec.load(granite), card=Card("doctags", 256)).markup
    blocks = [replace(BLOCKS[0], category="formula", content="x_i"), replace(BLOCKS[1], content="$x_i$")]
    page = parse(markup, Recital(markup.tree((), blocks).paths()), inked(blocks))
    assert [block.content for block in page.blocks] == ["x _ { i }", "$x_i$"]


@pytest.mark.parametrize("sequential", [False, True])
def test_captions_lists_and_code_read_back_from_granites_nesting(granite, sequential):
    markup = replace(Codec.load(granite), card=Card("doctags-blind", 256)).markup
    kinds = "table_caption tabular tabular item item graphic figure_caption figure_caption code graphic item"
    contents = {"tabular": samples.TABLE, "graphic": None, "code": "<_x_> = 1"}
    blocks = [
        Region(0, kind, Box(0.1, (50 + 80 * n) / 1000, 0.9, (110 + 80 * n) / 1000), n, contents.get(kind, f"No. {n}"))
        for n, kind in enumerate(kinds.split())
    ]
    blocks[2] = replace(blocks[2], content=samples.TABLE.replace("</td>", "!</td>"))
    paths = (markup.as_sequence if sequential else markup.tree)((), blocks).paths()
    page = order_captions(parse(markup, Recital(paths), inked(blocks), sequential=sequential))
    assert ([replace(block, id=0, timing=None) for block in page.blocks], page.problems) == (blocks, ())


@pytest.mark.parametrize(("name", "boxes"), [("doctags", [2, 3]), ("doctags-blind", [1, 1])])
def test_how_much_layout_a_branch_sees(granite, name, boxes):
    markup = replace(Codec.load(granite), card=Card(name, 256)).markup
    _, *branches = markup.tree((), BLOCKS[:2]).paths()
    assert [markup.spell(path).count("<loc_") // 4 for path in branches] == boxes


def test_compact_keeps_what_doctags_cannot(compact):
    blocks = (replace(BLOCKS[0], category="reference", level=None, continues=True),)
    assert untimed(parse(compact, Recital(compact.tree((), blocks).paths()))) == blocks


def test_a_branch_starts_as_its_box_ends_while_the_trunk_goes_on(compact):
    streams = Recital(compact.tree((), BLOCKS).paths())
    parse(compact, streams)
    turns = [path for path, _ in streams.log]
    trunk_tokens_before = [turns[: turns.index(branch)].count(0) for branch in range(1, 6)]
    box_ends = [5, 10, 20, 25, 30]  # the graphic has no branch
    assert all(0 <= seen - end <= 1 for seen, end in zip(trunk_tokens_before, box_ends, strict=True))


def test_doctags_asks_the_model_for_five_tokens_a_block(zero_shot):
    streams = Recital(zero_shot.tree((), BLOCKS[:2]).paths())
    assert untimed(parse(zero_shot, streams, inked(BLOCKS[:2]))) == BLOCKS[:2]
    assert [path for path, _ in streams.log].count(0) == 2 * 5 + 1


def test_sequential_decoding_has_one_stream_at_a_time(compact, zero_shot):
    streams = Recital(compact.tree((), BLOCKS).paths())
    assert untimed(parse(compact, streams, sequential=True)) == BLOCKS
    turns = [path for path, _ in streams.log]
    assert all(turns[turns.index(path) :][: turns.count(path)] == [path] * turns.count(path) for path in range(1, 6))

    sequence = (*zero_shot.sequence(BLOCKS), min(zero_shot.trunk_stops))
    page = parse(zero_shot, streams := Recital([sequence]), sequential=True)
    assert (untimed(page), page.problems, len(streams.log)) == (BLOCKS, (), len(sequence) - 1)


@pytest.mark.parametrize(
    ("options", "written"), [({"layout_only": True}, set()), ({"categories": "Formula, tabular"}, {3, 4})]
)
def test_only_the_wanted_branches_run(compact, options, written):
    streams, seen = Recital(compact.tree((), BLOCKS).paths()), []
    page = parse(compact, streams, seen=seen, **options)
    bare = (replace(block, content=None, level=None) for block in BLOCKS)
    assert untimed(page) == tuple(BLOCKS[block.id] if block.id in written else block for block in bare)
    assert {path for path, _ in streams.log} == {0, *written}
    assert sorted(seen, key=lambda region: region.id) == list(page.regions)


def test_a_branch_ends_at_the_closing_tag_of_any_kind_of_block(zero_shot):
    formula = replace(BLOCKS[3], id=0, order=0)
    trunk, branch = zero_shot.tree((), [formula]).paths()
    rest = zero_shot.sequence(BLOCKS[1:2])
    page = parse(zero_shot, Recital([trunk, (*branch[:-1], rest[-2], *rest[1:])]), inked([formula]))
    assert (untimed(page), page.problems) == ((formula,), ())


def looping(markup, block, start, again):
    """The trunk, and a branch that writes `start` and then `again` for ever."""
    trunk, branch = markup.tree((), [replace(block, content=start + again * 900)]).paths()
    return trunk, branch[:-1]


def test_a_loop_is_stopped_early_and_tried_again(compact, printed):
    block, image, words = printed("Tides rise and, later, fall.")
    _, right = compact.tree((), [block]).paths()
    streams = Recital([*looping(compact, block, "Tides ", "rise and "), right])
    page = parse(compact, streams, image, words)
    assert (untimed(page), page.problems) == ((block,), ("block 0 looped, and was written again",))
    assert len(streams.log) < 150


@pytest.mark.parametrize(
    ("has_layer", "content", "problem"),
    [(True, "Tides rise and fall for \\$5.", "has the text layer's text"), (False, "Tides rise and", "is incomplete")],
)
def test_a_branch_that_fails_twice(compact, printed, has_layer, content, problem):
    block, image, words = printed("Tides rise and fall for $5.")
    _, second = looping(compact, block, "Tides rise and,", " fall")
    streams = Recital([*looping(compact, block, "Tides ", "rise and "), second])
    page = parse(compact, streams, image, words * has_layer)
    assert (page.regions[0].content, page.problems) == (content, (f"block 0 looped, and {problem}",))


def test_a_branch_that_counts_for_ever_is_stopped_and_the_others_stand(compact, printed):
    block, image, _ = printed("1 2 3")
    image.paste(noise(*image.size).crop((200, 600, 700, 700)), (200, 600))
    other = Region(1, "formula", Box(0.2, 0.42, 0.7, 0.51), 1, "x")
    counting = replace(block, content=" ".join(map(str, range(2000))))
    streams = Recital(paths := list(compact.tree((), [counting, other]).paths()))
    streams.paths += [(*paths[1][:cut], 42, *paths[1][cut:]) for cut in range(6, 200)]
    page = parse(compact, streams, image)
    assert page.problems == ("block 0 said more than its box holds, and is incomplete",)
    assert untimed(page)[1] == other and len(streams.log) < 400


@pytest.mark.parametrize("name", ["compact", "zero_shot"])
def test_real_repeats_survive(request, printed, name):
    markup = request.getfixturevalue(name)
    leaders = printed("\n".join(["Tides " + ". " * 60 + "7"] * 8))
    zeros, image, _ = printed("\n".join(["0     " * 18] * 9), "tabular")
    zeros = replace(zeros, content=f"<table>{('<tr>' + '<td>0</td>' * 18 + '</tr>') * 9}</table>")
    for block, drawn in (leaders[:2], (zeros, image)):
        trunk, branch = markup.tree((), [block]).paths()
        if name == "zero_shot" and block is zeros:  # it is made to give the table a caption: here, on bare paper
            trunk = (*trunk[:-3], *markup._encode("9><loc_9><loc_9><loc_9></caption>\n")[:13])
            trunk = (*trunk, *markup.advance(trunk).forced, min(markup.trunk_stops))
        page = parse(markup, Recital([trunk, branch]), drawn)
        assert (untimed(page), page.problems) == ((block,), ())


@pytest.mark.parametrize("row", ["<td></td>" * 9, "<td>1</td>" + "<td></td>" * 8])
def test_endless_empty_cells_are_stopped_by_the_tables_area_whatever_its_ink(compact, row):
    endless = replace(BLOCKS[4], content=f"<table>{f'<tr>{row}</tr>' * 400}</table>")
    _, branch = compact.tree((), [endless]).paths()
    watch = Watch(compact.spell, marks=3000, cells=500)
    assert 500 < next(count for count in range(1, len(branch)) if watch.look(branch[:count])) < 700


@pytest.mark.parametrize("again", [r"$\text{", r"$\mathcal{S}\to[0,\infty]$."])
def test_endless_latex_is_stopped_early_in_a_long_paragraph(compact, again):
    _, branch = looping(compact, BLOCKS[1], "So ", again)
    watch = Watch(compact.spell, marks=3000)
    assert 256 < next(count for count in range(1, len(branch)) if watch.look(branch[:count])) < 300


@given(st.lists(st.integers(0, 3), max_size=30), st.lists(st.integers(4, 9), min_size=1, max_size=40, unique=True))
def test_a_repeat_is_found_where_it_starts(start, unit):
    assert repeating_tail([*start, *islice(cycle(unit), 100)]) == (len(start), len(unit))
    assert repeating_tail([*start, *range(4, 100)])[1] == 0


def test_a_trunk_that_repeats_itself_is_stopped(compact):
    page = parse(compact, Recital(compact.tree((), BLOCKS[:2] * 20).paths()))
    assert (untimed(page), page.problems[0]) == (BLOCKS[:2], "the layout loops")


def test_a_block_that_a_blind_models_trunk_skips_is_found_and_put_in_its_place(blind):
    blocks = (*BLOCKS[:2], replace(BLOCKS[3], id=2, order=2))
    hasty, *_ = blind.tree((), blocks[::2]).paths()
    rest, *_ = blind.tree((), blocks[1:]).paths()
    _, *branches = blind.tree((), blocks).paths()
    streams = Recital([hasty, blind.sequence(blocks[:1]) + rest[1:], *branches], trunks=2)
    page = parse(blind, streams, inked(blocks))
    assert ([block.content for block in page.blocks], page.problems) == ([block.content for block in blocks], ())


@pytest.mark.parametrize("name", ["compact", "doctags"])
@pytest.mark.parametrize("skipped", range(4))
def test_prose_that_a_trained_trunk_skips_is_found_and_put_in_its_place(name, skipped, random_qwen, granite, tmp_path):
    markup = replace(Codec.load(random_qwen if name == "compact" else granite), card=Card(name, 256)).markup
    pdf, blocks = pymupdf.open(), []
    sheet = pdf.new_page(width=500, height=700)
    for number, (x, y) in enumerate([(50, 70), (50, 350), (270, 70), (270, 350)]):
        assert sheet.insert_textbox((x, y, x + 180, y + 140), PROSE * 2, fontsize=10) > 0
        blocks.append(
            Region(number, "text", Box(x / 500, y / 700, (x + 180) / 500, (y + 140) / 700), number, f"{x}{y}")
        )
    pdf.save(tmp_path / "page.pdf")
    image, *_ = open_pages(tmp_path / "page.pdf").draw(0)
    others, true = blocks[:skipped] + blocks[skipped + 1 :], blocks[skipped].bbox
    (patch,) = Ink(image).patches([block.bbox for block in others])
    assert patch[:2] == pytest.approx(true[:2], abs=0.006)
    blocks[skipped] = replace(blocks[skipped], bbox=Box(*patch[:2], *true[2:]))
    (hasty, *first), (whole, *second) = markup.tree((), others).paths(), markup.tree((), blocks).paths()
    page = parse(markup, Recital([hasty, whole, *first, *second], trunks=2), image)
    assert ([block.content for block in page.blocks], page.problems) == ([block.content for block in blocks], ())


def test_prose_before_a_blind_trunks_first_block_is_found(blind, printed):
    first, image, _ = printed((PROSE * 3).strip())
    image.paste(noise(*image.size).crop((200, 900, 700, 1000)), (200, 900))
    last = Region(1, "text", Box(0.1, 0.6, 0.9, 0.75), 1, "Last.")
    (patch,) = Ink(image).patches([last.bbox])
    blocks = [replace(first, bbox=Box(*patch[:2], *first.bbox[2:])), last]
    (hasty, *_), (whole, *branches) = blind.tree((), [last]).paths(), blind.tree((), blocks).paths()
    nothing_more = (*blind.sequence([last]), hasty[-1])
    page = parse(blind, Recital([hasty, nothing_more, whole, *branches], trunks=3), image)
    assert ([block.content for block in page.blocks], page.problems) == ([first.content, "Last."], ())


@given(st.lists(st.tuples(st.integers(2, 14), st.integers(2, 20)), max_size=30))
def test_loose_ink_falls_into_the_patches_that_scipy_finds(marks):
    rows, columns = np.array(marks, np.intp).reshape(-1, 2).T
    cells = np.zeros((17, 23), bool)
    cells[rows, columns] = True
    true = ndimage.label(ndimage.binary_dilation(cells, np.ones((2, 3), bool)))[0][rows, columns]
    found = _patch_numbers(rows, columns)
    assert np.array_equal(np.sign(found[:, None] - found), np.sign(true[:, None] - true))


def test_an_untrained_trunk_that_stalls_goes_on_from_the_words_so_far(zero_shot):
    blocks = (*BLOCKS[:2], replace(BLOCKS[3], id=2, order=2))
    stalled, *_ = zero_shot.tree((), blocks[:2] * 20).paths()
    rest, *_ = zero_shot.tree((), blocks[2:]).paths()
    _, *branches = zero_shot.tree((), blocks).paths()
    streams = Recital([stalled, zero_shot.sequence(blocks[:2]) + rest[1:], *branches], trunks=2)
    page = parse(zero_shot, streams, inked(blocks))
    assert (untimed(page), page.problems) == (blocks, ())


@pytest.mark.parametrize(("place", "token"), [(5, "a"), (7, "<|text|>"), (8, "<|3|>"), (9, "<|im_end|>")])
def test_the_grammar_keeps_the_trunk_valid(compact, place, token):
    """The model would rather write a letter, cut a box short, or end a box before it begins."""
    trunk, *branches = compact.tree((), BLOCKS).paths()
    stray = (*trunk[:place], compact._tokenizer.convert_tokens_to_ids(token))
    page = parse(compact, streams := Recital([stray, trunk, *branches], trunks=2))
    assert (untimed(page), page.problems) == (BLOCKS, ())
    assert (0, stray[-1]) in streams.log


def test_ink_with_no_block_is_a_problem(compact):
    assert parse(compact, Recital(compact.tree((), ()).paths())).problems == (
        "the page has ink, and the model found no block",
    )
    (problem,) = parse(compact, Recital(compact.tree((), (BLOCKS[0], *BLOCKS[2:])).paths())).problems
    place = problem.removeprefix("ink at (").removesuffix(") is in no block")
    assert list(map(float, place.split(", "))) == pytest.approx(tuple(BLOCKS[1].bbox), abs=0.025)


def test_faint_small_blurred_and_white_on_black_print_is_not_blank(printed):
    _, image, _ = printed("Tide")
    word = image.crop((100, 140, 160, 172))
    blurred = word.resize((1500, 800), Image.Resampling.BICUBIC)
    for variant in (word, blurred, image.point(lambda value: 210 + value // 6), image.point(lambda value: 255 - value)):
        assert not Ink(variant).is_blank(Box(0, 0, 1, 1))


def test_a_sideways_scan_is_named(compact, printed):
    block, image, _ = printed(PROSE * 7)
    whole = replace(block, bbox=Box(0, 0, 0.999, 0.999))
    upright, turned = (
        parse(compact, Recital(compact.tree((), [whole]).paths()), image.rotate(angle, expand=True))
        for angle in (0, 90)
    )
    assert not upright.problems and "lies on its side" in turned.problems[0]


def test_content_is_held_to_a_usable_text_layer(compact, printed):
    block, image, words = printed(PROSE * 2)

    def problems(content, layer):
        return parse(
            compact, Recital(compact.tree((), [replace(block, content=content)]).paths()), image, layer
        ).problems

    assert problems(PROSE * 2, words) == ()
    assert problems(PROSE, words) == ("block 0 disagrees with the text layer",)
    assert problems(PROSE, [word._replace(text="\ufffd" * len(word.text)) for word in words]) == ()
    assert problems(PROSE * 2, words[:5]) == ()
    hidden = [word._replace(bbox=Box(0.5, 0.27, 0.6, 0.29)) for word in words]
    assert problems(PROSE * 2, [*words, *hidden]) == ()


@pytest.mark.parametrize(("read", "category"), [(PROSE * 4, "text"), ("0.5", "graphic")])
def test_a_boxed_theorem_does_not_vanish_as_a_figure(zero_shot, printed, read, category):
    block, image, _ = printed(PROSE * 4, frame=True)
    (trunk,) = zero_shot.tree((), [replace(block, category="graphic")]).paths()
    _, branch = zero_shot.tree((), [replace(block, content=read)]).paths()
    (found,) = parse(zero_shot, Recital([trunk, branch]), image).regions
    assert (found.category, found.content) == (category, read.strip() if category == "text" else None)


def test_a_box_on_bare_paper_is_dropped(compact):
    image = inked(BLOCKS[:5])
    assert untimed(parse(compact, Recital(compact.tree((), BLOCKS).paths()), image)) == BLOCKS[:5]


def test_a_blind_branch_that_repeats_its_neighbour_starts_over_after_it(blind):
    first, second = BLOCKS[0], BLOCKS[1]
    trunk, first_path, mistaken = blind.tree((), [first, replace(second, content=first.content)]).paths()
    _, alone = blind.tree((), [second]).paths()
    newline = blind.advance(list(trunk[:18])).fork.rejoin
    assert (
        untimed(
            parse(blind, Recital([trunk, first_path, mistaken, first_path + newline + alone[1:]]), inked(BLOCKS[:2]))
        )
        == BLOCKS[:2]
    )

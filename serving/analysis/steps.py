"""The steps of a page. Each but the large model's is a module of this folder.

    page -> merge, with the layout model -> plan -> (the large model -> merge) -> categories
         -> structure -> audit -> result

`analyse` takes a page to its end, unless it needs the large model. Then `finish` takes it on from that model's answer.
"""

from dataclasses import replace
from typing import NamedTuple

from PIL import Image

from pagefork.api.options import Options
from pagefork.events import PageDone
from pagefork.layout import network
from pagefork.layout.analysis import Analysis
from pagefork.page import WHOLE_PAGE, Page, Word
from pagefork.reading.orientation import likely_turns
from pagefork.reading.strips import is_long
from pagefork.reading.structure import Structure
from pagefork.serving.analysis.audit import audit
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.categories import order_captions, refine_categories
from pagefork.serving.analysis.hints import given_layout, known_words
from pagefork.serving.analysis.merge.page import merge
from pagefork.serving.analysis.merge.readings import with_readings
from pagefork.serving.analysis.plan import Plan, inline_formulas, plan_page, plan_without_model
from pagefork.serving.analysis.result import result
from pagefork.serving.analysis.structure import with_structure
from pagefork.serving.handover import ModelAnswer, ModelTask
from pagefork.serving.page_parser import Models, ParsedPage

_UNSTRUCTURED = Structure()


class Pending(NamedTuple):
    """A page that waits for the large model."""

    analysis: Analysis
    plan: Plan
    task: ModelTask
    structure: Structure


def analyse(
    page: Page,
    image: Image.Image,
    words: tuple[Word, ...],
    options: Options,
    models: Models,
    structure: Structure = _UNSTRUCTURED,
) -> ParsedPage | Pending:
    words = () if options.no_text_layer else words
    ink = (analysis := Analysis.of(page, image, words)).ink
    if not words and ink.is_blank(WHOLE_PAGE):
        return ParsedPage(PageDone(page))
    turns = likely_turns(words, ink)
    answer, weights = ModelAnswer(turns=turns[0] if words else 0), network.load(models.layout)
    if options.effort == "fast":
        upright = analysis.turned(answer.turns)
        return _ended(upright, plan_without_model(upright, merge(upright, weights)), answer, image, options, structure)
    if (
        models.is_detector
        or options.effort == "full"
        or options.sequential
        or options.no_text_layer
        or options.layout_only
    ):
        plan = Plan("model")
    elif analysis.is_scan or (turns[0] and turns[1:]):  # Its few words may be only a stamp on a sideways picture.
        plan = Plan("model", "a scan")
    else:
        upright = analysis.turned(answer.turns)
        blocks, has_sheet = merge(upright, weights), models.reads_crops and not is_long(*image.size)
        plan = plan_page(upright, blocks, inline_formulas(blocks, options) if has_sheet else ())
        if plan.route == "text_layer":
            return _ended(upright, plan, answer, image, options, structure)
    layout = given_layout(plan, upright, options) if plan.blocks and not is_long(*image.size) else ()
    if not layout:
        ink.lines  # noqa: B018 -- A trunk's repairs need them. They are found here, so that the model's tier need not.
    elif all(hint.is_known for hint in layout):  # The content that it would read is not wanted.
        return _ended(upright, plan._replace(route="text_layer"), answer, image, options, structure)
    reads_all = plan.reason is None or turns != [0]
    task = ModelTask(image, ink, turns, known_words(analysis), reads_all, layout, models.layout is not None)
    return Pending(replace(analysis, words=() if options.layout_only else words), plan, task, structure)


def finish(pending: Pending, answer: ModelAnswer, options: Options, models: Models) -> ParsedPage:
    analysis, plan, task, structure = pending
    if answer.failure:
        return ParsedPage(PageDone(replace(analysis.page, problems=(answer.failure,)), failed=True))
    upright, weights = analysis.turned(answer.turns), network.load(models.layout)
    if answer.is_of_given_layout:
        blocks = with_readings(upright, weights, plan, answer.blocks)
    else:
        blocks = merge(upright, weights, [Block.of(each, upright.size) for each in answer.blocks])
    return _ended(upright, plan._replace(blocks=blocks), answer, task.image, options, structure)


def _ended(
    upright: Analysis, plan: Plan, answer: ModelAnswer, image: Image.Image, options: Options, structure: Structure
) -> ParsedPage:
    blocks, levels = with_structure(order_captions(refine_categories(plan.blocks)), structure, upright, answer.turns)
    is_unread = plan.problems and not blocks  # The plan has said all that there is to say.
    problems = [*plan.problems, *([] if is_unread else audit(upright, blocks, answer, options))]
    return result(upright, plan._replace(blocks=blocks, problems=problems), answer, image, options, levels)

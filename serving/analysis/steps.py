"""The steps of a page. Each but the model's is a module of this folder.

    page -> plan -> (the model) -> merge -> categories -> audit -> result

`analyse` takes a page to its end, unless it needs the model. Then `finish` takes it on from the model's answer.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from pagefork.api.options import Options
from pagefork.events import PageDone
from pagefork.page import WHOLE_PAGE, Page, Word
from pagefork.reading.orientation import likely_turns
from pagefork.serving.analysis.audit import audit
from pagefork.serving.analysis.block import Block
from pagefork.serving.analysis.categories import order_captions, refine_categories
from pagefork.serving.analysis.cleaning import is_certain
from pagefork.serving.analysis.merge.page import merge
from pagefork.serving.analysis.page import Analysis
from pagefork.serving.analysis.plan import Plan, plan_page, plan_without_model
from pagefork.serving.analysis.result import result
from pagefork.serving.handover import KnownWords, ModelAnswer, ModelTask
from pagefork.serving.page_parser import ParsedPage


class Pending(NamedTuple):
    """A page that waits for the model."""

    analysis: Analysis
    plan: Plan
    task: ModelTask


def analyse(
    page: Page, image: Image.Image, words: tuple[Word, ...], options: Options, is_detector: bool
) -> ParsedPage | Pending:
    words = () if options.no_text_layer else words
    ink = (analysis := Analysis.of(page, image, words)).ink
    if not words and ink.is_blank(WHOLE_PAGE):
        return ParsedPage(PageDone(page))
    turns = likely_turns(words, ink)
    if options.effort == "fast":
        answer = ModelAnswer(turns=turns[0] if words else 0)
        return _ended(upright := analysis.turned(answer.turns), plan_without_model(upright), answer, image, options)
    asks_all = is_detector or options.effort == "full" or options.sequential or options.no_text_layer
    plan = Plan("model") if asks_all or options.layout_only else plan_page(analysis, turns)
    if plan.route == "text_layer":
        return _ended(analysis, plan, ModelAnswer(), image, options)
    if plan.route == "model":
        ink.lines  # noqa: B018 -- They are found here, so that the model's tier need not.
    reads_all = plan.reason is None or turns != [0]
    task = ModelTask(image, ink, turns, _known(analysis), reads_all, plan.route == "glance", plan.labels)
    return Pending(replace(analysis, words=() if options.layout_only else words), plan, task)


def finish(pending: Pending, answer: ModelAnswer, options: Options) -> ParsedPage:
    analysis, plan, task = pending
    if answer.failure:
        return ParsedPage(PageDone(replace(analysis.page, problems=(answer.failure,)), failed=True))
    if task.is_glance and not answer.is_glance:
        plan = Plan("model", "a block that the text layer lacks")
    upright = analysis.turned(answer.turns)
    blocks = merge(upright, [Block.of(each, upright.size) for each in answer.blocks])
    return _ended(upright, plan._replace(blocks=blocks), answer, task.image, options)


def _ended(upright: Analysis, plan: Plan, answer: ModelAnswer, image: Image.Image, options: Options) -> ParsedPage:
    blocks = order_captions(refine_categories(plan.blocks))
    is_unread = plan.problems and not blocks  # The plan has said all that there is to say.
    problems = [*plan.problems, *([] if is_unread else audit(upright, blocks, answer, options))]
    return result(upright, plan._replace(blocks=blocks, problems=problems), answer, image, options)


def _known(analysis: Analysis) -> KnownWords | None:
    texts, is_certain_N = [word.text for word in analysis.words], np.array(list(map(is_certain, analysis.words)))
    return KnownWords(texts, analysis.boxes_N4, is_certain_N, analysis.unlisted) if texts else None

"""Scores a page's text, formulas, tables and reading order against the truth's."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from pagefork.evaluation.pairs import Pair
from pagefork.evaluation.scores import Scores, averaged, each_page
from pagefork.evaluation.text.cdm import cdm
from pagefork.evaluation.text.matching import SAME, assign, distances, match
from pagefork.evaluation.text.normalise import (
    inline_formulas,
    latex_as_text,
    plain_formula,
    plain_inline,
    plain_text,
    word_characters,
)
from pagefork.evaluation.text.teds import teds
from pagefork.formats.table import Rows, from_html, to_html
from pagefork.page import FURNITURE, Page, Region

_KEYS = ("text_edit", "formula_edit", "formula_cdm", "teds", "teds_s", "order_edit", "inline_edit")
_UNSCORED = {"figure_caption", "table_caption", "footnote", "formula_number", *FURNITURE}
_ONE_COLUMN = re.compile(r"\\begin\{array\}\{[\s|]*[lcr][\s|]*\}(.*?)\\end\{array\}", re.DOTALL)


class _Unit(NamedTuple):
    category: str
    content: str
    plain: str  # The normalised content, which is what is compared.
    place: float  # Its position in reading order.


def score_text(pairs: Sequence[Pair], *, with_cdm: bool, workers: int | None = None) -> Scores:
    by_page = each_page(partial(score_page, with_cdm=with_cdm), pairs, workers)
    means = averaged(by_page, _KEYS)

    def total(weights: np.ndarray) -> dict[str, float]:
        """Where the truth has no table or no formula, the overall score is the mean of what there is."""
        figures = means(weights)
        parts = [
            part for part in (1 - figures["text_edit"], figures["teds"], figures["formula_cdm"]) if not np.isnan(part)
        ]
        return figures | {"overall": 100 * fmean(parts) if parts and with_cdm else np.nan}

    return Scores([pair.truth.name for pair in pairs], by_page, total)


def score_page(truth: Page, predicted: Page, *, with_cdm: bool) -> dict[str, float]:
    scores, spare_cells = _score_tables(truth, predicted)
    true, guesses = list(_units(truth)), list(_units(predicted))
    guesses = sorted([*guesses, *spare_cells], key=lambda unit: unit.place) + list(_inline_formulas(guesses))
    guesses = [unit for unit in guesses if unit.plain]
    # Captions and running heads are optional, so a prediction that matches one is not scored.
    unscored = [unit.plain for unit in true if unit.category in _UNSCORED]
    true = [unit for unit in true if unit.category not in _UNSCORED]
    is_aside = (distances(unscored, [unit.plain for unit in guesses]) < SAME).sum(axis=0) > 0
    exact = {unit.plain for unit in true}
    guesses = [unit for unit, aside in zip(guesses, is_aside, strict=True) if not aside or unit.plain in exact]

    texts, formulas, order, inline = [], [], [], []
    for own, run in _in_order(match([unit.plain for unit in true], [unit.plain for unit in guesses]), true, guesses):
        wanted, said = [true[index] for index in own], guesses[run.start : run.stop]
        kinds = [unit.category == "formula" for unit in wanted]
        if not max(kinds, key=kinds.count):
            texts.append((_plain(wanted), _plain(said)))
            inline.append((_mathematics(wanted), _mathematics(said)))
            order.append((said[0].place if said else None, [unit.place for unit in wanted]))
        elif said and said[0].category != "formula":  # A formula that was read as words is scored as words.
            texts.append((word_characters(latex_as_text(_latex(wanted))), _plain(said)))
        else:
            formulas.append((wanted, said))

    if texts:
        scores["text_edit"] = _edit(texts)
    if any(wanted for wanted, _ in inline):
        scores["inline_edit"] = _edit(inline)
    if formulas:
        scores["formula_edit"] = _edit([(_plain(wanted), _plain(said)) for wanted, said in formulas])
    if formulas and with_cdm:
        scores["formula_cdm"] = fmean(cdm(_latex(wanted), _latex(said)) for wanted, said in formulas)
    if order:
        read = [place for _, places in sorted(pair for pair in order if pair[0] is not None) for place in places]
        scores["order_edit"] = Levenshtein.normalized_distance(sorted(p for _, places in order for p in places), read)
    return scores


def _in_order(
    matches: list[tuple[list[int], range]], true: list[_Unit], guesses: list[_Unit]
) -> list[tuple[list[int], range]]:
    """Reorders the matches of texts that are identical, so that the first prediction goes with the first true one."""
    twins: dict[str, list[int]] = {}
    for index, (own, run) in enumerate(matches):
        if len(own) == 1 and run:
            twins.setdefault(true[own[0]].plain, []).append(index)
    for indexes in twins.values():
        owns, runs = (
            sorted(matches[i][0] for i in indexes),
            sorted((matches[i][1] for i in indexes), key=lambda run: guesses[run.start].place),
        )
        for index, own, run in zip(indexes, owns, runs, strict=True):
            matches[index] = own, run
    return matches


def _units(page: Page) -> Iterator[_Unit]:
    """The page's texts, with their pieces joined, and its formulas. Each line of a one-column array is a formula."""
    for block in _whole_blocks(page):
        content, is_formula = block.content or "", block.category == "formula"
        array = _ONE_COLUMN.search(content) if is_formula else None
        for line in array[1].split("\\\\") if array else [content]:
            if plain := plain_formula(line) if is_formula else plain_text(line):
                yield _Unit(block.category, line, plain, block.order or 0)


def _whole_blocks(page: Page) -> list[Region]:
    """Joins a paragraph's pieces across floats and footnotes, but not across a display, as the Markdown does."""
    blocks: list[Region] = []
    paragraph = None
    for block in (block for block in page.blocks if block.content and block.category != "tabular"):
        is_prose = block.category not in (*_UNSCORED, "formula")
        if block.continues and is_prose and paragraph is not None:
            blocks[paragraph] = replace(blocks[paragraph], content=f"{blocks[paragraph].content} {block.content}")
            continue
        if block.category not in _UNSCORED:
            paragraph = len(blocks) if is_prose else None
        blocks.append(block)
    return blocks


def _inline_formulas(units: Iterable[_Unit]) -> Iterator[_Unit]:
    """The inline formulas of the texts, since a parser may write a display as one. Each has a place within its text."""
    for unit in (unit for unit in units if unit.category != "formula"):
        formulas = inline_formulas(unit.content)
        for number, latex in enumerate(formulas, 1):
            yield _Unit("formula", latex, plain_formula(latex), unit.place + number / (len(formulas) + 1))


def _score_tables(truth: Page, predicted: Page) -> tuple[dict[str, float], list[_Unit]]:
    """The TEDS scores, and the cells of predicted tables that the truth lacks, which may match its texts."""
    true, found = (
        [
            (block.order or 0, _rows(block.content))
            for block in page.blocks
            if block.category == "tabular" and block.content
        ]
        for page in (truth, predicted)
    )
    if not true:
        return {}, []
    answers = {t: p for t, p, _ in assign(*([to_html(rows) for _, rows in side] for side in (true, found)))}
    scores = {
        key: sum(teds(true[t][1], found[p][1], with_text=key == "teds") for t, p in answers.items()) / len(true)
        for key in ("teds", "teds_s")
    }
    spare = (table for index, table in enumerate(found) if index not in answers.values())
    return scores, [
        _Unit("text", cell.text, plain_text(cell.text), place) for place, rows in spare for row in rows for cell in row
    ]


def _rows(html: str) -> Rows:
    return from_html(re.sub(r"\s+", " ", unicodedata.normalize("NFKC", html.replace("\n", ""))))


def _plain(units: Sequence[_Unit]) -> str:
    return "".join(unit.plain for unit in units)


def _mathematics(units: Sequence[_Unit]) -> str:
    """The units' formulas end to end, so that it does not matter how either side cuts them into spans."""
    formulas = ([unit.content] if unit.category == "formula" else inline_formulas(unit.content) for unit in units)
    return "".join(plain_inline(latex) for own in formulas for latex in own)


def _latex(units: Sequence[_Unit]) -> str:
    return r" \\ ".join(unit.content for unit in units)


def _edit(pairs: Sequence[tuple[str, str]]) -> float:
    return sum(Levenshtein.distance(*pair) for pair in pairs) / max(sum(max(map(len, pair)) for pair in pairs), 1)

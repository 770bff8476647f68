"""A few text and layout scores that need no TeX, by which a training run follows its model."""

import math
from collections.abc import Sequence
from statistics import fmean

from pagefork.evaluation.layout import Protocol, score_layout
from pagefork.evaluation.pairs import Pair
from pagefork.evaluation.text.score import score_text
from pagefork.page import Page


def summary(pages: Sequence[tuple[Page, Page]]) -> dict[str, float]:
    """Scores pairs of truth and prediction. A score that no page has is left out.

    `score` is OmniDocBench's Overall as a fraction, with the formulas' edit distance in the place of CDM. Where the
    truth has nothing to read, it is the layout's F1.
    """
    pairs = [Pair(truth, predicted, is_missing=False) for truth, predicted in pages]
    figures = score_text(pairs, with_cdm=False, workers=1).figures()
    figures["layout_f1"] = score_layout(pairs, Protocol(), workers=1).figures()["f1"]
    figures["pages_with_problems"] = sum(bool(predicted.problems) for _, predicted in pages)
    parts = [1 - figures["text_edit"], 1 - figures["formula_edit"], figures["teds"]]
    figures = {name: value for name, value in figures.items() if not math.isnan(value)}
    present = [part for part in parts if not math.isnan(part)]
    return figures | {"score": fmean(present) if present else figures.get("layout_f1", 1.0)}

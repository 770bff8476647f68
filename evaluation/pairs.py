"""Pairs truth and predictions by name."""

import re
from collections import defaultdict
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from pagefork.dataset.labels import Pages, sized, upright
from pagefork.errors import PageforkError
from pagefork.page import Page


class Pair(NamedTuple):
    truth: Page
    predicted: Page
    is_missing: bool  # Whether the prediction is missing or failed. `predicted` is then empty.


def as_documents(truth: Pages, predicted: Pages) -> tuple[Pages, Pages]:
    """Joins each file's pages into one page with the file's name. A Markdown file may already be a whole document."""

    def joined(pages: Pages, whole: Container[str]) -> Pages:
        documents: dict[str, list[Page]] = defaultdict(list)
        for name, page in pages.by_key.items():
            if name not in truth.unverified:
                documents[page.name if name in whole else re.sub(r"_\d+$", "", page.name)].append(page)
        result = replace(pages, by_key={})
        for name, own in documents.items():
            result.add(replace(own[0], name=name, regions=tuple(region for page in own for region in page.regions)))
        return result

    documents = joined(truth, ())
    return documents, joined(predicted, documents.by_key.keys() - truth.by_key.keys())


def pair(truth: Pages, predicted: Pages) -> list[Pair]:
    """A pair for every page of the truth."""
    if truth.by_key.keys().isdisjoint(predicted.by_key):
        ours, theirs = (next((page.name for page in side.by_key.values()), None) for side in (truth, predicted))
        raise PageforkError(
            f"{truth.location} and {predicted.location} share no page. Pages pair by name: an image's or a Markdown "
            f"file's name without its suffix, or STEM_INDEX for a PDF's page, from 0. The truth has names such as "
            f"{ours!r}, and the predictions {theirs!r}"
        )
    pairs = []
    for name, page in truth.by_key.items():
        guess = predicted.by_key.get(name)
        if guess is None or (guess.problems and not guess.regions):
            pairs.append(Pair(sized(page, _extent(page)), replace(page, regions=()), True))
        else:
            page = upright(page, (guess.width, guess.height))
            sides = ((page, truth.pixels_per_unit), (guess, predicted.pixels_per_unit))
            size = next(((p.width * scale, p.height * scale) for p, scale in sides if p.width), None) or _extent(
                page, guess
            )
            pairs.append(Pair(sized(page, size), sized(guess, size), False))
    return pairs


def _extent(*pages: Page) -> tuple[float, float]:
    boxes = [region.bbox for page in pages for region in page.regions]
    return max([1, *(box.x1 for box in boxes)]), max([1, *(box.y1 for box in boxes)])

"""Generates a dataset with near-copies and benchmark pages planted in it, and says which pages those are."""

import random
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

from spellchecker import SpellChecker

from pagefork.dataset.writer import DatasetWriter, LabelledPaper, PaperOutcome, stage_shard
from pagefork.page import Box, Page, Region

_PAGES_A_PAPER, _PAPERS_A_SHARD, _WORDS_A_PAGE, _BLOCKS = 10, 100, 400, 5
_MOST_EDITS = 0.05  # The share of a planted text's words that differ is drawn from 0 to this.

Words = list[str]


class Planted(NamedTuple):
    copies: set[str]  # The names of pages that copy an earlier one.
    benchmark: set[str]  # The names of pages that the benchmark has.
    may_go: set[str]  # The other pages of those pages' papers.


class _Writer:
    """Draws English words as often as English uses them."""

    def __init__(self, seed: int) -> None:
        self.chance = random.Random(seed)
        self._words, counts = zip(*Counter(SpellChecker().word_frequency.dictionary).most_common(30_000), strict=True)
        self._cumulative = list(accumulate(counts))
        self._stock = [self.words(80) for _ in range(50)]

    def words(self, count: int) -> Words:
        return self.chance.choices(self._words, cum_weights=self._cumulative, k=count)

    def page(self) -> Words:
        """One page in three has a stock paragraph, which many unrelated pages share."""
        stock = self.chance.choice(self._stock) if self.chance.random() < 1 / 3 else []
        return stock + self.words(_WORDS_A_PAGE - len(stock))

    def edited(self, words: Words) -> Words:
        share = self.chance.uniform(0, _MOST_EDITS)
        return [self.words(1)[0] if self.chance.random() < share else word for word in words]


def plant(dataset: Path, benchmark: Path, pages: int, seed: int) -> Planted:
    """Of every 100 papers, two copy another with its pages broken elsewhere, ten have a page of another, and one has a
    page that `benchmark` has as Markdown.
    """
    planted = Planted(set(), set(), set())
    benchmark.mkdir(parents=True)
    papers = _papers(pages // _PAGES_A_PAPER, _Writer(seed), benchmark, planted)
    with DatasetWriter(str(dataset)).held() as output:
        output.begin({"labels": "generated", "has_only_tables": False})
        while shard := list(islice(papers, _PAPERS_A_SHARD)):
            output.commit(stage_shard(str(dataset), shard), {})
    return planted


def _papers(count: int, writer: _Writer, benchmark: Path, planted: Planted) -> Iterator[PaperOutcome]:
    originals: list[list[Words]] = []
    for number in range(count):
        texts, turn = [writer.page() for _ in range(_PAGES_A_PAPER)], number % 100
        names, chosen = [f"{number:07}_{index}" for index in range(_PAGES_A_PAPER)], number // 100 % _PAGES_A_PAPER
        if turn >= 98:
            words = writer.edited([word for text in writer.chance.choice(originals) for word in text])
            words = words[_WORDS_A_PAGE // 2 :] + writer.words(_WORDS_A_PAGE // 2)
            texts = [words[start : start + _WORDS_A_PAGE] for start in range(0, len(words), _WORDS_A_PAGE)]
            planted.copies.update(names)
        elif turn >= 88:
            texts[chosen] = writer.edited(writer.chance.choice(writer.chance.choice(originals)))
            planted.copies.add(names[chosen])
        elif turn == 87:
            (benchmark / f"{number}.md").write_text(" ".join(writer.edited(texts[chosen])))
            planted.benchmark.add(names[chosen])
            planted.may_go.update(names)
        elif turn < 10:
            originals.append(texts)
        pages = [(_page(name, index, text), b"") for index, (name, text) in enumerate(zip(names, texts, strict=True))]
        yield PaperOutcome(f"{number:07}", str(number), paper=LabelledPaper(None, pages))


def _page(name: str, index: int, words: Words) -> Page:
    size = len(words) // _BLOCKS
    blocks = (
        Region(n, "text", Box(0.1, n / _BLOCKS, 0.9, (n + 1) / _BLOCKS), n, " ".join(words[n * size : (n + 1) * size]))
        for n in range(_BLOCKS)
    )
    return Page(name, index, 612, 792, tuple(blocks))

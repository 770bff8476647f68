"""The filters that need only one paper, which `label` and `select` both apply."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pagefork.dataset.overlap import Benchmarks
from pagefork.dataset.scripts import is_script, scripts_of
from pagefork.dataset.shingles import shingles, text_of
from pagefork.dataset.traits import traits
from pagefork.errors import PageforkError
from pagefork.page import BLOCKS, CONTAINERS, Page


@dataclass(frozen=True)
class PageFilters:
    scripts: frozenset[str] = frozenset()
    categories: frozenset[str] = frozenset()
    per_paper: int | None = None
    benchmarks: Benchmarks | None = None

    def __post_init__(self) -> None:
        if unknown := sorted(self.categories.difference(BLOCKS, CONTAINERS)):
            raise PageforkError(
                f"{unknown[0]!r} is not a category of region: {', '.join(BLOCKS + CONTAINERS)}. "
                "`pagefork label --subject` chooses among arXiv's subjects"
            )
        if unknown := sorted(name for name in self.scripts if not is_script(name)):
            raise PageforkError(f"{unknown[0]!r} is not a script, such as latin, cyrillic, arabic, han or hiragana")

    def settings(self) -> dict[str, Any]:
        """A filter that is not used is null, as it is in a dataset that was made before the filter existed."""
        return {
            "script": sorted(self.scripts) or None,
            "category": sorted(self.categories) or None,
            "per_paper": self.per_paper,
            "not_like": self.benchmarks and self.benchmarks.summary(),
        }

    def apply(
        self,
        pages: Sequence[Page],
        objection: Callable[[Page], str | None] = lambda _: None,
        worth: Callable[[Page], float] = lambda page: len(traits(page)) if page.can_train else -1,
    ) -> tuple[list[int], Counter[str]]:
        """The places of a paper's pages that stay, and a count of the others by reason.

        `objection` is one more filter, which gives its reason. The cap keeps the pages of most `worth`.
        """
        if self.benchmarks and self.benchmarks.overlap(shingles(text_of(page)) for page in pages):
            return [], Counter({"in a paper that shares text with a benchmark": len(pages)})
        reasons = [self._objection(page) or objection(page) for page in pages]
        kept, dropped = [place for place, why in enumerate(reasons) if not why], Counter(filter(None, reasons))
        if self.per_paper and len(kept) > self.per_paper:
            # Among equals a hash decides, since the first pages of papers are all alike.
            kept.sort(key=lambda place: (-worth(pages[place]), zlib.crc32(pages[place].name.encode())))
            dropped["past the cap for each paper"] = len(kept) - self.per_paper
            kept = sorted(kept[: self.per_paper])
        return kept, dropped

    def _objection(self, page: Page) -> str | None:
        if self.categories and self.categories.isdisjoint(region.category for region in page.regions):
            return "with none of the categories"
        regions = ((region.category, region.content) for region in page.regions)
        if self.scripts and self.scripts.isdisjoint(map(str.lower, scripts_of(regions))):
            return "in none of the scripts"
        return None

"""What a user asks of a selection."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from pagefork.dataset.filters import PageFilters
from pagefork.page import Page


@dataclass(frozen=True)
class Criteria:
    filters: PageFilters = field(default_factory=PageFilters)
    licences: frozenset[str] = frozenset()
    keeps_unverified: bool = False  # Whether pages that cannot train stay too.
    keeps_copies: bool = False
    pages: int | None = None
    # How wrong a prediction is, from 0 to 1, given the labels and the prediction. Without it, rare pages rank first.
    error: Callable[[Page, Page], float] | None = None

    def settings(self) -> dict[str, Any]:
        return {
            "licence": sorted(self.licences) or None,
            **self.filters.settings(),
            "unverified": self.keeps_unverified,
            "keep_copies": self.keeps_copies,
            "pages": self.pages,
        }

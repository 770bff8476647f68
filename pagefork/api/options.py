"""What a user may ask of a parse. The command, the client and the service all take these options."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from pagefork.errors import PageforkError, TooLargeError
from pagefork.page import BLOCKS

# The scheduler's repairs. They are named here too, so that a client can check a name without the serving code.
REPAIR_NAMES = ("forced-captions", "framed-prose", "gap-after-words", "gap-at-corner", "ink-paragraphs", "rejoin")
EFFORTS = ("fast", "auto", "full")
MAX_PAGES = 10_000
PASSWORD_VARIABLE = "PAGEFORK_PASSWORD"


@dataclass(frozen=True)
class Options:
    pages: str | None = None  # Page numbers counted from 1, as in "1,5-10".
    sequential: bool = False  # Decode one token a step, as the baseline does.
    layout_only: bool = False
    categories: tuple[str, ...] = ()  # The blocks whose content is wanted. With none, all are.
    figures: bool = False  # Crop each graphic.
    disabled_repairs: tuple[str, ...] = ()
    no_text_layer: bool = False  # Read a PDF's pages as images, with the model alone.
    furniture: bool = False  # Keep headers, footers and page numbers in Markdown and HTML. JSON always has them.
    effort: str = "auto"  # The model reads nothing ("fast"), what a PDF's text layer lacks ("auto"), or all ("full").
    password: str | None = field(default=None, repr=False, compare=False)  # It must never be stored or logged.

    def __post_init__(self) -> None:
        object.__setattr__(self, "categories", _names(self.categories, "category", BLOCKS))
        object.__setattr__(self, "disabled_repairs", _names(self.disabled_repairs, "repair", REPAIR_NAMES))
        object.__setattr__(self, "effort", self.effort.strip().lower())
        if self.effort not in EFFORTS:
            raise PageforkError(f"{self.effort!r} is not an effort; they are {', '.join(EFFORTS)}")
        if self.effort == "fast" and (self.sequential or self.no_text_layer):
            raise PageforkError("the fast effort calls no model, so it cannot go with sequential or no text layer")
        # A library's own complaint about such a password would quote it.
        if self.password and (not isinstance(self.password, str) or re.search("[\0\ud800-\udfff]", self.password)):
            raise PageforkError("a password must be text, in valid Unicode")
        if self.categories and self.layout_only:
            raise PageforkError("layout only means no content, so it cannot go with categories")

    def with_own_password(self) -> Self:
        """With the environment's password, if it has none. A service must not call this for its clients' files."""
        return self if self.password else replace(self, password=os.environ.get(PASSWORD_VARIABLE) or None)

    def wants(self, category: str) -> bool:
        """Whether the content of a block of this category is to be decoded."""
        return not self.layout_only and (not self.categories or category in self.categories)


def page_ranges(pages: str) -> list[range]:
    """Indexes from 0, for a selection such as `1,5-10` that counts from 1."""
    ranges = []
    for part in pages.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,9})\s*(?:[-–]\s*([0-9]{1,9})\s*)?", part)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]):
            raise PageforkError(f"{part.strip()!r} is not a page or a range; pages count from 1, as in 1,5-10")
        ranges.append(range(int(found[1]) - 1, int(found[2] or found[1])))
    return ranges


def select_pages(pages: str | None, count: int) -> list[int]:
    """The selected indexes of a file of `count` pages. A range may run past the last page."""
    chosen = {
        index for span in page_ranges(pages or f"1-{count}") for index in range(span.start, min(span.stop, count))
    }
    if not chosen:
        raise PageforkError(f"no page of {pages} is in the file, which has {count}")
    if len(chosen) > MAX_PAGES:
        raise TooLargeError(f"{len(chosen):,} pages are asked for; the limit is {MAX_PAGES:,}")
    return sorted(chosen)


def _names(typed: Sequence[str] | str, kind: str, known: Sequence[str]) -> tuple[str, ...]:
    """The sorted names in texts such as `"Formula, tabular"`."""
    texts = [typed] if isinstance(typed, str) else typed
    names = {name for text in texts for name in text.lower().replace(",", " ").split()}
    if unknown := sorted(names - set(known)):
        raise PageforkError(f"{unknown[0]!r} is not a {kind}; they are {', '.join(known)}")
    return tuple(sorted(names))

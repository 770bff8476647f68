"""What a user may ask of a parse. The command, the client and the service all take these options."""

from collections.abc import Sequence
from dataclasses import dataclass

from pagefork.errors import PageforkError
from pagefork.page import BLOCKS

# The scheduler's repairs. They are named here too, so that a client can check a name without the serving code.
REPAIR_NAMES = ("forced-captions", "framed-prose", "gap-after-words", "gap-at-corner", "ink-paragraphs", "rejoin")
EFFORTS = ("auto", "full")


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
    effort: str = "auto"  # With "auto" the model reads only what a PDF's text layer lacks, and with "full" everything.

    def __post_init__(self) -> None:
        object.__setattr__(self, "categories", _names(self.categories, "category", BLOCKS))
        object.__setattr__(self, "disabled_repairs", _names(self.disabled_repairs, "repair", REPAIR_NAMES))
        object.__setattr__(self, "effort", self.effort.strip().lower())
        if self.effort not in EFFORTS:
            raise PageforkError(f"{self.effort!r} is not an effort; they are {', '.join(EFFORTS)}")
        if self.categories and self.layout_only:
            raise PageforkError("layout only means no content, so it cannot go with categories")

    def wants(self, category: str) -> bool:
        """Whether the content of a block of this category is to be decoded."""
        return not self.layout_only and (not self.categories or category in self.categories)


def _names(typed: Sequence[str] | str, kind: str, known: Sequence[str]) -> tuple[str, ...]:
    """The sorted names in texts such as `"Formula, tabular"`."""
    texts = [typed] if isinstance(typed, str) else typed
    names = {name for text in texts for name in text.lower().replace(",", " ").split()}
    if unknown := sorted(names - set(known)):
        raise PageforkError(f"{unknown[0]!r} is not a {kind}; they are {', '.join(known)}")
    return tuple(sorted(names))

"""What a user may ask of a parse, in the command, the client and the service alike."""

from dataclasses import dataclass

from pagefork.errors import PageforkError
from pagefork.page import BLOCKS


@dataclass(frozen=True)
class Options:
    pages: str | None = None  # counted from 1, as in "1,5-10"
    sequential: bool = False  # the baseline: one token a step
    layout_only: bool = False
    categories: tuple[str, ...] = ()  # the blocks whose content is wanted; with none, all
    figures: bool = False  # crop each graphic

    def __post_init__(self) -> None:
        typed = [self.categories] if isinstance(self.categories, str) else self.categories
        names = {name for text in typed for name in text.lower().replace(",", " ").split()}
        if unknown := sorted(names - set(BLOCKS)):
            raise PageforkError(f"{unknown[0]!r} is not a category; they are {', '.join(BLOCKS)}")
        if names and self.layout_only:
            raise PageforkError("layout only means no content, so it cannot go with categories")
        object.__setattr__(self, "categories", tuple(sorted(names)))

    def wants(self, category: str) -> bool:
        return not self.layout_only and (not self.categories or category in self.categories)

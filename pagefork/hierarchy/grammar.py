"""What may hold what, and the thresholds of DocParser's rules."""

from dataclasses import dataclass

from pagefork.page import PARTS

_BODY = {"text", "code", "formula", "equation", "list", "tabular", "graphic"}

GRAMMAR: dict[str, set[str]] = {
    "section": {*_BODY, "section", "heading", "item", "reference", "bibliography"},
    "abstract": {"heading", "text", "equation", "list"},
    "figure": {*_BODY, "figure", "figure_caption", "footnote"},
    "table": {*_BODY, "table", "table_caption", "footnote"},
    "bibliography": {"reference"},
    "list": {*_BODY, "item"},
    "equation": {"formula", "formula_number"},
    "tabular": set(PARTS),
}  # from the outermost: of two with one box, the earlier holds the later
FLOATS = {"figure", "table"}
FRONT = {"title", "author", "affiliation", "date", "keywords"}
NEVER_ALONE = {"graphic", "figure_caption", "tabular", "table_caption", "item", "formula", "formula_number", *PARTS}


@dataclass(frozen=True)
class Rules:
    """The defaults are the paper's."""

    area_ratio: float = 1.2  # a box may hold one that sticks out of it if it is this much larger,
    cover: float = 0.45  # and covers this much of it
    side_share: float = 0.7  # of a box's width, in one half of the page, that puts it in that column
    rounds: int = 30  # of refinement, at most; 0 is none


PAPER = Rules()

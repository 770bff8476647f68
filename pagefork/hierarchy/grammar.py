"""Which categories each container may hold, and the thresholds of DocParser's rules."""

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
}  # The order is from the outermost. If two containers have the same box, the earlier one holds the later.
FLOATS = {"figure", "table"}
FRONT = {"title", "author", "affiliation", "date", "keywords"}
NEVER_ALONE = {"graphic", "figure_caption", "tabular", "table_caption", "item", "formula", "formula_number", *PARTS}


@dataclass(frozen=True)
class Rules:
    """The thresholds of the rules. The defaults are those of DocParser's paper."""

    area_ratio: float = 1.2  # A box may hold one that sticks out of it, if it is this many times as large
    cover: float = 0.45  # and covers this share of it.
    side_share: float = 0.7  # A box is in the left or right column if this share of its width is in that half.
    rounds: int = 30  # The most rounds of refinement. 0 turns it off.


PAPER = Rules()

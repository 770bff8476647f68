"""Chooses another font, size and number of columns for a paper. `restyle.sty` applies them."""

import random
from pathlib import Path

# Times, Palatino, Century Schoolbook, Bookman, Charter, Utopia, Helvetica and Avant Garde, by their names in LaTeX.
_FAMILIES = ("ptm", "ppl", "pnc", "pbk", "bch", "put", "phv", "pag")
_PERCENTS = (80, 87, 93, 107, 115)


def restyling(source_id: str, number: int) -> str:
    """The package that gives a paper its variant of this number. The first variants share no font and no size."""
    chance = random.Random(source_id)
    families, percents = chance.sample(_FAMILIES, len(_FAMILIES)), chance.sample(_PERCENTS, len(_PERCENTS))
    # The columns change in every other variant, and the order turns over each time that the fonts start again.
    changes_columns = (number + number // len(families) + 1) % 2
    choices = {
        "family": families[number % len(families)],
        "percent": percents[number % len(percents)],
        "columns": changes_columns,
    }
    definitions = "".join(rf"\def\PF@{name}{{{value}}}" for name, value in choices.items())
    return f"{definitions}\n{Path(__file__).with_suffix('.sty').read_text()}"

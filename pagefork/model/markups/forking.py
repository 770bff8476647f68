"""The ways to fork: what a block's content sees when the model writes it."""

from collections.abc import Callable
from typing import NamedTuple

from pagefork.model.markups.grammar import Fork, Grammar


class Forking(NamedTuple):
    place: Callable[[Grammar, Fork], Fork]  # Adjusts the fork that the grammar gives, which sees the whole trunk.
    has_branches: bool  # Whether the model can write each block's content in a branch.
    has_sequence: bool  # Whether the model can write a page as one sequence, with the content after each box.


def _after_layout(grammar: Grammar, fork: Fork) -> Fork:
    return fork


def _at_start_of_page(grammar: Grammar, fork: Fork) -> Fork:
    return fork._replace(visible=len(grammar.trunk_opening))


def _in_place(grammar: Grammar, fork: Fork) -> Fork:
    return fork._replace(stops=fork.stops | {fork.closing})


# PaDoc's form, for a model that was trained on trees: a branch sees the layout up to its own block.
AFTER_LAYOUT = Forking(_after_layout, has_branches=True, has_sequence=False)

# A branch sees no layout, as if its block were the first on the page. This is for a model that was trained mostly on
# sequences: a trunk without text is out of distribution for it, and would mislead the branch.
BLIND = Forking(_at_start_of_page, has_branches=True, has_sequence=True)

# The baseline, with no branches: each block's content follows its box in the one stream.
INLINE = Forking(_in_place, has_branches=False, has_sequence=True)

"""The shape of a page's tokens: a trunk, with branches that fork from it.

Every path from the root to a leaf must give the logits that the unmodified model gives for that path alone. So a
branch's positions go on from its fork, and siblings share positions.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class TokenTree:
    tokens: Tokens
    # How many leading tokens are fed to the model and never predicted. A branch has at least one, since the token
    # at its fork already predicts its parent's next.
    forced: int = 1
    branches: tuple["Branch", ...] = ()
    # In a page written as one sequence, the positions of the tokens that a tree would have in branches.
    inline: tuple[range, ...] = ()
    # The later positions whose token the grammar forces, so that the model is not trained to predict it.
    given: frozenset[int] = frozenset()

    def paths(self) -> Iterator[Tokens]:
        """Every root-to-leaf sequence: what an ordinary causal model would see."""
        yield self.tokens
        for fork, branch in self.branches:
            yield from (self.tokens[:fork] + path for path in branch.paths())

    @property
    def predicted(self) -> list[int]:
        """The positions of this tree's own tokens that the model must predict."""
        return [place for place in range(self.forced, len(self.tokens)) if place not in self.given]

    @property
    def targets(self) -> int:
        """How many tokens the model must predict, with those of the branches."""
        return len(self.predicted) + sum(branch.targets for _, branch in self.branches)

    @property
    def size(self) -> int:
        return len(self.tokens) + sum(branch.size for _, branch in self.branches)


class Branch(NamedTuple):
    fork: int  # How many of the parent's tokens this branch can see.
    tree: TokenTree

"""Lays token trees end to end in one sequence, with no padding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pagefork.model.attention import Segment
from pagefork.model.families.family import Prompt
from pagefork.model.tree import TokenTree

NO_TARGET = -100


class Example(NamedTuple):
    prompt: Prompt
    tree: TokenTree  # Its trunk begins with the prompt's tokens.


@dataclass(frozen=True)
class Pack:
    tokens_S: Tensor
    positions_AS: Tensor
    targets_S: Tensor  # The token that each position predicts, or NO_TARGET.
    is_content_S: Tensor  # Whether that target is in a block's content, and not in the layout.
    segments: tuple[Segment, ...]

    @property
    def target_count(self) -> int:
        return int((self.targets_S != NO_TARGET).sum())


# The pack of a worker that has no batch. It must still run the model, or FSDP's collectives would hang.
IDLE = Pack(
    torch.tensor([0]), torch.tensor([[0]]), torch.tensor([NO_TARGET]), torch.tensor([False]), (Segment(range(1)),)
)


def pack(examples: Sequence[Example]) -> Pack:
    if not examples:
        return IDLE
    tokens: list[int] = []
    targets: list[int] = []
    is_content: list[bool] = []
    positions: list[Tensor] = []
    segments: list[Segment] = []

    def lay(tree: TokenTree, ancestors: tuple[range, ...], along_AS: Tensor) -> None:
        """Appends a tree. `along_AS` gives the positions of any path that continues from `ancestors`."""
        start = len(tokens)
        tokens.extend(tree.tokens)
        targets.extend([NO_TARGET] * len(tree.tokens))
        for place in tree.predicted:
            targets[start + place - 1] = tree.tokens[place]
        is_content.extend([bool(ancestors)] * len(tree.tokens))
        for span in tree.inline:
            is_content[start + span.start - 1 : start + span.stop - 1] = [True] * len(span)
        positions.append(along_AS[:, : len(tree.tokens)])
        segments.append(Segment(range(start, len(tokens)), ancestors))
        for fork, branch in tree.branches:
            lay(branch, (*ancestors, range(start, start + fork)), along_AS[:, fork:])

    for prompt, tree in examples:
        after = prompt.next_position + torch.arange(tree.size).expand(len(prompt.positions_AS), -1)
        lay(tree, (), torch.cat([prompt.positions_AS, after], dim=1))
    tokens_S, targets_S, is_content_S = map(torch.tensor, (tokens, targets, is_content))
    return Pack(tokens_S, torch.cat(positions, dim=1), targets_S, is_content_S, tuple(segments))

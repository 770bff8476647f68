"""Lays token trees end to end in one sequence."""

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
    token_count: int  # Padding is not counted.
    target_count: int
    content_count: int  # How many of the targets are in content.


def pack(examples: Sequence[Example], length: int | None = None) -> Pack:
    """The pack is padded to `length`, with a segment of its own that has no targets.

    With no examples it is only padding. A worker that has no batch must still run the model, or FSDP would hang.
    """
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
        lay(tree, (), prompt.positions(tree.size))
    count = len(tokens)
    if padding := (length or max(count, 1)) - count:
        axes = len(positions[0]) if positions else 1
        lay(TokenTree((0,) * padding, forced=padding), (), torch.zeros(axes, padding, dtype=torch.int64))
    of_targets = [own for own, target in zip(is_content, targets, strict=True) if target != NO_TARGET]
    tokens_S, targets_S, is_content_S = map(torch.tensor, (tokens, targets, is_content))
    counts = count, len(of_targets), sum(of_targets)
    return Pack(tokens_S, torch.cat(positions, dim=1), targets_S, is_content_S, tuple(segments), *counts)

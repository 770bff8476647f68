"""What pagefork must know about a model's architecture, beyond what transformers gives for all of them.

Tensors are named by shape: S tokens, A position axes, T image tokens, D hidden size, L layers of image features.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from pagefork.model.tree import Tokens

Size = tuple[int, int]  # A width and a height, in pixels.
Vision = dict[str, Tensor]  # The keyword arguments that give a model its image.

# A model that was trained on trees may still skip a paragraph, or take a framed one for a picture.
TRAINED_REPAIRS = ("framed-prose", "gap-at-corner")
COMPACT_MARKUPS = {"compact": TRAINED_REPAIRS, "compact-sequential": ()}


class Grid(NamedTuple):
    """How a model sees a sheet. All are in pixels."""

    frame: Size  # Its longer side is that to which a page is scaled.
    tile: int  # The model reads an image whose sides are multiples of this.
    token: int  # The side of the square that one image token covers.


@dataclass(frozen=True)
class Prompt:
    tokens: Tokens
    positions_AS: Tensor  # A is 3 for M-RoPE, whose axes are time, row and column. Otherwise it is 1.
    vision: Vision

    @property
    def next_position(self) -> int:
        """The position of the first token after the prompt. Under M-RoPE an image has fewer positions than tokens."""
        return int(self.positions_AS.max()) + 1

    def positions(self, length: int) -> Tensor:
        """The positions along a path of this many tokens, which begins with the prompt."""
        after = self.next_position + torch.arange(length - len(self.tokens)).expand(len(self.positions_AS), -1)
        return torch.cat([self.positions_AS, after], dim=1)


class Family(ABC):
    # The markups that its models can have. Each lists the repairs that the scheduler applies, in the order given.
    markups: ClassVar[Mapping[str, Sequence[str]]] = COMPACT_MARKUPS

    @abstractmethod
    def prompt(self, processor: Any, inputs: Mapping[str, Tensor]) -> Prompt:
        """`inputs` is what the processor gave for one image and its instruction."""

    @abstractmethod
    def image_features(self, model: Any, images: Sequence[Vision]) -> Tensor:
        """Runs the vision tower once, on images that are on the host. The result is L by T by D.

        Its first layer is the image tokens' embeddings. Any others are added to them after the decoder's first layers.
        """

    @abstractmethod
    def patches(self, config: Any, image_tokens: int) -> list[int]:
        """The lengths of the sequences that the tower attends within, for an image of this many tokens."""

    @abstractmethod
    def grid(self, processor: Any, image_px: int) -> Grid: ...

    @abstractmethod
    def unscaled(self, size: Size) -> dict[str, Any]:
        """The options with which the processor keeps an image of this size, which is in whole tiles, as it is."""

    @abstractmethod
    def tiny(self, initializer_range: float = 0.02) -> tuple[Any, Any]:
        """A small random model and its processor. They need no download, and load like the real ones."""

    def projectors(self, model: Any) -> list[Any]:
        """The modules that project the tower's features for the decoder."""
        return [model.model.connector]

    def image_size(self, processor: Any, width: int, height: int) -> tuple[int, int]:
        """The size to give the processor, for a page that has been scaled to this one."""
        return width, height

    def feature_layers(self, config: Any) -> int:
        """The L of `image_features`."""
        return 1

    def position_ids(self, positions_AS: Tensor) -> Tensor:
        """The positions as the decoder's rotary embedding takes them. Text alone may come with only one axis."""
        return positions_AS

    def adapt(self, model: Any) -> None:  # noqa: B027
        """Replaces slow modules with faster ones that have the same weights, for training and serving alike."""

    def tune_tower_for_cpu(self, model: Any) -> None:  # noqa: B027
        """Makes the vision tower faster on a CPU. The model is not saved afterwards, so its modules may be renamed."""


def tiny_decoder(tokenizer: Any, initializer_range: float) -> dict[str, Any]:
    """The configuration of a tiny model's decoder. Its heads have 32 channels, the fewest that vLLM has kernels for."""
    return {
        "vocab_size": len(tokenizer),
        "num_hidden_layers": 2,
        "hidden_size": 128,
        "intermediate_size": 384,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 16384,
        "initializer_range": initializer_range,
        "eos_token_id": tokenizer.eos_token_id,
    }

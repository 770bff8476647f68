"""The paged KV cache: one tensor, allocated once, whose blocks are lent to pages.

A slot holds one token's keys and values. Tensors are named by shape: L layers, K key heads, N slots, D head size.
"""

from array import array
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pagefork.model.backbone import head_size
from pagefork.model.transfer import upload

BLOCK = 64  # The slots in a block, which is also how many keys the GPU's kernel reads at a time.


def empty_slots(model: Any, count: int) -> Tensor:
    """Room for the keys and values of this many tokens, of shape L, 2, K, N, D."""
    config = model.config.text_config
    shape = config.num_hidden_layers, 2, config.num_key_value_heads, count, head_size(model)
    return torch.empty(shape, dtype=model.dtype, device=model.device)


def blocks_for(slots: int) -> int:
    return -(-slots // BLOCK)


class Pool:
    def __init__(self, model: Any, slots: int, pages: int) -> None:
        """Up to `pages` pages start far apart, so each can grow in one run of blocks, which a CPU reads in place."""
        count = blocks_for(slots)
        self.capacity = count * BLOCK
        # One block past the capacity takes what the padding of a step writes.
        self.tensor_L2KND = empty_slots(model, self.capacity + BLOCK)
        self.layers = [(keys, values) for keys, values in self.tensor_L2KND]
        self.free = set(range(count))
        self._starts = range(0, count, max(count // pages, 1))

    def extend(self, blocks: array, slots: int) -> None:
        """Adds free blocks to a page's, until they hold this many slots."""
        while len(blocks) * BLOCK < slots:
            wanted = (blocks[-1] + 1,) if blocks else self._starts
            block = next((block for block in wanted if block in self.free), None)
            blocks.append(self.free.pop() if block is None else block)
            self.free.discard(blocks[-1])

    def trim(self, blocks: array, slots: int) -> None:
        """Takes back those of a page's blocks that this many slots do not need."""
        self.free.update(blocks[blocks_for(slots) :])
        del blocks[blocks_for(slots) :]

    def read(self, blocks: array, slots_N: np.ndarray) -> Tensor:
        """`slots_N` counts within the page that has these blocks."""
        return self.tensor_L2KND.index_select(3, self._places(blocks, slots_N))

    def write(self, blocks: array, slots_N: np.ndarray, content_L2KND: Tensor) -> None:
        device = self.tensor_L2KND.device
        self.tensor_L2KND.index_copy_(3, self._places(blocks, slots_N), upload(content_L2KND, device))

    def _places(self, blocks: array, slots_N: np.ndarray) -> Tensor:
        return upload(torch.from_numpy(places_in_pool(np.array(blocks), slots_N)), self.tensor_L2KND.device)


def places_in_pool(blocks: np.ndarray, slots_N: np.ndarray) -> np.ndarray:
    return blocks[slots_N // BLOCK] * BLOCK + slots_N % BLOCK

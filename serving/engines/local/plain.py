"""Runs a step in plain torch, with one call of attention for each page. A CPU always does, and a GPU if it must.

Tensors are named by shape: S rows of the step, R rows of one page, N slots of that page, H heads, K key heads, D head
size.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from pagefork.model.backbone import hidden_states
from pagefork.model.transfer import upload
from pagefork.serving.engines.local.batching import MAX_ROWS, Limits, Step, Tile
from pagefork.serving.engines.local.pool import Pool, blocks_for, places_in_pool

# It takes query_SHD, one layer's keys and values in the pool, and the scale. It returns output_SHD.
AttendInPool = Callable[[Tensor, Tensor, Tensor, float], Tensor]


def forward(model: Any, pool: Pool, rows_3S: Tensor, attend_in_pool: AttendInPool) -> Tensor:
    """The rows' last hidden states. Each layer stores the rows' keys and values before it attends."""
    tokens_S, positions_S, places_S = rows_3S

    def attend(layer: int, query_HSD: Tensor, key_KSD: Tensor, value_KSD: Tensor, scale: float) -> Tensor:
        keys, values = pool.layers[layer]
        keys.index_copy_(1, places_S, key_KSD)
        values.index_copy_(1, places_S, value_KSD)
        return attend_in_pool(query_HSD.transpose(0, 1), keys, values, scale)

    return hidden_states(model, tokens_S, positions_S[None], None, attend)


class PlainDecoder:
    limits = Limits(MAX_ROWS, dead_slots=128)  # All the rows of a page are one tile, which reads all its slots.

    def __init__(self, model: Any, pool: Pool) -> None:
        self._model, self._pool = model, pool

    def __call__(self, step: Step) -> Tensor:
        model, config = self._model, self._model.config.text_config
        attend = attention_by_tile(
            step, config.num_attention_heads // config.num_key_value_heads, self._pool.tensor_L2KND
        )
        return forward(model, self._pool, upload(torch.from_numpy(step.rows_3R), model.device), attend)


def attention_by_tile(step: Step, group: int, like: Tensor) -> AttendInPool:
    """`group` query heads share each key head. `like` has the device and the type of the keys."""
    calls = [_TileAttention(step, Tile(*fields), group, like) for fields in step.tiles_T6.tolist()]
    return calls[0] if len(calls) == 1 else lambda *arguments: torch.cat([call(*arguments) for call in calls])


class _TileAttention:
    def __init__(self, step: Step, tile: Tile, group: int, like: Tensor) -> None:
        used, self._rows = tile.first_slot + tile.rows, slice(tile.first_row, tile.first_row + tile.rows)
        blocks, slots_N = step.blocks[tile.first_block :][: blocks_for(used)], np.arange(used)
        places_N = places_in_pool(blocks, slots_N)
        self._places: slice | Tensor = slice(places_N[0], places_N[0] + used)
        if (np.diff(blocks) != 1).any():  # The page's keys must then be gathered.
            self._places = upload(torch.from_numpy(places_N), like.device)

        viewers_N = np.concatenate([np.full(tile.shared, -1), step.viewers[tile.first_viewer :][: used - tile.shared]])
        own_R1 = slots_N[tile.first_slot :, None]
        sees_RN = (viewers_N & viewers_N[own_R1] != 0) & (slots_N <= own_R1)
        # The query heads that share a key head are stacked as more queries, so that the keys are read once. For a lone
        # query, a CPU's kernel has a faster way of its own.
        self._group = 1 if tile.rows == 1 and like.is_cpu else group
        self._bias: Tensor | None = None
        if not sees_RN.all():
            bias_RN = torch.where(torch.from_numpy(sees_RN), 0.0, -torch.inf).to(like.dtype)
            self._bias = upload(bias_RN, like.device).repeat(self._group, 1)

    def __call__(self, query_SHD: Tensor, keys: Tensor, values: Tensor, scale: float) -> Tensor:
        query_HRD = query_SHD[self._rows].transpose(0, 1)
        stacked = query_HRD.reshape(1, len(query_HRD) // self._group, -1, query_HRD.shape[-1])
        key_1KND, value_1KND = keys[None, :, self._places], values[None, :, self._places]
        is_grouped = stacked.shape[1] != len(keys)
        output = scaled_dot_product_attention(
            stacked, key_1KND, value_1KND, self._bias, scale=scale, enable_gqa=is_grouped
        )
        return output.reshape(query_HRD.shape).transpose(0, 1)

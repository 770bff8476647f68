"""A Triton kernel for a step's attention. torch 2.11 has none that reads blocks, and no torch has one for trees.

One program takes a tile of a page's rows and one key head. The query heads that share that key head are stacked as more
queries, so it reads the page's keys once for all of them. It does not read a slot that none of its rows sees.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from pagefork.serving.engines.local.pool import BLOCK

QUERIES = 64  # A program's queries: its tile's rows, times the query heads that share a key head.
OPTIONS = {"num_warps": 4, "num_stages": 3}


@torch.library.custom_op("pagefork::attend_in_pool", mutates_args=())
def attend_in_pool(
    query_SHD: Tensor, keys: Tensor, values: Tensor, scale: float, tiles_T6: Tensor, blocks: Tensor, viewers: Tensor
) -> Tensor:
    """The tables are a `Step`'s. A tile of no rows does nothing, and the output of a row in no tile is not written."""
    output_SHD, (_, heads, size) = query_SHD.new_empty(query_SHD.shape), query_SHD.shape
    tensors = query_SHD, keys, values, output_SHD, tiles_T6, blocks, viewers
    sizes = {"HEADS": heads, "GROUP": heads // len(keys), "SIZE": size, "QUERIES": QUERIES, "BLOCK": BLOCK}
    program[len(tiles_T6), len(keys)](*tensors, scale, *query_SHD.stride()[:2], keys.stride(0), **sizes, **OPTIONS)
    return output_SHD


attend_in_pool.register_fake(lambda query_SHD, *_: query_SHD.new_empty(query_SHD.shape))


@triton.jit
def _either(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return a | b


@triton.jit
def program(
    query: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    output: tl.tensor,
    tiles: tl.tensor,
    blocks: tl.tensor,
    viewers: tl.tensor,
    scale: tl.tensor,
    query_row_stride: tl.tensor,
    query_head_stride: tl.tensor,
    key_head_stride: tl.tensor,
    HEADS: tl.constexpr,
    GROUP: tl.constexpr,
    SIZE: tl.constexpr,
    QUERIES: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Values are named by shape: Q queries, B slots of a block, D head size. The softmax is FlashAttention's."""
    tile, key_head = tiles + 6 * tl.program_id(0), tl.program_id(1).to(tl.int64)
    rows = tl.load(tile + 1).to(tl.int32)
    if rows == 0:
        return
    first_row, first_slot, shared = tl.load(tile), tl.load(tile + 2).to(tl.int32), tl.load(tile + 3).to(tl.int32)
    own_blocks, own_viewers = blocks + tl.load(tile + 4), viewers + tl.load(tile + 5) - shared
    used = first_slot + rows

    row_Q, head_Q = tl.arange(0, QUERIES) // GROUP, key_head * GROUP + tl.arange(0, QUERIES) % GROUP
    is_real_Q, channel_D = row_Q < rows, tl.arange(0, SIZE)
    query_Q = query + (first_row + row_Q) * query_row_stride + head_Q * query_head_stride
    query_QD = tl.load(query_Q[:, None] + channel_D[None, :], is_real_Q[:, None], other=0.0)
    seat_Q = tl.load(own_viewers + first_slot + row_Q, is_real_Q, other=0)  # A new slot has only its own stream's bit.
    seats = tl.reduce(seat_Q, 0, _either)

    highest_Q, total_Q = tl.full([QUERIES], -1e30, tl.float32), tl.zeros([QUERIES], tl.float32)
    sum_QD = tl.zeros([QUERIES, SIZE], tl.float32)
    # This unrolls into two loops. The first takes the blocks that hold only the prompt, which need no mask.
    for is_masked in tl.static_range(2):
        start = shared // BLOCK if is_masked else 0
        stop = tl.cdiv(used, BLOCK) if is_masked else shared // BLOCK
        for number in range(start, stop):
            place_B = tl.load(own_blocks + number) * BLOCK + tl.arange(0, BLOCK)
            offset_BD = key_head * key_head_stride + place_B[:, None] * SIZE + channel_D[None, :]
            if is_masked:
                slot_B = number * BLOCK + tl.arange(0, BLOCK)
                viewers_B = tl.load(own_viewers + slot_B, (slot_B >= shared) & (slot_B < used), other=0)
                viewers_B = tl.where(slot_B < shared, -1, viewers_B)
                is_read_B1 = ((viewers_B & seats) != 0)[:, None]
                key_BD = tl.load(keys + offset_BD, is_read_B1, other=0.0)
                value_BD = tl.load(values + offset_BD, is_read_B1, other=0.0)
            else:
                key_BD, value_BD = tl.load(keys + offset_BD), tl.load(values + offset_BD)
            score_QB = tl.dot(query_QD, tl.trans(key_BD)) * scale
            if is_masked:
                is_on_path_QB = (seat_Q[:, None] & viewers_B[None, :]) != 0
                is_earlier_QB = slot_B[None, :] <= first_slot + row_Q[:, None]
                score_QB = tl.where(is_on_path_QB & is_earlier_QB, score_QB, float("-inf"))
            higher_Q = tl.maximum(highest_Q, tl.max(score_QB, 1))
            weight_QB, decay_Q = tl.exp(score_QB - higher_Q[:, None]), tl.exp(highest_Q - higher_Q)
            sum_QD = tl.dot(weight_QB.to(value_BD.dtype), value_BD, sum_QD * decay_Q[:, None])
            highest_Q, total_Q = higher_Q, total_Q * decay_Q + tl.sum(weight_QB, 1)

    output_QD = sum_QD / tl.where(is_real_Q, total_Q, 1.0)[:, None]
    output_Q = output + ((first_row + row_Q) * HEADS + head_Q) * SIZE
    tl.store(output_Q[:, None] + channel_D[None, :], output_QD.to(output.dtype.element_ty), is_real_Q[:, None])

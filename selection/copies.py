"""Finds near-copies of pages and of papers, by MinHash and locality-sensitive hashing.

Each signature is cut into bands, and texts with an equal band meet in one bucket. There the whole signatures are
compared, so pages that only share some boilerplate both stay.
"""

import hashlib
from functools import cache

import numpy as np
import pyarrow as pa
from datasketch import MinHash

from pagefork.dataset.shingles import MIN_SHINGLES
from pagefork.dataset.variants import source_of

_BANDS, _ROWS = 24, 4
HASHES = _BANDS * _ROWS
# These stand for a page's `row` in an entry about a whole paper: one for its text, and one for its id.
PAPER, NAME = -1, -2
_SIMILARITY = 0.5  # The Jaccard similarity of a copy's shingles. Two texts then have two thirds in common.
_MIXERS = np.random.default_rng(0).integers(1 << 63, size=(_BANDS, _ROWS), dtype=np.uint64) * 2 + 1
COPIES = pa.schema({"shard": pa.int32(), "paper_id": pa.string(), "row": pa.int32()})


def signature(shingles: np.ndarray) -> bytes | None:
    """None for a text that is too short to tell a copy from a stock phrase."""
    if len(distinct := np.unique(shingles >> 32)) < MIN_SHINGLES:
        return None
    (minhash := _empty().copy()).update_batch(distinct.tolist())
    return minhash.hashvalues.tobytes()


def name_signature(paper_id: str) -> bytes:
    """A signature that only an equal id matches, so that the same search finds papers that share an id."""
    return hashlib.shake_128(paper_id.encode()).digest(4 * HASHES)


def bands(entries: pa.Table, partitions: int) -> pa.Table:
    """A row for each band of each entry. Its `sketch` has one byte of each hash, which is enough to compare by."""
    entries = entries.drop_null()
    hashes = np.frombuffer(b"".join(entries["signature"].to_pylist()), np.uint32).reshape(-1, _BANDS, _ROWS)
    levels = np.minimum(entries["row"].to_numpy(), 0).astype(np.uint64)  # Pages meet only pages, and papers papers.
    buckets = ((hashes * _MIXERS).sum(axis=2) + levels[:, None]).ravel()
    sketches = pa.array([row.tobytes() for row in (hashes >> 8).astype(np.uint8)], pa.binary(HASHES))
    table = entries.drop_columns("signature").append_column("sketch", sketches)
    table = table.take(np.repeat(np.arange(len(table)), _BANDS)).append_column("bucket", pa.array(buckets))
    return table.append_column("partition", pa.array(((buckets >> 32) % partitions).astype(np.int32)))


def copies(partition: pa.Table) -> pa.Table:
    """The entries that copy an earlier one, in the order of the datasets and then of the papers' ids.

    Each is compared with the first of its bucket and with the one before it, so a crowded bucket takes linear time.
    """
    _, bucket_of, sizes = np.unique(partition["bucket"].to_numpy(), return_inverse=True, return_counts=True)
    order = [(name, "ascending") for name in ("bucket", "dataset", "paper_id", "shard", "row")]
    table = partition.filter(sizes[bucket_of] > 1).sort_by(order)
    _, starts, bucket_of = np.unique(table["bucket"].to_numpy(), return_index=True, return_inverse=True)
    sketches = np.frombuffer(b"".join(table["sketch"].to_pylist()), np.uint8).reshape(-1, HASHES)
    later, ids = np.flatnonzero(starts[bucket_of] < np.arange(len(table))), table["paper_id"].to_pylist()
    is_copy = np.zeros(len(table), bool)
    for earlier in (starts[bucket_of[later]], later - 1):
        is_alike = (sketches[later] == sketches[earlier]).mean(axis=1) >= _SIMILARITY
        for one, other in zip(later[is_alike].tolist(), earlier[is_alike].tolist(), strict=True):
            is_copy[one] |= not _are_variants(ids[one], ids[other])
    return table.filter(is_copy).select(COPIES.names).group_by(COPIES.names).aggregate([]).cast(COPIES)


def _are_variants(one: str, other: str) -> bool:
    """Whether they are one source that was set in two ways on purpose."""
    return one != other and source_of(one) == source_of(other)


@cache
def _empty() -> MinHash:
    return MinHash(HASHES, hashfunc=int)  # Shingles are hashes already.

"""MinHash's bands against the exact similarity of every pair."""

import pyarrow as pa
import pyarrow.compute as pc
from hypothesis import given
from hypothesis import strategies as st

from pagefork.dataset.shingles import shingles
from pagefork.selection.copies import bands, copies, signature
from tests.support.prose import words

# A text is three pieces, so two texts share none, a third, two thirds or all of their words.
TEXTS = st.lists(st.tuples(*[st.integers(0, 2)] * 3), min_size=1, max_size=12)


@given(TEXTS, st.integers(1, 3))
def test_what_is_much_like_an_earlier_page_is_a_copy_and_what_is_unlike_all_is_not(pieces, partitions):
    texts = [shingles(" ".join(w for part in enumerate(own) for w in words(str(part), 60))) for own in pieces]
    entries = [
        {"paper_id": "a", "row": row, "signature": signature(text), "shard": 0, "dataset": 0}
        for row, text in enumerate(texts)
    ]
    table = bands(pa.Table.from_pylist(entries), partitions)
    parts = (copies(table.filter(pc.field("partition") == number)) for number in range(partitions))
    found = {row for part in parts for row in part["row"].to_pylist()}
    for row, own in enumerate(map(set, texts)):
        most = max((len(own & other) / len(own | other) for other in map(set, texts[:row])), default=0)
        assert most > 0.3 if row in found else most < 0.7

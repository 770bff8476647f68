"""Which side of the validation split a paper is on."""

import hashlib

import pytest

from pagefork.dataset.split import is_held_out, lot_of, share_that_holds_out_one
from pagefork.dataset.variants import variant_id


def test_all_versions_of_a_paper_are_on_one_side():
    for number in range(200):
        names = [f"2101.{number:05}{end}" for end in ("", "v1", "v12", "v2~0a1b2c3d")] + [f"arXiv-2101.{number:05}v3"]
        assert len({is_held_out(name, 0.3) for name in names}) == 1
    assert sum(is_held_out(f"2101.{number:05}", 0.3) for number in range(1000)) == pytest.approx(300, abs=40)


@pytest.mark.parametrize("source", ["2101.00001v2", "handbook", "handbook~0a1b2c3d", "me@home"])
def test_all_variants_of_a_source_are_on_its_side(source):
    variants = [variant_id(source, style, number) for style in ("report", "two-column") for number in (0, 12)]
    assert {lot_of(name) for name in [*variants, variants[0] + "~0a1b"]} == {lot_of(source)}


@pytest.mark.parametrize(("name", "key"), [("Tides~0a", "tides"), ("a~1~2", "a~1"), ("2101.00001v2", "2101.00001")])
def test_an_id_keeps_the_lot_that_stored_runs_gave_it(name, key):
    assert lot_of(name) == int.from_bytes(hashlib.sha256(key.encode()).digest()[:6]) / 2**48


def test_one_of_ten_papers_is_held_out_where_the_share_gives_none():
    lots = [number / 20 for number in range(12, 2, -1)]
    assert [lot for lot in lots if lot < share_that_holds_out_one(lots * 2, 0.02)] == [0.15]
    assert share_that_holds_out_one(lots[1:] * 2, 0.02) == 0.02
    assert share_that_holds_out_one(lots, 0.3) == 0.3
    assert share_that_holds_out_one(lots, 0) == 0

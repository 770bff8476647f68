"""The choice of the pages that the viewer's file holds."""

from hypothesis import given
from hypothesis import strategies as st

from pagefork.viewer.sample import Traits, choose

_NAMES = st.frozensets(st.sampled_from("abcdef"), max_size=2)


@given(st.lists(st.builds(Traits, _NAMES, _NAMES), max_size=40), st.integers(1, 20))
def test_a_sample_has_every_kind_and_grows_only_for_that(pages, count):
    chosen = choose(pages, count)
    kinds = {kind for page in pages for kind in page.kinds}
    assert {kind for index in chosen for kind in pages[index].kinds} == kinds and chosen == sorted(set(chosen))
    assert min(count, len(pages)) <= len(chosen) <= max(count, len(kinds))


def test_a_rare_category_has_a_page_and_problems_fill_a_third():
    pages = [Traits.of([], ["text"])] * 900 + [Traits.of(["a box is not tight, in block 2"], ["text"])] * 30
    chosen = choose([*pages, Traits.of([], ["code"])], 30)
    assert len(pages) in chosen and sum(900 <= index < 930 for index in chosen) >= 10

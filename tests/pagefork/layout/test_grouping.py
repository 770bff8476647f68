"""The groups and the bands that come from the odds on edges, against a search of every choice."""

from itertools import combinations, product

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pagefork.layout.grouping import Edges, bands, clusters

EDGES = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6), st.integers(-6, 6)).filter(lambda e: e[0] != e[1]))


def as_edges(triples):
    starts, ends, logits = np.array(triples, int).reshape(-1, 3).T
    return Edges(starts, ends, 10.0 * logits)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 40), min_size=7, max_size=7), EDGES)
def test_no_cuts_keep_more_of_the_odds_within_bands(places, triples):
    def within(band):
        return sum(logit for a, b, logit in triples if band[a] == band[b])

    distinct, found = sorted(set(places)), bands(np.array(places, float), as_edges(triples))
    every = (np.cumsum([0, *cuts]) for cuts in product((0, 1), repeat=len(distinct) - 1))
    assert within(found) == max(within([numbers[distinct.index(place)] for place in places]) for numbers in every)
    assert list(found[np.argsort(places)]) == sorted(found)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(EDGES)
def test_each_node_is_in_one_cluster_and_no_two_clusters_would_gain_by_joining(triples):
    found = clusters(7, as_edges(triples))
    assert sorted(node for cluster in found for node in cluster) == list(range(7))
    for one, other in combinations(found, 2):
        assert sum(logit for a, b, logit in triples if {a, b} & {*one} and {a, b} & {*other}) <= 0


def test_one_wrong_edge_does_not_join_two_blocks():
    assert clusters(4, as_edges([(0, 1, 5), (2, 3, 5), (1, 2, 2), (0, 2, -3), (1, 3, -3)])) == [[0, 1], [2, 3]]

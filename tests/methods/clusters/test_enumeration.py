from itertools import combinations
from math import comb

import numpy as np
import pytest
import rustworkx
from numpy.testing import assert_allclose

from qbm_qiskit import models
from qbm_qiskit.methods.clusters.enumeration import ClusterFamily


@pytest.mark.parametrize("seed", range(3))
def test_counting_numbers_against_their_definition(seed):
    graph = rustworkx.undirected_gnm_random_graph(9, 12, seed=seed)
    sets = [
        frozenset(sites)
        for size in range(4, 0, -1)
        for sites in combinations(range(9), size)
        if rustworkx.is_connected(graph.subgraph(list(sites)))
    ]
    mu = {}
    for sites in sets:
        mu[sites] = 1 - sum(value for larger, value in mu.items() if sites < larger)
    family = ClusterFamily(models.xyz(graph).edges, 9)
    found = {
        frozenset(s.tolist()): value
        for group in family.weighted(4)
        for s, value in zip(*group, strict=True)
    }
    assert found == {sites: value for sites, value in mu.items() if value}
    assert_allclose(family.counts(4), np.bincount([len(sites) for sites in sets])[1:], rtol=0.1)


def test_counts_need_no_listing():
    assert_allclose(
        ClusterFamily(models.complete(300), 300).counts(5),
        [comb(300, k) for k in range(1, 6)],
        rtol=0.01,
    )

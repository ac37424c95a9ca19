import itertools

import numpy as np
import pytest

from qbm_qiskit import models
from qbm_qiskit.core import SpinSearch

import error_models

N = 11
STATES = np.array(list(itertools.product([1, -1], repeat=N)))


@pytest.mark.parametrize("seed", range(12))
def test_a_certified_state_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    edges = models.complete(N)[rng.random(N * (N - 1) // 2) < 0.5]
    couplings = rng.normal(seed % 3 - 1, 0.7, len(edges))
    fields = rng.normal(size=N)
    best = (STATES @ fields + STATES[:, edges].prod(axis=2) @ couplings).max()
    search = SpinSearch(fields, edges, couplings)
    assert search.exponent(search.minima()[0]) == pytest.approx(best)
    assert search.exponent(search.ground_state(rng.choice([-1, 1], N))) == pytest.approx(best)


def test_a_narrow_minimum_is_found_beside_wide_ones():
    model = error_models.blocks([30, 12, 4, 25], 10, [1, 3, 8, 1])
    search = SpinSearch(model.h[:, 2], model.edges, model.w[:, 2, 2])
    assert model.offset + search.exponent(search.minima()[0]) == pytest.approx(36)


def test_a_minimum_that_is_neither_wide_nor_narrow_is_found():
    sizes = [23, 5, 13, 10]
    model = error_models.large_qubo(7)[0]
    search = SpinSearch(model.h[:, 2], model.edges, model.w[:, 2, 2])
    found = {tuple(spins) for spins in search.minima(further=24)}
    block = np.repeat(range(len(sizes)), sizes)
    filled = [np.where(block == each, -1, 1) for each in range(len(sizes))]
    for spins in sorted(filled, key=search.exponent)[-2:]:
        assert tuple(spins) in found

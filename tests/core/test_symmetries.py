from itertools import combinations

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.core import Group, pauli_sum_of

import slow


def group_of(model):
    return Group.of(pauli_sum_of(model).pruned())


def orbit_count(model):
    weights = group_of(model).state_weights(np.zeros(2**model.num_qubits, dtype=np.int64))
    assert weights.sum() == 2**model.num_qubits
    return np.count_nonzero(weights)


def ring(n, fields):
    h = np.column_stack([np.ones(n), np.zeros(n), fields * np.ones(n)])
    return qq.QBM(h, models.chain(n, periodic=True), np.tile(np.diag([0, 0, 1.0]), (n, 1, 1)))


@pytest.mark.parametrize(
    ("model", "count"),
    [
        # Bracelets of 8 beads in two colours, without and with swapping the colours.
        (ring(8, 0.3), 30),
        (ring(8, 0), 18),
        # The Boolean functions of four bits, up to negating and permuting inputs and the output.
        (models.transverse_ising(models.lattice(4, 4, periodic=True)), 222),
        (models.transverse_ising(list(combinations(range(9), 2)), 1, 1, 0.2), 10),
        # By Burnside's lemma, for the 32 symmetries of a closed ladder and the flip.
        (models.transverse_ising(models.lattice(2, 8, periodic=True)), 1211),
        (models.random_generic(models.chain(6), seed=0), 64),
    ],
)
def test_the_orbits_of_bit_strings_are_the_known_ones(model, count):
    assert orbit_count(model) == count


def test_a_permutation_may_need_flips():
    staggered = ring(8, 0.3 * (-1) ** np.arange(8))
    signs = np.random.default_rng(0).choice([-1, 1], 8)
    plain = ring(8, 0.3)
    couplings = plain.w * signs[plain.edges].prod(axis=1)[:, None, None]
    gauged = qq.QBM(plain.h * np.where([0, 0, 1], signs[:, None], 1), plain.edges, couplings)
    assert orbit_count(staggered) == orbit_count(gauged) == 30


@pytest.mark.parametrize("change", [1e-6, 1e-10, 1e-13])
def test_a_symmetry_that_holds_only_nearly_is_not_used(change):
    assert orbit_count(ring(8, 0.3 + change * np.arange(8) ** 2)) == 2**8


@pytest.mark.parametrize("seed", range(12))
def test_every_average_over_the_group_keeps_the_thermal_means(seed):
    rng = np.random.default_rng(seed)
    n = 6
    terms = []
    for _ in range(3):
        letters = "".join(rng.choice(list("XYZ"), rng.integers(1, 4)))
        offsets = rng.permutation(n)[: len(letters)]
        size = rng.normal()
        sign = rng.choice([-1, 1])
        terms += [(letters, ((offsets + q) % n).tolist(), size * sign**q) for q in range(n)]
    H = SparsePauliOp.from_sparse_list(terms, n)
    model = qq.QBM.from_hamiltonian(H)
    strings = model.layout.strings.pauli_sum()
    group, images = group_of(model).closed_over(strings, most=10_000)
    assert any((each.images != np.arange(n)).any() for each in group.generators)
    averaging = group.averaging(strings, images)
    rho = slow.Dense(H, 1).rho
    averaged = averaging.apply(averaging.measured.matrix_traces(rho))
    assert averaged == pytest.approx(strings.matrix_traces(rho), abs=1e-12)

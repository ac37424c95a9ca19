import numpy as np
import pytest
import rustworkx
from numpy.testing import assert_allclose
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import CouplingMap

from qbm_qiskit import models


def test_every_kind_of_graph_gives_the_same_model():
    graphs = [(0, 1), (2, 1)], CouplingMap.from_line(3), rustworkx.generators.path_graph(3)
    H = SparsePauliOp(["IZZ", "ZZI", "IIX", "IXI", "XII"], [-2, -2, -0.5, -0.5, -0.5])
    for graph in (*graphs, models.chain(3)):
        assert models.transverse_ising(graph, 2, 0.5).to_hamiltonian().equiv(H)


def test_values_per_edge_follow_the_given_order():
    model = models.xyz([(1, 2), (0, 1)], [1, 2], 0, 0, hy=[3, 0, 0], num_qubits=3)
    assert model.to_hamiltonian().equiv(SparsePauliOp(["XXI", "IXX", "IIY"], [-1, -2, -3]))
    with pytest.raises(ValueError, match=r"jx must be .* each edge \(2\)"):
        models.xyz(models.chain(3), [1, 2, 3])


def test_lattices():
    grid = rustworkx.generators.grid_graph(3, 4)
    assert set(map(tuple, models.lattice(3, 4).tolist())) == set(grid.edge_list())
    assert (np.bincount(models.lattice((3, 4, 5), periodic=True).ravel()) == 6).all()
    assert models.chain(2, periodic=True).tolist() == [[0, 1]]
    assert models.transverse_ising(models.chain(1)).num_qubits == 1


def test_boltzmann_machine_counts_each_pair_once():
    H = SparsePauliOp(["ZZ", "IZ"], [-0.7, -0.1])
    for w in ([[0, 0.7], [0.7, 0]], [[0, 0.7], [0, 0]], [[0, 0], [0.7, 0]]):
        assert models.boltzmann_machine([0.1, 0], w).to_hamiltonian().equiv(H)
    with pytest.raises(ValueError, match="symmetric"):
        models.boltzmann_machine([0, 0], [[0, 1], [2, 0]])


def test_random_models_are_seeded_and_have_the_stated_variances():
    graph = models.lattice(60, 60, periodic=True)
    generic, ising = (
        models.random_generic(graph, seed=1),
        models.random_transverse_ising(graph, seed=1),
    )
    assert generic == models.random_generic(graph, seed=1) != models.random_generic(graph, seed=2)
    variances = generic.h.var(), generic.w.var(), ising.h[:, 2].var(), ising.w[:, 2, 2].var()
    assert_allclose(variances, [1 / 3, 1 / 12, 0.09, 1 / 4], rtol=0.08)

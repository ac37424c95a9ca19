import numpy as np
import pytest
import rustworkx
from numpy.testing import assert_allclose
from qiskit.quantum_info import SparsePauliOp
from qiskit.transpiler import CouplingMap
from scipy.spatial.distance import pdist

from qbm_qiskit import models

import slow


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


def test_each_axis_is_periodic_or_not():
    flags = (True, True), (True, False), (False, True), (False, False)
    assert [len(models.lattice(4, 6, periodic=each)) for each in flags] == [48, 44, 42, 38]
    with pytest.raises(ValueError, match="periodic"):
        models.lattice(4, 6, periodic=(True, False, True))


def test_lattices():
    grid = rustworkx.generators.grid_graph(3, 4)
    assert set(map(tuple, models.lattice(3, 4).tolist())) == set(grid.edge_list())
    assert (np.bincount(models.lattice((3, 4, 5), periodic=True).ravel()) == 6).all()
    assert models.chain(2, periodic=True).tolist() == [[0, 1]]
    assert models.transverse_ising(models.chain(1)).num_qubits == 1


def pairs_of(edges):
    return sorted(map(tuple, np.sort(edges).tolist()))


@pytest.mark.parametrize(
    ("name", "shape", "second_neighbours"),
    [
        ("chain", (7,), 2),
        ("lattice", (4, 5), 4),
        ("lattice", (3, 4, 3), 12),
        ("triangular", (4, 5), 6),
        ("honeycomb", (3, 4), 6),
        ("kagome", (3, 4), 4),
    ],
)
def test_neighbours_lie_at_the_two_shortest_distances(name, shape, second_neighbours):
    builder = getattr(models, name)
    points = models.positions(builder, *shape)
    distances = pdist(points).round(9)
    assert distances.min() == 1
    for shell, distance in enumerate(np.unique(distances)[:2], 1):
        expected = models.complete(len(points))[distances == distance]
        assert pairs_of(builder(*shape, neighbours=shell)) == pairs_of(expected)
    closed = builder(*shape, periodic=True, neighbours=2)
    assert np.bincount(closed.ravel()).tolist() == [second_neighbours] * len(points)


def test_heavy_hex_positions_have_bonds_of_one():
    distances = pdist(points := models.positions("heavy_hex", 3, 2))
    touching = models.complete(len(points))[distances < 1.5]
    assert pairs_of(touching) == pairs_of(models.heavy_hex(3, 2))
    assert_allclose(distances[distances < 1.5], 1)


def test_heisenberg_is_in_units_of_spin_one_half():
    pair = models.heisenberg([(0, 1)], 2, field=0.3).to_hamiltonian()
    assert_allclose(np.linalg.eigvalsh(pair.to_matrix()), [-1.5, 0.2, 0.5, 0.8])
    ising_like = models.heisenberg([(0, 1)], 4, anisotropy=3, field=[2, 0]).to_hamiltonian()
    assert ising_like.equiv(SparsePauliOp(["XX", "YY", "ZZ", "IZ"], [1, 1, 3, -1]))
    # Majumdar and Ghosh's ring has a singlet on every other bond.
    first, second = (models.chain(8, periodic=True, neighbours=k) for k in (1, 2))
    ring = models.heisenberg(first, second=second, J2=0.5).to_hamiltonian()
    assert_allclose(np.linalg.eigvalsh(ring.to_matrix())[:2], -0.75 * 4)


def test_kitaev_conserves_the_flux_through_a_hexagon():
    model = models.kitaev(3, 3, 1, 2, 3, periodic=True)
    felt = np.zeros((18, 3, 3))
    np.add.at(felt, model.edges, model.w[:, None])
    assert (felt == np.diag([1, 2, 3])).all()
    flux = SparsePauliOp.from_sparse_list([("XZYXZY", [1, 2, 3, 8, 7, 6], 1)], 18)
    assert model.to_hamiltonian().paulis.commutes(flux.paulis[0]).all()


def test_power_law():
    H = SparsePauliOp(["IZZ", "ZZI", "ZIZ", "IIX"], [-2, -2, -0.25, -0.5])
    assert models.power_law(3, 3, 2, [0.5, 0, 0]).to_hamiltonian().equiv(H)
    assert_allclose(models.power_law(5, 1, periodic=True).w[:4, 2, 2], [1, 0.5, 0.5, 1])


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: models.lattice(4, 4, neighbours=3), "neighbours"),
        (lambda: models.chain(4, periodic=True, neighbours=2), "too short"),
        (lambda: models.triangular(3, 3, periodic=True, neighbours=2), "too short"),
        (lambda: models.positions(models.complete, 4), "builder"),
        (lambda: models.positions("kagome", 4), "2 sides"),
        (lambda: models.heisenberg(models.chain(4), J2=0.5), "together"),
        (lambda: models.power_law(4, -1), "alpha"),
    ],
)
def test_builders_name_what_is_wrong(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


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


def test_qubo_and_ising_dictionaries_give_their_energies_on_each_bit_string():
    Q = {("b", "b"): -1.5, ("a", "b"): 2, ("b", "a"): 0.5, ("c", "a"): -3, ("a", "a"): 0.25}
    h, bits = {"c": 0.7}, (np.arange(8)[:, None] >> np.arange(3) & 1).T
    x, s = dict(zip("abc", bits, strict=True)), dict(zip("abc", 1 - 2 * bits, strict=True))
    for model, energies in (
        (models.from_qubo(Q, 4, beta=2), 4 + sum(v * x[a] * x[b] for (a, b), v in Q.items())),
        (
            models.from_ising(h, Q, 4),
            4 + 0.7 * s["c"] + sum(v * s[a] * s[b] for (a, b), v in Q.items()),
        ),
    ):
        assert_allclose(model.to_hamiltonian().to_matrix().diagonal(), energies)
    assert models.from_qubo({(2, 2): 1}).num_qubits == 3
    assert models.from_ising([1, 0], {}, variables=[1, 0]).h[:, 2].tolist() == [0, -1]
    with pytest.raises(ValueError, match="several types"):
        models.from_qubo({("a", 1): 1})


@pytest.mark.parametrize(
    ("make", "sites", "degree", "triangles"),
    [(models.triangular, 1, 6, 2), (models.honeycomb, 2, 3, 0), (models.kagome, 3, 4, 2)],
)
def test_tori_have_their_degrees_and_triangles(make, sites, degree, triangles):
    edges = make(4, 5, periodic=True)
    links = np.zeros((20 * sites, 20 * sites))
    np.add.at(links, tuple(edges.T), 1)
    links += links.T
    assert links.max() == 1
    assert (links.sum(axis=0) == degree).all()
    assert np.trace(links @ links @ links) == 6 * triangles * 20
    assert set(map(tuple, make(4, 5).tolist())) < set(map(tuple, edges.tolist()))
    with pytest.raises(ValueError, match="needs sides"):
        make(1, 5, periodic=True)


def as_graph(edges):
    graph = rustworkx.PyGraph()
    graph.extend_from_edge_list(list(map(tuple, edges.tolist())))
    return graph


def test_kagome_is_the_line_graph_of_the_honeycomb():
    line_graph = rustworkx.graph_line_graph(as_graph(models.honeycomb(3, 4, periodic=True)))[0]
    assert rustworkx.is_isomorphic(
        line_graph, as_graph(models.kagome(3, 4, periodic=True)), id_order=False
    )


@pytest.mark.long
def test_heavy_hex_is_ibms_graph():
    from qiskit_ibm_runtime.fake_provider import FakeSherbrooke

    device = FakeSherbrooke().coupling_map.graph.to_undirected(multigraph=False)
    device = device.subgraph([qubit for qubit in range(127) if device.degree(qubit) > 1])
    expected = {tuple(sorted(edge)) for edge in device.edge_list()}
    assert set(map(tuple, models.heavy_hex(6, 3).tolist())) == expected
    assert len(models.heavy_hex(1, 1)) == 12


def test_rydberg_atoms_against_their_number_operators():
    positions = np.array([[0, 0], [1, 0], [0.5, 1.5]])
    number = [(np.eye(8) - slow.pauli(3, {q: 2})) / 2 for q in range(3)]
    H = sum(slow.pauli(3, {q: 0}) - 1.1 * number[q] for q in range(3))
    for i, j in models.complete(3):
        H += 2 * (1.2 / np.linalg.norm(positions[i] - positions[j])) ** 6 * number[i] @ number[j]
    assert_allclose(
        models.rydberg(positions, 2, 1.1, 1.2).to_hamiltonian().to_matrix(), H, atol=1e-14
    )
    assert models.rydberg(positions, cutoff=1).edges.tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="atoms 0 and 2 are in one place"):
        models.rydberg([0, 1, 0])

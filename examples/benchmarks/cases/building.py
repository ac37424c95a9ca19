"""Building, converting, reading and storing models."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import rustworkx
from qiskit.quantum_info import SparseObservable

import qbm_qiskit as qq
from qbm_qiskit import models

from .case import Inputs, Race, case

Terms = list[tuple[str, float]]


def operator_gap(ours: qq.QBM | SparseObservable, theirs: SparseObservable) -> float:
    operator = ours.to_sparse_observable() if isinstance(ours, qq.QBM) else ours
    return np.abs((operator - theirs).simplify(0).coeffs[:]).max(initial=0)


def ising_operator(edges: Any, couplings: Any, axis: str, fields: Any) -> SparseObservable:
    terms = [("ZZ", edge, value) for edge, value in zip(edges, couplings, strict=True)]
    terms += [(axis, [qubit], value) for qubit, value in enumerate(fields)]
    return SparseObservable.from_sparse_list(terms, len(fields))


def grid(side: int) -> np.ndarray:
    return np.array(rustworkx.generators.grid_graph(side, side).edge_list())


@case("`lattice`", "side {}", 3, 4, 700)
def lattice(side: int, inputs: Inputs) -> Race:
    return Race(
        lambda: models.lattice(side, side),
        {"rustworkx": lambda: grid(side)},
        gap=lambda ours, theirs: (
            not np.array_equal(np.sort(ours @ [1e6, 1]), np.sort(theirs @ [1e6, 1]))
        ),
    )


@case("seven other graphs", "side {}", 2, 4, 200)
def graphs(side: int, inputs: Inputs) -> Race:
    planar = models.triangular, models.honeycomb, models.kagome, models.heavy_hex
    return Race(
        lambda: [
            *(builder(side, side) for builder in planar),
            models.chain(side**2),
            models.complete(side),
            models.positions(models.kagome, side, side),
        ],
        unit={"rustworkx's grid": lambda: grid(side)},
    )


@case("`transverse_ising`", "side {}", 3, 4, 400)
def transverse_ising(side: int, inputs: Inputs) -> Race:
    edges = grid(side)
    couplings, fields = inputs.rng.normal(size=len(edges)), inputs.rng.normal(size=side**2)
    return Race(
        lambda: models.transverse_ising(edges, couplings, fields),
        {"Qiskit": lambda: ising_operator(edges.tolist(), -couplings, "X", -fields)},
        gap=operator_gap,
    )


@case("ten other models", "side {}", 2, 4, 150)
def other_models(side: int, inputs: Inputs) -> Race:
    edges, seed = grid(side), inputs.seed()
    couplings = np.triu(inputs.rng.normal(size=(side, side)), 1)
    drawn = models.random_generic, models.random_transverse_ising, models.edwards_anderson
    return Race(
        lambda: [
            *(builder(edges, seed=seed) for builder in drawn),
            models.xyz(edges),
            models.heisenberg(edges),
            models.kitaev(side, side),
            models.power_law(side, 1.5),
            models.rydberg(np.arange(side)[:, None]),
            models.sherrington_kirkpatrick(side, seed=seed),
            models.boltzmann_machine(couplings[0], couplings),
        ],
        unit={"Qiskit's Ising": lambda: ising_operator(edges, edges[:, 0], "X", range(side**2))},
    )


@case("`from_ising`, `from_qubo`", "side {}", 3, 4, 200)
def dictionaries(side: int, inputs: Inputs) -> Race:
    h = dict(enumerate(inputs.rng.normal(size=side**2).tolist()))
    J = {(i, j): inputs.rng.normal() for i, j in grid(side).tolist()}

    def by_qiskit() -> list[SparseObservable]:
        terms = [("", [], sum(J.values()) / 4)]
        for (i, j), value in J.items():
            terms += [("ZZ", [i, j], value / 4), ("Z", [i], -value / 4), ("Z", [j], -value / 4)]
        qubo = SparseObservable.from_sparse_list(terms, len(h)).simplify(0)
        return [ising_operator(J, J.values(), "Z", h.values()), qubo]

    return Race(
        lambda: [models.from_ising(h, J), models.from_qubo(J)],
        {"Qiskit": by_qiskit},
        gap=lambda ours, theirs: max(map(operator_gap, ours, theirs)),
    )


@case("`from_hamiltonian`", "chain of {}", 3, 4, 30000)
def from_hamiltonian(length: int, inputs: Inputs) -> Race:
    H = inputs.chain(length).to_sparse_observable()

    def by_a_loop() -> np.ndarray:
        h, w = np.zeros((length, 3)), {}
        for letters, qubits, value in H.to_sparse_list():
            axes = tuple("XYZ".index(letter) for letter in letters)
            if len(qubits) == 1:
                h[qubits[0], axes] -= value.real
            else:
                w.setdefault(tuple(qubits), np.zeros((3, 3)))[axes] -= value.real
        return np.append(h, list(w.values()))

    return Race(lambda: qq.QBM.from_hamiltonian(H).parameters, {"loop": by_a_loop})


@case("`to_sparse_observable`", "chain of {}", 3, 4, 30000)
def to_observable(length: int, inputs: Inputs) -> Race:
    model = inputs.chain(length)

    def by_a_loop() -> SparseObservable:
        edges = model.edges.tolist()
        terms = [("XYZ"[s], [i], -value) for (i, s), value in np.ndenumerate(model.h)]
        terms += [("XYZ"[s] + "XYZ"[t], edges[e], -x) for (e, s, t), x in np.ndenumerate(model.w)]
        return SparseObservable.from_sparse_list(terms, length)

    return Race(model.to_sparse_observable, {"loop": by_a_loop}, gap=operator_gap)


@case("`save`, `load`", "chain of {}", 3, 4, 100000)
def storage(length: int, inputs: Inputs) -> Race:
    model, path = inputs.chain(length), inputs.folder / "model.npz"

    def ours() -> np.ndarray:
        qq.save(path, model)
        return qq.load(path).w

    def by_numpy() -> np.ndarray:
        np.savez(path, h=model.h, edges=model.edges, w=model.w)
        with np.load(path) as arrays:
            return dict(arrays)["w"]

    return Race(ours, {"NumPy": by_numpy})


def reading(text: str, inputs: Inputs, name: str, parse: Callable[[str], SparseObservable]) -> Race:
    """Race against a program that reads this one form, and checks nothing."""
    path = inputs.folder / "hamiltonian.txt"
    path.write_text(text)
    return Race(
        lambda: qq.read_hamiltonian(path), {name: lambda: parse(path.read_text())}, gap=operator_gap
    )


def labelled_terms(count: int, inputs: Inputs) -> Terms:
    labels = map("".join, inputs.rng.choice(list("IXYZ"), (count, 20)))
    return list(zip(labels, inputs.rng.normal(size=count).tolist(), strict=True))


def from_rows(rows: Iterable[Any]) -> SparseObservable:
    return SparseObservable.from_list([(row[0], float(row[1])) for row in rows])


@case("read two columns", "{} terms", 5, 20, 50000)
def read_columns(count: int, inputs: Inputs) -> Race:
    text = "".join(f"{label} {value}\n" for label, value in labelled_terms(count, inputs))
    return reading(
        text, inputs, "`split`", lambda text: from_rows(map(str.split, text.splitlines()))
    )


@case("read a table", "{} terms", 5, 20, 20000)
def read_table(count: int, inputs: Inputs) -> Race:
    text = "".join(f"{label},{value},a remark\n" for label, value in labelled_terms(count, inputs))
    return reading(text, inputs, "`csv`", lambda text: from_rows(csv.reader(text.splitlines())))


@case("read JSON", "{} terms", 5, 20, 20000)
def read_json(count: int, inputs: Inputs) -> Race:
    text = json.dumps(labelled_terms(count, inputs))
    return reading(text, inputs, "`json`", lambda text: from_rows(json.loads(text)))


@case("read OpenFermion", "{} terms", 5, 20, 20000)
def read_openfermion(count: int, inputs: Inputs) -> Race:
    values = inputs.rng.normal(size=count)
    text = " +\n".join(f"{value} [X{k} Z{k + 1}]" for k, value in enumerate(values))

    def parse(text: str) -> SparseObservable:
        terms = []
        for value, product in re.findall(r"(\S+) \[(.*?)\]", text):
            letters = "".join(factor[0] for factor in product.split())
            terms.append((letters, [int(factor[1:]) for factor in product.split()], float(value)))
        return SparseObservable.from_sparse_list(terms, count + 1)

    return reading(text, inputs, "`re`", parse)


@case("read `i j value`", "{} terms", 5, 20, 20000)
def read_edges(count: int, inputs: Inputs) -> Race:
    lines = (f"{k} {k + 1} {value}\n" for k, value in enumerate(inputs.rng.normal(size=count)))

    def parse(text: str) -> SparseObservable:
        rows = map(str.split, text.splitlines()[1:])
        terms = [("ZZ", [int(i), int(j)], float(value)) for i, j, value in rows]
        return SparseObservable.from_sparse_list(terms, count + 1)

    return reading("# vartype=SPIN\n" + "".join(lines), inputs, "`split`", parse)

"""Learning from expectations. Relative entropy is least where the model's match the data's."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import (
    DensityMatrix,
    Pauli,
    PauliList,
    SparseObservable,
    SparsePauliOp,
    Statevector,
)
from scipy import special

from .._runtime import Array, UnsupportedError, checks, largest
from ..core import (
    QBM,
    GraphLike,
    Layout,
    PauliStrings,
    ProductState,
    QiskitOperator,
    product_correlations,
    read_terms,
)
from ..methods.exact import dense_state
from ..methods.meanfield import Expansion, Landscape
from .family import Family, training_edges
from .fit import Fit
from .optimizers import Smooth
from .options import Options
from .training import Task, train

_LONGEST_START = 0.95


def closed_form_starts(family: Family, targets: Array) -> list[Array]:
    """Return the free spins that match the data's m, and the inverse of Plefka's order 2."""
    n = family.num_qubits
    edges = family.edges
    data = family.model(targets)
    lengths = np.linalg.norm(data.h, axis=1, keepdims=True)
    state = ProductState.with_magnetization(data.h / np.maximum(1, lengths / _LONGEST_START))
    # At this order a connected correlation is linear in its own edge's coupling.
    is_free = family.model(np.ones_like(targets)).w
    connected = (data.w - product_correlations(state.m, edges)) * is_free
    answer = Expansion(edges, connected, n, 2).at(state, correlations=True).correlations
    gains = (connected**2).sum(axis=(1, 2)) / ((connected * answer).sum(axis=(1, 2)) + 1e-300)
    w = np.clip(connected * gains[:, None, None], -1, 1)
    h = state.b - Landscape(QBM(state.b, edges, w)).fields_from(state.m)
    h -= np.clip(Expansion(edges, w, n, 2).at(state).reaction, -1, 1)
    return [family.pick(state.b, 0), family.pick(h, w)]


def linear_gain(targets: Array, entropy: float = 0.0) -> Smooth:
    """Return theta.targets + entropy, which makes the loss a relative entropy."""
    return lambda values: (float(values @ targets) + entropy, targets)


def _read_paulis(paulis: QiskitOperator | str | Iterable[QiskitOperator | str]) -> PauliStrings:
    if isinstance(paulis, PauliList):
        paulis = SparsePauliOp(paulis)
    is_single = isinstance(paulis, SparsePauliOp | SparseObservable | Pauli | str)
    sums = [read_terms(item) for item in ([paulis] if is_single else paulis)]
    widths = {terms.strings.num_qubits for terms in sums}
    if len(widths) != 1:
        raise ValueError(f"paulis must all have one number of qubits, not {widths or 'none'}")
    strings = PauliStrings.followed_by(*(terms.strings for terms in sums))
    weights = strings.weights
    is_unusable = (weights < 1) | (weights > 2)
    if is_unusable.any():
        bad = int(is_unusable.argmax())
        raise UnsupportedError(
            f"{strings.label(bad)} acts on {weights[bad]} qubits, not on one or two"
        )
    is_scaled = np.concatenate([terms.coefficients for terms in sums]) != 1
    if is_scaled.any():
        label = strings.label(int(is_scaled.argmax()))
        raise ValueError(f"{label} has a coefficient other than 1; give plain Paulis")
    is_repeated = np.bincount(strings.ranks())[strings.ranks()] > 1
    if is_repeated.any():
        raise ValueError(f"paulis lists {strings.label(int(is_repeated.argmax()))} twice")
    return strings


def _expectation_values(name: str, values: ArrayLike, strings: PauliStrings) -> Array:
    array = checks.real_array(name, values, (len(strings),))
    # Readout correction can push a measured value a little past 1.
    if largest(array) > 1.1:
        bad = int(np.abs(array).argmax())
        raise ValueError(f"the value {array[bad]:g} of {strings.label(bad)} is outside -1 to 1")
    return np.clip(array, -1, 1)


def from_expectations(
    paulis: QiskitOperator | str | Iterable[QiskitOperator | str],
    values: ArrayLike,
    *,
    validation: ArrayLike | None = None,
    **options: Any,
) -> Fit:
    """Find the coefficient in K of each Pauli from its expectation.

    This minimises psi(theta) - theta.values, as in Anshu et al., arXiv:2004.07266.

    Args:
        paulis: One- and two-qubit Paulis: labels, a `PauliList`, or the terms of a `SparsePauliOp`
            or `SparseObservable` with coefficients 1. `fit.coefficients` is in this order.
        values: Their expectations.
        validation: Held-out values of the same Paulis.
        options: See `Options`.

    Returns:
        The trained model, with its coefficients and history.

    Raises:
        UnsupportedError: A Pauli acts on three or more qubits.
        ConvergenceError: The method fails at every start.
    """
    settings = Options(**options)
    strings = _read_paulis(paulis)
    n = strings.num_qubits
    targets = _expectation_values("values", values, strings)
    edges = training_edges(strings.links(), n)
    family = Family(n, edges, Layout.of_graph(n, edges).find(strings))
    held_out = None
    if validation is not None:
        held_out = linear_gain(_expectation_values("validation", validation, strings))
    task = Task(family, closed_form_starts(family, targets), linear_gain(targets), held_out)
    return train(task, settings)[0]


def from_state(
    state: DensityMatrix | Statevector,
    edges: GraphLike | None = None,
    *,
    validation: DensityMatrix | Statevector | None = None,
    **options: Any,
) -> Fit:
    """Find the two-local model that minimises D(state || model), which is also the loss.

    See Kieferova and Wiebe, arXiv:1612.05204.

    Args:
        state: Of up to 14 qubits.
        edges: The graph of the model. The default is all pairs.
        validation: A held-out state.
        options: See `Options`.

    Returns:
        The trained model, with its coefficients and history.

    Raises:
        ConvergenceError: The method fails at every start.
    """
    settings = Options(**options)
    rho = dense_state(state)
    n = state.num_qubits
    family = Family.of(n, training_edges(edges, n))

    def gain(matrix: Array) -> Smooth:
        if matrix.shape != rho.shape:
            raise ValueError(f"validation must be a state of {n} qubits")
        entropy = special.entr(np.maximum(np.linalg.eigvalsh(matrix), 0)).sum()
        return linear_gain(family.layout.strings.pauli_sum().matrix_traces(matrix), entropy)

    own = gain(rho)
    starts = closed_form_starts(family, own(np.zeros(len(family.terms)))[1])
    held_out = None if validation is None else gain(dense_state(validation))
    return train(Task(family, starts, own, held_out), settings)[0]

"""Learning from expectations. Relative entropy is least where the model's match the data's."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import DensityMatrix, Statevector
from scipy import special

from .._runtime import Array, checks, largest
from ..core import QBM, GraphLike, ProductState, product_correlations
from ..methods.exact import dense_state
from ..methods.meanfield import Expansion, Landscape
from .family import Family, training_edges
from .fit import Fit
from .optimizers import Smooth
from .options import Options
from .terms import TermsLike, read_family, read_paulis
from .training import Task, train

_LONGEST_START = 0.95


def closed_form_starts(family: Family, means: Array) -> list[Array]:
    """Return the free spins that match the data's m, and the inverse of Plefka's order 2.

    `means` are those of the family's strings.
    """
    layout = family.layout
    n = family.num_qubits
    edges = layout.edges
    m, pairs, long = layout.split(family.spread(means))
    lengths = np.linalg.norm(m, axis=1, keepdims=True)
    state = ProductState.with_magnetization(m / np.maximum(1, lengths / _LONGEST_START))
    # At this order a connected correlation is linear in its own edge's coupling.
    is_free = layout.split(family.spread(np.ones_like(means)))[1]
    connected = (pairs - product_correlations(state.m, edges)) * is_free
    answer = Expansion(edges, connected, n, 2).at(state, correlations=True).correlations
    gains = (connected**2).sum(axis=(1, 2)) / ((connected * answer).sum(axis=(1, 2)) + 1e-300)
    w = np.clip(connected * gains[:, None, None], -1, 1)
    h = state.b - Landscape(QBM(state.b, edges, w)).fields_from(state.m)
    h -= np.clip(Expansion(edges, w, n, 2).at(state).reaction, -1, 1)
    on_long = long - layout.long_strings.products(state.m)
    return [family.nearest(layout.join(state.b, 0)), family.nearest(layout.join(h, w, on_long))]


def linear_gain(targets: Array, entropy: float = 0.0) -> Smooth:
    """Return theta.targets + entropy, which makes the loss a relative entropy."""
    return lambda values: (float(values @ targets) + entropy, targets)


def _string_means(name: str, values: ArrayLike, given: Family, family: Family) -> Array:
    """Return the mean of each of the family's strings, from the values of the given Paulis."""
    array = given.ties @ checks.real_array(name, values, (len(given),))
    strings = given.strings
    # Readout correction can push a measured value a little past 1.
    if largest(array) > 1.1:
        bad = int(np.abs(array).argmax())
        raise ValueError(f"the value {array[bad]:g} of {strings.label(bad)} is outside -1 to 1")
    places = strings.find(family.strings)
    if (places < 0).any():
        raise ValueError(
            f"terms has {family.strings.label(int(places.argmin()))}, but paulis does not"
        )
    return np.asarray(np.clip(array, -1, 1)[places])


def from_expectations(
    paulis: TermsLike,
    values: ArrayLike,
    *,
    terms: TermsLike | None = None,
    validation: ArrayLike | None = None,
    **options: Any,
) -> Fit:
    """Find the coefficient in K of each Pauli from its expectation.

    This minimises psi(theta) - theta.values, as in Anshu et al., arXiv:2004.07266.

    Args:
        paulis: Paulis of any length: labels, a `PauliList`, or the terms of a `SparsePauliOp` or
            `SparseObservable` with coefficients 1.
        values: Their expectations.
        terms: What to train, made of those Paulis. Each item of a list has one coefficient, which
            all its Paulis share. The default is `paulis`. `fit.coefficients` is in this order.
        validation: Held-out values of the same Paulis.
        options: See `Options`.

    Returns:
        The trained model, with its coefficients and history.

    Raises:
        ConvergenceError: The method fails at every start.
    """
    settings = Options.read(options)
    given = read_paulis("paulis", paulis)
    family = given if terms is None else read_family(terms, given.num_qubits)
    means = _string_means("values", values, given, family)
    held_out = None
    if validation is not None:
        held_out = linear_gain(
            family.gather(_string_means("validation", validation, given, family))
        )
    task = Task(
        family, closed_form_starts(family, means), linear_gain(family.gather(means)), held_out
    )
    return train(task, settings)[0]


def from_state(
    state: DensityMatrix | Statevector,
    edges: GraphLike | None = None,
    *,
    terms: TermsLike | None = None,
    validation: DensityMatrix | Statevector | None = None,
    **options: Any,
) -> Fit:
    """Find the model that minimises D(state || model), which is also the loss.

    See Kieferova and Wiebe, arXiv:1612.05204.

    Args:
        state: Of up to 14 qubits.
        edges: The graph of the model. The default is all pairs.
        terms: What to train, as in `from_expectations`. The default is every term on `edges`.
        validation: A held-out state.
        options: See `Options`.

    Returns:
        The trained model, with its coefficients and history.

    Raises:
        ConvergenceError: The method fails at every start.
    """
    settings = Options.read(options)
    rho = dense_state(state)
    n = state.num_qubits
    family = (
        Family.of(n, training_edges(edges, n)) if terms is None else read_family(terms, n, edges)
    )
    traces = family.strings.pauli_sum().matrix_traces

    def gain(matrix: Array) -> Smooth:
        if matrix.shape != rho.shape:
            raise ValueError(f"validation must be a state of {n} qubits")
        entropy = special.entr(np.maximum(np.linalg.eigvalsh(matrix), 0)).sum()
        return linear_gain(family.gather(traces(matrix)), entropy)

    held_out = None if validation is None else gain(dense_state(validation))
    return train(
        Task(family, closed_form_starts(family, traces(rho)), gain(rho), held_out), settings
    )[0]

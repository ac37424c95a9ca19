"""Learning from a density matrix, with or without hidden qubits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qiskit.quantum_info import DensityMatrix, Statevector
from scipy import special

from .._runtime import Array, ConvergenceError, TooLargeError, checks
from ..core import GraphLike
from ..methods.exact import Eigenbasis, dense_state, pair_weights
from .family import Family, edges_with_hidden
from .fit import Fit
from .likelihoods import MAX_DENSE_QUBITS
from .moments import closed_form_starts, linear_gain
from .optimizers import Smooth
from .options import Options
from .terms import TermsLike, read_family, with_fixed
from .training import Task, screened, train

# One start is drawn with each of these spreads. Zero hidden couplings are a stationary point.
_SPREADS = (0.1, 0.3, 0.3, 0.6)
# Hidden qubits make the minimum a long flat valley, in which the gradient falls only slowly.
_LEAST_GAIN = 1e-10
# Singular values are rounded to 1e-16, so one of this size still has four digits.
_SMALLEST_ROOT = 1e-12


def from_state(
    state: DensityMatrix | Statevector,
    edges: GraphLike | None = None,
    *,
    hidden: int = 0,
    terms: TermsLike | None = None,
    validation: DensityMatrix | Statevector | None = None,
    **options: Any,
) -> Fit:
    """Find the model that minimises D(state || Tr_hidden model). The loss adds any penalty.

    See Kieferova and Wiebe, arXiv:1612.05204. With hidden qubits the loss is not convex, and the
    result is the best minimum that a few random starts find.

    Args:
        state: Of up to 14 qubits, or with the hidden ones up to 12.
        edges: The graph of the model. The default is all pairs but those of two hidden qubits.
        hidden: How many hidden qubits follow those of the state.
        terms: What to train, as in `from_expectations`. The default is every term on `edges`.
        validation: A held-out state.
        options: See `Options`.

    Returns:
        The trained model, visible qubits first, with its coefficients and history.

    Raises:
        ConvergenceError: The method fails at every start.
        TooLargeError: There are too many qubits.
    """
    settings = Options.read(options)
    rho = dense_state(state)
    other = None if validation is None else dense_state(validation)
    visible = state.num_qubits
    if other is not None and other.shape != rho.shape:
        raise ValueError(f"validation must be a state of {visible} qubits")
    n = visible + checks.integer("hidden", hidden)
    if hidden and n > MAX_DENSE_QUBITS:
        raise TooLargeError(
            f"a state and its hidden qubits are limited to {MAX_DENSE_QUBITS} in all, not {n}"
        )
    if hidden and settings.method is not None:
        raise ValueError("hidden qubits need the model's whole state, so they take no `method`")
    if terms is None:
        family = Family.of(n, edges_with_hidden(edges, n, visible))
    else:
        family = read_family(terms, n, edges)
    family = with_fixed(family, settings.fixed, is_default=terms is None)

    # Hidden qubits start out maximally mixed.
    widened = np.kron(np.eye(2**hidden) / 2**hidden, rho) if hidden else rho
    starts = closed_form_starts(family, family.strings.pauli_sum().matrix_traces(widened))
    gain: Callable[[Array], Smooth] = partial(_marginal_gain if hidden else _whole_gain, family)
    task = Task(family, starts, gain(rho), None if other is None else gain(other))
    if not hidden:
        return train(task, settings)[0]
    is_hidden = np.bincount(family.strings.owners, family.strings.qubits >= visible) > 0
    is_drawn = abs(family.ties).T @ is_hidden > 0
    rng = np.random.default_rng(settings.seed)
    starts = [starts[1] + is_drawn * rng.normal(0, spread, len(family)) for spread in _SPREADS]
    task = replace(
        task, starts=starts, needs_psi=False, least_gain=_LEAST_GAIN, fails_when_cold=True
    )
    return replace(train(screened(task, settings), settings)[0], visible=visible)


def _entropy(rho: Array) -> float:
    return float(special.entr(np.maximum(np.linalg.eigvalsh(rho), 0)).sum())


def _whole_gain(family: Family, rho: Array) -> Smooth:
    """Return Tr rho K + S(rho), which is psi less the relative entropy."""
    whole = family.with_fixed_strings()
    means = whole.strings.pauli_sum().matrix_traces(rho)
    return linear_gain(whole.gather(means), _entropy(rho) + family.fixed[whole.places] @ means)


def _marginal_gain(family: Family, rho: Array) -> Smooth:
    """Return -D(rho || sigma), where sigma is the model's state on the first qubits.

    The gradient is each term's BKM covariance with the derivative of ln sigma along rho.
    """
    entropy = _entropy(rho)

    def gain(values: Array) -> tuple[float, Array]:
        basis = Eigenbasis(family.model(values))
        blocks = basis.vectors.reshape(-1, len(rho), len(basis.levels))
        # Singular values of a factor of sigma resolve eigenvalues that sigma itself rounds away.
        factor = np.hstack(list(blocks * np.sqrt(basis.probabilities)))
        vectors, roots, _ = np.linalg.svd(factor, full_matrices=False)
        logs = 2 * np.log(np.maximum(roots, _SMALLEST_ROOT))
        rotated = vectors.conj().T @ rho @ vectors
        shares = rotated.diagonal().real
        unresolved = shares[roots < _SMALLEST_ROOT].sum()
        if unresolved * -basis.log_probabilities[0] > _LEAST_GAIN:
            raise ConvergenceError(
                "the model gives a part of the state too little weight to resolve",
                advice="give `l2`, or a warmer start",
            )
        # The derivative has huge entries, which only the two eigenbases keep apart from the rest.
        overlaps = vectors.conj().T @ blocks
        images = (rotated / pair_weights(logs)) @ overlaps
        response = np.vstack(list(overlaps)).conj().T @ np.vstack(list(images))
        response *= pair_weights(basis.log_probabilities)
        response -= np.diag(basis.probabilities * response.trace())
        covariances = basis.traces(basis.vectors @ response @ basis.vectors.conj().T)
        return entropy + float(shares @ logs), family.gather(covariances[family.places])

    return gain

"""Generative and conditional training on bit strings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime import Array, checks
from ..core import GraphLike
from .data import Data, Samples, read_qubits, read_samples
from .family import Family, edges_with_hidden
from .fit import Fit
from .likelihoods import IsingFamily, embedded_means
from .moments import closed_form_starts, linear_gain
from .options import Options
from .routes import DEFAULT_DENSE_QUBITS, Routes
from .terms import TermsLike, read_family, with_fixed
from .training import Task, train

_X, _Z = np.eye(3, dtype=bool)[[0, 2]]
_ZZ = np.outer(_Z, _Z)
_EMBEDDING_PENALTY = 1e-4
_MEANING = {"likelihood": "all", "bound": "hidden", "embedding": "all"}


def from_bitstrings(
    samples: Samples,
    hidden: int = 0,
    edges: GraphLike | None = None,
    *,
    transverse: str | None = None,
    inputs: Sequence[int] = (),
    terms: TermsLike | None = None,
    objective: str | None = None,
    quantum: bool = True,
    algorithm: str | None = None,
    validation: Samples | None = None,
    **options: Any,
) -> Fit:
    """Train a model whose first qubits, measured in Z, give the data.

    See Amin et al., arXiv:1601.02036, and for the embedding Kappen, arXiv:1803.11278.

    Args:
        samples: Bits of shape (shots, n), a `BitArray`, Qiskit's counts or memory, or a dimod
            `SampleSet`. Spins are values of Z, so +1 is bit 0 and -1 is bit 1.
        hidden: How many hidden qubits follow the visible ones.
        edges: The graph. The default is all pairs but those of two hidden qubits.
        transverse: Which qubits get a transverse field: "hidden" or "all". The default is "all" up
            to 10 qubits or with no hidden ones, and otherwise "hidden", which has a closed form.
        inputs: The columns to condition on. It then trains P(the other columns | these).
        terms: What to train on all the qubits, in place of `edges`, `transverse` and `quantum`, as
            in `from_expectations`.
        objective: What to maximise. By default it is the likelihood. Naming "likelihood" also makes
            `transverse` default to "all" at any size. "bound" is the Golden-Thompson bound. It
            needs hidden qubits and sets `transverse` to "hidden", where it equals the likelihood.
            "embedding" is Kappen's fit to the pure state with the amplitudes sqrt(frequency). It
            adds XX and YY couplings, and takes no hidden qubits, `inputs` or `algorithm`.
        quantum: False trains Z terms only: the classical Boltzmann machine.
        algorithm: "exact" sums over all states, and "sampled" follows persistent chains on
            minibatches. The default is exact where that is quick.
        validation: Held-out samples.
        options: See `Options`.

    Returns:
        The best model that was seen, visible qubits first, with its coefficients and history.

    Raises:
        ConvergenceError: The model is no better than independent bits, on correlated data. Its
            `last_iterate` is the fit.
        TooLargeError: "exact" is asked of too many qubits.
        UnsupportedError: Past 12 qubits, `terms` holds something other than Z strings and X fields.
    """
    settings = Options.read(options)
    data = read_samples("samples", samples)
    visible = data.rows.shape[1]
    n = visible + checks.integer("hidden", hidden)
    given = read_qubits("inputs", inputs, visible)
    if len(given) == visible:
        raise ValueError("inputs leaves no column to predict")
    checks.choice("transverse", transverse, (None, "hidden", "all"))
    checks.choice("objective", objective, (None, *_MEANING))
    checks.choice("algorithm", algorithm, (None, "exact", "sampled"))
    _require_consistent(hidden, transverse, objective, quantum, terms is not None)
    if objective == "embedding" and algorithm:
        raise ValueError("the embedding takes no `algorithm`; choose its `method` instead")
    if settings.method is not None and (len(given) or algorithm or objective == "likelihood"):
        raise ValueError(
            'the likelihood takes no method with `inputs`, `algorithm` or "likelihood"'
        )
    other = None if validation is None else read_samples("validation", validation, data.spins)
    if other is not None and other.rows.shape[1] != visible:
        raise ValueError(f"validation has {other.rows.shape[1]} qubits, not {visible}")

    if terms is not None:
        family = read_family(terms, n, edges)
    else:
        is_small = n <= DEFAULT_DENSE_QUBITS and settings.method is None
        default = _MEANING.get(objective or "", "all" if is_small or not hidden else "hidden")
        is_quantum = quantum & ((np.arange(n) >= visible) | ((transverse or default) == "all"))
        couplings = np.eye(3, dtype=bool) if quantum and objective == "embedding" else _ZZ
        family = _usual_family(edges_with_hidden(edges, n, visible), is_quantum, couplings, given)
    family = with_fixed(family, settings.fixed, is_default=terms is None)

    if objective == "embedding":
        fit = _embedded(family, data, other, given, settings)
    else:
        ising = IsingFamily(family.with_fixed_strings(), visible, given)
        if objective == "bound" and not ising.has_closed_form:
            raise ValueError(
                "the bound needs transverse fields on hidden qubits only, which are not coupled "
                "to each other"
            )
        routes = Routes(ising, data, other, settings)
        fit = routes.fit(algorithm, is_named=objective == "likelihood")
    return replace(fit, visible=visible, inputs=tuple(given.tolist()), spins=data.spins)


def _usual_family(graph: Array, is_quantum: Array, couplings: Array, inputs: Array) -> Family:
    """Return Z fields, these couplings, and X fields on the quantum qubits that are no inputs."""
    has_x = is_quantum & ~np.isin(np.arange(len(is_quantum)), inputs)
    family = Family.of(len(has_x), graph, _Z | (_X & has_x[:, None]), couplings)
    # Terms on the inputs alone cancel in a conditional probability.
    strings = family.strings
    return family.keeping(np.bincount(strings.owners, ~np.isin(strings.qubits, inputs)) > 0)


def _require_consistent(
    hidden: int, transverse: str | None, objective: str | None, quantum: bool, has_terms: bool
) -> None:
    if has_terms and (transverse or not quantum):
        raise ValueError(
            "`terms` names the transverse fields itself; leave out `transverse` and `quantum`"
        )
    if transverse and not quantum:
        raise ValueError(f'transverse="{transverse}" contradicts quantum=False')
    if transverse == "hidden" and not hidden:
        raise ValueError('transverse="hidden" needs hidden qubits; give `hidden`, or use "all"')
    if transverse and objective in ("bound", "embedding") and transverse != _MEANING[objective]:
        raise ValueError(
            f'objective="{objective}" means transverse="{_MEANING[objective]}", '
            f'which contradicts "{transverse}"'
        )
    if objective == "bound" and quantum and not (hidden or has_terms):
        raise ValueError(
            "the bound can train transverse fields only on hidden qubits; give `hidden`, "
            'or objective="likelihood", or quantum=False for a classical model'
        )


def _embedded(
    family: Family, data: Data, validation: Data | None, inputs: Array, options: Options
) -> Fit:
    if family.num_qubits > data.rows.shape[1] or len(inputs):
        raise ValueError("the embedding has no hidden qubits and no inputs")
    means = embedded_means(family, data)
    held_out = None
    if validation is not None:
        held_out = linear_gain(family.gather(embedded_means(family, validation)))
    gain = linear_gain(family.gather(means))
    task = Task(family, closed_form_starts(family, means), gain, held_out, _EMBEDDING_PENALTY)
    return train(task, options)[0]

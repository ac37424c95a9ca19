"""A model and its observables, put in the terms of an engine."""

from __future__ import annotations

import numpy as np

from ..._runtime import Array, UnsupportedError
from ...core import (
    QBM,
    Layout,
    Observables,
    Symmetries,
    ising_form,
    moment_rows,
    on_layout,
    require_two_local,
    xxz_form,
)
from .arrays import ORDER_SUMS, Probes
from .engine import Engine
from .ising import IsingEngine
from .xxz import XxzEngine

_ALIGNED = 1 - 1e-10


def engine_for(model: QBM) -> Engine:
    """Return the engine that samples this model without a sign problem, or refuse."""
    advice = "use Auto, Exact, Typicality or TensorNetwork"
    require_two_local(model, "monte-carlo", advice)
    form = ising_form(model)
    if form is not None:
        return IsingEngine(form)
    form = xxz_form(model)
    if form is not None:
        return XxzEngine(form)
    raise UnsupportedError(
        "this model has a sign problem, or is of neither class that monte-carlo takes: Ising "
        "couplings in any fields, and XXZ couplings in a Z field with unfrustrated XY parts; "
        + advice
    )


class Problem:
    """What is sampled, and where each observable is then found.

    Attributes:
        model: The user's model.
        observables: The user's observables.
        widened: The model, with an edge of zero weight under each pair that an observable needs.
        engine: For the widened model.
        probes: The order parameters and long strings that lie along the coupled axis.
        is_probed: Which order parameters those are. The others get only their mean.
    """

    def __init__(self, model: QBM, observables: Observables) -> None:
        n = model.num_qubits
        self.model = model
        self.observables = observables
        strings = observables.strings
        pairs = strings.select(np.flatnonzero(strings.weights == 2)).links()
        self.widened = model
        if len(pairs):
            self.widened = on_layout(model, model.layout.union(Layout.of_graph(n, pairs)))
        self.engine = engine_for(self.widened)
        along = self.engine.form.frames[:, 2]

        self._places = self.widened.layout.find(strings)
        long = strings.select(np.flatnonzero(self._places < 0))
        self._places[self._places < 0] = len(self.widened.layout) + np.arange(len(long))
        self._long_signs = long.products(along)
        if (np.abs(self._long_signs) < _ALIGNED).any():
            label = long.label(int(np.abs(self._long_signs).argmin()))
            raise UnsupportedError(
                f"monte-carlo measures long strings only along the coupled axis, and not {label}; "
                "use Exact, Typicality or TensorNetwork"
            )

        orders = list(observables.orders.values())
        if orders and Symmetries(model).is_isotropic:
            orders = [order._replace(axis=2) for order in orders]
        is_probed = [(np.abs(along[shares != 0, axis]) > _ALIGNED).all() for axis, shares in orders]
        self.is_probed = np.array(is_probed, dtype=bool)
        shares = np.reshape([shares * along[:, axis] for axis, shares in orders], (len(orders), n))
        self.probes = Probes(shares[self.is_probed], long.boundaries.copy(), long.qubits.copy())

    def operator_values(self, means: Array, probes: Array) -> Array:
        """Return the operators' values, from rows of the widened model's means and of probes."""
        long = probes[:, ORDER_SUMS * len(self.probes.shares) :] * self._long_signs
        return self.observables.values(np.hstack([means, long])[:, self._places])

    def moments(self, magnetization: Array, probes: Array) -> Array:
        """Return the order parameters' moments, from rows of magnetisations and of the probes."""
        count = len(self.probes.shares)
        sums = probes[:, : ORDER_SUMS * count].reshape(len(probes), count, ORDER_SUMS)
        response = self.model.beta * self.model.num_qubits * (sums[..., 4] - sums[..., 0] ** 2)
        moments = np.full((len(probes), len(self.is_probed), 6), np.nan)
        free_squares = self.observables.free_squares[self.is_probed]
        moments[:, self.is_probed] = moment_rows(sums[..., :4], response, free_squares)
        for number, (axis, shares) in enumerate(self.observables.orders.values()):
            moments[:, number, 0] = magnetization[:, :, axis] @ shares
        return moments

"""A model and its observables, put in the terms of an engine."""

from __future__ import annotations

import numpy as np

from ..._runtime import Array, UnsupportedError
from ...core import (
    QBM,
    Layout,
    PauliStrings,
    Request,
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
        "couplings in any fields, and XXZ couplings in a Z field with unfrustrated XY parts",
        advice=advice,
    )


class Problem:
    """What is sampled, and where each observable is then found.

    Attributes:
        model: The user's model.
        request: What else to measure.
        widened: The model, with an edge of zero weight under each requested pair that is no probe.
        engine: For the widened model.
        probes: The order parameters and further strings that lie along the coupled axis.
        is_probed: Which order parameters those are. The others get only their mean.
    """

    def __init__(self, model: QBM, request: Request) -> None:
        n = model.num_qubits
        self.model = self.widened = model
        self.request = request
        self.engine = engine_for(model)
        along = self.engine.form.frames[:, 2]
        strings, orders = request.strings, request.orders
        if request and Symmetries(model).is_isotropic:
            strings = _with_one_axis_as_z(strings)
            orders = tuple(order._replace(axis=2) for order in orders)
        is_probe = (np.abs(strings.products(along)) > _ALIGNED) & (model.layout.find(strings) < 0)
        probed = strings.select(np.flatnonzero(is_probe))
        self._signs = probed.products(along)

        others = strings.select(np.flatnonzero(~is_probe))
        if (others.weights > 2).any():
            raise UnsupportedError(
                "monte-carlo measures long strings only along the coupled axis, and not "
                + others.label(int(others.weights.argmax())),
                advice="use Exact, Typicality or TensorNetwork",
            )
        layout = model.layout.union(Layout.of_graph(n, others.links())) if others else model.layout
        if len(layout) > len(model.layout):
            self.widened = on_layout(model, layout)
            self.engine = engine_for(self.widened)
        self._places = layout.find(strings)
        self._places[is_probe] = len(layout) + np.arange(len(probed))

        is_probed = [(np.abs(along[shares != 0, axis]) > _ALIGNED).all() for axis, shares in orders]
        self.is_probed = np.array(is_probed, dtype=bool)
        shares = np.reshape([shares * along[:, axis] for axis, shares in orders], (len(orders), n))
        self.probes = Probes(shares[self.is_probed], probed.boundaries.copy(), probed.qubits.copy())

    def own_means(self, means: Array) -> Array:
        """Return the model's own among rows of the widened model's means."""
        if self.widened is self.model:
            return means
        return means[..., self.widened.layout.find(self.model.layout.strings)]

    def strings(self, means: Array, probes: Array) -> Array:
        """Return the request's means, from rows of the widened model's means and of the probes."""
        probed = probes[:, ORDER_SUMS * len(self.probes.shares) :] * self._signs
        return np.hstack([means, probed])[:, self._places] if len(self._places) else probed

    def moments(self, magnetization: Array, probes: Array) -> Array:
        """Return the order parameters' moments, from rows of magnetisations and of the probes."""
        count = len(self.probes.shares)
        sums = probes[:, : ORDER_SUMS * count].reshape(len(probes), count, ORDER_SUMS)
        response = self.model.beta * self.model.num_qubits * (sums[..., 4] - sums[..., 0] ** 2)
        moments = np.full((len(probes), len(self.is_probed), 6), np.nan)
        free_squares = self.request.free_squares[self.is_probed]
        moments[:, self.is_probed] = moment_rows(sums[..., :4], response, free_squares)
        for number, (axis, shares) in enumerate(self.request.orders):
            moments[:, number, 0] = magnetization[:, :, axis] @ shares
        return moments


def _with_one_axis_as_z(strings: PauliStrings) -> PauliStrings:
    """Turn each string that has only X, or only Y, as an isotropic model allows."""
    firsts = strings.axes[strings.boundaries[:-1]][strings.owners]
    is_mixed = np.bincount(strings.owners, strings.axes != firsts, len(strings)) > 0
    axes = np.where(is_mixed[strings.owners], strings.axes, 2)
    return PauliStrings.from_letters(strings.num_qubits, strings.weights, 3 * strings.qubits + axes)

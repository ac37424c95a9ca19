"""`ThermalEstimator`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import DataBin, PrimitiveJob, PrimitiveResult, PubResult
from qiskit.primitives.containers import BindingsArray, ObservablesArray

from .._runtime import Array, checks
from ..core import Method, QiskitOperator
from ..methods import Auto, MethodLike, as_method, solve
from ..methods.measured import Measured
from ..methods.montecarlo import MonteCarlo
from ..methods.response import require_converged, suits_an_eigenbasis
from ..methods.tensors import TensorNetwork
from ..methods.typicality import Typicality
from .hamiltonians import Beta, Hamiltonians, checked_beta
from .thermal_map import ThermalMap


class _Pub(NamedTuple):
    """A checked pub. `rows` and `columns` give each result's values and its observable."""

    H: QiskitOperator
    hamiltonians: Hamiltonians
    observables: list[QiskitOperator]
    values: Array
    rows: Array
    columns: Array
    precision: float


class ThermalEstimator:
    """Thermal expectations in the conventions of Qiskit's `EstimatorV2`.

    A pub is `(H, observables, parameter_values, precision)`, of which the last two are optional.
    The observables and the values broadcast against each other, and each model is solved once.

    Args:
        method: A method or its name. The default is `Auto()`.
        beta: The inverse temperature. If it has parameters, every pub gives their values too.
    """

    def __init__(self, method: MethodLike | None = None, beta: Beta = 1.0) -> None:
        self._method = Auto() if method is None else as_method(method)
        self._beta = checked_beta(beta)

    def run(self, pubs: Iterable[Any], *, precision: float | None = None) -> PrimitiveJob:
        """Check the pubs, and start a job whose result has `data.evs` and `data.stds` for each.

        `stds` are the method's whole errors, and NaN where it states none. No noise is added.

        Args:
            pubs: Values are in the order of `ThermalMap.parameters`, or a mapping from parameters.
            precision: For the pubs that name none. It becomes the `tolerance` of `Auto`, the
                `error` of a method that has one, or 1 / precision^2 shots. Any other method stays
                as it is, and so does every method at None or 0.
        """
        checked = [self._read(pub, precision) for pub in pubs]
        job = PrimitiveJob(self._results, checked)
        job._submit()
        return job

    def _read(self, pub: Any, usual_precision: float | None) -> _Pub:
        if not isinstance(pub, tuple | list) or not 2 <= len(pub) <= 4:
            raise ValueError(
                "a pub is (H, observables), and then any values and precision; "
                "a single one goes into a list, as in run([(H, observables)])"
            )
        H, observables, values, precision = (*pub, None, None)[:4]
        hamiltonians = Hamiltonians(H, self._beta)
        parameters = hamiltonians.parameters
        n = hamiltonians.strings.num_qubits
        wanted = ObservablesArray.coerce(observables)
        if wanted.size and wanted.num_qubits != n:
            raise ValueError(f"the observables have {wanted.num_qubits} qubits and H has {n}")
        if values is None and parameters:
            raise ValueError(f"the pub gives no values for {len(parameters)} parameters")
        if not isinstance(values, BindingsArray | Mapping):
            values = {} if values is None else {parameters: checks.real_array("values", values)}
        bindings = BindingsArray.coerce(values)
        table = checks.real_array("values", bindings.as_array(parameters))
        places = (np.arange(each.size).reshape(each.shape) for each in (bindings, wanted))
        try:
            rows, columns = np.broadcast_arrays(*places)
        except ValueError:
            raise ValueError(
                f"observables of shape {wanted.shape} and values of shape {bindings.shape} "
                "do not broadcast"
            ) from None
        precision = usual_precision if precision is None else precision
        return _Pub(
            H,
            hamiltonians,
            list(wanted.sparse_observables_array().flat),
            table.reshape(bindings.size, len(parameters)),
            rows,
            columns,
            checks.non_negative("precision", precision or 0),
        )

    def _results(self, pubs: list[_Pub]) -> PrimitiveResult:
        return PrimitiveResult(list(map(self._result, pubs)), metadata={"version": 2})

    def _result(self, pub: _Pub) -> PubResult:
        method = _aiming_at(self._method, pub.precision)
        both = np.zeros((2, len(pub.values), len(pub.observables)))
        if pub.rows.size and suits_an_eigenbasis(method, pub.hamiltonians.strings.num_qubits):
            both[0] = ThermalMap(pub.H, pub.observables, self._beta, method)(pub.values)
        elif pub.rows.size:
            for row, bound in enumerate(zip(*pub.hamiltonians.at(pub.values), strict=True)):
                wanted = {k: pub.observables[k] for k in np.unique(pub.columns[pub.rows == row])}
                estimate = solve(pub.hamiltonians.model(*bound), method, wanted)
                require_converged(estimate)
                errors = estimate.other_errors.get("observables", {})
                for k in wanted:
                    both[:, row, k] = np.array([estimate.observables[k], errors.get(k)], float)
        evs, stds = (np.asarray(each[pub.rows, pub.columns]) for each in both)
        data = DataBin(evs=evs, stds=stds, shape=pub.rows.shape)
        return PubResult(data, metadata={"target_precision": pub.precision})


def _aiming_at(method: Method, precision: float) -> Method:
    if precision and isinstance(method, Auto):
        return replace(method, tolerance=precision)
    if precision and isinstance(method, MonteCarlo | TensorNetwork | Typicality):
        return replace(method, error=precision)
    if precision and isinstance(method, Measured):
        return replace(method, shots=math.ceil(precision**-2))
    return method

"""`ThermalMap`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit.circuit import Parameter

from .._runtime import Array, checks
from ..core import QiskitOperator, method_name
from ..methods import Auto, MethodLike, as_method
from ..methods.response import ALLOWED_SHARE
from .hamiltonians import Beta
from .outputs import Outputs, Point

FIRST_ORDER_ONLY = "a ThermalMap has only first derivatives"


class ThermalMap:
    """Thermal expectations as a differentiable function of a Hamiltonian's parameters.

    Up to 8 qubits, a whole batch is solved at once and its derivatives are exact. Past that, a
    `vjp` takes two solves by `Exact` and three by an approximate method, however many parameters
    and outputs there are. `MonteCarlo` and `Typicality` measure their derivatives directly.

    Args:
        H: The energy operator. A `SparsePauliOp` may have any `Parameter` expressions as
            coefficients.
        outputs: A list of Hermitian operators, Pauli labels, "log_partition", "energy" and
            "entropy".
        beta: The inverse temperature: a number, a `Parameter` or an expression.
        method: A method or its name. The default is `Auto()`.
        tolerance: A derivative is refused if it may be off by more than this share of the largest
            response. That of a sampling method is also accepted if its noise is no more than the
            method's own `error` allows.

    Attributes:
        parameters: Those of H and beta, in the order of `QuantumCircuit.parameters`.
        num_outputs: The length of `outputs`.
    """

    def __init__(
        self,
        H: QiskitOperator,
        outputs: Iterable[QiskitOperator | str] | QiskitOperator | str,
        beta: Beta = 1.0,
        method: MethodLike | None = None,
        *,
        tolerance: float = ALLOWED_SHARE,
    ) -> None:
        if isinstance(outputs, Mapping) or not isinstance(outputs, Iterable | QiskitOperator):
            raise TypeError(f"outputs must be a list, not {type(outputs).__name__}")
        listed = [outputs] if isinstance(outputs, QiskitOperator | str) else list(outputs)
        if not listed:
            raise ValueError("outputs is empty")
        self._asked = Outputs(H, listed, beta, Auto() if method is None else as_method(method))
        self._tolerance = checks.positive("tolerance", tolerance)
        self._last: Point | None = None
        self.parameters: tuple[Parameter, ...] = self._asked.hamiltonians.parameters
        self.num_outputs = len(listed)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}

    def __repr__(self) -> str:
        name = method_name(self._asked.method)
        return (
            f"<ThermalMap by {name}: parameters={len(self.parameters)}, outputs={self.num_outputs}>"
        )

    def _allowed(self, return_error: bool) -> float:
        return math.inf if return_error else self._tolerance

    def _point(self, rows: Array) -> Point:
        """Solve, unless these were the last values, as in a backward pass."""
        point = self._last
        if point is None or not np.array_equal(point.values, rows):
            self._last = point = Point(self._asked, rows.copy())
        return point

    def __call__(self, values: ArrayLike, *, return_error: bool = False) -> Any:
        """Return the outputs, shape (..., outputs), for values of shape (..., parameters).

        Args:
            values: In the order of `parameters`.
            return_error: Whether to return a pair, with errors of the same shape. They are NaN
                where the method states none. The derivatives take this option too.

        Raises:
            ValueError: A coefficient is complex or not finite, or beta is negative.
            UnsupportedError: The method does not apply, or does not give an output.
            ConvergenceError: It fails, or is a series that was not seen to converge.
        """
        leading, (rows,) = _rows(values=(values, len(self.parameters)))
        self._last = None
        return _shaped(leading, self._point(rows).outputs(), return_error)

    def vjp(self, values: ArrayLike, cotangent: ArrayLike, *, return_error: bool = False) -> Any:
        """Return the gradient of sum(cotangent * outputs), shape (..., parameters).

        Raises:
            ConvergenceError: Without `return_error`, it is less accurate than `tolerance`.
            UnsupportedError: It leads outside the method's class, or the method is too noisy.
        """
        leading, (rows, amounts) = _rows(
            values=(values, len(self.parameters)), cotangent=(cotangent, self.num_outputs)
        )
        return _shaped(
            leading, self._point(rows).pulled(amounts, self._allowed(return_error)), return_error
        )

    def jvp(self, values: ArrayLike, tangent: ArrayLike, *, return_error: bool = False) -> Any:
        """Return the outputs' slopes along a `tangent` of the values. It raises as `vjp` does."""
        count = len(self.parameters)
        leading, (rows, amounts) = _rows(values=(values, count), tangent=(tangent, count))
        return _shaped(
            leading, self._point(rows).pushed(amounts, self._allowed(return_error)), return_error
        )

    def jacobian(self, values: ArrayLike, *, return_error: bool = False) -> Any:
        """Return all slopes, shape (..., outputs, parameters). It raises as `vjp` does.

        It takes one `vjp` for each output, or one `jvp` for each parameter if those are fewer.
        """
        leading, (rows,) = _rows(values=(values, len(self.parameters)))
        point = self._point(rows)
        both = np.empty((2, len(rows), self.num_outputs, len(self.parameters)))
        by_outputs = self.num_outputs <= len(self.parameters)
        lines = np.moveaxis(both, 2 if by_outputs else 3, 0)
        for line, unit in zip(lines, np.eye(len(lines)), strict=True):
            amounts = np.tile(unit, (len(rows), 1))
            line[:] = (point.pulled if by_outputs else point.pushed)(
                amounts, self._allowed(return_error)
            )
        return _shaped(leading, (both[0], both[1]), return_error)


def require_map(f: object) -> ThermalMap:
    """Return f, or raise a `TypeError` that says how to make a map."""
    if not isinstance(f, ThermalMap):
        raise TypeError(f"expected a ThermalMap(H, outputs), not {type(f).__name__}")
    return f


def _rows(**arrays: tuple[ArrayLike, int]) -> tuple[tuple[int, ...], list[Array]]:
    """Check arrays with these last lengths. Return their common leading shape, and their rows."""
    checked = [checks.real_array(name, array) for name, (array, _) in arrays.items()]
    for (name, (_, length)), array in zip(arrays.items(), checked, strict=True):
        if array.shape[-1:] != (length,):
            raise ValueError(f"{name} must have shape (..., {length}), not {array.shape}")
    try:
        leading = np.broadcast_shapes(*(array.shape[:-1] for array in checked))
    except ValueError:
        shapes = " and ".join(str(array.shape) for array in checked)
        raise ValueError(f"{' and '.join(arrays)} have different batches: {shapes}") from None
    whole = (np.broadcast_to(array, (*leading, array.shape[-1])) for array in checked)
    return leading, [array.reshape(math.prod(leading), array.shape[-1]) for array in whole]


def _shaped(leading: tuple[int, ...], pair: tuple[Array, Array], return_error: bool) -> Any:
    values, errors = (array.reshape(leading + array.shape[1:]) for array in pair)
    return (values, errors) if return_error else values

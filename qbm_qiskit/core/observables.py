"""The observables that a user asks for, checked and laid out for a method."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._runtime import Array
from .operators import QiskitOperator, read_terms
from .order import Order, OrderMoments, OrderParameter
from .terms import AXES, PauliStrings, Terms

Observable: TypeAlias = QiskitOperator | str | OrderParameter
# A sampling method brings observables to this many times the error of a spin.
_ALLOWANCE = 3


@dataclass(frozen=True, eq=False)
class Observables:
    """Named operators and order parameters on one register.

    Attributes:
        names: All names, in the order given.
        strings: The distinct Pauli strings in the operators, without the identity.
        matrix: The coefficient of each string in each operator, shape (operators, strings).
        constants: The identity's coefficient in each operator.
        orders: The order parameters, by name.
    """

    names: tuple[Hashable, ...]
    strings: PauliStrings
    matrix: sparse.csr_array
    constants: Array
    orders: dict[Hashable, Order]

    @classmethod
    def read(cls, given: Mapping[Any, Observable] | None, num_qubits: int) -> Observables:
        """Check a user's mapping from names to observables."""
        if given is None:
            return _nothing(num_qubits)
        if not isinstance(given, Mapping):
            raise TypeError(
                'observables must map names to observables, as in {"m": OrderParameter("Z")}, '
                f"not be a {type(given).__name__}"
            )
        orders = {}
        operators = []
        for name, value in given.items():
            try:
                if isinstance(value, OrderParameter):
                    orders[name] = _read_order(value, num_qubits)
                else:
                    operators.append(_read_operator(value, num_qubits))
            except (TypeError, ValueError) as error:
                raise type(error)(f"observable {name!r}: {error}") from None

        listed = PauliStrings.empty(num_qubits).followed_by(*(terms.strings for terms in operators))
        coefficients = np.concatenate([[], *(terms.coefficients for terms in operators)])
        owners = np.repeat(np.arange(len(operators)), [len(terms) for terms in operators])
        is_identity = listed.weights == 0
        constants = np.bincount(owners[is_identity], coefficients[is_identity], len(operators))
        kept = np.flatnonzero(~is_identity & (coefficients != 0))
        strings, ranks = listed.select(kept).distinct()
        shape = len(operators), len(strings)
        matrix = sparse.csr_array((coefficients[kept], (owners[kept], ranks)), shape=shape)
        return cls(tuple(given), strings, matrix, constants, orders)

    def __bool__(self) -> bool:
        return bool(self.names)

    @property
    def norms(self) -> Array:
        """The sum of |coefficients| of each operator, without its constant."""
        return self.errors(np.ones(len(self.strings)))

    @property
    def free_squares(self) -> Array:
        """<M^2> of each order parameter at infinite temperature."""
        return np.array([shares @ shares for _, shares in self.orders.values()])

    def values(self, string_means: Array) -> Array:
        """Return the operators' means from those of `strings`, which are the last axis."""
        return np.asarray((self.matrix @ string_means.T).T + self.constants)

    def errors(self, string_errors: Array) -> Array:
        """Return the operators' errors, in the worst case that those of `strings` all add up."""
        return np.asarray(abs(self.matrix) @ string_errors)

    def scaled_error(self, errors: Array, moments: Array, moment_errors: Array) -> float:
        """Return the largest error on the scale of a spin's, less the factor that is allowed.

        An operator's is relative to its norm, and a moment's to its value where that is above 1.
        """
        of_operators = errors / np.maximum(self.norms, 1e-300)
        of_moments = np.nan_to_num(moment_errors / np.maximum(np.abs(moments), 1))
        return float(np.append(of_operators, of_moments).max(initial=0)) / _ALLOWANCE

    def by_name(self, values: Array, moments: Iterable[Array]) -> dict[Any, Any]:
        """Name a value for each operator, and a row of moments for each order parameter."""
        numbers = (float(value) if np.isfinite(value) else None for value in values)
        results = dict(zip(self.orders, map(OrderMoments.from_row, moments), strict=True))
        return {name: results[name] if name in results else next(numbers) for name in self.names}


@lru_cache(maxsize=16)
def _nothing(num_qubits: int) -> Observables:
    return Observables.read({}, num_qubits)


def _read_order(order: OrderParameter, num_qubits: int) -> Order:
    weights = np.ones(num_qubits) if order.weights is None else np.asarray(order.weights)
    if len(weights) != num_qubits:
        raise ValueError(f"it has {len(weights)} weights and the model has {num_qubits} qubits")
    return Order(AXES.index(order.axis), weights / num_qubits)


def _read_operator(operator: QiskitOperator | str, num_qubits: int) -> Terms:
    terms = read_terms(operator)
    if terms.strings.num_qubits != num_qubits:
        raise ValueError(f"it has {terms.strings.num_qubits} qubits and the model has {num_qubits}")
    return terms.merged()

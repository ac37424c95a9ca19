"""What a method is asked to measure, beyond the model's own terms."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from .._runtime import Array
from .layout import Layout
from .observables import Observable, Operator, Query
from .operators import QiskitOperator, read_terms
from .order import Order
from .terms import PauliStrings

ObservableLike: TypeAlias = Observable | QiskitOperator | str


def as_observable(given: ObservableLike) -> Observable:
    """Wrap an operator or a Pauli label."""
    if isinstance(given, type):
        raise TypeError(f"an observable is an instance: write {given.__name__}(), with brackets")
    return given if isinstance(given, Observable) else Operator(read_terms(given).merged())


@dataclass(frozen=True, eq=False)
class Request:
    """Pauli strings and order parameters. A method supplies their means, and knows no more.

    Attributes:
        strings: Without the identity.
        orders: Each has a row of moments, as in `OrderMoments`.
        observables: What those are for, by name.
        queries: For each observable, its query and the places of its inputs among the means of
            `strings` and then the rows of moments.
    """

    strings: PauliStrings
    orders: tuple[Order, ...] = ()
    observables: Mapping[Hashable, Observable] = field(default_factory=dict)
    queries: tuple[tuple[Query, Array], ...] = ()

    @classmethod
    def read(cls, given: Mapping[Any, ObservableLike] | None, num_qubits: int) -> Request:
        """Check a user's mapping from names to observables."""
        if given is None:
            return _nothing(num_qubits)
        if not isinstance(given, Mapping):
            raise TypeError(
                'observables must map names to observables, as in {"m": OrderParameter("Z")}, '
                f"not be a {type(given).__name__}"
            )
        observables = {}
        queries = []
        for name, value in given.items():
            try:
                observables[name] = as_observable(value)
                queries.append(observables[name].query(num_qubits))
            except (TypeError, ValueError) as error:
                raise type(error)(f"observable {name!r}: {error}") from None
        listed = PauliStrings.empty(num_qubits).followed_by(*(each.strings for each in queries))
        strings, ranks = listed.distinct()
        places = np.split(ranks, np.cumsum([len(each.strings) for each in queries], dtype=int))
        orders: list[Order] = []
        for number, query in enumerate(queries):
            if query.order is not None:
                moments = len(strings) + 6 * len(orders) + np.arange(6)
                places[number] = np.append(places[number], moments)
                orders.append(query.order)
        return cls(strings, tuple(orders), observables, tuple(zip(queries, places, strict=False)))

    def __bool__(self) -> bool:
        return bool(self.strings or self.orders or self.observables)

    def __reduce__(self) -> tuple[Any, ...]:
        # Queries hold functions, so they are made anew.
        if not self.queries:
            return Request, (self.strings, self.orders)
        return Request.read, (self.observables, self.strings.num_qubits)

    @property
    def free_squares(self) -> Array:
        """<M^2> of each order parameter at infinite temperature."""
        return np.array([shares @ shares for _, shares in self.orders])

    def beside(self, layout: Layout) -> tuple[PauliStrings, Array]:
        """Return the strings that a layout lacks, and each string's place if those follow it."""
        places = layout.find(self.strings)
        others = np.flatnonzero(places < 0)
        places[others] = len(layout) + np.arange(len(others))
        return self.strings.select(others), places


@lru_cache(maxsize=16)
def _nothing(num_qubits: int) -> Request:
    return Request(PauliStrings.empty(num_qubits))

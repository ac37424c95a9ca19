"""The thermal states of a batch: all at once in their eigenbases, or one by one by a method."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from .._numerics import slices
from .._runtime import (
    Array,
    UnsupportedError,
    blas_threads_for,
    progress,
    require_memory,
    threaded_map,
)
from ..core import Method, method_name
from ..methods.exact import batches
from ..methods.montecarlo import MonteCarlo
from ..methods.response import Response, Solution, suits_an_eigenbasis
from .hamiltonians import Batch, Hamiltonians
from .operators import Operators


class Means(NamedTuple):
    """For each model, a row of the strings' means, and a row of the wanted scalars."""

    strings: Array
    scalars: Array


class States(Protocol):
    """A batch, solved. `errors` are NaN where the method states none."""

    means: Means
    errors: Means

    def require_known(self, strings: Array) -> None:
        """Raise `UnsupportedError` unless the means of these strings are known."""
        ...

    def respond(self, pushes: Array, readings: Operators) -> Response:
        """Do as `Solution.respond`, with a row for each model."""
        ...


Solver: TypeAlias = Callable[[Batch], States]


def solver(hamiltonians: Hamiltonians, method: Method, scalars: list[str]) -> Solver:
    """Return what solves a batch. `scalars` are names of an `Estimate`'s fields."""
    strings = hamiltonians.strings
    if suits_an_eigenbasis(method, strings.num_qubits):
        basis = batches.string_basis(strings.pauli_sum())[1:]
        return partial(_Eigenbases, basis, strings.num_qubits, scalars)
    if isinstance(method, MonteCarlo) and not scalars:
        method = replace(method, log_partition=False)
    return partial(_Solutions, hamiltonians, method, scalars)


class _Eigenbases:
    def __init__(
        self, basis: sparse.csr_array, num_qubits: int, scalars: list[str], batch: Batch
    ) -> None:
        count = len(batch.beta)
        size = count * basis.dtype.itemsize * 4.0**num_qubits
        require_memory(size, f"a batch of {count} states", "take fewer at a time")
        self._basis = basis
        self._size = 2**num_qubits
        # A derivative holds twice as many matrices at a time as a solve.
        self._parts = slices(count, math.ceil(batches.batch_length(num_qubits) / 2))
        exponents = -batch.beta[:, None] * batch.terms
        self.means = Means(np.ones_like(exponents), np.empty((count, len(scalars))))
        self.errors = Means(*map(np.zeros_like, self.means))

        def solve(part: slice) -> batches.Spectra:
            states = batches.unsorted_spectra_of(self._matrices(exponents[part]))
            self.means.strings[part, 1:] = self._traces(batches.flat_states(states))
            whole = states._replace(log_partition=states.log_partition + exponents[part, 0])
            for column, name in enumerate(scalars):
                self.means.scalars[part, column] = getattr(whole, name)
            return states

        with blas_threads_for(self._size):
            self._states = list(threaded_map(solve, self._parts))

    def _matrices(self, coefficients: Array) -> Array:
        return np.reshape(coefficients[:, 1:] @ self._basis, (-1, self._size, self._size))

    def _traces(self, flat_states: Array) -> Array:
        return np.asarray((self._basis @ flat_states.T).real.T)

    def require_known(self, strings: Array) -> None:
        """An eigenbasis gives every mean."""

    def respond(self, pushes: Array, readings: Operators) -> Response:
        changes = np.zeros_like(pushes)

        def differentiate(job: tuple[slice, batches.Spectra]) -> None:
            part, states = job
            slopes = batches.flat_changes(states, self._matrices(pushes[part]))
            changes[part, 1:] = self._traces(slopes)

        if pushes.any():
            jobs = list(zip(self._parts, self._states, strict=True))
            with blas_threads_for(self._size):
                list(threaded_map(differentiate, jobs))
        change = readings.means(changes)
        return Response(change, *np.zeros((len(Response._fields) - 1, *change.shape)))


class _Solutions:
    def __init__(
        self, hamiltonians: Hamiltonians, method: Method, scalars: list[str], batch: Batch
    ) -> None:
        self._hamiltonians = hamiltonians
        self._solutions = []
        shapes = batch.terms.shape, (len(batch.beta), len(scalars))
        self.means = Means(*map(np.ones, shapes))
        self.errors = Means(*map(np.zeros, shapes))
        rows = range(len(batch.beta))
        # A Jacobian by a framework's `vmap` repeats one model for each of its lines.
        solved = cache(partial(Solution, method=method))
        for row in progress(rows, "batch") if len(rows) > 1 else rows:
            solution = solved(hamiltonians.model(batch.terms[row], batch.beta[row]))
            self._solutions.append(solution)
            estimate, errors = solution.estimate, solution.errors
            self.means.strings[row, 1:] = solution.means[hamiltonians.places]
            self.errors.strings[row, 1:] = np.nan if errors is None else errors[hamiltonians.places]
            for column, name in enumerate(scalars):
                if getattr(estimate, name) is None:
                    cause = f"{method_name(method)} gives no {name} here"
                    raise UnsupportedError(cause, advice="use Auto")
                self.means.scalars[row, column] = getattr(estimate, name)
                self.errors.scalars[row, column] = estimate.other_errors.get(name, np.nan)

    def require_known(self, strings: Array) -> None:
        for solution in self._solutions:
            solution.require_known(self._hamiltonians.places[strings[strings > 0] - 1])

    def respond(self, pushes: Array, readings: Operators) -> Response:
        hamiltonians = self._hamiltonians
        # A constant neither pushes nor responds.
        is_kept = readings.strings > 0
        places = readings.owners[is_kept], hamiltonians.places[readings.strings[is_kept] - 1]
        shape = readings.shape[0], len(hamiltonians.layout)
        responses = np.zeros((len(Response._fields), len(pushes), shape[0]))
        for row, solution in enumerate(self._solutions):
            matrix = sparse.csr_array((readings.weights[row, is_kept], places), shape)
            matrix.eliminate_zeros()
            responses[:, row] = solution.respond(hamiltonians.spread(pushes[row]), matrix)
        return Response(*responses)

"""Summing a product of tables over discrete variables, in the order that opt_einsum finds.

Tables are held as logarithms, so that zeros and thousands of small factors lose nothing.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import opt_einsum

from .._runtime import Array, TooLargeError, require_memory

MAX_ENTRIES = 2**28


class Factor(NamedTuple):
    """A table of logarithms, with one axis for each of the numbered `variables`."""

    variables: tuple[int, ...]
    logs: Array

    def given(self, states: dict[int, int]) -> Factor:
        """Fix some of the variables."""
        index = tuple(states.get(variable, slice(None)) for variable in self.variables)
        free = tuple(variable for variable in self.variables if variable not in states)
        return Factor(free, np.asarray(self.logs[index]))

    def over(self, variables: tuple[int, ...]) -> Array:
        """Return the table, ready to broadcast against one over more variables."""
        places = [variables.index(variable) for variable in self.variables]
        new_axes = tuple(set(range(len(variables))) - set(places))
        ordered = self.logs.transpose(np.argsort(places).astype(int))
        return np.expand_dims(ordered, new_axes)


class _Step(NamedTuple):
    operands: tuple[int, ...]
    kept: tuple[int, ...]
    summed: tuple[int, ...]


class Contraction:
    """A plan to sum `factors` over every variable but those to `keep`."""

    def __init__(self, factors: list[Factor], keep: tuple[int, ...]) -> None:
        self._factors = [Factor((), np.zeros(())), *factors]
        self._keep = keep
        self._sizes = {
            v: size for f in factors for v, size in zip(f.variables, f.logs.shape, strict=True)
        }
        scopes = [frozenset(factor.variables) for factor in self._factors]
        path = opt_einsum.paths.greedy(scopes, frozenset(keep), self._sizes) if factors else [(0,)]
        uses = Counter(v for scope in (*scopes, keep) for v in scope)
        self._steps = []
        for operands in path:
            joined = [scopes.pop(place) for place in sorted(operands, reverse=True)]
            uses.subtract(v for scope in joined for v in scope)
            union = sorted(frozenset().union(*joined))
            kept = tuple(v for v in union if uses[v])
            summed = tuple(v for v in union if not uses[v])
            scopes.append(frozenset(kept))
            self._steps.append(_Step(tuple(operands), kept, summed))
            uses.update(kept)
        self._entries = [
            math.prod(self._sizes[v] for v in step.kept + step.summed) for step in self._steps
        ]
        if max(self._entries) > MAX_ENTRIES:
            raise TooLargeError(
                f"this query needs a table of 2^{math.log2(max(self._entries)):.0f} entries, "
                "and the limit is 2^28",
                advice="ask about fewer variables, or sample",
            )

    def _run(self, tape: list[Array] | None = None) -> Factor:
        """Take the steps. Each table goes on the `tape`, if there is one, before it is summed."""
        needed_bytes = 48.0 * max(self._entries)
        if tape is not None:
            needed_bytes += 8.0 * sum(self._entries)
        require_memory(needed_bytes, "this query", "ask about fewer variables")
        factors = list(self._factors)
        for operands, kept, summed in self._steps:
            joined = [
                factors.pop(place).over(kept + summed) for place in sorted(operands, reverse=True)
            ]
            table = np.asarray(sum(joined[1:], joined[0]))
            table = table.reshape(*table.shape[: len(kept)], -1)
            if tape is not None:
                tape.append(table)
            logs = _log_sum(table) if summed else table[..., 0]
            factors.append(Factor(kept, logs))
        return factors[0]

    def logs(self) -> Array:
        """Return the logarithm of the sum, with one axis for each kept variable."""
        return self._run().over(self._keep)

    def sample(self, count: int, rng: np.random.Generator) -> dict[int, Array]:
        """Draw all the variables exactly, by undoing the steps. Nothing may be kept."""
        tape: list[Array] = []
        self._run(tape)
        drawn: dict[int, Array] = {}
        for (_, kept, summed), table in zip(self._steps[::-1], tape[::-1], strict=True):
            if summed:
                conditional = table[tuple(drawn[v] for v in kept)]
                logs = np.broadcast_to(conditional, (count, table.shape[-1]))
                states = np.unravel_index(draw(logs, rng), [self._sizes[v] for v in summed])
                drawn.update(zip(summed, states, strict=True))
        return drawn


def _log_sum(logs: Array) -> Array:
    """Do as SciPy's `logsumexp` along the last axis, which costs several times as much."""
    top = logs.max(axis=-1, keepdims=True, initial=np.finfo(float).min)
    with np.errstate(divide="ignore"):
        return np.asarray(top[..., 0] + np.log(np.exp(logs - top).sum(axis=-1)))


def draw(logs: Array, rng: np.random.Generator) -> Array:
    """Draw one index from each row of unnormalised log-probabilities."""
    return np.asarray((logs + rng.gumbel(size=logs.shape)).argmax(axis=1))

"""Bayesian and Markov networks over discrete variables."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from graphlib import TopologicalSorter
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from .._runtime import Array, checks
from ..core import QBM, require_classical
from .contraction import Contraction, Factor, draw

Assignment = Mapping[Hashable, Any]
_SPINS = np.array([1.0, -1.0])
# Published networks round their tables to a few digits.
_SUM_TOLERANCE = 0.011


class _Network:
    """A distribution proportional to a product of tables.

    Attributes:
        states: The names of each variable's states, by variable.
    """

    def __init__(self) -> None:
        self.states: dict[Hashable, tuple[Any, ...]] = {}
        self._numbers: dict[Hashable, int] = {}
        self._factors: list[Factor] = []

    def _declare(self, name: Hashable, states: tuple[Any, ...]) -> None:
        self.states[name], self._numbers[name] = states, len(self.states)

    def _number(self, name: Hashable) -> int:
        if name not in self._numbers:
            raise ValueError(f"the network has no variable {name!r}")
        return self._numbers[name]

    def _distinct_numbers(self, names: Iterable[Hashable]) -> tuple[int, ...]:
        numbers = tuple(map(self._number, names := list(names)))
        if len(set(numbers)) < len(numbers):
            raise ValueError(f"a variable is named twice among {names}")
        return numbers

    def _indices(self, assignment: Assignment | None) -> dict[int, int]:
        indices = {}
        for name, state in (assignment or {}).items():
            number = self._number(name)
            checks.choice(f"the state of {name!r}", state, self.states[name])
            indices[number] = self.states[name].index(state)
        return indices

    def _relevant(self, variables: Iterable[int]) -> list[Factor]:
        return self._factors

    def _logs(self, keep: tuple[int, ...], fixed: dict[int, int]) -> Array:
        return Contraction([f.given(fixed) for f in self._relevant([*keep, *fixed])], keep).logs()

    def _require_possible(self, log_weight: Any, given: Assignment | None) -> None:
        if log_weight == -np.inf:
            raise ValueError(
                f"the evidence {dict(given)} is impossible"
                if given
                else "every assignment has zero weight"
            )

    def query(self, variables: Any = None, given: Assignment | None = None) -> Array:
        """Return the distribution of one variable or a list of them, with one axis for each.

        The default is all that are not `given`: the joint distribution.
        """
        if variables is None:
            variables = [name for name in self.states if name not in (given or {})]
        elif not isinstance(variables, list) and (
            variables in self.states or not isinstance(variables, tuple)
        ):
            variables = [variables]
        keep = self._distinct_numbers([*variables, *(given or {})])[: len(variables)]
        logs = self._logs(keep, self._indices(given))
        self._require_possible(total := logsumexp(logs), given)
        return np.asarray(np.exp(logs - total))

    def probability(self, event: Assignment, given: Assignment | None = None) -> float:
        """Return the probability that some variables take the states in `event`."""
        wanted, fixed = self._indices(event), self._indices(given)
        self._require_possible(total := self._logs((), fixed), given)
        if any(fixed.get(variable, state) != state for variable, state in wanted.items()):
            return 0.0
        return float(np.exp(self._logs((), fixed | wanted) - total))

    def _draw(
        self, count: int, fixed: dict[int, int], rng: np.random.Generator
    ) -> dict[int, Array]:
        return Contraction([factor.given(fixed) for factor in self._factors], ()).sample(count, rng)

    def sample(
        self, count: int, given: Assignment | None = None, *, seed: int | None = None
    ) -> dict[Hashable, Array]:
        """Draw independent exact samples, and return each variable's states."""
        count, fixed = checks.integer("count", count, 1), self._indices(given)
        self._require_possible(self._logs((), fixed), given)
        drawn = self._draw(count, fixed, np.random.default_rng(seed))
        drawn |= {variable: np.full(count, state) for variable, state in fixed.items()}
        return {
            name: _state_array(states)[drawn[self._numbers[name]]]
            for name, states in self.states.items()
        }

    def to_qbm(self) -> QBM:
        """Convert a binary pairwise network. Qubit i is variable i, and bit 0 its first state."""
        names = list(self.states)
        for name in (name for name in names if len(self.states[name]) != 2):
            raise ValueError(f"a qubit has two states, and {name!r} has {len(self.states[name])}")
        h, edges, w, offset = np.zeros((len(names), 3)), [], [], 0.0
        for variables, logs in self._factors:
            scope = [names[variable] for variable in variables]
            if len(variables) > 2:
                raise ValueError(f"a QBM is pairwise, but one table joins {scope}")
            if np.isinf(logs).any():
                raise ValueError(
                    f"the table of {scope} has a zero, which needs an infinite coupling"
                )
            offset += logs.mean()
            for axis, variable in enumerate(variables):
                h[variable, 2] += (np.moveaxis(logs, axis, -1) * _SPINS).mean()
            if len(variables) == 2:
                edges.append(variables)
                w.append(np.diag([0, 0, _SPINS @ logs @ _SPINS / 4]))
        return QBM(h, edges, w, offset)


def _state_array(states: tuple[Any, ...]) -> Array:
    uniform = len(set(map(type, states))) == 1 and np.isscalar(states[0])
    return np.array(states) if uniform else np.fromiter(states, dtype=object)


def _read_states(name: Hashable, states: int | Sequence[Any]) -> tuple[Any, ...]:
    names = tuple(range(int(states))) if isinstance(states, Integral | int) else tuple(states)
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{name!r} needs one or more distinct states, not {states!r}")
    return names


def _read_table(name: str, table: ArrayLike, shape: tuple[int, ...]) -> Array:
    values = checks.real_array(name, table, shape)
    if (values < 0).any():
        raise ValueError(f"{name} has a negative entry")
    return values


def _log(values: Array) -> Array:
    return np.asarray(np.log(values, out=np.full(values.shape, -np.inf), where=values > 0))


def _in_own_order(factor: Any, states: Mapping[Hashable, tuple[Any, ...]]) -> Array:
    """Return the values of a pgmpy factor, whose states may be listed in an order of its own."""
    orders = [list(map(factor.state_names[name].index, states[name])) for name in factor.variables]
    return np.asarray(np.asarray(factor.values)[np.ix_(*orders)])


class MarkovNetwork(_Network):
    """An undirected network.

    Args:
        states: For each variable, the names of its states, or their number.
        factors: Pairs of some variables and a non-negative table with one axis for each.
    """

    def __init__(
        self,
        states: Mapping[Hashable, int | Sequence[Any]],
        factors: Iterable[tuple[Sequence[Hashable], ArrayLike]] = (),
    ) -> None:
        super().__init__()
        for name, given in states.items():
            self._declare(name, _read_states(name, given))
            # A variable that no table names is still summed over.
            self._factors.append(Factor((self._numbers[name],), np.zeros(len(self.states[name]))))
        for variables, table in factors:
            names = [variables] if isinstance(variables, str) else list(variables)
            numbers, shape = (
                self._distinct_numbers(names),
                tuple(len(self.states[name]) for name in names),
            )
            self._factors.append(
                Factor(numbers, _log(_read_table(f"the table of {names}", table, shape)))
            )

    def log_partition(self) -> float:
        """Return the logarithm of the sum of all weights."""
        return float(self._logs((), {}))

    @classmethod
    def from_qbm(cls, model: QBM) -> Self:
        """Read a model of Z terms. The variables are its qubits, and the states their bits."""
        require_classical(model)
        network = cls(dict.fromkeys(range(model.num_qubits), 2))
        network._factors = [Factor((), np.array(model.offset))]
        network._factors += [Factor((qubit,), h * _SPINS) for qubit, h in enumerate(model.h[:, 2])]
        pairs = zip(model.edges.tolist(), model.w[:, 2, 2], strict=True)
        network._factors += [Factor(tuple(edge), w * np.outer(_SPINS, _SPINS)) for edge, w in pairs]
        return network

    @classmethod
    def from_pgmpy(cls, model: Any) -> Self:
        """Read a pgmpy Markov network or factor graph."""
        factors = model.get_factors()
        states = {
            name: tuple(names) for factor in factors for name, names in factor.state_names.items()
        }
        return cls(
            states, [(factor.variables, _in_own_order(factor, states)) for factor in factors]
        )


class BayesianNetwork(_Network):
    """A directed network, built with `add`."""

    def add(
        self,
        name: Hashable,
        states: int | Sequence[Any],
        table: ArrayLike,
        parents: Sequence[Hashable] = (),
    ) -> Self:
        """Add a variable whose parents are already there, and return the network.

        `table` has one axis for each parent, and a last one for the variable that sums to 1.
        """
        if name in self.states:
            raise ValueError(f"the network already has a variable {name!r}")
        parents = [parents] if isinstance(parents, str) else parents
        names, numbers = _read_states(name, states), self._distinct_numbers(parents)
        shape = *(len(self.states[parent]) for parent in parents), len(names)
        values = _read_table(f"the table of {name!r}", table, shape)
        sums = values.sum(axis=-1, keepdims=True)
        for bad in sums[np.abs(sums - 1) > _SUM_TOLERANCE][:1]:
            raise ValueError(
                f"the table of {name!r} must sum to 1 along its last axis, not {bad:g}"
            )
        self._declare(name, names)
        self._factors.append(Factor((*numbers, self._numbers[name]), _log(values / sums)))
        return self

    def _relevant(self, variables: Iterable[int]) -> list[Factor]:
        """Only ancestors matter, because every other table sums to 1."""
        needed = set(variables)
        for factor in reversed(self._factors):
            if factor.variables[-1] in needed:
                needed.update(factor.variables)
        return [self._factors[variable] for variable in sorted(needed)]

    def _draw(
        self, count: int, fixed: dict[int, int], rng: np.random.Generator
    ) -> dict[int, Array]:
        drawn = Contraction([factor.given(fixed) for factor in self._relevant(fixed)], ()).sample(
            count, rng
        )
        drawn |= {variable: np.full(count, state) for variable, state in fixed.items()}
        for (*parents, variable), logs in self._factors:
            if variable not in drawn:
                drawn[variable] = draw(
                    np.broadcast_to(
                        logs[tuple(drawn[p] for p in parents)], (count, logs.shape[-1])
                    ),
                    rng,
                )
        return drawn

    def to_markov(self) -> MarkovNetwork:
        """Return the undirected network of this distribution, which joins each child's parents."""
        network = MarkovNetwork(self.states)
        network._factors += self._factors
        return network

    @classmethod
    def from_pgmpy(cls, model: Any) -> Self:
        """Read a pgmpy `DiscreteBayesianNetwork`, such as its file readers return."""
        model.check_model()
        network, tables = cls(), {cpd.variable: cpd for cpd in model.get_cpds()}
        states = {name: tuple(cpd.state_names[name]) for name, cpd in tables.items()}
        for name in TopologicalSorter(
            {name: cpd.variables[1:] for name, cpd in tables.items()}
        ).static_order():
            table = np.moveaxis(_in_own_order(tables[name], states), 0, -1)
            network.add(name, states[name], table, tables[name].variables[1:])
        return network

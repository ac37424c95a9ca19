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
        self._numbers[name] = len(self.states)
        self.states[name] = states

    def _number(self, name: Hashable) -> int:
        if name not in self._numbers:
            raise ValueError(f"the network has no variable {name!r}")
        return self._numbers[name]

    def _distinct_numbers(self, names: Iterable[Hashable]) -> tuple[int, ...]:
        names = list(names)
        numbers = tuple(map(self._number, names))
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

    def _log_weights(self, keep: tuple[int, ...], fixed: dict[int, int]) -> Array:
        factors = [factor.given(fixed) for factor in self._relevant([*keep, *fixed])]
        return Contraction(factors, keep).logs()

    def _require_possible(self, log_weight: float | Array, given: Assignment | None) -> None:
        if log_weight != -np.inf:
            return
        if given:
            raise ValueError(f"the evidence {dict(given)} is impossible")
        raise ValueError("every assignment has zero weight")

    def _queried_names(
        self, variables: Hashable | list[Hashable], given: Assignment
    ) -> Sequence[Hashable]:
        if variables is None:
            return [name for name in self.states if name not in given]
        if isinstance(variables, list):
            return variables
        # A tuple may itself be the name of one variable.
        if variables not in self.states and isinstance(variables, tuple):
            return variables
        return [variables]

    def query(
        self, variables: Hashable | list[Hashable] | None = None, given: Assignment | None = None
    ) -> Array:
        """Compute the exact distribution P(variables | given).

        Args:
            variables: One name or a list of names. The default is all that are not given.
            given: The evidence, as the state of each observed variable.

        Returns:
            Probabilities with one axis for each variable, along which its states are in order.

        Raises:
            ValueError: If a variable or state is unknown, a variable is named twice, or the
                evidence is impossible.
            TooLargeError: If the sum needs a table of over 2^28 entries.
        """
        given = given or {}
        names = self._queried_names(variables, given)
        keep = self._distinct_numbers([*names, *given])[: len(names)]
        logs = self._log_weights(keep, self._indices(given))
        log_total = logsumexp(logs)
        self._require_possible(log_total, given)
        return np.asarray(np.exp(logs - log_total))

    def probability(self, event: Assignment, given: Assignment | None = None) -> float:
        """Compute the exact probability P(event | given).

        Args:
            event: The state of each of some variables.
            given: The evidence, in the same form.

        Returns:
            The probability, which is 0 if the event contradicts the evidence.

        Raises:
            ValueError: If a variable or state is unknown, or the evidence is impossible.
            TooLargeError: If the sum needs a table of over 2^28 entries.
        """
        wanted = self._indices(event)
        fixed = self._indices(given)
        log_total = self._log_weights((), fixed)
        self._require_possible(log_total, given)
        if any(fixed.get(variable, state) != state for variable, state in wanted.items()):
            return 0.0
        return float(np.exp(self._log_weights((), fixed | wanted) - log_total))

    def _draw(
        self, count: int, fixed: dict[int, int], rng: np.random.Generator
    ) -> dict[int, Array]:
        return Contraction([factor.given(fixed) for factor in self._factors], ()).sample(count, rng)

    def sample(
        self, count: int, given: Assignment | None = None, *, seed: int | None = None
    ) -> dict[Hashable, Array]:
        """Draw exact, independent samples.

        Args:
            count: The number of samples.
            given: The evidence, as the state of each observed variable.
            seed: Seeds the draws.

        Returns:
            For each variable, an array of `count` states.

        Raises:
            ValueError: If a variable or state is unknown, or the evidence is impossible.
            TooLargeError: If the sum needs a table of over 2^28 entries.
        """
        count = checks.integer("count", count, 1)
        fixed = self._indices(given)
        self._require_possible(self._log_weights((), fixed), given)
        drawn = self._draw(count, fixed, np.random.default_rng(seed))
        drawn |= {variable: np.full(count, state) for variable, state in fixed.items()}
        return {
            name: _state_array(states)[drawn[self._numbers[name]]]
            for name, states in self.states.items()
        }

    def to_qbm(self) -> QBM:
        """Convert a pairwise network of binary variables to a model of Z terms.

        Returns:
            A model with the same probabilities. The qubits are in the order of `states`, except
            that variables named 0 to n - 1 are those qubits. Bit 0 is a variable's first state.

        Raises:
            ValueError: If a variable does not have two states, or a table has a zero or joins
                three or more variables.
        """
        names = list(self.states)
        names = list(range(len(names))) if set(names) == set(range(len(names))) else names
        qubit_of = {self._numbers[name]: qubit for qubit, name in enumerate(names)}
        for name, states in self.states.items():
            if len(states) != 2:
                raise ValueError(f"a qubit has two states, and {name!r} has {len(states)}")
        h = np.zeros((len(names), 3))
        edges = []
        w = []
        offset = 0.0
        for numbers, logs in self._factors:
            variables = [qubit_of[number] for number in numbers]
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


def _pgmpy_table(factor: Any, states: Mapping[Hashable, tuple[Any, ...]]) -> Array:
    """Return the values of a pgmpy factor, whose states may be listed in an order of its own."""
    orders = [list(map(factor.state_names[name].index, states[name])) for name in factor.variables]
    return np.asarray(np.asarray(factor.values)[np.ix_(*orders)])


class MarkovNetwork(_Network):
    """An undirected network of discrete variables, or Markov random field.

        p(x) = prod_f table_f(x_f) / Z

    where x_f are the states of the variables of factor f.

    Args:
        states: For each variable, the names of its states, or their number.
        factors: Pairs of some variables and a non-negative table with one axis for each.

    Attributes:
        states: The names of each variable's states, by variable.

    Raises:
        ValueError: If a factor names an unknown variable, or its table has the wrong shape or a
            negative entry.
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
            numbers = self._distinct_numbers(names)
            shape = tuple(len(self.states[name]) for name in names)
            values = _read_table(f"the table of {names}", table, shape)
            self._factors.append(Factor(numbers, _log(values)))

    def log_partition(self) -> float:
        """Sum the product of the tables over all states, exactly.

        Returns:
            ln Z.

        Raises:
            TooLargeError: If the sum needs a table of over 2^28 entries.
        """
        return float(self._log_weights((), {}))

    @classmethod
    def from_qbm(cls, model: QBM) -> Self:
        """Convert a model of Z terms to a network.

        Args:
            model: A model with only Z fields and ZZ couplings.

        Returns:
            A network with the same probabilities and ln Z. Its variables are the qubits' indices,
            and their states the bits 0 and 1.

        Raises:
            UnsupportedError: If the model has X or Y terms, or terms on three or more qubits.
        """
        require_classical(model)
        network = cls(dict.fromkeys(range(model.num_qubits), 2))
        network._factors = [Factor((), np.array(model.offset))]
        network._factors += [Factor((qubit,), h * _SPINS) for qubit, h in enumerate(model.h[:, 2])]
        pairs = zip(model.edges.tolist(), model.w[:, 2, 2], strict=True)
        network._factors += [Factor(tuple(edge), w * np.outer(_SPINS, _SPINS)) for edge, w in pairs]
        return network

    @classmethod
    def from_pgmpy(cls, model: Any) -> Self:
        """Convert an undirected network from pgmpy.

        Args:
            model: A pgmpy Markov network or factor graph.

        Returns:
            A network with the same variables, states and tables.
        """
        factors = model.get_factors()
        # A factor may also hold the state names of variables that are not its own.
        own = {name: tuple(f.state_names[name]) for f in factors[::-1] for name in f.variables}
        states = {name: own[name] for name in model.nodes() if name in own}
        tables = [(factor.variables, _pgmpy_table(factor, states)) for factor in factors]
        return cls(states, tables)


class BayesianNetwork(_Network):
    """A directed network of discrete variables. It starts empty, and is built with `add`.

        p(x) = prod_i P(x_i | the parents of i)

    Attributes:
        states: The names of each variable's states, by variable.
    """

    def add(
        self,
        name: Hashable,
        states: int | Sequence[Any],
        table: ArrayLike,
        parents: Sequence[Hashable] = (),
    ) -> Self:
        """Add a variable, after its parents.

        Args:
            name: The new variable's name.
            states: The names of its states, or their number.
            table: P(variable | parents), with one axis for each parent and a last one for the
                variable. Sums along that axis must be 1 within 0.011, and are then normalised.
            parents: The names of variables that the network already has.

        Returns:
            The network itself, so that calls can be chained.

        Raises:
            ValueError: If the name is taken, a parent is unknown, or the table has the wrong
                shape, a negative entry or a wrong sum.
        """
        if name in self.states:
            raise ValueError(f"the network already has a variable {name!r}")
        parents = [parents] if isinstance(parents, str) else parents
        names = _read_states(name, states)
        numbers = self._distinct_numbers(parents)
        shape = *(len(self.states[parent]) for parent in parents), len(names)
        values = _read_table(f"the table of {name!r}", table, shape)
        sums = values.sum(axis=-1, keepdims=True)
        wrong_sums = sums[np.abs(sums - 1) > _SUM_TOLERANCE]
        if len(wrong_sums):
            raise ValueError(
                f"the table of {name!r} must sum to 1 along its last axis, not {wrong_sums[0]:g}"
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
        """Only ancestors of the evidence need a contraction. The rest follow from their parents."""
        ancestors = [factor.given(fixed) for factor in self._relevant(fixed)]
        drawn = Contraction(ancestors, ()).sample(count, rng)
        drawn |= {variable: np.full(count, state) for variable, state in fixed.items()}
        for (*parents, variable), logs in self._factors:
            if variable not in drawn:
                conditional = logs[tuple(drawn[parent] for parent in parents)]
                drawn[variable] = draw(np.broadcast_to(conditional, (count, logs.shape[-1])), rng)
        return drawn

    def to_markov(self) -> MarkovNetwork:
        """Convert to an undirected network, the moral graph, which joins each child's parents.

        Returns:
            A network with the same distribution, and one factor for each conditional table.
        """
        network = MarkovNetwork({name: self.states[name] for name in self._numbers})
        network.states = dict(self.states)
        network._factors += self._factors
        return network

    @classmethod
    def from_pgmpy(cls, model: Any) -> Self:
        """Convert a directed network from pgmpy.

        Args:
            model: A pgmpy `DiscreteBayesianNetwork`, such as its file readers return.

        Returns:
            A network with the same variables, states and tables.

        Raises:
            ValueError: If the model fails pgmpy's `check_model`.
        """
        model.check_model()
        cpds = {cpd.variable: cpd for cpd in model.get_cpds()}
        states = {name: tuple(cpd.state_names[name]) for name, cpd in cpds.items()}
        parents = {name: cpd.variables[1:] for name, cpd in cpds.items()}
        network = cls()
        for name in TopologicalSorter(parents).static_order():
            table = np.moveaxis(_pgmpy_table(cpds[name], states), 0, -1)
            network.add(name, states[name], table, parents[name])
        network.states = {name: network.states[name] for name in model.nodes()}
        return network

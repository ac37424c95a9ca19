"""The exact distribution of classical spins on a narrow graph, by variable elimination."""

from __future__ import annotations

import math

import numpy as np

from ..._numerics import all_pairs
from ..._runtime import Array, progress
from ...core import PauliStrings, Terms, cumulants_of
from .elimination_order import Products, Tables, Tree

_ENTRIES_PER_CALL = 2**22


def cliques(strings: PauliStrings) -> Array:
    """Return all pairs of qubits that share a string."""
    pairs = [np.zeros((0, 2), dtype=np.int64)]
    for _, letters in strings.by_weight():
        pairs.append(
            (letters.T // 3)[:, all_pairs(len(letters))].reshape(-1, 2)
            if len(letters) > 1
            else pairs[0]
        )
    return np.concatenate(pairs)


class SpinTables:
    """p(s) = exp(sum of terms) / Z, for terms that each lie within a table of the tree.

    Attributes:
        log_partition: ln Z.
        entropy: That of p.
        means: The mean of each term's product of spins.
    """

    def __init__(self, tree: Tree, terms: Terms) -> None:
        from . import elimination_kernels as kernels

        self._tree = tree
        self._numbers = np.argsort(tree.order)
        n = len(tree.order)
        lengths = np.diff(tree.starts)
        self._owners = np.repeat(np.arange(n), lengths)
        self._keys = self._owners * n + tree.scopes
        parents = np.where(lengths > 1, np.append(tree.scopes, 0)[tree.starts[:-1] + 1], -1)
        is_rest = tree.scopes != self._owners
        bits = self._bits(parents[self._owners[is_rest]], tree.scopes[is_rest])
        children = np.argsort(parents, kind="stable")
        self._tables = Tables(
            np.append(0, np.cumsum(1 << lengths - 1)),
            np.bincount(self._owners[is_rest], bits, n).astype(np.int64),
            parents,
            np.searchsorted(parents[children], np.arange(n + 1)),
            children,
        )
        self._terms, order = self._products(terms)
        self._chances, work = np.empty((2, self._tables.starts[-1]))
        arrays = self._tables, self._terms, self._chances, work
        spans = [(part[0], part[-1] + 1) for part in self._calls(np.arange(n))]
        self.log_partition = math.fsum(
            kernels.forward(*arrays, *span) for span in progress(spans, "exact")
        )
        self._means = np.empty(len(terms))
        self.entropy = math.fsum(
            kernels.backward(*arrays, self._means, *span) for span in progress(spans[::-1], "exact")
        )
        self.means = self._means[np.argsort(order)]

    def _calls(self, tables: Array) -> list[Array]:
        """Cut the work into calls that are short enough to let Ctrl-C through."""
        sizes = np.cumsum(np.diff(self._tables.starts)[tables] + 16) // _ENTRIES_PER_CALL
        return np.split(tables, np.flatnonzero(np.diff(sizes)) + 1)

    def _bits(self, tables: Array, spins: Array) -> Array:
        """Return the bit of each spin in its table's index."""
        places = np.searchsorted(self._keys, tables * len(self._numbers) + spins)
        return np.asarray(1 << places - self._tree.starts[tables])

    def _products(self, terms: Terms) -> tuple[Products, Array]:
        """Give each term to the table of its first spin. Return them, and their order."""
        strings = terms.strings
        spins = self._numbers[strings.qubits]
        homes = np.minimum.reduceat(spins, strings.boundaries[:-1])
        masks = np.add.reduceat(self._bits(homes[strings.owners], spins), strings.boundaries[:-1])
        order = np.argsort(homes, kind="stable")
        starts = np.searchsorted(homes[order], np.arange(len(self._numbers) + 1))
        return Products(starts, masks[order], terms.coefficients[order]), order

    def _mean_series(self, local: Array, terms: Products | None, chosen: Array) -> Array:
        """Return the mean of the product of all series, for each chosen independent part."""
        from . import elimination_kernels as kernels

        if terms is None:
            terms = self._terms._replace(starts=0 * self._terms.starts)
        work = np.empty((len(self._chances), local.shape[2]))
        for some in self._calls(np.flatnonzero(chosen)):
            kernels.series_pass(self._tables, self._chances, terms, local, work, chosen, some)
        return np.asarray(work[self._tables.starts[:-1][chosen & (self._tables.parents < 0)]])

    def variance(self) -> float:
        """Return the variance of the sum of the terms."""
        n = len(self._numbers)
        homes = np.repeat(np.arange(n), np.diff(self._terms.starts))
        centres = np.bincount(homes, self._terms.weights * self._means, n)[:, None, None]
        local = np.repeat((-centres) ** np.arange(3) / [1, 1, 2], 2, axis=1)
        series = self._mean_series(local, self._terms, np.full(n, True))
        return float(np.maximum(2 * series[:, 2] - series[:, 1] ** 2, 0).sum())

    def cumulants(self, powers: Array) -> Array:
        """Return four cumulants of a sum of variables that are independent, given the spins.

        `powers[qubit, bit]` holds the powers 0 to 4 of each, which should be centred.
        """
        factorials = np.array([1, 1, 2, 6, 24])
        local = np.ascontiguousarray(powers[self._tree.order] / factorials)
        series = self._mean_series(local, None, np.full(len(local), True))
        return np.asarray(cumulants_of((series * factorials)[:, 1:]).sum(axis=0))

    def product_mean(self, qubits: Array) -> float:
        """Return the mean of the product of any spins."""
        local = np.ones((len(self._numbers), 2, 1))
        local[self._numbers[qubits], 1] = -1
        chosen = np.full(len(local), False)
        for table in self._numbers[qubits].tolist():
            while table >= 0 and not chosen[table]:
                chosen[table] = True
                table = self._tables.parents[table]
        return float(self._mean_series(local, None, chosen).prod())

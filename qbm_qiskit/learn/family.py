"""The models that a fit ranges over."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import lsqr

from .._runtime import Array, require_memory
from ..core import (
    QBM,
    GraphLike,
    Layout,
    PauliStrings,
    Terms,
    model_at,
    on_layout,
    read_graph,
    require_model,
    require_two_local,
    sorted_edges,
)
from ..models import complete
from .fit import Fit

_STRINGS_IN_A_LABEL = 3


def training_edges(edges: GraphLike | None, num_qubits: int) -> Array:
    """Return a graph's edges in a model's order. None means all pairs."""
    if edges is None:
        require_memory(
            2e3 * num_qubits**2, f"training all pairs of {num_qubits} qubits", "give `edges`"
        )
        return complete(num_qubits)
    return sorted_edges(read_graph(edges, num_qubits)[1], num_qubits)


@dataclass(frozen=True, eq=False)
class Family:
    """The models K = sum_k values[k] sum_s ties[s, k] P_s, over some of a layout's strings P_s.

    Attributes:
        layout: The order of all parameters, used or not.
        places: The place in it of each string that is used.
        ties: Shape (strings, terms). It is the identity if each string has its own coefficient.
    """

    layout: Layout
    places: Array
    ties: sparse.csr_array

    @classmethod
    def at(cls, layout: Layout, places: Array) -> Family:
        """Give each of these parameters a coefficient of its own."""
        return cls(layout, places, sparse.eye_array(len(places), format="csr"))

    @classmethod
    def of(
        cls, num_qubits: int, edges: Array, fields: ArrayLike = True, couplings: ArrayLike = True
    ) -> Family:
        """Take the terms of two masks, which broadcast against h and w."""
        layout = Layout.of_graph(num_qubits, edges)
        return cls.at(layout, np.flatnonzero(layout.join(fields, couplings)))

    @classmethod
    def of_terms(cls, terms: Sequence[Terms], owners: Array) -> Family:
        """Take all strings of these sums, each with the coefficient that `owners` numbers."""
        listed = PauliStrings.followed_by(*(each.strings for each in terms))
        pairs = listed.select(np.flatnonzero(listed.weights == 2)).links()
        long = listed.select(np.flatnonzero(listed.weights > 2)).distinct()[0]
        layout = Layout(sorted_edges(pairs, listed.num_qubits), long)
        places, rows = np.unique(layout.find(listed), return_inverse=True)
        weights = np.concatenate([each.coefficients for each in terms])
        return cls(layout, places, sparse.csr_array((weights, (rows, owners))))

    def __len__(self) -> int:
        return int(self.ties.shape[1])

    @property
    def num_qubits(self) -> int:
        """The number of qubits."""
        return self.layout.num_qubits

    @cached_property
    def strings(self) -> PauliStrings:
        """The strings that are used."""
        return self.layout.strings.select(self.places)

    @property
    def is_tied(self) -> bool:
        """Whether any string shares a coefficient, or has several."""
        return not self.ties.nnz == len(self) == len(self.places)

    def keeping(self, strings: Array) -> Family:
        """Return the family of the strings that a mask marks, without the terms left empty."""
        ties = self.ties[np.flatnonzero(strings)]
        return Family(self.layout, self.places[strings], ties[:, np.unique(ties.indices)])

    def gather(self, means: Array) -> Array:
        """Turn the means of `strings`, along the first axis, into those of the terms."""
        return np.asarray(self.ties.T @ means)

    def nearest(self, parameters: Array) -> Array:
        """Return the values whose K is nearest to these parameters of the layout."""
        return np.asarray(lsqr(self.ties, parameters[self.places], atol=1e-15, btol=1e-15)[0])

    def spread(self, on_strings: Array) -> Array:
        """Place one number for each of `strings` among all the layout's parameters."""
        parameters = np.zeros(len(self.layout))
        parameters[self.places] = on_strings
        return parameters

    def model(self, values: Array) -> QBM:
        """Return the model with these values."""
        return model_at(self.layout, self.spread(self.ties @ values))

    def values_of(self, start: QBM | Fit) -> Array:
        """Read the values off a model or a fit."""
        model = start.model if isinstance(start, Fit) else start
        require_model(model)
        if model.num_qubits != self.num_qubits:
            raise ValueError(f"initial has {model.num_qubits} qubits, not {self.num_qubits}")
        if (self.layout.find(model.long_terms.strings) < 0).any():
            require_two_local(model, "this fit", "name it in `terms`, or give another `initial`")
        return self.nearest(on_layout(model, self.layout).parameters)

    def labels(self) -> list[str]:
        """Name each term, as "X0", "Z0 Z1" or "X0 + X1"."""
        names = self.strings.labels()
        columns = self.ties.tocsc()
        labels = []
        for start, end in pairwise(columns.indptr):
            shown = slice(start, min(end, start + _STRINGS_IN_A_LABEL))
            parts = [
                names[row] if weight == 1 else f"{weight:g} {names[row]}"
                for row, weight in zip(columns.indices[shown], columns.data[shown], strict=True)
            ]
            labels.append(" + ".join(parts + ["..."] * int(end > shown.stop)))
        return labels

"""The axes in which each qubit is measured, in each setting."""

from __future__ import annotations

from itertools import product

import numpy as np

from ..._runtime import Array
from ...core import QBM, PauliStrings, Request, colors


def edge_bases(edges: Array, num_qubits: int) -> Array:
    """Return each qubit's axis in each setting, so that every edge sees all nine pairs equally.

    Settings are the vectors of length k modulo 3, and each colour of the graph takes the dot
    product with a direction of its own: 3 settings for one colour, 9 for four, 27 for thirteen.
    """
    colours = colors(edges, num_qubits)
    length = 1
    while (3**length - 1) // 2 <= colours.max():
        length += 1
    vectors = np.array(list(product(range(3), repeat=length)))
    leading = vectors[np.arange(len(vectors)), (vectors > 0).argmax(axis=1)]
    bases: Array = vectors @ vectors[leading == 1][colours].T % 3
    return bases


def measures(bases: Array, strings: PauliStrings) -> Array:
    """Tell which settings measure which strings, shape (settings, strings)."""
    matches = bases[:, strings.qubits] == strings.axes
    return np.logical_and.reduceat(matches, strings.boundaries[:-1], axis=1)


def order_strings(request: Request) -> PauliStrings:
    """Return for each order parameter the string that has all its letters."""
    letters = [3 * np.flatnonzero(shares) + axis for axis, shares in request.orders]
    weights = [len(each) for each in letters]
    n = request.strings.num_qubits
    return PauliStrings.from_letters(n, weights, np.concatenate([[], *letters]))


def measurement_bases(model: QBM, request: Request) -> Array:
    """Return the settings for the edges, and then more until every other string is measured."""
    bases = edge_bases(model.edges, model.num_qubits)
    strings = model.long_terms.strings.followed_by(request.strings, order_strings(request))
    if not strings:
        return bases
    missing = np.flatnonzero(~measures(bases, strings).any(axis=0))
    extra = np.full((1, model.num_qubits), -1)
    # The longest strings go first, each into the first setting that can still take it.
    for term in missing[np.argsort(strings.weights[missing], kind="stable")[::-1]]:
        own = slice(strings.boundaries[term], strings.boundaries[term + 1])
        taken = extra[:, strings.qubits[own]]
        fits = ((taken < 0) | (taken == strings.axes[own])).all(axis=1)
        extra[fits.argmax(), strings.qubits[own]] = strings.axes[own]
        if (extra[-1] >= 0).any():
            extra = np.pad(extra, [(0, 1), (0, 0)], constant_values=-1)
    return np.concatenate([bases, np.where(extra < 0, 2, extra)[:-1]])

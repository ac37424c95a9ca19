"""The first terms that a series leaves out because their loops are too long for it.

A loop carries a small field round the graph, through each qubit's own susceptibility. The walks
that never turn back are summed with their signs, from as many qubits as can be afforded.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..._runtime import Array, largest
from ...core import POLARIZED, Doubt, ProductState, Unseen, dominant, is_forest, rms
from .landscape import Landscape

_WALKS_AT_ONCE = 2e5
_WORK = 1e8
_LONGEST_WALK = 400
_NOTHING = 1e-10
_ENDLESS = 1e3


def long_loops(landscape: Landscape, m: Array, size: int) -> Unseen:
    """Size up the strongest loops of more than `size` qubits, in the state with these means."""
    model = landscape.model
    n = model.num_qubits
    is_coupled = model.w.any(axis=(1, 2))
    edges, w = model.edges[is_coupled], model.w[is_coupled]
    count = len(edges)
    if is_forest(edges, n):
        return Unseen(Doubt.LONG_LOOPS, 0, 0, 0)
    # A polarised spin turns against its whole field. Any other may be as free as its mean allows.
    state = ProductState.with_magnetization(m)
    held = np.linalg.norm(landscape.fields_for(m), axis=1) * (state.t > POLARIZED)
    stiffness = np.maximum(held, state.a)
    across = state.T * state.a / stiffness
    chi = np.stack([state.scaled(np.tile(x, (n, 1)), state.L, across) for x in np.eye(3)], axis=1)
    # An arrow is an edge in one direction. It takes the field on its tail to one on its head.
    tails, heads = edges.T.ravel(), edges[:, ::-1].T.ravel()
    couplings = np.concatenate([w.swapaxes(1, 2), w])
    transfers = couplings @ chi[tails]
    arrive = sparse.csr_array((np.ones(2 * count), (heads, np.arange(2 * count))), (n, 2 * count))

    strengths = np.bincount(tails, np.einsum("ast,ast->a", transfers, transfers), n)
    ranks = np.linspace(0, n - 1, int(np.clip(_WALKS_AT_ONCE // (2 * count + 1), 1, min(n, 64))))
    origins = np.argsort(-strengths, kind="stable")[(ranks**2 / max(n - 1, 1)).astype(int)]
    is_first = tails[:, None] == origins
    last, origin = np.nonzero(heads[:, None] == origins)
    walks = (transfers[:, :, None, :] * is_first[:, None, :, None]).reshape(2 * count, 3, -1)
    onward = np.repeat(~is_first, 3, axis=1)[:, None, :]
    found = np.zeros(3)
    gap = max(stiffness.mean(), 1)
    for length in range(2, max(min(int(_WORK / (walks.size + 1)), _LONGEST_WALK), size + 3)):
        reached = (arrive @ walks.reshape(2 * count, -1)).reshape(n, 3, -1)
        fields = (reached[tails] - np.roll(walks, count, axis=0)) * onward
        walks = transfers @ fields
        if length > size:
            # What reaches a neighbour of the origin by another way adds to their correlation.
            changes = chi[tails[last]] @ fields.reshape(2 * count, 3, -1, 3)[last, :, origin]
            terms = couplings[last].swapaxes(1, 2) * changes
            # A loop's term is quadratic in each of its spins. Its slope need not cancel as it may.
            each = abs(terms.sum()) / len(origins)
            typical = np.linalg.norm(couplings[last]) * rms(changes) * 3 / np.sqrt(len(origins))
            sites = 2 * rms(m) * max(each, typical) / gap
            found = np.maximum(found, [sites, dominant(changes), n * each / 2])
        if not found[1] + _NOTHING < (under_way := largest(walks)) < _ENDLESS:
            break
    if under_way > found[1] + _NOTHING:
        return Unseen.of_excitations(Doubt.LONG_LOOPS, model, min(under_way, 1))
    # The walks are static. A product of Lorentzians sums to this many frequencies.
    frequencies = max(gap / np.sqrt(np.pi * size), 1)
    return Unseen(Doubt.LONG_LOOPS, *found * frequencies)

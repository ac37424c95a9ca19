"""Cutting a model into independent pieces, and joining their results."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from .._runtime import Array
from .estimate import product_means
from .graphs import part_labels
from .model import QBM
from .order import Order, cumulants_of, moment_rows, powers_of
from .request import Request
from .result import Result, Values
from .terms import Terms


class Piece(NamedTuple):
    """Whole connected parts of a model, as a model of their own.

    Attributes:
        model: Their Hamiltonian, without its constant, at the same temperature.
        qubits: The mask of their qubits in the whole.
        request: The factors on them of the whole's strings, and their share of each order
            parameter.
    """

    model: QBM
    qubits: Array
    request: Request


def coupled_edges(model: QBM) -> Array:
    """Return the edges whose weight is not zero."""
    edges: Array = model.edges[model.w.any(axis=(1, 2))]
    return edges


def is_dense(model: QBM) -> bool:
    """Tell whether a coupled qubit has 8 partners on average, or 5 that are half of them all."""
    edges = coupled_edges(model)
    count = max(len(np.unique(edges)), 1)
    return 2 * len(edges) / count >= min(8, max(5, count / 2))


def is_product(model: QBM) -> bool:
    """Tell whether K has only fields, so that its qubits are independent."""
    return not (model.w.any() or model.long_terms.coefficients.any())


def linked_pairs(model: QBM) -> Array:
    """Return the coupled edges, and pairs that chain each long term together."""
    if not model.long_terms:
        return coupled_edges(model)
    return np.concatenate([coupled_edges(model), model.long_terms.strings.links()])


def connected_parts(model: QBM) -> Array:
    """Label each qubit with the part that couplings and long terms join it to."""
    return part_labels(linked_pairs(model), model.num_qubits)


def cut_out(model: QBM, keep: Array, request: Request) -> Piece:
    """Return the piece on the qubits of the mask `keep`."""
    if keep.all():
        return Piece(model, keep, request)
    unit = model.with_beta(1)
    inside = keep[model.edges].all(axis=1)
    edges = (np.cumsum(keep) - 1)[model.edges[inside]]
    long_strings, terms = unit.long_terms.strings.factors_on(keep)
    long_terms = Terms(long_strings, unit.long_terms.coefficients[terms])
    part = QBM(unit.h[keep], edges, unit.w[inside], long_terms=long_terms)
    orders = tuple(Order(axis, shares[keep]) for axis, shares in request.orders)
    wanted = Request(request.strings.factors_on(keep)[0], orders)
    return Piece(part.with_beta(model.beta), keep, wanted)


def join(model: QBM, request: Request, solved: list[tuple[Piece, Result]]) -> Result:
    """Join the results, with errors, of pieces that together cover the model."""
    pieces, results = zip(*solved, strict=True)
    best = [result.values for result in results]
    values = _joined(model, request, pieces, best)

    def spread(errors: list[Values]) -> Values:
        """Return how far the products, and the sums of cumulants, move with all their parts."""
        sizes = [each.map(np.abs) for each in best]
        widest = [size.map(np.add, error) for size, error in zip(sizes, errors, strict=True)]
        moved = _joined(model, request, pieces, widest).distance(values.map(np.abs))
        moments = np.zeros_like(values.moments)
        for piece, moment in product(range(len(pieces)), range(6) if request.orders else ()):
            rows = np.array([each.moments for each in best])
            rows[piece, :, moment] += errors[piece].moments[:, moment]
            moments += np.nan_to_num(
                np.abs(_joined_moments(request, pieces, rows) - values.moments)
            )
        scalars = np.sum([error.scalars for error in errors], axis=0)
        return moved._replace(scalars=scalars, moments=moments)

    nothing = [each.map(np.zeros_like) for each in best]
    biases = [result.bias or zero for result, zero in zip(results, nothing, strict=True)]
    noises = [result.noise or zero for result, zero in zip(results, nothing, strict=True)]
    groups = []
    for number, result in enumerate(results):
        if result.groups is not None:
            factors = [each.strings for each in best]
            factors[number] = factors[number] + result.groups
            groups.append(_products(request, pieces, factors) - values.strings)
    return Result(
        model,
        values,
        spread(biases),
        noise=spread(noises) if groups else None,
        groups=np.concatenate(groups) if groups else None,
        coverage=max(each.coverage for each in results),
        doubts={doubt: figure for each in results for doubt, figure in each.doubts.items()},
        is_truncated=any(each.is_truncated for each in results),
    )


def _joined(model: QBM, request: Request, pieces: Sequence[Piece], parts: list[Values]) -> Values:
    layout = model.layout
    m = np.zeros((model.num_qubits, 3))
    for piece, part in zip(pieces, parts, strict=True):
        m[piece.qubits] = piece.model.layout.split(part.means)[0]
    # Only an edge of zero weight can lie between two pieces, and its ends are independent.
    means = product_means(layout, m)
    sites, pairs, long = layout.places()
    long_starts = layout.long_strings.qubits[layout.long_strings.boundaries[:-1]]
    for (own, keep, _), part in zip(pieces, parts, strict=True):
        inside = sites[keep], pairs[keep[model.edges].all(axis=1)], long[keep[long_starts]]
        means[own.layout.join(*inside)] = part.means
    return Values(
        means,
        np.sum([part.scalars for part in parts], axis=0),
        _products(request, pieces, [part.strings for part in parts]),
        _joined_moments(request, pieces, np.array([part.moments for part in parts])),
    )


def _products(request: Request, pieces: Sequence[Piece], factors: list[Array]) -> Array:
    """Multiply the factors of each string. Those of one piece may have rows."""
    leading = max(own.shape[:-1] for own in factors)
    products = np.ones((*leading, len(request.strings)))
    for piece, own in zip(pieces, factors, strict=True):
        products[..., request.strings.factors_on(piece.qubits)[1]] *= own
    return products


def _joined_moments(request: Request, pieces: Sequence[Piece], rows: Array) -> Array:
    """Add the cumulants and the responses, from a row for each piece and order parameter."""
    shares = np.array([piece.qubits.mean() for piece in pieces])
    powers = powers_of(cumulants_of(rows[..., :4]).sum(axis=0))
    return moment_rows(powers, (1 / shares) @ rows[..., 5], request.free_squares)

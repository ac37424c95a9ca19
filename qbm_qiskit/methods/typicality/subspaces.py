"""Linear algebra on a few long rows, in pieces that round alike on any number of cores."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from ..._numerics import in_cache
from ..._runtime import Array, single_threaded_blas, threaded_map


def _summed(function: Callable[[slice], Array], length: int) -> Array:
    with single_threaded_blas():
        return reduce(np.add, threaded_map(function, in_cache(length)))


def _rewrite(rows: Array, function: Callable[[slice], Array]) -> None:
    def of_piece(columns: slice) -> None:
        rows[:, columns] = function(columns)

    with single_threaded_blas():
        list(threaded_map(of_piece, in_cache(rows.shape[1])))


def _in_double(array: Array) -> Array:
    return array.astype(np.promote_types(array.dtype, float))


def overlaps(vectors: Array) -> Array:
    """Return the Gram matrix of the rows, summed in double precision."""

    def of_piece(columns: slice) -> Array:
        piece = _in_double(vectors[:, columns])
        return np.asarray(piece.conj() @ piece.T)

    return _summed(of_piece, vectors.shape[1])


def mixed(amounts: Array, vectors: Array) -> Array:
    """Overwrite the first rows with amounts @ vectors, and return those."""
    rows = vectors[: len(amounts)]
    _rewrite(rows, lambda columns: amounts @ vectors[:, columns])
    return rows


def orthonormalized(vectors: Array) -> Array:
    """Overwrite the rows with an orthonormal basis of what they span, and return that."""
    # The second pass removes what rounding left in the first.
    return whitened(whitened(vectors))


def whitened(vectors: Array) -> Array:
    """Do as `orthonormalized`, but only roughly where the rows are nearly dependent."""
    gram = overlaps(vectors)
    with single_threaded_blas():
        sizes, mixes = np.linalg.eigh(gram)
    keep = sizes > sizes[-1] * max(1e4 * np.finfo(vectors.dtype).eps ** 2, 1e-14)
    return mixed((mixes[:, keep] / np.sqrt(sizes[keep])).T, vectors)


def project_out(basis: Array, vectors: Array) -> None:
    """Take the orthonormal rows of `basis` out of each row of `vectors`, in place."""

    def of_piece(columns: slice) -> Array:
        return _in_double(vectors[:, columns].conj() @ basis[:, columns].T).conj()

    shares = _summed(of_piece, vectors.shape[1]).astype(vectors.dtype)
    _rewrite(vectors, lambda columns: vectors[:, columns] - shares @ basis[:, columns])

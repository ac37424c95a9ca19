"""Bits and bases as users have them, checked and turned into arrays."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from qiskit.primitives import BitArray

from .._runtime import Array, checks
from ..core import AXES

Samples: TypeAlias = ArrayLike | BitArray | Mapping[str, float]


def read_bits(name: str, values: ArrayLike | BitArray) -> Array:
    """Return an array of shape (..., shots, n) of zeros and ones."""
    if isinstance(values, BitArray):
        values = values.to_bool_array(order="little")
    bits = checks.rectangular(name, values)
    if bits.dtype.kind not in "bu":
        bits = checks.real_array(name, bits)
    if bits.ndim < 2 or bits.size == 0:
        raise ValueError(f"{name} must have shape (shots, qubits), not {bits.shape}")
    wrong = bits[(bits != 0) & (bits != 1)]
    if len(wrong):
        raise ValueError(f"{name} must hold bits, 0 for Z = +1 and 1 for Z = -1, not {wrong[0]:g}")
    return bits.astype(np.uint8, copy=False)


def read_bases(bases: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Return axes 0, 1, 2 of this shape, from one letter, or one for each qubit or bit."""
    letters = np.asarray(bases)
    if letters.dtype.kind not in "USO":
        raise TypeError(f"bases must hold the letters X, Y and Z, not {letters.dtype.name} values")
    letters = letters.astype(str, copy=False)
    axes = np.full(letters.shape, -1, dtype=np.int8)
    for axis, letter in enumerate(AXES):
        axes[(letters == letter) | (letters == letter.lower())] = axis
    unknown = letters[axes < 0]
    if len(unknown):
        raise ValueError(
            "bases must hold single letters X, Y or Z, with column i for qubit i, "
            f"not {str(unknown[0])!r}"
        )
    if axes.shape not in ((), shape[-1:], shape):
        raise ValueError(f"bases must have shape {shape} or {shape[-1:]}, not {axes.shape}")
    return np.broadcast_to(axes, shape)


def read_samples(name: str, samples: Samples) -> tuple[Array, Array]:
    """Return the distinct rows and their frequencies, from an array, a `BitArray` or counts.

    The keys of counts are Qiskit's bit strings, with qubit 0 on the right.
    """
    weights = None
    if isinstance(samples, Mapping):
        keys = [key.replace(" ", "") if isinstance(key, str) else "?" for key in samples]
        if len(set(map(len, keys))) != 1 or any(key.strip("01") for key in keys):
            raise ValueError(f"the keys of {name} must be strings of 0 and 1, all of one length")
        weights = checks.real_array(name, list(samples.values()), (len(keys),))
        if weights.min() < 0 or not weights.any():
            raise ValueError(f"the counts of {name} must not be negative, or all zero")
        samples = [list(map(int, reversed(key))) for key in keys]
    bits = read_bits(name, samples)
    rows, row_of_shot = np.unique(bits.reshape(-1, bits.shape[-1]), axis=0, return_inverse=True)
    counts = np.bincount(row_of_shot.ravel(), weights)
    seen = counts > 0
    return rows[seen], counts[seen] / counts.sum()


def state_indices(bits: Array) -> Array:
    """Return each row's place in a state vector."""
    return np.asarray(bits.astype(np.int64) @ (1 << np.arange(bits.shape[-1])))

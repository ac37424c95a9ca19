"""Compiled inner loops over blocks of vectors. Imported only when a model is large enough.

A block has shape (states, planes * BLOCK): the real parts, then any imaginary parts. Keeping them
apart lets the loops vectorise, which SciPy's complex product does not.
"""

from __future__ import annotations

import numpy as np

from ..checks import Array
from ..compiling import compiled
from .chebyshev import BLOCK


def zero_block(size: int, planes: int) -> Array:
    """Return a block of zeros whose rows start on cache lines."""
    memory = np.zeros(size * planes * BLOCK + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + size * planes * BLOCK].reshape(size, -1)


@compiled
def step_real(starts: Array, columns: Array, entries: Array, block: Array, out: Array) -> None:
    """Set out = A block - out, for a real CSR matrix A."""
    for row in range(len(out)):
        k, stop = starts[row], starts[row + 1]
        sign = -1.0
        while k + 4 <= stop:
            a, b, c, d = entries[k], entries[k + 1], entries[k + 2], entries[k + 3]
            p, q, r, s = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
            for x in range(block.shape[1]):
                total = a * block[p, x] + b * block[q, x] + c * block[r, x] + d * block[s, x]
                out[row, x] = sign * out[row, x] + total
            k, sign = k + 4, 1.0
        while k < stop or sign < 0:
            a, p = (entries[k], columns[k]) if k < stop else (0.0, np.uint32(0))
            for x in range(block.shape[1]):
                out[row, x] = sign * out[row, x] + a * block[p, x]
            k, sign = k + 1, 1.0


@compiled
def step_complex(starts: Array, columns: Array, entries: Array, block: Array, out: Array) -> None:
    """Set out = A block - out, for a complex CSR matrix A."""
    for row in range(len(out)):
        k, stop = starts[row], starts[row + 1]
        sign = -1.0
        while k < stop or sign < 0:
            a, p = (entries[k], columns[k]) if k < stop else (0j, np.uint32(0))
            b, q = (entries[k + 1], columns[k + 1]) if k + 1 < stop else (0j, p)
            c, r = (entries[k + 2], columns[k + 2]) if k + 2 < stop else (0j, p)
            d, s = (entries[k + 3], columns[k + 3]) if k + 3 < stop else (0j, p)
            for x in range(BLOCK):
                y = x + BLOCK
                total = a * complex(block[p, x], block[p, y]) + b * complex(
                    block[q, x], block[q, y]
                )
                total += c * complex(block[r, x], block[r, y])
                total += d * complex(block[s, x], block[s, y])
                out[row, x] = sign * out[row, x] + total.real
                out[row, y] = sign * out[row, y] + total.imag
            k, sign = k + 4, 1.0


@compiled
def bands_real(partners: Array, block: Array, out: Array) -> None:
    """Set out[f, r] to (block block^T)[r, partners[f, r]], where the partner is not negative."""
    for row in range(len(block)):
        for flip in range(len(partners)):
            other = partners[flip, row]
            if other >= row:
                total = 0.0
                for x in range(block.shape[1]):
                    total += block[row, x] * block[other, x]
                out[flip, row] = out[flip, other] = total


@compiled
def bands_complex(partners: Array, block: Array, out: Array) -> None:
    """Do as `bands_real` for a complex block, with its conjugate transpose."""
    for row in range(len(block)):
        for flip in range(len(partners)):
            other = partners[flip, row]
            if other >= row:
                real = imaginary = 0.0
                for x in range(BLOCK):
                    y = x + BLOCK
                    real += block[row, x] * block[other, x] + block[row, y] * block[other, y]
                    imaginary += block[row, y] * block[other, x] - block[row, x] * block[other, y]
                out[flip, row] = complex(real, imaginary)
                out[flip, other] = complex(real, -imaginary)

"""Compiled inner loops over blocks of vectors. Imported only when a model is large enough.

A block has one line for each state: some real vectors, or half as many complex ones.
"""

from __future__ import annotations

import numpy as np

from ..._numerics import BLOCK_WIDTH
from ..._numerics.compiled import add_product, compiled, filled, flipped, load, negated, store
from ..._runtime import Array

# Multiplying by i swaps each pair of numbers and gives them these signs.
_TURN = np.tile([-1.0, 1.0], BLOCK_WIDTH // 2)


@compiled
def step_real(starts: Array, columns: Array, entries: Array, block: Array, out: Array) -> None:
    """Set out = A block - out, for a real CSR matrix A."""
    for row in range(len(out)):
        total = negated(load(out, row, BLOCK_WIDTH))
        for k in range(starts[row], starts[row + 1]):
            total = add_product(
                total, filled(entries[k], BLOCK_WIDTH), load(block, columns[k], BLOCK_WIDTH)
            )
        store(out, row, total)


@compiled
def step_complex(starts: Array, columns: Array, entries: Array, block: Array, out: Array) -> None:
    """Set out = A block - out, for a complex CSR matrix A."""
    for row in range(len(out)):
        by_real, by_imaginary = negated(load(out, row, BLOCK_WIDTH)), filled(0.0, BLOCK_WIDTH)
        for k in range(starts[row], starts[row + 1]):
            source = load(block, columns[k], BLOCK_WIDTH)
            by_real = add_product(by_real, filled(entries[k].real, BLOCK_WIDTH), source)
            by_imaginary = add_product(by_imaginary, filled(entries[k].imag, BLOCK_WIDTH), source)
        store(out, row, add_product(by_real, load(_TURN, 0, BLOCK_WIDTH), flipped(by_imaginary, 1)))


@compiled
def bands(partners: Array, block: Array, out: Array) -> None:
    """Set out[f, r] to (block block^+)[r, partners[f, r]], where the partner is not negative."""
    for row in range(len(block)):
        for flip in range(len(partners)):
            other = partners[flip, row]
            if other >= row:
                total = out[flip, row]
                for x in range(block.shape[1]):
                    total += block[row, x] * np.conj(block[other, x])
                out[flip, row], out[flip, other] = total, np.conj(total)

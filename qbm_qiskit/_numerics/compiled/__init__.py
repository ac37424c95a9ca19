"""Numba and its vector types. Only modules of kernels import this, when a model needs them."""

from .compiling import as_int, compiled, inlined
from .lanes import add_product, filled, flipped, load, negated, store

__all__ = [
    "add_product",
    "as_int",
    "compiled",
    "filled",
    "flipped",
    "inlined",
    "load",
    "negated",
    "store",
]

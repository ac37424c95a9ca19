"""Numba and its vector types. Only modules of kernels import this, when a model needs them."""

from .compiling import compiled
from .lanes import add_product, filled, flipped, load, negated, store

__all__ = ["add_product", "compiled", "filled", "flipped", "load", "negated", "store"]

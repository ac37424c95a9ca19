"""Numba, its vector types, and steps that kernels share. Only modules of kernels import this."""

from .compiling import as_int, compiled, inlined
from .lanes import add_product, filled, flipped, load, negated, store
from .worldlines import add_pull, cut_line, heat_bath, redraw, write_kinks

__all__ = [
    "add_product",
    "add_pull",
    "as_int",
    "compiled",
    "cut_line",
    "filled",
    "flipped",
    "heat_bath",
    "inlined",
    "load",
    "negated",
    "redraw",
    "store",
    "write_kinks",
]

"""Numba, its vector types, and steps that kernels share. Only modules of kernels import this."""

from .compiling import as_int, compiled, inlined, subroutine
from .lanes import (
    SUM_BYTES,
    add_product,
    compiled_for,
    filled,
    flipped,
    is_odd,
    lane_sum,
    load,
    negated,
    store,
    sum_of,
    turned,
)
from .worldlines import add_pull, cut_line, exponential, heat_bath, redraw, write_kinks

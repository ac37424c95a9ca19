"""Checks, errors, memory, threads, progress and predicted costs."""

from . import checks
from .checks import Array, largest, read_only
from .costs import (
    band_seconds,
    cluster_listing_seconds,
    cluster_seconds,
    density_gate_seconds,
    diagonalization_seconds,
    duration,
    enumeration_seconds,
    gibbs_sweep_seconds,
    kraus_seconds,
    mean_field_seconds,
    overlap_seconds,
    plefka_seconds,
    require_budget,
    series_seconds,
    shot_seconds,
    third_cumulant_seconds,
    training_step_seconds,
    vector_product_seconds,
)
from .errors import ConvergenceError, TooLargeError, UnsupportedError, failure_reason
from .extras import require_extra
from .figures import literal, new_figure
from .memory import fits_in_memory, require_memory
from .progress_bars import progress
from .threads import (
    checkpoint,
    interruptible,
    single_threaded,
    single_threaded_blas,
    thread_count,
    threaded_map,
)

__all__ = [
    "Array",
    "ConvergenceError",
    "TooLargeError",
    "UnsupportedError",
    "band_seconds",
    "checkpoint",
    "checks",
    "cluster_listing_seconds",
    "cluster_seconds",
    "density_gate_seconds",
    "diagonalization_seconds",
    "duration",
    "enumeration_seconds",
    "failure_reason",
    "fits_in_memory",
    "gibbs_sweep_seconds",
    "interruptible",
    "kraus_seconds",
    "largest",
    "literal",
    "mean_field_seconds",
    "new_figure",
    "overlap_seconds",
    "plefka_seconds",
    "progress",
    "read_only",
    "require_budget",
    "require_extra",
    "require_memory",
    "series_seconds",
    "shot_seconds",
    "single_threaded",
    "single_threaded_blas",
    "third_cumulant_seconds",
    "thread_count",
    "threaded_map",
    "training_step_seconds",
    "vector_product_seconds",
]

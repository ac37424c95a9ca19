"""Numerical tools over plain arrays. None of them knows what a model is."""

from . import annealing, chebyshev, lanczos
from .adam import Adam
from .blocks import (
    add_multiple,
    aligned,
    aligned_zeros,
    distinct_sorted,
    dot,
    groups_by_size,
    in_cache,
    ragged_arange,
    slices,
)
from .ensemble import (
    Averages,
    PartialTrace,
    Spectrum,
    boltzmann_weights,
    depths,
    kubo_mori_weights,
    level_variance,
    log_2cosh,
    merge,
)
from .interpolation import NEAREST_STOPS, Stencil, TemperatureAxis
from .pauli_sum import PauliSum, all_pairs, signs
from .resampling import (
    JACKKNIFE_GROUPS,
    group_starts,
    jackknife_error,
    jackknife_means,
    jackknife_shifts,
    systematic_draws,
)

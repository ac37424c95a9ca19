"""Numerical tools over plain arrays. None of them knows what a model is."""

from . import chebyshev, lanczos
from .adam import Adam
from .blocks import (
    BLOCK_WIDTH,
    LINE,
    LINE_BITS,
    add_multiple,
    aligned_zeros,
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
    merge,
)
from .interpolation import TemperatureAxis, neighbouring_stops
from .pauli_sum import PauliSum, all_pairs, signs
from .resampling import (
    JACKKNIFE_GROUPS,
    group_starts,
    jackknife_error,
    jackknife_means,
    systematic_draws,
)

__all__ = [
    "BLOCK_WIDTH",
    "JACKKNIFE_GROUPS",
    "LINE",
    "LINE_BITS",
    "Adam",
    "Averages",
    "PartialTrace",
    "PauliSum",
    "Spectrum",
    "TemperatureAxis",
    "add_multiple",
    "aligned_zeros",
    "all_pairs",
    "boltzmann_weights",
    "chebyshev",
    "depths",
    "dot",
    "group_starts",
    "groups_by_size",
    "in_cache",
    "jackknife_error",
    "jackknife_means",
    "kubo_mori_weights",
    "lanczos",
    "level_variance",
    "merge",
    "neighbouring_stops",
    "ragged_arange",
    "signs",
    "slices",
    "systematic_draws",
]

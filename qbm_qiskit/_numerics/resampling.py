"""Error bars by the jackknife."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._runtime import Array


def jackknife_error(values: Array) -> Any:
    """Return the standard error of `values[0]`, given in the other rows without each group."""
    return np.sqrt((len(values) - 2) * values[1:].var(axis=0))

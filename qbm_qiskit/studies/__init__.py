"""Many solves together: comparisons and sweeps."""

from .comparison import DEFAULT_METHODS, Comparison, compare
from .plots import picture_format, save_figure
from .tables import printable

__all__ = ["DEFAULT_METHODS", "Comparison", "compare", "picture_format", "printable", "save_figure"]

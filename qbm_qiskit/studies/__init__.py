"""Many solves together: comparisons, temperature scans and sweeps."""

from .comparing import DEFAULT_METHODS, compare
from .comparison import Comparison
from .plots import picture_format, save_figure
from .tables import printable

__all__ = ["DEFAULT_METHODS", "Comparison", "compare", "picture_format", "printable", "save_figure"]

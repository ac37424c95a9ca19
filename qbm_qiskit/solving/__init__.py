"""Running methods, and choosing among them."""

from .auto import Auto
from .dispatch import METHOD_NAMES, as_method, named_methods, solve
from .response import pair_correlations, susceptibility

__all__ = [
    "METHOD_NAMES",
    "Auto",
    "as_method",
    "named_methods",
    "pair_correlations",
    "solve",
    "susceptibility",
]

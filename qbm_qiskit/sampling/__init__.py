"""True values with error bars, by random sampling."""

from .gibbs import GibbsSampler
from .typicality import Typicality

__all__ = ["GibbsSampler", "Typicality"]

"""True values with error bars, by random sampling."""

from .typicality import Typicality

__all__ = ["Typicality"]

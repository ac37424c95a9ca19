"""Grids of models and methods, run in parallel and resumed from their CSV."""

from .running import sweep
from .table import SweepTable

__all__ = ["SweepTable", "sweep"]

"""Grids of models and methods, run in parallel and resumed from their CSV."""

from .resuming import REDO_CHOICES
from .running import sweep
from .table import SweepTable
from .workers import dask_cluster

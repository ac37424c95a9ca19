"""Mean field, and Plefka's corrections to it."""

from . import search
from .ascent import Solution, settle
from .expansion import LOWEST_ENTROPY, Expansion
from .landscape import LARGE, Landscape
from .loops import long_loops
from .methods import MeanField, mean_field_landscape, mean_field_solutions
from .plefka import Plefka
from .search import SAME_SOLUTION, site_gains

"""What leaves a model unchanged: rotations, permutations, flips and conserved charges."""

from .conserved import Axes, Sectors, best_axes, sparsest_axes
from .group import Averaging, Group
from .permutations import orbits, value_labels
from .rotations import Symmetries

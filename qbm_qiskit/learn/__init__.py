"""Training quantum Boltzmann machines, and using them."""

from .bitstrings import from_bitstrings
from .family import training_edges as training_edges
from .fit import Fit
from .measurements import from_measurements
from .moments import from_expectations, from_state
from .options import Options
from .outcomes import probabilities, sample, score

__all__ = [
    "Fit",
    "Options",
    "from_bitstrings",
    "from_expectations",
    "from_measurements",
    "from_state",
    "probabilities",
    "sample",
    "score",
]

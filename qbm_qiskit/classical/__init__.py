"""Classical machines and networks, on units of 0 and 1. Bit 0 is Z = +1."""

from .._runtime import require_extra

require_extra("ml", "qq.classical", "sklearn")

from .boltzmann import BoltzmannMachine
from .hopfield import Hopfield
from .networks import BayesianNetwork, MarkovNetwork
from .ratings import RatingsRBM
from .rbm import RBM
from .stacked import StackedRBMClassifier

__all__ = [
    "RBM",
    "BayesianNetwork",
    "BoltzmannMachine",
    "Hopfield",
    "MarkovNetwork",
    "RatingsRBM",
    "StackedRBMClassifier",
]

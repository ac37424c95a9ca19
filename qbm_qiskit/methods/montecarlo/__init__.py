"""True values with error bars, from Markov chains."""

from .gibbs import GibbsSampler
from .method import MonteCarlo

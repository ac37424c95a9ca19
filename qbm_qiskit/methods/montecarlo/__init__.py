"""True values with error bars, from Markov chains."""

from .gibbs import GibbsSampler, classical_chains
from .method import MonteCarlo

__all__ = ["GibbsSampler", "MonteCarlo", "classical_chains"]

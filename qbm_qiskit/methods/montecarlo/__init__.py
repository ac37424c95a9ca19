"""True values with error bars, from Markov chains."""

from .gibbs import GibbsSampler, TemperedChains

__all__ = ["GibbsSampler", "TemperedChains"]

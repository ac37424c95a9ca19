"""The thermal state as Aer computes it. Aer is imported only when it runs."""

from .method import AerDensityMatrix

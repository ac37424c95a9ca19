"""Quantum Boltzmann machines for Qiskit: a model goes into a method, and an estimate comes out."""

from . import models
from .circuits import GibbsCircuit, train_gibbs_circuit
from .clusters import Clusters, LinkedClusters
from .comparison import Comparison, compare
from .errors import ConvergenceError, TooLargeError
from .estimate import Estimate
from .exact import Exact, thermal_expectation, thermal_state
from .files import read_hamiltonian
from .hardware import AerDensityMatrix, Measured
from .meanfield import MeanField, Plefka, mean_field_solutions
from .method import Method
from .model import QBM
from .solving import Auto, pair_correlations, solve, susceptibility

__all__ = [
    "QBM",
    "AerDensityMatrix",
    "Auto",
    "Clusters",
    "Comparison",
    "ConvergenceError",
    "Estimate",
    "Exact",
    "GibbsCircuit",
    "LinkedClusters",
    "MeanField",
    "Measured",
    "Method",
    "Plefka",
    "TooLargeError",
    "compare",
    "mean_field_solutions",
    "models",
    "pair_correlations",
    "read_hamiltonian",
    "solve",
    "susceptibility",
    "thermal_expectation",
    "thermal_state",
    "train_gibbs_circuit",
]

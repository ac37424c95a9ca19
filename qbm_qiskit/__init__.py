"""Quantum Boltzmann machines for Qiskit: a model goes into a method, and an estimate comes out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Names load on first use, because every `transpile` imports this package for its plugin.
_HOMES = {
    "circuits": "GibbsCircuit GibbsState train_gibbs_circuit",
    "clusters": "Clusters LinkedClusters",
    "comparison": "Comparison compare",
    "errors": "ConvergenceError TooLargeError",
    "estimate": "Estimate",
    "exact": "Exact thermal_expectation thermal_state",
    "files": "load read_hamiltonian save",
    "hardware": "AerDensityMatrix Measured MeasurementPlan",
    "meanfield": "MeanField Plefka mean_field_solutions",
    "method": "Method",
    "model": "QBM",
    "sampling": "GibbsSampler Typicality",
    "sweeps": "SweepTable sweep",
    "solving": "Auto pair_correlations solve susceptibility",
}
_SUBPACKAGES = ["classical", "geometry", "learn", "models"]
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

if TYPE_CHECKING:
    from . import classical as classical
    from . import geometry as geometry
    from . import learn as learn
    from . import models as models
    from .circuits import *
    from .clusters import *
    from .comparison import Comparison as Comparison
    from .comparison import compare as compare
    from .errors import ConvergenceError as ConvergenceError
    from .errors import TooLargeError as TooLargeError
    from .estimate import Estimate as Estimate
    from .exact import *
    from .files import *
    from .hardware import *
    from .meanfield import *
    from .method import Method as Method
    from .model import QBM as QBM
    from .sampling import *
    from .solving import *
    from .sweeps import *
else:
    # A star import must not need an extra.
    __all__ = sorted({*_HOME_OF, *_SUBPACKAGES} - {"classical"})

    def __getattr__(name: str) -> Any:
        if name in _SUBPACKAGES or name in _HOMES:
            return import_module(f".{name}", __name__)
        if name not in _HOME_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f".{_HOME_OF[name]}", __name__), name)
        return value

    def __dir__() -> list[str]:
        return sorted([*_HOME_OF, *_SUBPACKAGES])

"""The names of the package. The method classes come from their registry."""

from . import geometry as geometry
from . import learn as learn
from . import models as models
from ._runtime import ConvergenceError as ConvergenceError
from ._runtime import TooLargeError as TooLargeError
from ._runtime import UnsupportedError as UnsupportedError
from .circuits import GibbsState as GibbsState
from .circuits import thermal_circuits as thermal_circuits
from .core import QBM as QBM
from .core import Correlations as Correlations
from .core import Estimate as Estimate
from .core import Method as Method
from .core import OrderMoments as OrderMoments
from .core import OrderParameter as OrderParameter
from .core import ReducedState as ReducedState
from .core import StructureFactor as StructureFactor
from .files import load as load
from .files import read_hamiltonian as read_hamiltonian
from .files import save as save
from .methods import Auto as Auto
from .methods import pair_correlations as pair_correlations
from .methods import solve as solve
from .methods import susceptibility as susceptibility
from .methods.exact import thermal_expectation as thermal_expectation
from .methods.exact import thermal_state as thermal_state
from .methods.meanfield import mean_field_solutions as mean_field_solutions
from .methods.measured import MeasurementPlan as MeasurementPlan
from .methods.measured.preparation import GibbsCircuit as GibbsCircuit
from .methods.measured.preparation import train_gibbs_circuit as train_gibbs_circuit
from .methods.registry import *
from .studies import Comparison as Comparison
from .studies import Scan as Scan
from .studies import compare as compare
from .studies import temperature_scan as temperature_scan
from .studies.sweeps import SweepTable as SweepTable
from .studies.sweeps import sweep as sweep

"""Methods that run circuits, in Aer or on a device. Aer is imported only when one runs."""

from .aer_density import AerDensityMatrix
from .measured import Measured
from .plan import MeasurementPlan

__all__ = ["AerDensityMatrix", "Measured", "MeasurementPlan"]

"""The cases of features.py, by name. Each module here adds its own."""

from . import building, circuits, classical, geometry, gradients, learning, methods, studies
from .case import CASES, Case, Inputs, Race

# The public names that have no case, with the reason.
UNTIMED = {
    "an error": ("ConvergenceError", "TooLargeError", "UnsupportedError"),
    "a protocol or options": ("Method", "Options"),
    "a result, timed with the call that returns it": (
        *("Comparison", "Estimate", "Fit", "GibbsCircuit", "MeasurementPlan", "OrderMoments"),
        *("Scan", "Score", "SweepTable"),
    ),
}

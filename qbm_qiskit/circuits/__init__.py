"""The `GibbsState` gate, and the circuits that the transpiler turns it into."""

from .gate import GibbsState, read_gate
from .mixture import thermal_circuits
from .purification import DEFAULT_FIDELITY, exact_purification, shallow_purification

"""Sums and samples for Z strings in transverse fields, with some qubits pinned to data."""

from .bit_chains import BitChains, string_sums
from .machine import Machine, Wiring
from .marginals import Sums, can_list, draw_bits, log_sums, mean_spins
from .worldlines import Worldlines

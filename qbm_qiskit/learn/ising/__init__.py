"""Sums and samples for Z strings in transverse fields, with some qubits pinned to data."""

from .annealing import Annealable, Sums, anneal_freely
from .bit_chains import BitChains, string_sums
from .machine import Machine, Wiring
from .marginals import can_list, draw_bits, log_sums, mean_spins
from .worldlines import Worldlines

__all__ = [
    "Annealable",
    "BitChains",
    "Machine",
    "Sums",
    "Wiring",
    "Worldlines",
    "anneal_freely",
    "can_list",
    "draw_bits",
    "log_sums",
    "mean_spins",
    "string_sums",
]

"""Reading and writing files."""

from .atomic import PathLike, also_write, replacing, require_writable
from .hamiltonians import read_hamiltonian
from .storage import load, save, stored_as

__all__ = [
    "PathLike",
    "also_write",
    "load",
    "read_hamiltonian",
    "replacing",
    "require_writable",
    "save",
    "stored_as",
]

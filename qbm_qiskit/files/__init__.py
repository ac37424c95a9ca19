"""Reading and writing files."""

from .atomic import PathLike, also_write, replacing, require_folder, require_writable
from .hamiltonians import read_hamiltonian
from .number_lists import FORMATS
from .storage import load, save, stored_as

__all__ = [
    "FORMATS",
    "PathLike",
    "also_write",
    "load",
    "read_hamiltonian",
    "replacing",
    "require_folder",
    "require_writable",
    "save",
    "stored_as",
]

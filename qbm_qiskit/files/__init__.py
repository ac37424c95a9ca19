"""Reading and writing files."""

from .atomic import PathLike, replacing, require_writable
from .hamiltonians import read_hamiltonian

__all__ = ["PathLike", "read_hamiltonian", "replacing", "require_writable"]

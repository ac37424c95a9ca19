"""Reading and writing files."""

from .atomic import PathLike, also_write, replacing, require_folder, require_writable
from .edges import FORMATS
from .hamiltonians import read_hamiltonian
from .storage import load, observables_of_format_2, save, stored_as

"""Many solves together: comparisons, temperature scans and sweeps."""

from .comparing import DEFAULT_METHODS, compare
from .comparison import Comparison
from .plots import picture_format, save_figure
from .scan import Scan
from .scanning import MAX_TEMPERATURES, read_betas, temperature_scan
from .tables import printable

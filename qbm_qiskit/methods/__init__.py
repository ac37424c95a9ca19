"""Every method, each in a folder of its own, and the functions that run any of them."""

from .auto import Auto as Auto
from .dispatch import METHOD_NAMES as METHOD_NAMES
from .dispatch import MethodLike as MethodLike
from .dispatch import as_method as as_method
from .dispatch import named_methods as named_methods
from .dispatch import solve as solve
from .response import pair_correlations as pair_correlations
from .response import susceptibility as susceptibility

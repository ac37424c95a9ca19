"""Linear response by any method. Every derivative of a mean is a Kubo-Mori covariance."""

from .differences import ALLOWED_SHARE
from .eigenbasis import suits_an_eigenbasis
from .solution import Covarying, Response, Solution, require_converged
from .susceptibilities import pair_correlations, susceptibility

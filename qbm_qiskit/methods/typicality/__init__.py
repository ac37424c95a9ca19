"""True values with error bars, from random vectors."""

from .method import Typicality

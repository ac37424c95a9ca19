"""Thermal tensor networks."""

from .method import TensorNetwork

__all__ = ["TensorNetwork"]

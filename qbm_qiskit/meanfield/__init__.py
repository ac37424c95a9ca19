"""Mean field, and Plefka's corrections to it."""

from .methods import MeanField, Plefka, mean_field_solutions

__all__ = ["MeanField", "Plefka", "mean_field_solutions"]

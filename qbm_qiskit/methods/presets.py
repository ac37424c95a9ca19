"""The instances of the registered methods."""

from __future__ import annotations

from typing import cast

from ..core import BuiltInMethod
from . import registry


def registered_methods() -> list[BuiltInMethod]:
    """Return the presets of every class in the registry."""
    classes = [value for value in vars(registry).values() if isinstance(value, type)]
    return [method for each in classes for method in cast(type[BuiltInMethod], each).presets()]

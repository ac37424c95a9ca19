"""What a method is: options, and a `solve` that turns a model into an estimate."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Protocol

from .estimate import Estimate
from .model import QBM, require_model


class Method(Protocol):
    """Anything with this one function is a method.

    Two more attributes are used where present: `name`, and `cost(model)`, the predicted seconds.
    """

    def solve(self, model: QBM) -> Estimate:
        """Return the model's thermal expectations."""
        ...


class BuiltInMethod(ABC):
    """The argument check, naming and timing that the built-in methods share."""

    @property
    @abstractmethod
    def name(self) -> str:
        """The method's name in tables and on the command line."""

    @abstractmethod
    def _solve(self, model: QBM) -> Estimate: ...

    def solve(self, model: QBM) -> Estimate:
        """Return the model's thermal expectations."""
        require_model(model)
        start = time.perf_counter()
        estimate = self._solve(model)
        return replace(estimate, method=self.name, seconds=time.perf_counter() - start)


def method_name(method: Method) -> str:
    """Return the method's `name`, or failing that the name of its class."""
    return str(getattr(method, "name", type(method).__name__))

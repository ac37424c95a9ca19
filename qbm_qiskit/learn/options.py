"""The options that every learning function takes as keywords."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._runtime import checks
from ..core import QBM, Method


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to train.

    Attributes:
        method: Supplies the model's expectations. The default is `Exact` where that is quick, and
            otherwise `Clusters` of growing size.
        optimizer: "lbfgs", "adam" or "natural". The default is Adam for a noisy method, and
            otherwise L-BFGS.
        l1: Adds this times sum |theta| to the loss.
        l2: Adds this times sum theta^2 / 2. The default is the least that keeps the model finite.
        max_steps: The most steps. The default is 1,000, or 150 for Adam.
        tolerance: Training has converged when no entry of the gradient is above this.
        learning_rate: Adam's first step size, which then decays.
        initial: A model or a fit to start from, in place of the closed-form start.
        callback: Called with the step, the model and the loss. Returning True stops the training.
        seed: Seeds the start and a noisy method.
    """

    method: Method | str | None = None
    optimizer: str | None = None
    l1: float = 0.0
    l2: float | None = None
    max_steps: int | None = None
    tolerance: float = 1e-7
    learning_rate: float = 0.08
    initial: Any = None
    callback: Callable[[int, QBM, float], Any] | None = None
    seed: int | None = 0

    def __post_init__(self) -> None:
        checks.choice("optimizer", self.optimizer, (None, "lbfgs", "adam", "natural"))
        checks.non_negative("l1", self.l1)
        checks.non_negative("l2", self.l2 or 0)
        checks.integer("max_steps", self.max_steps or 0)
        checks.positive("tolerance", self.tolerance)
        checks.positive("learning_rate", self.learning_rate)
        checks.seed(self.seed)
        if self.l1 and self.optimizer == "natural":
            raise ValueError('an l1 penalty needs the optimizer "lbfgs" or "adam"')

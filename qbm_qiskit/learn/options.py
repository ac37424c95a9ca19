"""The options that every learning function takes as keywords."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from .._runtime import checks
from ..core import QBM, Method, QiskitOperator
from .fit import Fit


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to train. Every learning function takes these as keywords.

    With theta for the trained coefficients of K, the penalised loss is

        loss + l1 sum |theta| + l2 sum theta^2 / 2

    Attributes:
        method: Supplies the model's expectations. The default is `Exact` where that is quick, and
            otherwise `Auto`. Bit strings need none.
        optimizer: "lbfgs", "adam", or "natural" for the natural gradient. The default is Adam for a
            noisy method or for minibatches, Newton's method with `Auto`, and otherwise L-BFGS.
        l1: The strength of the L1 penalty, which sets weak coefficients to zero.
        l2: The strength of the L2 penalty. The default is 0 for expectations and states, and for
            shots it is 1 / sqrt(the shots that measure the term). For bit strings it is 1e-5 in
            exact training, 1e-4 for the embedding, and c / rows for minibatches. There c is 0.1
            for a field and 3 for a coupling to a hidden qubit, and for a coupling of two visible
            qubits it is the larger of their numbers of such couplings. If no finite model fits the
            data, the default is raised until no coefficient passes 25.
        max_steps: The most steps. The default is 1,000, or 150 for Adam and 40 for Newton's
            method. With minibatches it is 30, and a step is 100 updates.
        tolerance: Training has converged when no entry of the gradient is above this.
        learning_rate: Adam's first step size, which then decays. The default is 0.08, or at most
            0.02 for minibatches.
        fixed: A part of K that is not trained: an operator, which is -beta times an energy, or the
            K of a model or a fit. Its Paulis are left out of the default terms. Terms that you
            name are trained on top of it.
        initial: A model or a fit to start from, in place of a guess from the data. Each of its
            terms must be trained or fixed.
        callback: Called with the step, the model and the loss. Returning True stops the training.
        seed: Seeds the start and a noisy method.

    Raises:
        ValueError: If an option is out of range, or `l1` is combined with "natural".
    """

    method: Method | str | None = None
    optimizer: str | None = None
    l1: float = 0.0
    l2: float | None = None
    max_steps: int | None = None
    tolerance: float = 1e-7
    learning_rate: float | None = None
    fixed: QiskitOperator | str | QBM | Fit | None = None
    initial: QBM | Fit | None = None
    callback: Callable[[int, QBM, float], object] | None = None
    seed: int | None = 0

    @classmethod
    def read(cls, keywords: Mapping[str, Any]) -> Options:
        """Check a learning function's further keywords.

        Args:
            keywords: The options, by name.
        """
        names = [option.name for option in fields(cls)]
        if unknown := sorted(keywords.keys() - set(names)):
            raise TypeError(
                f"there is no option {unknown[0]!r}; the options are {', '.join(names)}"
            )
        return cls(**keywords)

    def __post_init__(self) -> None:
        checks.choice("optimizer", self.optimizer, (None, "lbfgs", "adam", "natural"))
        checks.non_negative("l1", self.l1)
        checks.non_negative("l2", self.l2 or 0)
        if self.max_steps is not None:
            checks.integer("max_steps", self.max_steps)
        checks.positive("tolerance", self.tolerance)
        if self.learning_rate is not None:
            checks.positive("learning_rate", self.learning_rate)
        checks.seed(self.seed)
        if self.l1 and self.optimizer == "natural":
            raise ValueError('an l1 penalty needs the optimizer "lbfgs" or "adam"')

"""The training loop that every learning function shares."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from .._runtime import Array, ConvergenceError, progress
from . import optimizers
from .family import Family
from .fit import Fit
from .model_side import ModelSide, default_methods
from .optimizers import Smooth, Stop
from .options import Options

# Past this, states differ by exp(-50), which no data can tell.
_LARGEST_PARAMETER = 25.0
_EXTRA_PENALTIES = (0, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1, 1)
_SETTLED = 5e-4


@dataclass(frozen=True)
class Task:
    """What to minimise: psi(theta) - gain(theta), or gain alone if `needs_psi` is False.

    Attributes:
        family: The models.
        starts: Values to start from. The one with the lowest loss is taken.
        gain: The data's side of the loss, with its gradient.
        validation: The same for held-out data.
        l2: The default penalty, for all terms or for each.
        needs_psi: Whether a method has to supply psi and its gradient.
        least_gain: L-BFGS stops once a step gains less than this fraction of the loss.
    """

    family: Family
    starts: list[Array]
    gain: Smooth
    validation: Smooth | None = None
    l2: Array | float = 0.0
    needs_psi: bool = True
    least_gain: float = 0.0


class _Interrupt(Exception):
    def __init__(self, stop: Stop | None) -> None:
        self.stop = stop


class _Run:
    def __init__(self, task: Task, options: Options) -> None:
        self.task = task
        self.options = options
        self.model_side: ModelSide | None = None
        self.ridge = np.broadcast_to(
            task.l2 if options.l2 is None else options.l2, len(task.family.terms)
        )
        self.history: dict[str, list[float]] = {"loss": [], "gradient": []}
        self.values = task.starts[0]
        self.limit = math.inf
        self._outside = 0
        self._ticks = progress(count(), "training")
        self._cache: tuple[Array, float, Array] | None = None

    def use(self, model_side: ModelSide | None) -> None:
        self.model_side = model_side
        self._cache = None

    def _psi(self, values: Array) -> tuple[float, Array]:
        if self.model_side is None:
            return 0.0, np.zeros_like(values)
        if self._cache is None or not np.array_equal(self._cache[0], values):
            self._cache = (values, *self.model_side(values))
        return self._cache[1:]

    def smooth(self, values: Array) -> tuple[float, Array]:
        if np.abs(values).max() > 100 * self.limit:
            raise _Interrupt(None)  # A line search has found no bottom.
        psi, eta = self._psi(values)
        gain, targets = self.task.gain(values)
        return psi - gain + float(self.ridge @ values**2) / 2, eta - targets + self.ridge * values

    def begin(self, starts: list[Array]) -> None:
        """Record the best start at which the method works."""
        tried = []
        failure = None
        for values in starts:
            try:
                tried.append((values, *self.smooth(values)))
            except ConvergenceError as error:
                failure = error
        if not tried:
            assert failure is not None
            raise failure
        self.record(
            *min(tried, key=lambda item: np.abs(item[2]).max() if math.isnan(item[1]) else item[1])
        )

    def record(self, values: Array, loss: float, gradient: Array) -> None:
        options = self.options
        task = self.task
        # One long step may overshoot and come back.
        self._outside = self._outside + 1 if np.abs(values).max() > self.limit else 0
        if self._outside > 3:
            raise _Interrupt(None)
        next(self._ticks)
        self.values = values
        loss += options.l1 * np.abs(values).sum()
        self.history["loss"].append(loss)
        self.history["gradient"].append(
            np.abs(optimizers.steepest(values, gradient, options.l1)).max()
        )
        if task.validation is not None:
            self.history.setdefault("validation", []).append(
                self._psi(values)[0] - task.validation(values)[0]
            )
        step = len(self.history["loss"]) - 1
        if (
            options.callback is not None
            and options.callback(step, task.family.model(values), loss) is True
        ):
            raise _Interrupt(Stop("the callback asked to stop", False))

    def descend(self, tolerance: float) -> Stop:
        options = self.options
        noise = self.model_side.noise if self.model_side else None
        noisy = noise is not None or math.isnan(self.history["loss"][-1])
        optimizer = options.optimizer or ("adam" if noisy else "lbfgs")
        if optimizer == "lbfgs" and math.isnan(self.history["loss"][-1]):
            raise ValueError('this method gives no log partition, so use the optimizer "adam"')
        usual = 150 if optimizer == "adam" else 1000
        steps = usual if options.max_steps is None else options.max_steps
        steps -= len(self.history["loss"]) - 1
        if steps <= 0:
            return optimizers.OUT_OF_STEPS
        arguments = self.smooth, self.values, self.record
        if optimizer == "adam":
            return optimizers.adam(
                *arguments,
                options.l1,
                steps,
                max(tolerance, 3 * (noise or 1e-3)),
                options.learning_rate,
            )
        if optimizer == "natural":
            inverse = partial(self.task.family.inverse_metric, ridge=self.ridge)
            return optimizers.natural(*arguments, inverse, steps, tolerance)
        return optimizers.lbfgs(*arguments, options.l1, steps, tolerance, self.task.least_gain)

    def descend_finitely(self, tolerance: float) -> Stop:
        """Raise the default penalty for as long as the parameters run away."""
        base = self.ridge
        start = self.values
        done = len(self.history["loss"])
        for extra in _EXTRA_PENALTIES:
            guarded = self.options.l2 is None and extra < _EXTRA_PENALTIES[-1]
            self.limit = max(_LARGEST_PARAMETER, 2 * np.abs(start).max()) if guarded else math.inf
            self.ridge = base + extra
            self.values = start
            self._outside = 0
            try:
                stop = self.descend(tolerance)
                if not self._outside:
                    break
            except _Interrupt as interrupt:
                if interrupt.stop is not None:
                    raise
            self.history = {name: values[:done] for name, values in self.history.items()}
        note = f", with l2 raised by {extra:g} because no finite model fits the data"
        return stop._replace(reason=stop.reason + note) if extra else stop


def train(task: Task, options: Options) -> tuple[Fit, Array]:
    """Minimise the task's loss. Return the fit, and the L2 penalty of each term."""
    family = task.family
    run = _Run(task, options)
    methods: list[Any] = [options.method]
    if task.needs_psi and options.method is None:
        methods = default_methods(family)
    starts = task.starts if options.initial is None else [family.values_of(options.initial)]
    try:
        for stage, method in enumerate(methods):
            run.use(None if method is None else ModelSide(family, method, options.seed))
            if stage == 0:
                run.begin(starts)
            # An approximation is not worth converging far past its own error.
            before = run.values
            rough = 0 if len(methods) == 1 else 2e-6 if stage else 1e-3
            stop = run.descend_finitely(max(options.tolerance, rough))
            if stage > 1 and np.abs(run.values - before).max() < _SETTLED:
                break
        if len(methods) > 1:
            change = np.abs(run.values - before).max()
            stop = stop._replace(
                reason=f"{stop.reason}; {method.name}({method.size}) "
                f"last moved a parameter by {change:.1e}"
            )
    except _Interrupt as interrupt:
        assert interrupt.stop is not None
        stop = interrupt.stop
    except ConvergenceError as error:
        if not run.history["loss"]:
            raise
        stop = Stop(f"the method failed: {error}", False)
    history = {name: np.array(values) for name, values in run.history.items()}
    fit = Fit(
        family.model(run.values),
        family.labels(),
        run.values,
        history,
        *stop,
        float(run.ridge.max()),
    )
    return fit, run.ridge

"""The training loop that every learning function shares."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._runtime import Array, ConvergenceError
from . import optimizers
from .curvature import inverse_curvature
from .family import Family
from .fit import Fit
from .history import CALLED_OFF, History, StoppedByCallback
from .model_side import ModelSide
from .newton import ROUGH_ACCURACY, Newton
from .optimizers import Smooth, Stop
from .options import Options

# Past this, states differ by exp(-50), which no data can tell.
_LARGEST_PARAMETER = 25.0
_EXTRA_PENALTIES = (0, 1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1, 1)
_ADAM_RATE = 0.08
SCREENING_STEPS = 100
_USUAL_STEPS = {"adam": 150, "newton": 40}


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
        blur: The noise of the data's expectations.
        fails_when_cold: Whether `gain` refuses a cold model, so that getting stuck means a runaway.
    """

    family: Family
    starts: list[Array]
    gain: Smooth
    validation: Smooth | None = None
    l2: Array | float = 0.0
    needs_psi: bool = True
    least_gain: float = 0.0
    blur: float = 0.0
    fails_when_cold: bool = False


class _RunawayError(Exception):
    """The parameters grow without bound."""


class _Run:
    def __init__(self, task: Task, options: Options) -> None:
        self.task = task
        self.options = options
        self.model_side = None
        if task.needs_psi:
            self.model_side = ModelSide(task.family, options.method, options.seed)
        self.ridge = np.broadcast_to(
            task.l2 if options.l2 is None else float(options.l2), len(task.family)
        )
        self.history = History(task.family, options)
        self.limit = math.inf
        self._outside = 0
        self._cache: tuple[Array, float, Array] | None = None

    @property
    def is_newton(self) -> bool:
        """Whether each step is so costly that it pays to build the metric."""
        is_open = self.options.optimizer in (None, "natural") and not self.options.l1
        return is_open and self.model_side is not None and self.model_side.is_adjustable

    def _psi(self, values: Array) -> tuple[float, Array]:
        if self.model_side is None:
            return 0.0, np.zeros_like(values)
        if self._cache is None or not np.array_equal(self._cache[0], values):
            self._cache = (values, *self.model_side(values))
        return self._cache[1:]

    def smooth(self, values: Array) -> tuple[float, Array]:
        if np.abs(values).max() > 100 * self.limit:
            raise _RunawayError  # A line search has found no bottom.
        psi, eta = self._psi(values)
        gain, targets = self.task.gain(values)
        return psi - gain + float(self.ridge @ values**2) / 2, eta - targets + self.ridge * values

    def begin(self, starts: list[Array]) -> None:
        """Record the best start at which the method works."""
        tried = []
        failure = None
        if self.model_side is not None and self.is_newton:
            self.model_side.accuracy = ROUGH_ACCURACY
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
        # One long step may overshoot and come back.
        self._outside = self._outside + 1 if np.abs(values).max() > self.limit else 0
        if self._outside > 3:
            raise _RunawayError
        held_out = None
        if self.task.validation is not None:
            held_out = self._psi(values)[0] - self.task.validation(values)[0]
        self.history.add(values, loss, gradient, held_out, self._loss_error(values))

    def _loss_error(self, values: Array) -> float:
        side = self.model_side
        if side is None or side.last is None or not (side.noise or side.is_adjustable):
            return 0.0
        last = side.last
        errors = last.other_standard_errors if last.is_measured else last.other_errors
        return float((errors.get("log_partition") or 0) + side.error * np.abs(values).sum())

    def descend(self) -> Stop:
        options = self.options
        side = self.model_side
        noise = side.noise if side else None
        has_loss = not math.isnan(self.history.losses[-1])
        optimizer = options.optimizer or ("lbfgs" if noise is None and has_loss else "adam")
        optimizer = "newton" if self.is_newton else optimizer
        if optimizer == "lbfgs" and not has_loss:
            raise ValueError('this method gives no log partition, so use the optimizer "adam"')
        steps = (
            _USUAL_STEPS.get(optimizer, 1000) if options.max_steps is None else options.max_steps
        )
        if steps == 0:
            return optimizers.OUT_OF_STEPS
        start = self.history.last
        tolerance = options.tolerance
        if side is not None and optimizer == "newton":
            newton = Newton(self.task.family, side, self.smooth, self.ridge)
            return newton.descend(start, self.record, steps, tolerance, self.task.blur)
        if side is not None and side.is_adjustable:
            tolerance = max(tolerance, side.accuracy)
        arguments = self.smooth, start, self.record
        if optimizer == "adam":
            tolerance = max(tolerance, 3 * (noise or 1e-3), 3 * self.task.blur)
            rate = options.learning_rate or _ADAM_RATE
            return optimizers.adam(*arguments, options.l1, steps, tolerance, rate)
        if optimizer == "natural":
            inverse = partial(inverse_curvature, self.task.family, ridge=self.ridge)
            return optimizers.natural(*arguments, inverse, steps, tolerance)
        return optimizers.lbfgs(*arguments, options.l1, steps, tolerance, self.task.least_gain)

    def descend_finitely(self) -> Stop:
        """Raise the default penalty for as long as the parameters run away."""
        base = self.ridge
        start = self.history.last
        for extra in _EXTRA_PENALTIES:
            guarded = self.options.l2 is None and extra < _EXTRA_PENALTIES[-1]
            self.limit = max(_LARGEST_PARAMETER, 2 * np.abs(start).max()) if guarded else math.inf
            self.ridge = base + extra
            self._outside = 0
            with suppress(_RunawayError):
                if extra:
                    self.history = History(self.task.family, self.options)
                    self.begin([start])
                stop = self.descend()
                is_too_cold = guarded and self.task.fails_when_cold and stop == optimizers.STUCK
                if not (self._outside or is_too_cold):
                    break
        note = f", with l2 raised by {extra:g} because no finite model fits the data"
        return stop._replace(reason=stop.reason + note) if extra else stop


def screened(task: Task, options: Options) -> Task:
    """Give each of several starts a few steps, since hidden qubits bring poor minima."""
    if len(task.starts) == 1 or options.initial is not None or options.max_steps is not None:
        return replace(task, starts=task.starts[:1])
    brief = replace(options, max_steps=SCREENING_STEPS, callback=None, optimizer=None)
    tried = [train(replace(task, starts=[s], validation=None), brief)[0] for s in task.starts]
    return replace(task, starts=[fit.coefficients for fit in tried])


def train(task: Task, options: Options) -> tuple[Fit, Array, Array]:
    """Minimise the task's loss. Return the fit, each term's L2 penalty, and the loss's gradient.

    That gradient leaves out the penalties.
    """
    run = _Run(task, options)
    initial = options.initial
    try:
        run.begin(task.starts if initial is None else [task.family.values_of(initial)])
        stop = run.descend_finitely()
    except StoppedByCallback:
        stop = CALLED_OFF
    except ConvergenceError as error:
        if not run.history.losses:
            raise
        stop = Stop(f"the method failed: {error}", False)
    history = run.history
    gradient = history.best_gradient - run.ridge * history.best
    return history.fit(stop, float(run.ridge.max())), run.ridge, gradient

"""What a method is, and the small protocols for what it can do beyond `solve`.

A method has a capability by having its function. It need not inherit from anything.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any, ClassVar, Protocol, Self, TypeAlias, runtime_checkable

from .._runtime import Array, Refusal, checks
from .estimate import Curve, Estimate, require_held
from .held import with_held
from .model import QBM, require_model, require_two_local
from .request import Request
from .result import Result, Results

# Takes small extra fields to the change in m, and to its error if the method knows one.
Responder: TypeAlias = Callable[[Array], Array | tuple[Array, Array | None]]
_POSITIVE_OPTIONS = "budget", "error", "max_error", "tolerance"


@runtime_checkable
class Method(Protocol):
    """Anything with a `solve(model)` that returns an `Estimate` is a method.

    It may also have a `name`, and a `cost(model)` that predicts its seconds. A method that reads
    `model.h` and `model.w` must also read `model.long_terms`, or raise `UnsupportedError`.
    """

    def solve(self, model: QBM) -> Estimate:
        """Return the model's thermal expectations."""
        ...


@runtime_checkable
class Costed(Protocol):
    """A method that predicts its work."""

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes, or raise the reason why it would refuse."""
        ...


@runtime_checkable
class Observing(Protocol):
    """A method that measures observables beyond the model's own terms."""

    def observe(self, model: QBM, observables: Request) -> Estimate:
        """Do as `solve`, and fill in `Estimate.observables` with their errors."""
        ...


@runtime_checkable
class Scanning(Protocol):
    """A method that shares work between temperatures."""

    def scan(self, model: QBM, betas: Sequence[float], observables: Request) -> Curve:
        """Do as `observe` at these betas, which rise and are above 0."""
        ...


@runtime_checkable
class ExactlyScanning(Scanning, Protocol):
    """A method whose scan may be so accurate that no result depends on the other temperatures."""

    def scans_exactly(self, model: QBM, observables: Request) -> bool:
        """Tell whether a scan down to this model shares its work and gives what `solve` does."""
        ...


@runtime_checkable
class WarmStarting(Protocol):
    """A method that can follow one branch from a given start."""

    def starting_from(self, estimate: Estimate) -> Method:
        """Return the same method, set to continue from this estimate."""
        ...


@runtime_checkable
class Responding(Protocol):
    """A method that has its own linear response."""

    def responder(self, model: QBM) -> tuple[Array, Responder] | None:
        """Return m and the map from small extra fields to the change in m, or None to decline."""
        ...


class BuiltInMethod(ABC):
    """The checks, naming and timing that the built-in methods share."""

    # A method that leaves this False never sees a long term, and so cannot drop one.
    takes_long_terms: ClassVar[bool] = False

    def __post_init__(self: Any) -> None:
        """Check the options that mean the same in every method."""
        checks.seed(getattr(self, "seed", None))
        for option in fields(self):
            value = getattr(self, option.name)
            is_unset = value is None and option.default is None
            if option.name in _POSITIVE_OPTIONS and not is_unset:
                checks.positive(option.name, value)

    @property
    @abstractmethod
    def name(self) -> str:
        """The method's name in tables and on the command line."""

    @classmethod
    def presets(cls) -> Sequence[Self]:
        """Return the instances that can be asked for by name."""
        return [cls()]

    @abstractmethod
    def result(self, model: QBM, request: Request) -> Result:
        """Do the work, for a model that the method takes."""

    def require_applicable(self, model: QBM) -> None:
        """Raise unless this is a model with terms that the method takes."""
        require_model(model)
        if not self.takes_long_terms:
            require_two_local(model, self.name, "use Auto, Exact, TensorNetwork or Plefka(order=2)")

    def solve(self, model: QBM) -> Estimate:
        """Return the model's thermal expectations.

        Raises:
            UnsupportedError: The method does not apply to this model.
            TooLargeError: The job would not fit in memory, or in the method's budget.
            ConvergenceError: The method reached no answer that it can trust.
        """
        require_model(model)
        return self.observe(model, Request.read(None, model.num_qubits))

    def observe(self, model: QBM, observables: Request) -> Estimate:
        """Do as `solve`, and give the observables too. Users call `qq.solve` for this."""
        self.require_applicable(model)
        start = time.perf_counter()
        result = self.result(model, observables)
        return result.estimate(observables, method=self.name, seconds=time.perf_counter() - start)


class OwnTermsMethod(BuiltInMethod):
    """A built-in method that gives only the means of the model's own terms."""

    @abstractmethod
    def _solve(self, model: QBM) -> Result: ...

    def result(self, model: QBM, request: Request) -> Result:
        if request:
            require_held(model.layout, request.strings)
        return with_held(self._solve(model), request)


class ScanningMethod(BuiltInMethod):
    """A built-in method that passes through hotter temperatures on its way to a model's own."""

    @abstractmethod
    def results(self, model: QBM, hotter: Sequence[float], request: Request) -> Results:
        """Return the results at these rising betas, and last at the model's."""

    def result(self, model: QBM, request: Request) -> Result:
        (result,) = self.results(model, (), request)
        if isinstance(result, Refusal):
            raise result
        return result

    def scan(self, model: QBM, betas: Sequence[float], observables: Request) -> Curve:
        """Do as `observe` at rising betas above 0. Users call `qq.temperature_scan` for this."""
        self.require_applicable(model)
        start = time.perf_counter()
        results = self.results(model.with_beta(betas[-1]), betas[:-1], observables)
        solved = [beta for beta, r in zip(betas, results, strict=True) if isinstance(r, Result)]
        for refusal in results[list(betas).index(solved[-1]) + 1 :] if solved else ():
            assert isinstance(refusal, Refusal)
            refusal.cause += f", and the lowest temperature in reach was {1 / solved[-1]:.3g}"
        labels = {"method": self.name, "seconds": (time.perf_counter() - start) / len(betas)}
        return [r if isinstance(r, Refusal) else r.estimate(observables, **labels) for r in results]


def method_name(method: Method) -> str:
    """Return the method's `name`, or failing that the name of its class."""
    return str(getattr(method, "name", type(method).__name__))


def reseeded(method: Method, seed: int | None) -> Method:
    """Give this seed to a method that is a dataclass with a `seed`. Any other stays as it is."""
    if seed is None or not is_dataclass(method):
        return method
    if any(option.name == "seed" for option in fields(method)):
        return replace(method, seed=seed)
    return method

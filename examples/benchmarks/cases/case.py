"""What a case is, and what it draws its inputs from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import qbm_qiskit as qq

Work = Callable[[], Any]


def largest_gap(ours: Any, theirs: Any) -> float:
    return float(np.abs(np.asarray(ours) - theirs).max())


@dataclass(frozen=True)
class Race:
    """One job on one input.

    Attributes:
        ours: Does it by this package.
        others: Do it by a peer or a plain script, by name.
        unit: The one other piece of work that it is timed beside if there are no others.
        tolerance: How large the gap may be.
        gap: Takes our answer and another's to their distance.
        their_seconds: Takes the same to the other's time, where its call takes more or less.
    """

    ours: Work
    others: dict[str, Work] = field(default_factory=dict)
    unit: dict[str, Work] = field(default_factory=dict)
    tolerance: float = 1e-8
    gap: Callable[[Any, Any], float] = largest_gap
    their_seconds: Callable[[Any, Any], float] | None = None


class Inputs(NamedTuple):
    """A source of fresh inputs, and a folder for files."""

    rng: np.random.Generator
    folder: Path
    quick: bool

    def has(self, peer: str) -> bool:
        """Tell whether to run a package of the `bench` extra."""
        return not self.quick and find_spec(peer) is not None

    def seed(self) -> int:
        return int(self.rng.integers(2**31))

    def generic(self, graph: Any, beta: float = 1.0) -> qq.QBM:
        return qq.models.random_generic(graph, beta=beta, seed=self.seed())

    def chain(self, length: int, beta: float = 1.0) -> qq.QBM:
        return self.generic(qq.models.chain(length), beta)

    def ising(self, graph: Any, beta: float = 1.0) -> qq.QBM:
        return qq.models.random_transverse_ising(graph, beta=beta, seed=self.seed())

    def bits(self, rows: int, columns: int) -> np.ndarray:
        """Return rows in which each bit mostly repeats the one before it."""
        return np.cumsum(self.rng.random((rows, columns)) < 0.3, axis=1) % 2


class Case(NamedTuple):
    """A feature, its input with {} for the size, three sizes, and the race at any size."""

    feature: str
    input: str
    tiny: int
    small: int
    large: int
    race: Callable[[int, Inputs], Race]


CASES: dict[str, Case] = {}


def case(feature: str, input: str, *sizes: int) -> Callable[[Callable[[int, Inputs], Race]], None]:
    """Add the decorated function to `CASES`, under its name."""

    def add(race: Callable[[int, Inputs], Race]) -> None:
        assert race.__name__ not in CASES, race.__name__
        CASES[race.__name__] = Case(feature, input, *sizes, race)

    return add

"""What a reader of a result should know. Code passes these on, and only their words reach users."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import TypeAlias


class Doubt(Enum):
    """Each value is the wording, in which a figure may stand."""

    BUDGET = "the budget keeps its largest error at {:.1e}"
    BOND = "`bond` keeps its largest error at {:.1e}"
    ROUNDING = "rounding keeps its largest error at {:.1e}"
    GRAPH_LOOPS = "the loops of the graph keep its largest error at {:.1e}"
    LOST_BRANCH = "it may hold only one branch of a broken symmetry, and its errors span the others"
    INTERPOLATED = "interpolated between sampled temperatures"
    NO_RESPONSE_ACROSS = "elimination gives a susceptibility only along the spins' own axes"
    NO_CORRELATIONS = "correlations withheld: the series gives one of {:.3g}"
    NO_ENTROPY = "entropy withheld: the series gives {:.2g}"

    # An expansion with one of these states no error.
    DIVERGING = "its steps do not shrink"
    TOO_FEW_STEPS = "couplings this strong need three steps to show convergence"
    LONG_CORRELATIONS = "correlations reach further than its clusters"
    LONG_LOOPS = "loops longer than its clusters matter"
    SPIN_WAVES = "spin waves longer than its clusters are excited"
    WALLS = "domain walls between its branches are cheap"
    TUNNELLING = "it may tunnel between its branches"
    DROPLETS = "a region larger than its clusters may be reversed"
    FRUSTRATED = "it is frozen in one of many frustrated states"


# Each doubt with its figure, if it has one.
Doubts: TypeAlias = Mapping[Doubt, float | None]


def in_words(doubts: Doubts) -> tuple[str, ...]:
    """Return a note for each doubt."""
    return tuple(doubt.value.format(figure) for doubt, figure in doubts.items())

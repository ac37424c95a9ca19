"""Time every public feature on a small and a large input, and list the worst gaps first.

Each stands beside the fastest installed peer or else a plain script, and their answers have to
agree. Where nothing plain does the job, it stands beside a unit of work. Needs the `bench` extra.
With `--out docs` it rewrites its table in docs/performance.md.
"""

from __future__ import annotations

import sys
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cases import CASES, Case, Inputs, Race
from timing import best_time, parser, publish, table

# Shorter work is repeated for so many seconds, and its best time counts.
PATIENCE = 0.15


class Timing(NamedTuple):
    """The seconds of a feature on one input, and those of the fastest other."""

    ours: float
    other: str
    theirs: float
    is_unit: bool

    @property
    def gain(self) -> float:
        return self.theirs / self.ours


def timed(race: Race, patience: float) -> Timing:
    """Run all sides, and check that they agree."""
    ours, answer = best_time(race.ours, patience)
    seconds = {}
    for name, work in (race.others or race.unit).items():
        seconds[name], theirs = best_time(work, patience)
        if race.others:
            gap = race.gap(answer, theirs)
            assert gap <= race.tolerance, f"the answer of {name} differs by {gap:.2g}"
            if race.their_seconds is not None:
                seconds[name] = race.their_seconds(answer, theirs)
    fastest = min(seconds, key=seconds.get)
    return Timing(ours, fastest, seconds[fastest], is_unit=not race.others)


def timings(case: Case, inputs: Inputs) -> list[Timing]:
    """Return one for each size. Other inputs are run first, so that no time is of compilation."""
    if inputs.quick:
        return [timed(case.race(case.tiny, inputs), 0)]
    timed(case.race(case.small, inputs), 0)
    small = timed(case.race(case.small, inputs), PATIENCE)
    case.race(case.large, inputs).ours()
    return [small, timed(case.race(case.large, inputs), PATIENCE)]


def figures(values: list[float]) -> str:
    return ", ".join(f"{float(f'{value:.2g}'):g}" for value in values)


def row(case: Case, found: list[Timing]) -> list[str]:
    sizes = [case.tiny] if len(found) == 1 else [case.small, case.large]
    others = ", ".join(dict.fromkeys(each.other for each in found))
    gains = figures([each.gain for each in found])
    return [
        case.feature,
        case.input.format(", ".join(map(str, sizes))),
        figures([each.ours for each in found]),
        f"{others} {figures([each.theirs for each in found])}",
        "unit" if found[0].is_unit else gains,
    ]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=0, help="seeds every input")
    arguments.add_argument("--only", nargs="+", choices=CASES, metavar="NAME", help=" ".join(CASES))
    options = arguments.parse_args()
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only or CASES:
            # A feature has the same inputs whichever others are run.
            rng = np.random.default_rng([options.seed, zlib.crc32(name.encode())])
            found = timings(CASES[name], Inputs(rng, Path(folder), options.quick))
            results.append((CASES[name], found))
            print(name, *row(CASES[name], found)[2:], sep=" | ", file=sys.stderr)
    results.sort(key=lambda result: (result[1][0].is_unit, min(each.gain for each in result[1])))
    header = ["feature", "small, large input", "seconds", "beside", "gain"]
    text = table(header, [row(*result) for result in results])
    if not (options.quick or options.only):
        publish(options.out / "performance.md", "features", text)


if __name__ == "__main__":
    main()

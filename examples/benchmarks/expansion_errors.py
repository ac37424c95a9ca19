"""Whether the cluster expansions know their own errors. With --fit, the factors that scale them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from error_models import FAMILIES, large_quantum
from scipy.optimize import minimize

import qbm_qiskit as qq
from qbm_qiskit.methods.clusters.assessment import FACTORS, Assessment
from qbm_qiskit.methods.clusters.errors import Errors
from qbm_qiskit.methods.clusters.estimates import estimate_of
from qbm_qiskit.methods.clusters.ladder import LINKED, PLEFKA, RESUMMED, Ladder

from timing import parser, rms, table


class Case(NamedTuple):
    """One expansion on one model. Each array has a column for m, the correlations, psi and <K>."""

    family: str
    kind: str
    size: int
    distances: np.ndarray
    stated: np.ndarray
    sources: np.ndarray

    @property
    def ratio(self) -> float:
        """The worst true error, as a multiple of the stated one."""
        return float((self.distances / self.stated).max())


def sizes_of(errors: Errors) -> np.ndarray:
    return np.array([rms(each) for each in errors])


def stated_by(estimate: qq.Estimate, beta: float) -> np.ndarray:
    others = estimate.other_errors
    arrays = rms(estimate.error), rms(others["correlations"])
    return np.array([*arrays, others["log_partition"], beta * others["energy"]])


def cases_of(family: str, ladder: Ladder, truth: qq.Estimate) -> Iterator[Case]:
    """Yield each expansion at each size that has a solution and takes about a second or less."""
    beta = ladder.model.beta
    for size, kind in [(2, PLEFKA), *product(range(2, 7), (LINKED, RESUMMED))]:
        if ladder.cost(kind, size) >= 1:
            continue
        try:
            estimate = estimate_of(ladder, kind, size, averaged=True)
        except qq.ConvergenceError:
            continue
        distances = np.array(
            [
                rms(estimate.magnetization, truth.magnetization),
                rms(estimate.correlations, truth.correlations),
                abs(estimate.log_partition - truth.log_partition),
                beta * abs(estimate.energy - truth.energy),
            ]
        )
        # What the truth's own noise could explain is not held against the expansion.
        distances = np.maximum(distances - 3 * stated_by(truth, beta), 0)
        sources = np.array([sizes_of(each) for each in Assessment(ladder, kind, size).sources])
        yield Case(family, kind, size, distances, stated_by(estimate, beta), sources)


def fitted_factors(cases: list[Case], present: np.ndarray) -> np.ndarray:
    """Make the errors as narrow as can be, where too narrow costs 100 times what too wide does."""
    distances = np.array([case.distances for case in cases])
    sources = np.array([case.sources for case in cases])
    fixed = np.maximum([case.stated for case in cases] - present @ sources, 1e-9)

    def loss(logs: np.ndarray) -> float:
        ratios = (distances / (fixed + np.exp(logs) @ sources)).max(axis=1)
        excess = np.log(ratios[ratios > 0] / 2)
        return float(np.mean(np.maximum(100 * excess, -excess)) + 0.01 * logs @ logs)

    bounds = [(np.log(0.3), np.log(10))] * len(present)
    return np.exp(minimize(loss, np.zeros(len(present)), method="Powell", bounds=bounds).x)


def coverage(label: str, cases: list[Case]) -> list[object]:
    ratios = np.array([case.ratio for case in cases])
    shares = (f"{np.mean(ratios <= factor):.1%}" for factor in (1, 2, 4))
    return [
        label,
        len(ratios),
        *shares,
        float(ratios.max()),
        float(1 / np.median(ratios[ratios > 0])),
    ]


def report(cases: list[Case], fit: bool) -> None:
    families = dict.fromkeys(case.family for case in cases)
    rows = [coverage(name, [case for case in cases if case.family == name]) for name in families]
    header = "models", "results", "within 1 error", "2", "4", "worst", "median margin"
    table(header, [*rows, coverage("all", cases)])
    for kind, present in FACTORS.items() if fit else ():
        factors = fitted_factors([case for case in cases if case.kind == kind], np.array(present))
        print(kind, dict(zip(present._fields, factors.round(2).tolist(), strict=True)))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--fit", action="store_true", help="fit on other draws than are tested")
    options = arguments.parse_args()
    rng = np.random.default_rng(0 if options.fit else 1)
    cases: list[Case] = []
    for family in FAMILIES[:1] if options.quick else FAMILIES:
        for model in islice(family(rng), 1 if options.quick else None):
            truth = qq.solve(model, "monte-carlo" if family is large_quantum else "exact")
            ladder = Ladder(model, qq.MeanField(tolerance=1e-11))
            cases += cases_of(family.__name__.replace("_", " "), ladder, truth)
    report(cases, options.fit)


if __name__ == "__main__":
    main()

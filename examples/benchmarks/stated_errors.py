"""Whether each method's stated errors hold, against `Exact` on seeded structured models."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np

import qbm_qiskit as qq
from qbm_qiskit._runtime import or_refusal, single_threaded

from error_models import drawn, large_qubo
from timing import parser, rms, table

# The budgets are small. That leaves the fewest samples and levels for an error to rest on.
METHODS = {
    "clusters": qq.Clusters(4),
    "linked-clusters": qq.LinkedClusters(4),
    "auto, expansions only": qq.Auto(exact=False, max_size=5, budget=3),
    "monte-carlo": qq.MonteCarlo(error=0.01, budget=8),
    "gibbs": qq.GibbsSampler(),
    "tensor-network": qq.TensorNetwork(budget=4),
    "typicality": qq.Typicality(error=0.01, budget=3),
    "aer": qq.AerDensityMatrix(budget=1.5),
}
OBSERVING = "monte-carlo", "gibbs", "tensor-network", "typicality"
FIELDS = "magnetization", "correlations", "energy", "log_partition", "entropy", "heat_capacity"
# A smaller distance is an exact zero, or the rounding of `Exact` itself.
ZERO = 1e-9
# For each quantity, its distances from the truth and its stated errors.
Distances = dict[str, tuple[np.ndarray, np.ndarray]]


class Score(NamedTuple):
    """One method on many models. A margin is the stated error over the true one."""

    in_class: int
    answered: int
    past_four: int
    worst: float
    entries_within_five: float
    margin: float
    margin_of_means: float


def turned(model: qq.QBM, truth: qq.Estimate, turns: np.ndarray) -> tuple[qq.QBM, qq.Estimate]:
    """Rotate each qubit of a model and of its true values."""
    first, second = turns[model.edges.T]
    offset, h, edges, w = model.per_beta
    on_sites = partial(np.einsum, "ist,it->is", turns)
    disguised = qq.QBM(on_sites(h), edges, first @ w @ second.mT, offset).with_beta(model.beta)
    pairs = first @ truth.correlations @ second.mT
    return disguised, replace(
        truth, magnetization=on_sites(truth.magnetization), correlations=pairs
    )


def quantities(estimate: qq.Estimate, truth: qq.Estimate) -> Iterator[tuple[str, ...]]:
    errors = {"magnetization": estimate.error, **estimate.other_errors}
    for name in FIELDS:
        yield name, getattr(estimate, name), getattr(truth, name), errors.get(name)
    if estimate.observables:
        found, true, stated = estimate.observables, truth.observables, errors["observables"]
        yield "pairs", found["pairs"], true["pairs"], stated["pairs"]
        for name in vars(found["order"]):
            yield name, *(getattr(each["order"], name) for each in (found, true, stated))


def attempts(
    number: int, names: Sequence[str], seed: int, most: int
) -> dict[str, Distances | None]:
    """Try some methods on one model. Those that do not apply are left out."""
    _, model, turns = drawn(number, seed, most)
    weights = (1 if number % 2 else -1) ** np.arange(model.num_qubits)
    wanted = {"order": qq.OrderParameter("Z", weights), "pairs": qq.Correlations()}
    wanted = wanted if number % 3 == 0 else None
    results = {}
    with single_threaded():
        truth = qq.solve(model, "exact", wanted)
        if turns is not None:
            model, truth = turned(model, truth, turns)
        for name in names:
            found = or_refusal(
                qq.solve, model, METHODS[name], wanted if name in OBSERVING else None
            )
            if isinstance(found, qq.Estimate) and found.error is not None:
                results[name] = {
                    quantity: (np.abs(np.subtract(value, true)), np.asarray(error))
                    for quantity, value, true, error in quantities(found, truth)
                    if value is not None and true is not None
                }
            elif not isinstance(found, qq.UnsupportedError):
                results[name] = None
    return results


def score(results: list[Distances | None]) -> Score:
    answers = [each for each in results if each is not None]
    rows = [(name, *pair) for each in answers for name, pair in each.items()]
    worst = [max(rms(d) / (rms(e) + ZERO / 100) for d, e in each.values()) for each in answers]
    within = np.concatenate([np.ravel(d <= 5 * e + ZERO / 100) for _, d, e in rows] or [[1]])
    margins = [(name, rms(e) / rms(d)) for name, d, e in rows if rms(d) > ZERO]
    return Score(
        len(results),
        len(answers),
        sum(each > 4 for each in worst),
        max(worst, default=0.0),
        float(within.mean()),
        float(np.median([margin for _, margin in margins] or [np.nan])),
        float(np.median([margin for name, margin in margins if name in FIELDS[:2]] or [np.nan])),
    )


def scores(found: list[dict[str, Distances | None]], names: Sequence[str]) -> dict[str, Score]:
    return {name: score([each[name] for each in found if name in each]) for name in names}


def qubo_row(number: int, seed: int) -> list[object]:
    model, energy, psi = large_qubo(number, seed)
    with single_threaded():
        found = or_refusal(qq.solve, model)
    if not isinstance(found, qq.Estimate):
        return [model.num_qubits, model.beta, "refused", "-", "-"]
    errors = found.other_errors
    ratios = (
        (found.energy - energy) / errors["energy"],
        (found.log_partition - psi) / errors["log_partition"],
    )
    return [model.num_qubits, model.beta, found.details["chosen"], *ratios]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--count", type=int, default=1000, help="the small models")
    arguments.add_argument("--qubos", type=int, default=20, help="the large ones")
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = arguments.parse_args()
    work = partial(
        attempts, names=options.methods, seed=options.seed, most=7 if options.quick else 14
    )
    if options.quick:
        found, rows = [work(1)], []
    else:
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            found = list(pool.map(work, range(options.count)))
            rows = list(pool.map(partial(qubo_row, seed=options.seed), range(options.qubos)))
    lines = [
        [name, *each[:4], f"{each.entries_within_five:.3%}", *each[5:]]
        for name, each in scores(found, options.methods).items()
    ]
    table(["method", *(field.replace("_", " ") for field in Score._fields)], lines)
    table(["bits", "beta", "chosen", "energy off, in errors", "psi off, in errors"], rows)


if __name__ == "__main__":
    main()

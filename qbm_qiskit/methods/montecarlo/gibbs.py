"""Gibbs sampling with parallel tempering, for models of Z terms only."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._runtime import (
    Array,
    ConvergenceError,
    checks,
    gibbs_sweep_seconds,
    progress,
    require_budget,
    require_memory,
)
from ...core import QBM, BuiltInMethod, Estimate, colors, coupled_edges, require_classical

_MOST_TEMPERATURES = 24
# The largest share of a quantity's variance that may lie between chains that have mixed.
_MIXED = 0.25


def temperature_ladder(model: QBM) -> Array:
    """Return factors of K from 1 down to where single flips surely mix."""
    w = model.w[:, 2, 2]
    pull = np.bincount(model.edges.ravel(), np.repeat(np.abs(w), 2), model.num_qubits).max()
    if pull <= 1:
        return np.ones(1)
    # Neighbouring temperatures swap if they differ by about one over the spread of K.
    spread = min(math.sqrt(np.sum(w**2)), math.sqrt(model.num_qubits))
    return np.geomspace(
        1, 1 / pull, int(np.clip(spread * math.log(pull) + 2, 2, _MOST_TEMPERATURES))
    )


class TemperedChains:
    """Independent chains, each with a replica at every temperature of the ladder."""

    def __init__(self, model: QBM, chains: int, rng: np.random.Generator) -> None:
        require_classical(model)
        n, self._rng, self._factors = model.num_qubits, rng, temperature_ladder(model)[:, None]
        require_memory(
            48.0 * n * chains * len(self._factors),
            f"{chains} chains of {n} spins",
            "use fewer chains",
        )
        upper = sparse.csr_array((model.w[:, 2, 2], model.edges.T), shape=(n, n))
        matrix = (
            (upper + upper.T).toarray()
            if len(model.edges) > n * n / 10
            else (upper + upper.T).tocsr()
        )
        self._matrix, self._h, color = (
            matrix,
            model.h[:, 2, None, None],
            colors(coupled_edges(model), n),
        )
        self._classes = [
            (sites, matrix[sites])
            for sites in (np.flatnonzero(color == c) for c in range(color.max() + 1))
        ]
        self._spins, self._parity = rng.choice([-1.0, 1.0], (n, len(self._factors), chains)), 0

    def _fields(self, rows: Array) -> Array:
        return np.reshape(
            rows @ self._spins.reshape(len(self._spins), -1), (-1, *self._spins.shape[1:])
        )

    def sweep(self) -> Array:
        """Update every spin, try to reverse each replica and to swap, and return the cold spins."""
        spins, rng, factors = self._spins, self._rng, self._factors
        for sites, rows in self._classes:
            mean = np.tanh(factors * (self._fields(rows) + self._h[sites]))
            spins[sites] = np.sign(mean - rng.uniform(-1, 1, mean.shape))
        spins *= np.sign(
            np.tanh(factors * (self._h * spins).sum(axis=0)) - rng.uniform(-1, 1, spins.shape[1:])
        )
        if len(factors) > 1:
            levels, self._parity = (
                (spins * (self._h + self._fields(self._matrix) / 2)).sum(axis=0),
                1 - self._parity,
            )
            cold = np.arange(self._parity, len(factors) - 1, 2)
            gains = (factors[cold] - factors[cold + 1]) * (levels[cold + 1] - levels[cold])
            pair, chain = np.nonzero(gains > -rng.exponential(size=gains.shape))
            low, high = (slice(None), cold[pair], chain), (slice(None), cold[pair] + 1, chain)
            spins[low], spins[high] = spins[high], spins[low]
        return spins[:, 0]


@dataclass(frozen=True, kw_only=True)
class GibbsSampler(BuiltInMethod):
    """Monte Carlo with parallel tempering, for models of Z terms only. It gives no psi.

    The error bars come from the spread between independent chains, so they allow for any
    autocorrelation. Chains that disagree raise `ConvergenceError`.

    Attributes:
        sweeps: The measured sweeps of each chain. Half as many are discarded first.
        chains: The number of independent chains.
        seed: Seeds them.
        budget: Work that is predicted to take more seconds than this is refused.
    """

    sweeps: int = 1000
    chains: int = 32
    seed: int | None = 0
    budget: float = 1800.0

    def __post_init__(self) -> None:
        checks.integer("sweeps", self.sweeps, 20)
        checks.integer("chains", self.chains, 4)
        checks.seed(self.seed)
        checks.positive("budget", self.budget)

    @property
    def name(self) -> str:
        return "gibbs"

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes."""
        require_classical(model)
        sizes = model.num_qubits, len(model.edges), self.chains, len(temperature_ladder(model))
        return 1.5 * self.sweeps * gibbs_sweep_seconds(*sizes)

    def _solve(self, model: QBM) -> Estimate:
        require_budget(
            self.cost(model), self.budget, f"sampling {model.num_qubits} spins", "use Auto"
        )
        chains, (i, j), n = (
            TemperedChains(model, self.chains, np.random.default_rng(self.seed)),
            model.edges.T,
            model.num_qubits,
        )
        means = np.zeros((n + len(i), self.chains))
        for sweep in progress(range(-(self.sweeps // 2), self.sweeps), "sampling"):
            spins = chains.sweep()
            if sweep >= 0:
                means[:n] += spins
                means[n:] += spins[i] * spins[j]
        means /= self.sweeps
        mean, between = means.mean(axis=1), means.var(axis=1, ddof=1)
        values, errors = (
            _as_z_terms(model, part) for part in (mean, np.sqrt(between / self.chains))
        )
        if (share := np.max(between / (1 - mean**2 + 0.01))) > _MIXED:
            raise ConvergenceError(
                "the chains have not mixed: "
                f"{min(share, 1):.0%} of a variance lies between them; take more sweeps",
                values[0],
            )
        _, fields, _, couplings = model.per_beta
        energies = np.append(fields[:, 2], couplings[:, 2, 2]) @ means
        # A spin that never flipped may still do so once in all these sweeps.
        floor = np.array([0, 0, 2 / (self.sweeps * self.chains)])
        return Estimate(
            values[0],
            correlations=values[1],
            edges=model.edges,
            energy=model.energy(*values),
            error=np.hypot(errors[0], floor),
            standard_error=errors[0],
            other_errors={
                "correlations": errors[1],
                "energy": float(energies.std(ddof=1) / math.sqrt(self.chains)),
            },
            details={
                "temperatures": len(temperature_ladder(model)),
                "autocorrelation_time": float(share * self.sweeps / 2),
            },
        )


def _as_z_terms(model: QBM, values: Array) -> tuple[Array, Array]:
    m, pairs = np.zeros(model.h.shape), np.zeros(model.w.shape)
    m[:, 2], pairs[:, 2, 2] = values[: len(m)], values[len(m) :]
    return m, pairs

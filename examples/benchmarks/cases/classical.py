"""The classical machines."""

from __future__ import annotations

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import BernoulliRBM, MLPClassifier

from qbm_qiskit import classical

from . import plain
from .case import Inputs, Race, case


@case("`BayesianNetwork`, `MarkovNetwork`", "chain of {}", 3, 5, 300)
def networks(length: int, inputs: Inputs) -> Race:
    """Each side builds the network, and infers the first variable from the last."""
    prior = inputs.rng.dirichlet(np.ones(3))
    tables = 0.99 * np.eye(3) + 0.01 * inputs.rng.dirichlet(np.ones(3), (length - 1, 3))
    names = [f"x{place}" for place in range(length)]
    links = list(zip(names, names[1:], tables, strict=False))

    def ours() -> list[np.ndarray]:
        directed = classical.BayesianNetwork().add(names[0], 3, prior)
        for parent, child, table in links:
            directed.add(child, 3, table, [parent])
        factors = [([names[0]], prior), *((link[:2], link[2]) for link in links)]
        undirected = classical.MarkovNetwork(dict.fromkeys(names, 3), factors)
        return [each.query(names[0], given={names[-1]: 0}) for each in (directed, undirected)]

    def by_pgmpy() -> np.ndarray:
        from pgmpy.factors.discrete import TabularCPD
        from pgmpy.inference import VariableElimination
        from pgmpy.models import DiscreteBayesianNetwork

        network = DiscreteBayesianNetwork([link[:2] for link in links])
        network.add_cpds(TabularCPD(names[0], 3, prior[:, None]))
        network.add_cpds(*(TabularCPD(child, 3, t.T, [parent], [3]) for parent, child, t in links))
        inference = VariableElimination(network)
        return inference.query(names[:1], {names[-1]: 0}, show_progress=False).values

    others = {"pgmpy": by_pgmpy} if inputs.has("pgmpy") else {}
    return Race(ours, others, unit={"NumPy's product": lambda: np.linalg.multi_dot(tables)})


@case("`Hopfield`", "{} units", 60, 100, 2000)
def hopfield(n: int, inputs: Inputs) -> Race:
    patterns = inputs.rng.integers(2, size=(n // 30, n))
    damaged = patterns ^ (inputs.rng.random(patterns.shape) < 0.05)

    def by_numpy() -> np.ndarray:
        stored, spins = 1 - 2.0 * patterns, 1 - 2.0 * damaged
        weights = stored.T @ stored / n
        np.fill_diagonal(weights, 0)
        while (spins * (spins @ weights) < 0).any():
            for unit in inputs.rng.permutation(n):
                spins[:, unit] = np.where(spins @ weights[unit] < 0, -1, 1)
        return spins < 0

    return Race(
        lambda: classical.Hopfield(random_state=0).fit(patterns).recall(damaged),
        {"NumPy": by_numpy},
        tolerance=0.01,
        gap=lambda ours, theirs: np.mean(ours != theirs),
    )


@case("`BoltzmannMachine`", "{} bits", 3, 4, 14)
def boltzmann_machine(n: int, inputs: Inputs) -> Race:
    bits = inputs.bits(2000, n)
    return Race(
        lambda: classical.BoltzmannMachine(l2=0).fit(bits).score(bits),
        {"SciPy": lambda: plain.ising_score(bits)},
        tolerance=1e-4,
    )


@case("`RBM`, 10 passes", "{} rows", 64, 200, 10000)
def rbm(rows: int, inputs: Inputs) -> Race:
    """The gap is how much worse ours predicts each bit from the others."""
    bits = inputs.bits(rows, 64)
    theirs = BernoulliRBM(64, batch_size=64, n_iter=10, random_state=0)

    def score(machine: classical.RBM | BernoulliRBM) -> float:
        judge = BernoulliRBM(random_state=0)
        for name in ("components_", "intercept_visible_", "intercept_hidden_"):
            setattr(judge, name, getattr(machine, name))
        return judge.score_samples(bits).mean() / bits.shape[1]

    return Race(
        lambda: classical.RBM(64, 0, algorithm="pcd", n_iter=10).fit(bits),
        {"scikit-learn": lambda: theirs.fit(bits)},
        tolerance=0.1,
        gap=lambda own, other: score(other) - score(own),
    )


@case("`StackedRBMClassifier`", "{} rows", 20, 200, 2000)
def stacked(rows: int, inputs: Inputs) -> Race:
    bits = inputs.bits(rows, 64)
    labels = np.arange(rows) % 2
    options = {"hidden_layer_sizes": (64, 32), "random_state": 0, "max_iter": 20}

    def fit(classifier: MLPClassifier) -> None:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            classifier.fit(bits, labels)

    return Race(
        lambda: fit(classical.StackedRBMClassifier(n_iter=10, **options)),
        unit={"scikit-learn's MLP": lambda: fit(MLPClassifier(**options))},
    )


@case("`RatingsRBM`", "{} ratings", 50, 300, 10000)
def ratings(count: int, inputs: Inputs) -> Race:
    users, items = count // 10, 100
    places = inputs.rng.choice(users * items, count, replace=False)
    pairs = np.transpose(np.divmod(places, items))
    tastes = inputs.rng.normal(size=(users, 2)) @ inputs.rng.normal(size=(2, items))
    stars = np.clip(np.round(3 + tastes.ravel()[places]), 1, 5)
    matrix = sparse.csr_array((stars, pairs.T), (users, items))
    return Race(
        lambda: classical.RatingsRBM(0).fit(pairs, stars).predict(pairs),
        unit={"SciPy's SVD": lambda: sparse.linalg.svds(matrix, 4, rng=0)},
    )

"""The classical machines against scikit-learn's RBM, and on ratings. Needs the `ml` extra."""

from __future__ import annotations

from functools import partial
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import ndimage
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline

from qbm_qiskit.classical import RBM, RatingsRBM, StackedRBMClassifier
from qbm_qiskit.classical.rbm_training import Layers

from timing import best_time, parser, rms, table


def true_score(machine: RBM | BernoulliRBM, X: np.ndarray) -> float:
    layers = Layers(machine.components_, machine.intercept_visible_, machine.intercept_hidden_)
    return layers.log_weights(X).mean() - layers.exact_log_partition()


def spikes(quick: bool, data: Path | None, out: Path) -> None:
    if data is None:
        return
    X = np.load(data / "spikes/spikes15.npz")["spikes"].astype(float)

    def run(machine: RBM | BernoulliRBM) -> tuple[float, float]:
        seconds = best_time(partial(machine.fit, X[::2]), 0.5)[0]
        return true_score(machine, X[1::2]), seconds

    grid = product((0.01, 0.03, 0.1, 0.3), (10, 100), (10, 30))
    tuned = max(
        run(BernoulliRBM(8, learning_rate=r, batch_size=b, n_iter=n, random_state=0))
        for r, b, n in grid
    )
    results = {
        "scikit-learn, default": run(BernoulliRBM(8, random_state=0)),
        "scikit-learn, best of 16 settings": tuned,
    }
    results |= {
        f'`RBM`, "{name}"': run(RBM(8, 0, algorithm=name)) for name in ("auto", "pcd", "cd", "tap")
    }
    table(
        ["8 hidden units on spikes", "held-out log-likelihood", "seconds"],
        [[k, f"{v:.4f}", t] for k, (v, t) in results.items()],
    )


def digits(quick: bool, data: Path | None, out: Path) -> None:
    """The data and settings of scikit-learn's example: each digit, and its four shifts."""
    images, labels = load_digits(return_X_y=True)
    shifts = [(0, 0), (-1, 0), (0, -1), (0, 1), (1, 0)]
    X = (
        np.concatenate(
            [ndimage.shift(images.reshape(-1, 8, 8), (0, *s), order=0) for s in shifts]
        ).reshape(-1, 64)
        / 16
    )
    keep = slice(100 if quick else None)
    train, test, y_train, y_test = train_test_split(
        X[keep], np.tile(labels, 5)[keep], test_size=0.2, random_state=0
    )
    logistic, ours = (
        partial(LogisticRegression, solver="newton-cg", tol=1e-4),
        RBM(100, 0, n_iter=2 if quick else None),
    )
    classifiers = {
        "raw pixels": logistic(C=100),
        "scikit-learn's RBM, tuned": make_pipeline(
            BernoulliRBM(100, learning_rate=0.06, n_iter=10, random_state=0), logistic(C=6000)
        ),
        "`RBM`, default": make_pipeline(ours, logistic(C=6000)),
    } | ({} if quick else {"`StackedRBMClassifier`, default": StackedRBMClassifier(random_state=0)})
    table(
        ["digits", "accuracy"],
        [[name, c.fit(train, y_train).score(test, y_test)] for name, c in classifiers.items()],
    )

    figure, panels = plt.subplots(2, 1, figsize=(8, 2.4), layout="constrained")
    rows = {
        "weights of hidden units": ours.components_[:40],
        "samples": ours.sample(40, steps=10 if quick else 1000),
    }
    for axes, (title, pictures) in zip(panels, rows.items(), strict=True):
        pictures = pictures / np.abs(pictures).max(axis=1, keepdims=True).clip(1e-9)
        tiles = np.pad(
            pictures.reshape(2, 20, 8, 8), [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=np.nan
        )
        axes.imshow(tiles.swapaxes(1, 2).reshape(20, 200), cmap="Greys")
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(out / "digits.png", dpi=100, bbox_inches="tight")


def ratings(quick: bool, data: Path | None, out: Path) -> None:
    rng, (users, items) = np.random.default_rng(0), (40, 10) if quick else (1500, 300)
    pairs = rng.permutation(np.argwhere(rng.random((users, items)) < (0.9 if quick else 0.1)))
    tastes = (
        rng.normal(0, 0.8, (6, items))[rng.integers(6, size=users)]
        + rng.normal(0, 0.4, (users, 1))
        + rng.normal(0, 0.4, items)
    )
    sets = {
        "six planted taste groups": (
            pairs,
            np.clip(np.round(3 + tastes[tuple(pairs.T)] + rng.normal(0, 0.5, len(pairs))), 1, 5),
        )
    }
    if data is not None:
        lines = np.array(
            [line.split("::") for line in (data / "ratings/ratings.dat").read_text().splitlines()]
        )
        sets["MovieTweetings 40K"] = lines[:, :2], lines[:, 2].astype(float)
    rows = []
    for name, (pairs, values) in sets.items():
        held = np.arange(1, len(values) + 1) % 5 == 0
        errors = [
            rms(
                RatingsRBM(0, n_components=k).fit(pairs[~held], values[~held]).predict(pairs[held]),
                values[held],
            )
            for k in (0, 16)
        ]
        rows.append(
            [name, *(f"{error:.4f}" for error in errors), f"{1 - errors[1] / errors[0]:.1%}"]
        )
    table(["RMSE, every fifth rating held out", "biases alone", "`RatingsRBM`", "cut"], rows)


def main() -> None:
    sections = {work.__name__: work for work in (spikes, digits, ratings)}
    arguments = parser(__doc__)
    arguments.add_argument("--data", type=Path, help="a folder with spikes/ and ratings/")
    arguments.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    options = arguments.parse_args()
    for name in options.only:
        sections[name](options.quick, options.data, options.out)


if __name__ == "__main__":
    main()

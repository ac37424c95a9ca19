"""Using a model: the probabilities of measurement outcomes, samples, scores and predictions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._runtime import Array, TooLargeError, checks, require_memory
from ..core import QBM, bit_rows, require_model
from ..methods import MethodLike
from .data import (
    Data,
    Samples,
    distinct_rows,
    read_bases,
    read_outcomes,
    read_qubits,
    read_samples,
    state_indices,
)
from .fit import Fit
from .scoring import Score, log_likelihood
from .sources import DenseSource, IsingSource, Source, best_source, require_possible, source_of

_MOST_LISTED = 20
_DRAWS = 20_000


def _model_of(source: QBM | Fit) -> QBM:
    model = getattr(source, "model", source)
    require_model(model)
    return cast(QBM, model)


def _read_given(given: Mapping[int, int] | None, num_qubits: int) -> tuple[Array, Array]:
    given = dict(given or {})
    for bit in given.values():
        checks.choice("a given bit", bit, (0, 1))
    return read_qubits("given", given, num_qubits), np.array(list(given.values()), dtype=np.uint8)


def _tables(source: Source, asked: Array, seen: Array, bits: Array, axes: Array) -> Array:
    """Return ln P of every outcome of `asked` beside each row of bits on `seen`."""
    outcomes = bit_rows(len(asked)).astype(np.uint8)
    require_memory(
        30.0 * len(bits) * len(outcomes) * len(axes), "these probabilities", "ask for fewer"
    )
    rows = np.hstack([np.tile(outcomes, (len(bits), 1)), np.repeat(bits, len(outcomes), axis=0)])
    qubits = np.append(asked, seen)
    order = np.argsort(qubits)
    logs = source.log_sums(qubits[order], rows[:, order], axes[qubits[order]]).logs
    return logs.reshape(len(bits), -1)


def probabilities(
    model: QBM | Fit,
    qubits: Sequence[int] | None = None,
    bases: ArrayLike = "Z",
    given: Mapping[int, int] | None = None,
) -> Array:
    """Compute the probabilities of measurement outcomes in a model's thermal state.

    Outcome b has p(b) = Tr(rho P_b), where P_b projects each qubit onto the eigenvalue +1 of its
    basis for bit 0, and -1 for bit 1. Up to 14 qubits they are exact. Beyond, those that cannot be
    summed or contracted are the frequencies among 20,000 draws of `sample`.

    Args:
        model: A model or a fit.
        qubits: The qubits whose outcomes are wanted, at most 20. The default is all that are not
            given.
        bases: "X", "Y" or "Z" for all qubits, or a list with a letter for each of the model's.
        given: The bits seen on other qubits, by qubit, to condition on.

    Returns:
        Probabilities that sum to 1, with one axis of length 2 for each of `qubits`, in that order.

    Raises:
        ValueError: If a qubit is out of range or named twice, or `given` has a probability that is
            lost in rounding.
        TooLargeError: If no method serves this model.
    """
    model = _model_of(model)
    n = model.num_qubits
    seen, bits = _read_given(given, n)
    asked = np.setdiff1d(np.arange(n), seen) if qubits is None else list(qubits)
    asked = read_qubits("qubits and given", [*asked, *seen], n)[: len(asked)]
    if len(asked) > _MOST_LISTED:
        raise TooLargeError(
            f"at most {_MOST_LISTED} qubits can be listed",
            advice="name fewer `qubits`, or use sample",
        )
    axes = read_bases(bases, (n,))
    source = best_source(model, axes, np.random.default_rng(0))
    shape = (2,) * len(asked)
    if isinstance(source, IsingSource) and not source.is_exact(
        np.append(asked, seen), 2 ** len(asked)
    ):
        places = state_indices(source.draw(seen, bits, axes, _DRAWS)[:, asked[::-1]])
        return np.bincount(places, minlength=2 ** len(asked)).reshape(shape) / _DRAWS
    logs = _tables(source, asked, seen, bits[None], axes)[0]
    if isinstance(source, DenseSource):
        require_possible(np.exp(logs).sum())
    return np.asarray(special.softmax(logs).reshape(shape))


def sample(
    model: QBM | Fit,
    shots: int,
    bases: ArrayLike = "Z",
    *,
    given: Mapping[int, int] | None = None,
    method: MethodLike | None = None,
    seed: int | None = None,
) -> Array:
    """Draw measurement outcomes from a model's thermal state.

    By default they are exact and independent up to 14 qubits. Beyond, they come from annealed
    Markov chains, a tensor network or quantum Monte Carlo.

    Args:
        model: A model or a fit.
        shots: The number of outcomes.
        bases: "X", "Y" or "Z" for all qubits, a list with a letter for each qubit, or letters of
            shape (shots, n).
        given: The bits seen on some qubits, by qubit, to condition on.
        method: What draws them, with its options: `Exact`, `TensorNetwork`, `MonteCarlo`, or your
            own with a `sample(model, shots, bases)`. By default it is chosen for the model.
        seed: Seeds the draws. The default is the seed of a `method` object, or else fresh entropy.

    Returns:
        Bits of shape (shots, n), with column i for qubit i, hidden qubits included. Bit 0 is the
        eigenvalue +1.

    Raises:
        ValueError: If `bases` has another letter or shape.
        TooLargeError: If no method serves this model, or the shots would not fit in memory.
        ConvergenceError: If Markov chains do not mix.
        UnsupportedError: If `method` draws no samples, or none of this model in these bases.
    """
    model = _model_of(model)
    n = model.num_qubits
    shots = checks.integer("shots", shots, 1)
    require_memory(24.0 * shots * n, f"{shots} shots", "draw fewer at a time")
    axes = read_bases(bases, (shots, n))
    rng = np.random.default_rng(getattr(method, "seed", None) if seed is None else seed)
    source = source_of("auto" if method is None else method, model, axes, rng)
    return source.draw(*_read_given(given, n), axes, shots)


def score(
    model: QBM | Fit,
    samples: Samples,
    bases: ArrayLike = "Z",
    *,
    inputs: Sequence[int] | None = None,
    seed: int | None = 0,
) -> Score:
    """Compute the mean log-likelihood of measurement outcomes.

    It is exact up to 14 qubits, and wherever the strings of a closed form can be listed. Otherwise
    it comes from annealed importance sampling, pinned worldlines or a tensor network.

    Args:
        model: A model or a fit.
        samples: Of shape (shots, visible), in any form that `from_bitstrings` takes. They are
            outcomes of the model's first qubits, and any further qubits are traced out.
        bases: "X", "Y" or "Z" for all qubits, a list with a letter for each visible qubit, or,
            except with counts, letters of shape (shots, visible).
        inputs: The columns to condition on. The default is those of a fit, or none.
        seed: Seeds any sampling.

    Returns:
        The mean over the shots of ln p(outcome), with p as in `probabilities`. It is a float that
        also has a `standard_error` and a `data_error`.

    Raises:
        ValueError: If the samples are not bits, or have more qubits than the model.
        TooLargeError: If no method serves this model.
    """
    if inputs is None:
        inputs = model.inputs if isinstance(model, Fit) else ()
    spins = isinstance(model, Fit) and model.spins
    model = _model_of(model)
    # Equal rows can be merged only if all shots share their bases.
    if np.ndim(bases) < 2:
        data = read_samples("samples", samples, spins)
        axes = read_bases(bases, data.rows.shape)
    else:
        bits = read_outcomes("samples", samples, spins)[0]
        axes = read_bases(bases, bits.shape).reshape(-1, bits.shape[-1])
        data = Data(bits.reshape(axes.shape), np.full(len(axes), 1 / len(axes)), len(axes))
    visible = data.rows.shape[1]
    if visible > model.num_qubits:
        raise ValueError(f"the samples have {visible} qubits and the model {model.num_qubits}")
    source = best_source(model, axes, np.random.default_rng(seed))
    return log_likelihood(source, data, axes, read_qubits("inputs", inputs, visible))


def predict(fit: Fit, inputs: ArrayLike, *, seed: int | None = 0) -> Array:
    """Compute the chance that each output bit is 1, for a fit that was trained with `inputs`.

    Args:
        fit: From `from_bitstrings(..., inputs=)`.
        inputs: Bits or spins of shape (rows, inputs), with columns in the order of `fit.inputs`.
        seed: Seeds any sampling.

    Returns:
        Shape (rows, outputs), where the outputs are the data's other columns in their order. For
        one-hot labels, the likeliest class is `argmax(axis=1)`. Bit 1 is the spin -1.

    Raises:
        ValueError: If the fit has no inputs, or other ones.
    """
    if not isinstance(fit, Fit) or not fit.inputs or fit.visible is None:
        raise ValueError(
            "predict needs a fit from from_bitstrings(..., inputs=); see probabilities"
        )
    bits = read_outcomes("inputs", inputs, fit.spins)[0]
    if bits.shape[1:] != (len(fit.inputs),):
        raise ValueError(f"inputs must have shape (rows, {len(fit.inputs)}), not {bits.shape}")
    seen = np.array(fit.inputs)
    return chances_of_one(fit.model, np.setdiff1d(np.arange(fit.visible), seen), seen, bits, seed)


def chances_of_one(model: QBM, asked: Array, seen: Array, bits: Array, seed: int | None) -> Array:
    """Return the chance that each asked qubit reads 1 along Z, given each row of bits on `seen`."""
    rows, places = distinct_rows(bits)
    axes = np.full(model.num_qubits, 2)
    source = best_source(model, axes, np.random.default_rng(seed))
    if isinstance(source, IsingSource):
        return source.chances_of_one(seen, rows)[places][:, asked]
    chances = [
        special.softmax(_tables(source, qubit, seen, rows, axes), axis=1)[:, 1]
        for qubit in asked[:, None]
    ]
    return np.transpose(chances)[places]

"""Each spin alone, in its mean field and a Gaussian field phi(tau) that stands for the others.

With omega = 2 pi k, the covariance is Delta[k] = <phi(-omega) phi(omega)^T>, and the answer is
chi[k], the transform of <sigma(tau) sigma(0)^T> - m m^T. Both are real, and are transposed at -k.
The field acts on sigma - m, which puts the samples where their weight is.
"""

from __future__ import annotations

import math
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.
from scipy import linalg, special

from ..._numerics import slices
from ..._runtime import Array, threaded_map
from ...core import PAULIS

# With four slices to the shortest period, the steps of the field add a part in a thousand to it.
_SLICES_PER_MODE = 4
# Few samples lie further out than so many standard deviations.
_WIDEST_DRAW = 3
# A task for one thread, of a few milliseconds.
_STEPS_PER_TASK = 2**19
_OPERATORS = np.concatenate([np.eye(2)[None], PAULIS])
# Takes U(1, tau) x U(tau, 0) to the traces with an operator at tau and another at 0.
_TRACES = np.einsum("sbc,tda->abcdst", _OPERATORS, _OPERATORS).reshape(16, 16)


class Spins(NamedTuple):
    """The solved spins, along the first axis. The second runs over the shifts of their fields.

    Attributes:
        log_partition: Each one's.
        m: Shape (n, shifts, 3).
        chi: Shape (n, shifts, modes + 1, 3, 3).
        sign: The mean weight over its mean modulus.
    """

    log_partition: Array
    m: Array
    chi: Array
    sign: Array


@cache
def _transform(modes: int) -> Array:
    """Return the weights that take a smooth function at the slices' ends to its transform."""
    count = _SLICES_PER_MODE * modes
    spline = scipy.interpolate.make_interp_spline(
        np.linspace(0, 1, count + 1), np.eye(count + 1), 5
    )
    nodes, weights = np.polynomial.legendre.leggauss(6)
    times = ((np.arange(count)[:, None] + (1 + nodes) / 2) / count).ravel()
    waves = np.exp(2j * np.pi * np.outer(np.arange(modes + 1), times))
    return np.asarray(waves * np.tile(weights / 2 / count, count) @ spline(times))


@cache
def _waves(modes: int) -> Array:
    """Return 1, and the cosine and the sine of each frequency, in each slice."""
    count = _SLICES_PER_MODE * modes
    k = np.arange(1, modes + 1)
    # A staircase has a little less of its own frequency than the wave that it samples.
    waves = np.exp(2j * np.pi * np.outer(np.arange(count) + 0.5, k) / count) / np.sinc(k / count)
    return np.column_stack([np.ones(count), waves.view(float)])


def _colourings(delta: Array, chi: Array) -> tuple[Array, Array]:
    """Return how each spin's field is made from white noise, and the log of the volume gained.

    The spin's weight widens the field's distribution by Delta chi Delta, and so are the samples.
    """
    # Of all ways to share Delta between k and -k, this one has the least imaginary part.
    left, sizes, right = np.linalg.svd(delta)
    root = np.sqrt(sizes)[..., None] * right
    falling, rising = left @ root, right.mT @ root
    levels, axes = np.linalg.eigh(delta[:, 0])
    static = axes * np.sqrt(levels + 0j)[:, None] @ axes.mT
    forms = falling.mT @ chi.mT @ rising
    levels, axes = np.linalg.eigh((forms + forms.mT) / 2)
    gains = np.maximum(levels, 0)[..., None, :]
    stretch = axes * np.sqrt(1 + gains) @ axes.mT
    real = (falling + rising) @ stretch / math.sqrt(2)
    imaginary = (falling - rising) @ stretch / math.sqrt(2)
    real[:, 0], imaginary[:, 0] = static.real @ stretch[:, 0], static.imag @ stretch[:, 0]
    k = np.arange(1, 2 * delta.shape[1]) // 2
    colourings = np.stack([real, imaginary, axes * gains @ axes.mT], axis=1).take(k, axis=2)
    colourings[:, 1, 2::2] *= -1
    return colourings, np.log1p(gains[:, k]).sum(axis=(1, 2, 3)) / 2


class Noise:
    """Fixed white noise, from which every spin's field is made.

    Attributes:
        modes: The highest k.
        samples: A power of 2.
    """

    def __init__(self, modes: int, samples: int, seed: np.random.SeedSequence) -> None:
        self.modes = modes
        self.samples = samples
        self._seed = seed
        self._slices = _SLICES_PER_MODE * modes

    @cached_property
    def _white(self) -> Array:
        """Sobol points in opposite pairs and with the exact covariance, the lowest k first."""
        from scipy.stats import qmc

        from .kernels import WIDTH

        rng = np.random.default_rng(self._seed.generate_state(4))
        points = qmc.Sobol(3 + 6 * self.modes, rng=rng).random(self.samples // 2)
        half = special.ndtri(points + 2.0**-31).T
        half = linalg.solve_triangular(
            np.linalg.cholesky(half @ half.T / len(points)), half, lower=True
        )
        both = np.concatenate([half, -half], axis=1)
        lines = both.reshape(-1, 3, self.samples // WIDTH, WIDTH)
        return np.ascontiguousarray(lines.transpose(2, 0, 1, 3))

    def _sums(self, fields: Array, m: Array, colouring: Array) -> tuple[Array, Array]:
        """Return one spin's summed propagators in each field, and the summed moduli."""
        from .kernels import WIDTH, propagate

        waves = _waves(self.modes)
        reach = np.linalg.norm(fields[0]) + _WIDEST_DRAW * np.linalg.norm(colouring[:2])
        squarings = math.ceil(math.log2(max(reach / len(waves), 1)))
        sums = np.zeros((len(fields), len(waves) + 1, 16, 2, WIDTH))
        moduli = [
            propagate(self._white, colouring, waves, m, field, squarings, out)
            for field, out in zip(fields, sums, strict=True)
        ]
        return (sums @ np.ones(WIDTH)).view(complex)[..., 0], np.array(moduli)

    # A step of the iteration may go so far that the weights overflow, and is then taken back.
    @np.errstate(all="ignore")
    def _solved(self, fields: Array, m: Array, delta: Array, expected: Array) -> Spins:
        # A spin that is held in place turns over only in rare fields, which must be sampled too.
        squares = expected.copy()
        squares[:, 0] += m[:, :, None] * m[:, None]
        colourings, log_volumes = _colourings(delta, squares)
        each = map(self._sums, fields, m, colourings)
        sums, moduli = map(np.array, zip(*each, strict=True))
        logs = np.linalg.norm(fields, axis=2) + log_volumes[:, None]
        traces = (sums @ _TRACES).reshape(*sums.shape[:-1], 4, 4)
        total = traces[:, :, 0, 0, 0].real.copy()
        traces /= total[..., None, None, None]
        means = traces[:, :, 1:, 1:, 0].real.mean(axis=2)
        connected = traces[..., 1:, 1:] - traces[..., 1:, :1] * traces[..., :1, 1:]
        chi = (_transform(self.modes) @ connected.reshape(*sums.shape[:-1], 9)).real
        chi = chi.reshape(*chi.shape[:-1], 3, 3)
        chi[:, :, 0] = (chi[:, :, 0] + chi[:, :, 0].swapaxes(2, 3)) / 2
        return Spins(logs + np.log(np.abs(total) / self.samples), means, chi, total / moduli)

    def solve(self, fields: Array, m: Array, delta: Array, expected: Array) -> Spins:
        """Solve each spin in each of its `fields`, of shape (n, shifts, 3)."""
        work = fields.shape[1] * self._slices * self.samples
        tasks = slices(len(m), max(_STEPS_PER_TASK // work, 1))
        solved = threaded_map(
            lambda rows: self._solved(fields[rows], m[rows], delta[rows], expected[rows]), tasks
        )
        return Spins(*map(np.concatenate, zip(*solved, strict=True)))

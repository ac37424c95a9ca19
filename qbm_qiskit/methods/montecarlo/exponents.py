"""The best estimate of <K>, and its integral over temperature, by control variates.

The action and the number of events each estimate a part of <K> a second time. The differences have
mean zero, as do some tallies of the loops. A regression takes out the noise that they share with
the measurement.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._numerics import jackknife_error, jackknife_means
from ..._runtime import Array, largest
from .arrays import ACTION, CONTROL, DIAGONAL, EVENTS, FLIPPING, IMBALANCE, UNDONE
from .chains import Chains
from .mixing import remaining_bias
from .temperatures import Ladder

_FEWEST_CHAINS_TO_REGRESS = 16
# A control counts only if it varies by more than so many events in a block.
_FEWEST_EVENTS = 5


def jackknifed(chain_means: Array) -> Array:
    """Return the mean of all chains, followed by the means without each."""
    return jackknife_means(chain_means, np.ones(len(chain_means)))


def _measured(tallies: Array) -> Array:
    return np.asarray(tallies[..., DIAGONAL] + tallies[..., FLIPPING])


def corrections(chains: Chains, weights: Array) -> Array:
    """Return what regression adds to each jackknife row of a weighted sum over <K> at each factor.

    The slopes are fitted to all blocks of a row's chains, which leaves them little noise.
    """
    if chains.count < _FEWEST_CHAINS_TO_REGRESS:
        return np.zeros(chains.count + 1)
    tallies = chains.kept_tallies()
    columns = [
        _measured(tallies),
        tallies[..., ACTION] - tallies[..., DIAGONAL],
        tallies[..., EVENTS] / chains.factors - tallies[..., FLIPPING],
        tallies[..., CONTROL],
        # Among loops that were let stand, the last is not like the others.
        tallies[..., IMBALANCE] * ~tallies[..., UNDONE].any(axis=(0, 1)),
    ]
    blocks = np.stack(columns, axis=2) @ weights
    spreads = blocks - blocks.mean(axis=(0, 1))
    centres = jackknifed(spreads.mean(axis=1))
    products = jackknifed(spreads.swapaxes(1, 2) @ spreads / blocks.shape[1])
    covariances = products - centres[:, :, None] * centres[:, None, :]

    event = 1 + largest(chains.engine.exponent_weights[0])
    least = _FEWEST_EVENTS * event * chains.engine.interval / chains.block_sweeps
    ridge = least**2 / math.prod(blocks.shape[:2]) + 1e-10 * np.trace(covariances[0, 1:, 1:])
    gram = covariances[:, 1:, 1:] + ridge * np.eye(len(columns) - 1)
    slopes = np.linalg.solve(gram, covariances[:, 1:, :1])[:, :, 0]
    return np.asarray(-(slopes * jackknifed(blocks.mean(axis=1))[:, 1:]).sum(axis=1))


class Integral(NamedTuple):
    """psi without the offset.

    Attributes:
        rows: Of the jackknife.
        bias: The error that they do not show.
        blocks: The integral in each block of each chain.
    """

    rows: Array
    bias: float
    blocks: Array

    @classmethod
    def of(cls, chains: Chains, ladder: Ladder, end: float = 1.0) -> Integral:
        """Integrate over the temperatures of these chains, up to the factor `end`."""
        exponents = _measured(chains.kept_tallies())
        weights = ladder.weights(slice(None), end)
        coarsening = weights - ladder.weights(slice(1, None, 2), end)
        change = jackknifed(exponents.mean(axis=1) @ coarsening)
        quadrature = math.sqrt(max(change[0] ** 2 - 4 * jackknife_error(change) ** 2, 0)) / 3
        blocks = exponents @ weights
        rows = jackknifed(blocks.mean(axis=1)) + corrections(chains, weights)
        rows += len(chains.engine.form.frames) * math.log(2)
        return cls(rows, math.hypot(quadrature, remaining_bias(blocks)), blocks)

    @property
    def error(self) -> float:
        """The whole error."""
        return math.hypot(jackknife_error(self.rows), self.bias)

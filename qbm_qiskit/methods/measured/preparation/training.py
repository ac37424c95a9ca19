"""Training Gibbs circuits on free energy alone. Nothing here sees the true state."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, cycle, islice
from typing import NamedTuple

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.
from scipy import special

from ...._runtime import (
    Array,
    ConvergenceError,
    checks,
    costs,
    largest,
    progress,
    single_threaded_blas,
)
from ....core import QBM, ProductState, require_model, require_two_local, rms, row_dot
from ...meanfield import Landscape, MeanField, mean_field_solutions
from .ansatz import Gates, Symmetry, bond_strengths, brick_rows, strongest_paths
from .distributions import LARGEST_TABLE, ChainFamily, Fit, MarkovChains, TableFamily
from .gibbs_circuit import GibbsCircuit
from .light_cones import ConeCover

MAX_QUBITS_WITH_LONG_TERMS = 10
_SCREENING_STEPS = 40
_FINAL_STEPS = 400
_BRANCH_STARTS = 24
_DOMINANT_BRANCH = 0.7
_LARGEST_MISS = 0.15


class _Angles(NamedTuple):
    rotations: Array
    gates: Array
    chances: Array


class _Problem:
    """The bound on psi as a function of the angles, at one depth."""

    def __init__(self, trainer: Trainer, layers: int) -> None:
        self.layers = layers
        self._trainer = trainer
        self.bonds = np.array(trainer.layer * layers, dtype=int).reshape(-1, 2)
        self._cover = ConeCover(trainer.model, self.bonds)
        self.cone_qubits = [group.qubits for group in self._cover.groups]
        self._free = trainer.symmetry.generators(1), trainer.symmetry.generators(2)
        work = sum(group.work for group in self._cover.groups)
        self.step_seconds = costs.training_step_seconds(work, len(self.bonds))

    @cached_property
    def family(self) -> TableFamily | ChainFamily:
        trainer = self._trainer
        if trainer.table:
            return TableFamily(trainer.model.num_qubits, self.cone_qubits)
        return ChainFamily(trainer.paths, self.cone_qubits)

    def _evaluate(self, angles: _Angles) -> tuple[Fit, _Angles, list[Array], tuple[Gates, Gates]]:
        one, two = gates = Gates(angles.rotations, 1), Gates(angles.gates, 2)
        groups = self._cover.groups
        fit = self.family.fit(
            angles.chances, [g.diagonals((one.transfer, two.transfer)) for g in groups]
        )
        slopes = np.zeros_like(one.transfer), np.zeros_like(two.transfer)
        means = [g.backward(p, slopes) for g, p in zip(groups, fit.marginals, strict=True)]
        gradient = _Angles(one.gradient(slopes[0]), two.gradient(slopes[1]), fit.gradient)
        return fit, gradient, means, gates

    def improve(self, angles: _Angles, steps: int) -> tuple[float, _Angles]:
        """Climb from `angles`, and return the bound reached with its angles."""
        sizes = np.cumsum([part.size for part in angles])[:-1]
        free = np.concatenate(
            [
                np.tile(self._free[0], len(angles.rotations)),
                np.tile(self._free[1], len(angles.gates)),
                np.full(angles.chances.size, True),
            ]
        )
        flat = np.concatenate(angles, axis=None)
        scale = -1 / max(largest(self._trainer.model.parameters), 1e-3)

        def unpack(values: Array) -> _Angles:
            flat[free] = values
            parts = zip(np.split(flat.copy(), sizes), angles, strict=True)
            return _Angles(*(part.reshape(like.shape) for part, like in parts))

        def loss(values: Array) -> tuple[float, Array]:
            fit, gradient, _, _ = self._evaluate(unpack(values))
            return scale * fit.bound, scale * np.concatenate(gradient, axis=None)[free]

        if not free.any():
            return loss(flat[free])[0] / scale, angles
        options = {"maxiter": steps, "maxcor": 30, "ftol": 1e-10, "gtol": 1e-6}
        result = scipy.optimize.minimize(
            loss, flat[free], jac=True, method="L-BFGS-B", options=options
        )
        return result.fun / scale, unpack(result.x)

    def result(self, angles: _Angles) -> GibbsCircuit:
        """Return the circuit at these angles."""
        trainer = self._trainer
        model = trainer.model
        fit, _, string_means, (one, two) = self._evaluate(angles)
        distribution = fit.distribution
        means = self._cover.means(string_means)
        # Flipping every bit applies the parities whose axis lies across the basis.
        across = [a for a in trainer.symmetry.parities if abs(one.transfer[0, a + 1, 3]) < 0.5]
        if isinstance(distribution, MarkovChains) and across and trainer.restore_symmetry:
            distribution = replace(distribution, flip=True)
            flips = np.tile(2 * np.eye(3)[across[0]] - 1, (model.num_qubits, 1))
            means *= model.layout.strings.products(flips) > 0
        m, correlations, long = model.layout.split(means)
        return GibbsCircuit(
            model,
            self.layers,
            distribution,
            one.unitaries,
            self.bonds,
            two.unitaries,
            trainer.paths,
            model.offset + fit.bound,
            fit.entropy,
            m,
            correlations,
            long if model.long_terms else None,
        )


def require_trainable(model: QBM) -> None:
    """Refuse long terms on more qubits than a whole circuit can be evaluated on."""
    if model.num_qubits > MAX_QUBITS_WITH_LONG_TERMS:
        job = f"a Gibbs circuit on over {MAX_QUBITS_WITH_LONG_TERMS} qubits"
        require_two_local(model, job, "use Auto, Exact, Typicality or Plefka(order=2)")


class Trainer:
    """Trains circuits of rising depth for one model, each starting from the one before.

    With `couplers`, which are rising pairs of qubits, the paths keep to those.
    """

    def __init__(
        self,
        model: QBM,
        *,
        table: bool | None = None,
        rings: bool = True,
        keep_parities: bool = True,
        restore_symmetry: bool = True,
        couplers: Collection[tuple[int, int]] | None = None,
    ) -> None:
        require_trainable(model)
        self.model = model
        self.symmetry = Symmetry.of(model)
        if not keep_parities:
            self.symmetry = replace(self.symmetry, parities=())
        bonds = [bond for bond in bond_strengths(model) if couplers is None or bond in couplers]
        self.paths = strongest_paths(bonds, model.num_qubits)
        self.table = model.num_qubits <= LARGEST_TABLE if table is None else table
        self.restore_symmetry = restore_symmetry
        self.layer = [bond for row in brick_rows(model, self.paths, rings) for bond in row]

    def cost(self, layers: int, starts: int) -> float:
        """Predict the seconds that this one depth takes."""
        return _Problem(self, layers).step_seconds * (starts * _SCREENING_STEPS + _FINAL_STEPS / 2)

    def cones(self, layers: int) -> list[Array]:
        """Return the qubits of the light cones at this depth, in groups of one shape."""
        return _Problem(self, layers).cone_qubits

    def train(self, layers: int, starts: int, seed: int | None) -> GibbsCircuit:
        """Return the best circuit found at this depth."""
        self.cones(layers)  # Refuses a cone that is too large before any depth is trained.
        return next(islice(self.circuits(starts, seed), layers, None))

    def _bases(self, mean_field: Array) -> list[Array]:
        """Return the axes along which the bits may first point, likeliest first."""
        uniform = [np.tile(axis, (self.model.num_qubits, 1)) for axis in np.eye(3)[::-1]]
        if self.symmetry.parities:
            return uniform
        guesses = [b * [1, not self.symmetry.is_real, 1] for b in (mean_field, self.model.h)]
        return [ProductState(b).frames()[:, 2] for b in guesses] + uniform[:2]

    def circuits(self, starts: int, seed: int | None) -> Iterator[GibbsCircuit]:
        """Yield the best circuit found with 0, 1, 2, ... layers."""
        rng = np.random.default_rng(seed)
        model = self.model
        fields = Landscape(model).fields_for(MeanField(tolerance=1e-6).solve(model).magnetization)
        bases = self._bases(fields)
        best = None

        def near_identity(gates: int, spread: float) -> Array:
            # The identity itself is often a saddle.
            angles: Array = rng.normal(0, spread, (gates, 16)) * self.symmetry.generators(2)
            return angles

        for layers in count():
            problem = _Problem(self, layers)
            candidates = []
            if best is not None:
                added = near_identity(len(self.layer), 0.01)
                candidates.append(best._replace(gates=np.concatenate([best.gates, added])))
            for number, axes in enumerate(islice(cycle(bases), starts if layers else len(bases))):
                gates = near_identity(len(problem.bonds), 0.03 if number < len(bases) else 0.3)
                chances = problem.family.start(row_dot(axes, fields))
                candidates.append(_Angles(_rotations_to(axes), gates, chances))
            with single_threaded_blas():
                screened = [
                    problem.improve(angles, _SCREENING_STEPS)
                    for angles in progress(candidates, f"training {layers} layers")
                ]
                best = problem.improve(max(screened, key=lambda pair: pair[0])[1], _FINAL_STEPS)[1]
            yield problem.result(best)


def _rotations_to(axes: Array) -> Array:
    """Return the angles of the rotations that take z to each axis."""
    x, y, z = axes.T
    half = np.arccos(np.clip(z, -1, 1)) / 2
    turn = np.arctan2(y, x)
    return np.column_stack([0 * z, half * np.sin(turn), -half * np.cos(turn), 0 * z])


def _distance_from_branches(gibbs: GibbsCircuit) -> float:
    """Return how far a circuit's m lies from the mixture of a model's mean-field branches.

    Markov chains of bits can hold one branch of a cold model and miss the others. This is 0 where
    one branch has most of the weight, or where the bits have a whole table.
    """
    model = gibbs.model
    branches = (
        [] if model.num_qubits <= LARGEST_TABLE else mean_field_solutions(model, _BRANCH_STARTS)
    )
    weights = special.softmax([branch.log_partition for branch in branches] or [0.0])
    if weights.max() > _DOMINANT_BRANCH:
        return 0.0
    magnetizations = np.array([branch.magnetization for branch in branches])
    mixture = np.tensordot(weights, magnetizations, 1)
    distance = rms(gibbs.magnetization - mixture)
    nearest = min(rms(gibbs.magnetization - m) for m in magnetizations)
    return distance if nearest < distance / 2 else 0.0


def train_gibbs_circuit(
    model: QBM, layers: int = 1, *, starts: int = 8, seed: int | None = 0
) -> GibbsCircuit:
    """Train the state sum_x p(x) U|x><x|U^+ to the lowest free energy.

    This is the variational quantum thermaliser of Verdon et al., arXiv:1910.02071. The distribution
    p is a full table up to 12 qubits, and Markov chains beyond.

    Args:
        model: Whose thermal state to approach. It may have long terms up to 10 qubits.
        layers: The layers of two-qubit gates in U.
        starts: How many starting points to try at each depth.
        seed: Seeds them.

    Returns:
        The best circuit found.

    Raises:
        ConvergenceError: Past 12 qubits, the circuit holds one of several modes of like weight.
        TooLargeError: A light cone at this depth is too large.
        UnsupportedError: A model of over 10 qubits has long terms.
    """
    require_model(model)
    layers = checks.integer("layers", layers)
    starts = checks.integer("starts", starts, 1)
    gibbs = Trainer(model).train(layers, starts, seed)
    if _distance_from_branches(gibbs) > _LARGEST_MISS:
        raise ConvergenceError(
            "the model has several modes of like weight, and this circuit holds only one",
            gibbs.magnetization,
            advice="use thermal_circuits for circuits, or learn.sample for bit strings",
        )
    return gibbs

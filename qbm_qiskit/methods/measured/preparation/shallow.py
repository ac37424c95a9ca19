"""The shallow circuits that are worth trying for one model, each built only when it is needed."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from ...._runtime import Array, Refusal, or_refusal
from ....core import QBM
from .gibbs_circuit import GibbsCircuit
from .symmetrizing import symmetrized
from .training import Trainer
from .typical_expansion import Predicted, TypicalExpansion
from .typical_states import TypicalStates

Shallow: TypeAlias = TypicalStates | GibbsCircuit
STARTS = 4
_MAX_LAYERS = 4
_TRAINING_SECONDS = 12.0
_SETTLED_GAIN = 3e-4
_NEGLIGIBLE_FLIP = 1e-3


def free_trainer(model: QBM, couplers: Collection[tuple[int, int]] | None = None) -> Trainer:
    """Return a trainer whose circuits may break the model's symmetries."""
    return Trainer(model, rings=False, keep_parities=False, couplers=couplers)


def noiseless_means(gibbs: Shallow) -> Array:
    """Return the circuits' values, in the order of the model's parameters."""
    long = 0 if gibbs.long_correlations is None else gibbs.long_correlations
    return gibbs.model.layout.join(gibbs.magnetization, gibbs.correlations, long)


@dataclass
class ShallowCircuits:
    """Typical states and trained unitaries.

    Attributes:
        model: Whose state to prepare.
        couplers: Takes a kind to the error of a gate on each rising pair that may have one.
        kind: "typical" or "unitary", or None for both.
        layers: The depth, or None for any.
        seed: Seeds the training and the bit strings.
    """

    model: QBM
    couplers: Callable[[str], Mapping[tuple[int, int], float]]
    kind: str | None
    layers: int | None
    seed: int

    @cached_property
    def _expansion(self) -> TypicalExpansion:
        return TypicalExpansion(self.model, self.seed)

    def _gate_masks(self) -> list[Array]:
        """Return the sets of bonds to give a pair flip, likeliest to be best first."""
        bonds = map(tuple, self._expansion.bonds.tolist())
        couplers = self.couplers("typical")
        errors = np.array([couplers.get(bond, np.inf) for bond in bonds])
        is_coupled = np.isfinite(errors)
        if self.layers is not None:
            return [is_coupled & bool(self.layers)]
        sizes = self._expansion.flip_sizes() - _NEGLIGIBLE_FLIP
        # A flip that is smaller than its gates' noise tends to do more harm than good.
        masks = [sizes > 2 * errors, is_coupled & (sizes > 0), np.zeros_like(is_coupled)]
        return list({mask.tobytes(): mask for mask in masks}.values())

    def typical(self) -> Iterator[Predicted]:
        """Yield typical states, or none if they cannot serve and need not."""
        if self.kind == "unitary":
            return
        try:
            yield from map(self._expansion.states, self._gate_masks())
        except Refusal:
            if self.kind == "typical":
                raise

    @cached_property
    def _trainer(self) -> Trainer:
        return free_trainer(self.model, self.couplers("unitary"))

    def unlinked_edges(self) -> Array:
        """Return the edges that a unitary gives neither a gate nor a dependence of their bits."""
        if self.kind == "typical" or self._trainer.table:
            return np.zeros(0, dtype=int)
        links = set(map(frozenset, self._trainer.layer))
        return np.flatnonzero([frozenset(edge) not in links for edge in self.model.edges.tolist()])

    def unitaries(
        self, is_too_deep: Callable[[GibbsCircuit, float], bool] = lambda *_: False
    ) -> Iterator[GibbsCircuit]:
        """Yield deeper circuits while training them is quick and gains something.

        `is_too_deep` is asked of each one with gates, with the seconds that the next would take.
        """
        if self.kind == "typical":
            return
        trainer = self._trainer
        if self.layers is not None:
            yield symmetrized(trainer.train(self.layers, STARTS, self.seed))
            return
        bound = -np.inf
        for gibbs in map(symmetrized, trainer.circuits(STARTS, self.seed)):
            yield gibbs
            is_settled = gibbs.log_partition - bound < _SETTLED_GAIN * self.model.num_qubits
            # A long term gains nothing until the light cone spans it.
            is_settled &= 2 * gibbs.layers >= self.model.locality
            if is_settled or gibbs.layers == _MAX_LAYERS or not trainer.layer:
                return
            if gibbs.layers:
                seconds = or_refusal(trainer.cost, gibbs.layers + 1, STARTS)
                if isinstance(seconds, Refusal) or seconds > _TRAINING_SECONDS:
                    return
                if is_too_deep(gibbs, seconds):
                    return
            bound = gibbs.log_partition

"""Cutting a measurement into sets of qubits that are few enough to simulate together."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...._runtime import Array
from ....core import QBM, require_two_local
from ..experiment import Experiment
from ..settings import measures

WHOLE_UP_TO = 10
MOST_READ = 12


def uses_cones(model: QBM, light_cones: bool | None) -> bool:
    """Tell whether a model is read a few qubits at a time, and so has no joint shots."""
    if light_cones:
        require_two_local(model, "simulating by light cones", "leave `light_cones` unset")
    return model.num_qubits > WHOLE_UP_TO if light_cones is None else light_cones


class Part(NamedTuple):
    """Qubits that are read together, in some settings, for some of the experiment's strings."""

    qubits: Array
    strings: Array
    settings: Array


def whole(experiment: Experiment) -> Part:
    """Return the one part that holds everything."""
    strings = experiment.strings
    return Part(*map(np.arange, (strings.num_qubits, len(strings), len(experiment.bases))))


def small_parts(experiment: Experiment) -> Iterator[Part]:
    """Yield a part for each set of qubits that a string acts on, if it is small enough."""
    strings = experiment.strings
    seen = measures(experiment.bases, strings)
    served: dict[tuple[int, ...], list[int]] = {}
    homes: dict[tuple[int, ...], tuple[int, ...]] = {}
    # A device reads each qubit once a shot, so a single one takes its value from one edge.
    for place in np.argsort(strings.weights == 1, kind="stable").tolist():
        support = tuple(strings.qubits[slice(*strings.boundaries[place : place + 2])].tolist())
        if place < len(experiment.gibbs.model.layout) and len(support) <= 2:
            homes |= {(qubit,): support for qubit in support if (qubit,) not in homes}
        served.setdefault(homes.get(support, support), []).append(place)
    for support, places in served.items():
        if len(support) <= MOST_READ:
            settings = np.flatnonzero(seen[:, places].any(axis=1))
            yield Part(np.array(support), np.array(places), settings)

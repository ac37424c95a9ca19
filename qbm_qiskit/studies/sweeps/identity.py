"""Fingerprints of a sweep's inputs, which stay the same from one process to the next."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import MISSING, fields, is_dataclass, replace
from functools import partial
from types import MethodType
from typing import Any, cast

import numpy as np
from qiskit import QuantumCircuit, qasm2
from qiskit.providers import BackendV2

from ...core import QBM, Estimate, Observable, ObservableLike, OrderParameter, read_terms
from ...methods.measured import is_noise_model
from ...methods.measured.preparation import in_plain_gates

_DEEPEST = 10
# A key leaves out an option at its default. For these it means the value here, whatever the default
# has since become.
_SEARCH = {"starts": None, "seed": 0, "initial": None}
_FIRST_DEFAULTS: dict[str, dict[str, object]] = {
    "AerDensityMatrix": {"tolerance": 2e-9, "budget": 1800},
    "Auto": {
        "tolerance": 1e-4,
        "budget": 60,
        "max_error": 0.2,
        "exact": True,
        "max_size": 8,
        "seed": 0,
    },
    "BlockClusters": {"size": None, "tolerance": 1e-4, "budget": None},
    "Cavity": {"seed": 0, "samples": 4096, "budget": 600, "initial": None},
    "Clusters": {**_SEARCH, "size": 4, "budget": 600, "tolerance": 1e-9, "max_iterations": 100},
    "Exact": {"algorithm": "auto", "budget": 1800},
    "GibbsSampler": {"sweeps": 1000, "chains": 32, "seed": 0, "budget": 1800},
    "LinkedClusters": {**_SEARCH, "size": 4, "budget": 600},
    "MeanField": {**_SEARCH, "tolerance": 1e-10, "max_iterations": 5000},
    "Measured": {
        "backend": None,
        "shots": 20_000,
        "seed": 0,
        "initial_layout": None,
        "preparation": None,
        "mitigation": "readout",
        "layers": None,
        "sampler": None,
        "draws": 1000,
        "light_cones": None,
        "budget": 1800,
        "classical_budget": 20,
    },
    "MonteCarlo": {"error": 1.5e-3, "seed": 0, "log_partition": True, "budget": None},
    "Plefka": {
        **_SEARCH,
        "tolerance": 1e-10,
        "max_iterations": 5000,
        "order": 2,
        "constrain": "all",
    },
    "TensorNetwork": {"error": None, "bond": None, "shape": None, "budget": None, "seed": 0},
    "Typicality": {"error": 3e-3, "seed": 0, "budget": None},
}
# The defaults of each release that are not today's.
_FORMER_DEFAULTS: dict[str, dict[str, dict[str, object]]] = {
    "0.1.0": {
        "Auto": {"tolerance": 1e-4, "max_error": 0.2},
        "Measured": {"mitigation": "readout", "draws": 1000},
    },
    "0.2.0": {"Auto": {"max_error": 0.2}, "Measured": {"draws": 1000}},
}


def _defaults(options: Any) -> dict[str, object]:
    return {
        option.name: option.default for option in fields(options) if option.default is not MISSING
    }


def is_built_in(kind: type) -> bool:
    """Tell a class of this package from a user's."""
    return kind.__module__.startswith("qbm_qiskit.")


def _listed(table: dict[str, dict[str, object]], options: object) -> dict[str, object]:
    own = [kind for kind in type(options).__mro__ if is_built_in(kind)]
    return table.get(own[0].__name__, {}) if own else {}


def _differing(options: Any, defaults: dict[str, object]) -> dict[str, object]:
    values = {option.name: getattr(options, option.name) for option in fields(options)}
    return {
        name: value
        for name, value in values.items()
        if name not in defaults or fingerprint(value) != fingerprint(defaults[name])
    }


def former_fingerprints(
    method: object, observables: Mapping[Any, ObservableLike] | None
) -> dict[str, str]:
    """Return what the same program wrote in each release whose defaults were others."""
    prints = {}
    for version, table in _FORMER_DEFAULTS.items():
        former = method
        if (
            (changed := _listed(table, method))
            and is_dataclass(method)
            and not isinstance(method, type)
        ):
            named = _differing(method, _defaults(method))
            with suppress(
                ValueError
            ):  # Options that were not there yet may rule those defaults out.
                former = replace(method, **{k: v for k, v in changed.items() if k not in named})
        describe = _described if version == "0.1.0" else _fully_described
        prints[version] = _digest(with_observed(former, observables), describe)
    return prints


def with_observed(method: object, observables: Mapping[Any, ObservableLike] | None) -> object:
    """Return what a row's options are: the method, and any observables in a plain form."""

    def plain(observable: ObservableLike) -> list[object]:
        if isinstance(observable, OrderParameter):
            return [observable.axis, observable.weights]
        if isinstance(observable, Observable):
            return [observable]
        terms = read_terms(observable).merged()
        return [terms.strings.boundaries, terms.strings.letters, terms.coefficients]

    if not observables:
        return method
    return [method, {str(name): plain(each) for name, each in observables.items()}]


def _described(value: Any) -> Any:
    """Reduce an object to what decides its results."""
    if isinstance(value, QBM):
        long = value.with_beta(1).long_terms if value.long_terms else None
        extras = [long.strings.boundaries, long.strings.letters, long.coefficients] if long else []
        return [value.beta, *value.per_beta, *extras]
    if isinstance(value, Estimate):
        return value.magnetization
    if is_noise_model(value):
        return [
            {k: v for k, v in error.items() if k != "id"} for error in value.to_dict()["errors"]
        ]
    if isinstance(value, QuantumCircuit):
        # A circuit's name counts up within a process, and a custom gate's name tells nothing.
        return qasm2.dumps(in_plain_gates(value))
    if isinstance(value, BackendV2):
        gates = [
            (name, place, p.error, p.duration)
            for name, places in sorted(value.target.items())
            for place, p in places.items()
            if p
        ]
        return [value.name, gates, getattr(value.options, "noise_model", None)]
    if is_dataclass(value) and not isinstance(value, type):
        # Options at their defaults are left out, so that a new option does not orphan old results.
        return [
            type(value).__name__,
            _differing(value, _defaults(value) | _listed(_FIRST_DEFAULTS, value)),
        ]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return [getattr(value, "__qualname__", type(value).__qualname__), _arguments(value)]


def _arguments(value: Any) -> dict[str, Any]:
    """Return what an object was made with, or all its attributes if those do not tell."""
    state = {name.lstrip("_"): item for name, item in getattr(value, "__dict__", {}).items()}
    if not inspect.isfunction(initializer := type(value).__init__):
        return {}
    _, *names = inspect.signature(initializer).parameters
    return {name: state[name] for name in names} if state.keys() >= set(names) else state


def _users_defaults(options: object) -> list[object]:
    """Return the defaults in a user's own dataclass, which no table keeps from changing."""
    users = [kind for kind in type(options).__mro__ if not is_built_in(kind)]
    declared = {name for kind in users for name in inspect.get_annotations(kind)}
    defaults = _defaults(options)
    at_default = defaults.keys() - _differing(options, defaults).keys()
    return [[name, getattr(options, name)] for name in sorted(declared & at_default)]


def _hidden_state(value: Any) -> Any:
    """Return what a function, a built-in object or a dataclass holds, and `_described` lacks."""
    if inspect.isfunction(value):
        cells = (inspect.getclosurevars(value).nonlocals.values()) if value.__closure__ else ()
        # Lists and the like in a closure tend to be counters and caches, which change as it runs.
        constants = [cell for cell in cells if not isinstance(cell, list | dict | set)]
        return [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values(), *constants]
    if isinstance(value, bytes | np.ndarray):
        return [repr(value) if isinstance(value, bytes) else value.tolist()]
    if is_dataclass(value) and not isinstance(value, type):
        return _users_defaults(value)
    is_opaque = not hasattr(value, "__dict__") or isinstance(value, partial | np.ufunc | MethodType)
    if is_opaque and not isinstance(value, QBM | set | frozenset):
        with suppress(TypeError):  # What cannot be pickled does not tell.
            reduced = value.__reduce_ex__(2)
            return [reduced] if isinstance(reduced, str) else list(reduced[1:3])
    return []


def _fully_described(value: Any) -> Any:
    hidden = _hidden_state(value)
    return [_described(value), hidden] if hidden else _described(value)


def _bytes(value: Any, depth: int, describe: Callable[[Any], Any]) -> Iterator[bytes]:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float | complex):
        # 2 and 2.0 are one point of a grid.
        is_whole = isinstance(value, float) and value.is_integer()
        yield repr(int(cast(float, value)) if is_whole else value).encode() + b";"
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        yield (
            repr(value.shape).encode()
            + (value.astype(np.result_type(value, float)) + 0.0).tobytes()
        )
    elif depth < _DEEPEST:
        if isinstance(value, Mapping):
            value = sorted(value.items(), key=lambda item: str(item[0]))
        yield b"["
        for item in value if isinstance(value, list | tuple) else [describe(value)]:
            yield from _bytes(item, depth + 1, describe)
        yield b"]"


def fingerprint(value: Any) -> str:
    """Return 16 hexadecimal digits."""
    return _digest(value, _fully_described)


def _digest(value: Any, describe: Callable[[Any], Any]) -> str:
    digest = hashlib.blake2b(digest_size=8)
    for piece in _bytes(value, 0, describe):
        digest.update(piece)
    return digest.hexdigest()

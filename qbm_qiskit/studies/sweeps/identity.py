"""Fingerprints of a sweep's inputs, which stay the same from one process to the next."""

from __future__ import annotations

import hashlib
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from ...core import QBM, Estimate
from ...methods.measured import is_noise_model

_DEEPEST = 10


def _described(value: Any) -> Any:
    """Reduce an object to what decides its results."""
    if isinstance(value, QBM):
        return [value.beta, *value.per_beta]
    if isinstance(value, Estimate):
        return value.magnetization
    if is_noise_model(value):
        return [
            {k: v for k, v in error.items() if k != "id"} for error in value.to_dict()["errors"]
        ]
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
        options = {f.name: getattr(value, f.name) for f in fields(value)}
        defaults = {f.name: f.default for f in fields(value) if f.default is not MISSING}
        return [
            type(value).__name__,
            {
                k: v
                for k, v in options.items()
                if k not in defaults or fingerprint(v) != fingerprint(defaults[k])
            },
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


def _bytes(value: Any, depth: int) -> Iterator[bytes]:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float | complex):
        # 2 and 2.0 are one point of a grid.
        yield (
            repr(int(value) if isinstance(value, float) and value.is_integer() else value).encode()
            + b";"
        )
    elif isinstance(value, np.ndarray) and value.dtype.kind in "biufc":
        yield (
            repr(value.shape).encode()
            + (value.astype(np.result_type(value, float)) + 0.0).tobytes()
        )
    elif depth < _DEEPEST:
        if isinstance(value, Mapping):
            value = sorted(value.items(), key=lambda item: str(item[0]))
        yield b"["
        for item in value if isinstance(value, list | tuple) else [_described(value)]:
            yield from _bytes(item, depth + 1)
        yield b"]"


def fingerprint(value: Any) -> str:
    """Return 16 hexadecimal digits."""
    digest = hashlib.blake2b(digest_size=8)
    for piece in _bytes(value, 0):
        digest.update(piece)
    return digest.hexdigest()

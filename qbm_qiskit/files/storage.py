"""Models and estimates on disk: a NumPy .npz archive with a JSON header, and no pickle."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Callable
from dataclasses import fields
from functools import cache
from typing import Any

import numpy as np

from .._runtime import Array, TooLargeError, require_memory
from ..core import QBM, Estimate, OrderMoments, PauliStrings, Shots, Terms
from .atomic import PathLike, replacing

FORMAT = "qbm_qiskit"
VERSION = 2
MAX_STORED_BYTES = 16 * 2**30
_SEQUENCES = {"list": list, "tuple": tuple}
_RECORDS: dict[str, Any] = {"moments": OrderMoments, "strings": PauliStrings, "terms": Terms}


def _encode(value: object, arrays: list[Array]) -> object:
    """Return JSON in which every container is a [kind, content] pair."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        # A measurement's shots are both a field and among its details.
        place = next((k for k, known in enumerate(arrays) if known is value), len(arrays))
        arrays[place : place + 1] = [value]
        return ["array", place]
    if isinstance(value, Shots):
        return ["shots", _encode(value._asdict(), arrays)]
    if isinstance(value, dict):
        return ["dict", [[_encode(part, arrays) for part in item] for item in value.items()]]
    if isinstance(value, list | tuple):
        return ["list" if isinstance(value, list) else "tuple", [_encode(v, arrays) for v in value]]
    for kind, record in _RECORDS.items():
        if isinstance(value, record):
            return [kind, _encode({f.name: getattr(value, f.name) for f in fields(value)}, arrays)]
    raise TypeError(f"cannot save a {type(value).__name__}: details must be plain data")


def _decode(value: Any, array_at: Callable[[int], Array]) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "array":
        return array_at(content)
    if kind == "dict":
        return {_decode(key, array_at): _decode(item, array_at) for key, item in content}
    if kind == "shots" or kind in _RECORDS:
        return _RECORDS.get(kind, Shots)(**_decode(content, array_at))
    return _SEQUENCES[kind](_decode(item, array_at) for item in content)


def _require_size(size: int, path: PathLike) -> None:
    if size > MAX_STORED_BYTES:
        raise TooLargeError(
            f"{path} would hold {size / 2**30:.0f} GiB; the limit is {MAX_STORED_BYTES >> 30}"
        )


def save(path: PathLike, item: QBM | Estimate) -> None:
    """Write a model or an estimate, whole or not at all, in a form that later releases read.

    Args:
        path: The file, which gets no added ending.
        item: What to keep. An estimate's `details` must be plain data.

    Raises:
        TooLargeError: The file would hold over 16 GiB.
    """
    content: dict[str, Any]
    if isinstance(item, QBM):
        kind = "model"
        offset, h, edges, w = item.per_beta
        content = {"h": h, "edges": edges, "w": w, "offset": offset, "beta": item.beta}
        if item.long_terms:
            content["long_terms"] = item.with_beta(1).long_terms
    elif isinstance(item, Estimate):
        kind = "estimate"
        content = {field.name: getattr(item, field.name) for field in fields(item)}
    else:
        raise TypeError(f"save(path, item) takes a QBM or an Estimate, not {type(item).__name__}")
    arrays: list[Array] = []
    header = json.dumps(
        {"format": FORMAT, "version": VERSION, "kind": kind, "content": _encode(content, arrays)}
    )
    _require_size(len(header) + sum(array.nbytes + 256 for array in arrays), path)
    with replacing(path) as file:
        np.savez(file, *arrays, header=np.frombuffer(header.encode(), dtype=np.uint8))


def load(path: PathLike) -> Any:
    """Read the model or estimate that `save` wrote, in this or any earlier release.

    Args:
        path: The file.

    Raises:
        ValueError: It is damaged, is of another kind, or comes from a later release.
        TooLargeError: It would not fit in memory.
    """
    with open(path, "rb") as file:
        try:
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            _require_size(size, path)
            require_memory(3.0 * size, f"loading {path}", "use a machine with more")
            file.seek(0)
            archive = np.load(file, allow_pickle=False)
            header = json.loads(archive["header"].tobytes())
            if header["format"] != FORMAT:
                raise ValueError("it has another format")
            if header["version"] <= VERSION:
                content = _decode(header["content"], cache(lambda k: archive[f"arr_{k}"]))
                return _build(header["kind"], header["version"], content)
        except (
            zipfile.BadZipFile,
            KeyError,
            ValueError,
            TypeError,
            EOFError,
            OSError,
            MemoryError,
            NotImplementedError,
            RecursionError,
        ) as error:
            raise ValueError(f"{path} is damaged, or was not written by qq.save: {error}") from None
    raise ValueError(
        f"{path} has format version {header['version']}, "
        f"and this release reads up to {VERSION}; upgrade qbm-qiskit"
    )


def _build(kind: str, version: int, content: dict[str, Any]) -> QBM | Estimate:
    if kind == "estimate":
        added = _fields_from_details(content["details"]) if version == 1 else {}
        return Estimate(**content, **added)
    beta = content.pop("beta")
    return QBM(**content).with_beta(beta)


def _fields_from_details(details: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that version 1 kept only among the details."""
    raw = {name: details[name] for name in Shots._fields if name in details}
    return {
        "log_partition_is_bound": details.get("log_partition_is_bound", False),
        "noiseless_magnetization": details.get("noiseless_magnetization"),
        "shots": Shots(**raw) if raw.keys() >= {"outcomes", "bases"} else None,
        "notes": (details["note"],) if "note" in details else (),
    }

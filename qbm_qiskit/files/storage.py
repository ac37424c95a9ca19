"""Models and estimates on disk: a NumPy .npz archive with a JSON header, and no pickle."""

from __future__ import annotations

import json
import zipfile
from dataclasses import fields
from typing import Any

import numpy as np

from .._runtime import Array, TooLargeError, require_memory
from ..core import QBM, Estimate
from .atomic import PathLike, replacing

FORMAT, VERSION = "qbm_qiskit", 1
MAX_STORED_BYTES = 16 * 2**30
_SEQUENCES = {"list": list, "tuple": tuple}


def _encode(value: Any, arrays: list[Array]) -> Any:
    """Return JSON in which every container is a [kind, content] pair."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return ["array", len(arrays) - 1]
    if isinstance(value, dict):
        return ["dict", [[_encode(part, arrays) for part in item] for item in value.items()]]
    if isinstance(value, list | tuple):
        return ["list" if isinstance(value, list) else "tuple", [_encode(v, arrays) for v in value]]
    raise TypeError(f"cannot save a {type(value).__name__}: details must be plain data")


def _decode(value: Any, archive: Any) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "array":
        return archive[f"arr_{content}"]
    if kind == "dict":
        return {_decode(key, archive): _decode(item, archive) for key, item in content}
    return _SEQUENCES[kind](_decode(item, archive) for item in content)


def _require_size(size: int, path: PathLike) -> None:
    if size > MAX_STORED_BYTES:
        raise TooLargeError(
            f"{path} would hold {size / 2**30:.0f} GiB; the limit is {MAX_STORED_BYTES >> 30}"
        )


def save(path: PathLike, item: QBM | Estimate) -> None:
    """Write a model or an estimate to exactly this path, whole or not at all."""
    content: dict[str, Any]
    if isinstance(item, QBM):
        kind, (offset, h, edges, w) = "model", item.per_beta
        content = {"h": h, "edges": edges, "w": w, "offset": offset, "beta": item.beta}
    elif isinstance(item, Estimate):
        kind, content = (
            "estimate",
            {field.name: getattr(item, field.name) for field in fields(item)},
        )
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
    """Read the model or estimate that `save` wrote."""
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
                return _build(header["kind"], _decode(header["content"], archive))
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


def _build(kind: str, content: dict[str, Any]) -> QBM | Estimate:
    if kind == "estimate":
        return Estimate(**content)
    beta = content.pop("beta")
    return QBM(**content).with_beta(beta)

"""Models, estimates and plans on disk: a NumPy .npz archive with a JSON header, and no pickle."""

from __future__ import annotations

import io
import json
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from typing import Any, TypeVar

import numpy as np
from qiskit import QuantumCircuit, qpy
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import DensityMatrix
from scipy import sparse

from .._runtime import Array, TooLargeError, require_memory
from ..core import (
    AXES,
    QBM,
    Estimate,
    Observable,
    Operator,
    Order,
    OrderMoments,
    OrderParameter,
    PauliStrings,
    Shots,
    Terms,
)
from .atomic import PathLike, replacing

FORMAT = "qbm_qiskit"
VERSION = 3
MAX_STORED_BYTES = 16 * 2**30
_SEQUENCES = {"list": list, "tuple": tuple}
# The oldest form that every supported Qiskit reads.
_QPY_VERSION = 13
_RECORDS: dict[str, Any] = {
    "estimate": Estimate,
    "moments": OrderMoments,
    "order": Order,
    "shots": Shots,
    "strings": PauliStrings,
    "terms": Terms,
    **{kind.__name__: kind for kind in Observable.__subclasses__()},
}
_WHOLE_FILES = ("model", "estimate", "plan")
_Record = TypeVar("_Record")


def stored_as(kind: str) -> Callable[[type[_Record]], type[_Record]]:
    """Let `save` keep a dataclass. This name and its fields' names become part of the format."""

    def register(record: type[_Record]) -> type[_Record]:
        _RECORDS[kind] = record
        return record

    return register


def _record(value: Any) -> tuple[str, dict[str, Any]] | None:
    """Return the kind and the named parts of an object that the format knows."""
    if isinstance(value, QBM):
        offset, h, edges, w = value.per_beta
        parts = {"h": h, "edges": edges, "w": w, "offset": offset, "beta": value.beta}
        long = {"long_terms": value.with_beta(1).long_terms} if value.long_terms else {}
        return "model", parts | long
    if isinstance(value, QuantumCircuit):
        file = io.BytesIO()
        qpy.dump(value, file, version=_QPY_VERSION)
        return "circuit", {"qpy": np.frombuffer(file.getvalue(), dtype=np.uint8)}
    if isinstance(value, DensityMatrix):
        return "density_matrix", {"data": value.data}
    for kind, record in _RECORDS.items():
        if isinstance(value, record):
            names = record._fields if issubclass(record, tuple) else [f.name for f in fields(value)]
            return kind, {name: getattr(value, name) for name in names}
    return None


def _rebuilt(kind: str, parts: dict[str, Any]) -> Any:
    if kind == "model":
        beta = parts.pop("beta")
        return QBM(**parts).with_beta(beta)
    if kind == "circuit":
        return qpy.load(io.BytesIO(parts["qpy"].tobytes()))[0]
    if kind == "density_matrix":
        return DensityMatrix(parts["data"])
    if kind == "observables":
        return observables_of_format_2(**parts)
    if kind == "sparse":
        return sparse.csr_array(parts["arrays"], shape=parts["shape"])
    return _RECORDS[kind](**parts)


def _encode(value: object, arrays: list[Array]) -> object:
    """Return JSON in which every container is a [kind, content] pair."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return ["array", len(arrays) - 1]
    if record := _record(value):
        kind, parts = record
        return [kind, _encode(parts, arrays)]
    if isinstance(value, dict):
        return ["dict", [[_encode(part, arrays) for part in item] for item in value.items()]]
    if isinstance(value, list | tuple):
        return ["list" if isinstance(value, list) else "tuple", [_encode(v, arrays) for v in value]]
    raise TypeError(f"cannot save a {type(value).__name__}: details must be plain data")


def _decode(value: Any, array_at: Callable[[int], Array]) -> Any:
    if not isinstance(value, list):
        return value
    kind, content = value
    if kind == "array":
        return array_at(content)
    if kind == "dict":
        return {_decode(key, array_at): _decode(item, array_at) for key, item in content}
    if kind in _SEQUENCES:
        return _SEQUENCES[kind](_decode(item, array_at) for item in content)
    return _rebuilt(kind, _decode(content, array_at))


def _require_size(size: int, path: PathLike) -> None:
    if size > MAX_STORED_BYTES:
        raise TooLargeError(
            f"{path} would hold {size / 2**30:.0f} GiB",
            advice=f"the limit is {MAX_STORED_BYTES >> 30}",
        )


def save(path: PathLike, item: object) -> None:
    """Write a model, an estimate or a plan, whole or not at all, for any later release to read.

    Args:
        path: The file, which gets no added ending.
        item: A `QBM`, an `Estimate` or a `MeasurementPlan`. An estimate's `details` must be
            plain data.

    Raises:
        TooLargeError: The file would hold over 16 GiB.
    """
    kind, content = _record(item) or ("", {})
    if kind not in _WHOLE_FILES:
        raise TypeError(
            "save(path, item) takes a QBM, an Estimate or a MeasurementPlan, "
            f"not {type(item).__name__}"
        )
    arrays: list[Array] = []
    header = json.dumps(
        {"format": FORMAT, "version": VERSION, "kind": kind, "content": _encode(content, arrays)}
    )
    _require_size(len(header) + sum(array.nbytes + 256 for array in arrays), path)
    with replacing(path) as file:
        np.savez(file, *arrays, header=np.frombuffer(header.encode(), dtype=np.uint8))


def load(path: PathLike) -> Any:
    """Read the model, estimate or plan that `save` wrote, in this or any earlier release.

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
                if header["version"] == 1 and header["kind"] == "estimate":
                    content |= _fields_from_details(content["details"])
                if header["version"] < 3 and header["kind"] == "estimate":
                    content |= _noise_from_errors(content)
                return _rebuilt(header["kind"], content)
        except TooLargeError:
            raise
        except (
            zipfile.BadZipFile,
            KeyError,
            ValueError,
            TypeError,
            EOFError,
            OSError,
            MemoryError,
            QiskitError,
            RuntimeError,
            zlib.error,
        ) as error:
            raise ValueError(f"{path} is damaged, or was not written by qq.save: {error}") from None
    raise ValueError(
        f"{path} has format version {header['version']}, "
        f"and this release reads up to {VERSION}; upgrade qbm-qiskit"
    )


def _fields_from_details(details: dict[str, Any]) -> dict[str, Any]:
    """Return the fields that version 1 kept only among the details."""
    raw = {name: details[name] for name in Shots._fields if name in details}
    return {
        "log_partition_is_bound": details.get("log_partition_is_bound", False),
        "noiseless_magnetization": details.get("noiseless_magnetization"),
        "shots": Shots(**raw) if raw.keys() >= {"outcomes", "bases"} else None,
        "notes": (details["note"],) if "note" in details else (),
    }


def _noise_from_errors(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the noise that versions 1 and 2 kept in `other_errors`, if they knew no bias."""
    is_noise = fields.get("error") is None and fields.get("standard_error") is not None
    return {"other_standard_errors": dict(fields.get("other_errors", {})) if is_noise else {}}


def observables_of_format_2(
    names: Sequence[Any],
    strings: PauliStrings,
    matrix: sparse.csr_array,
    constants: Array,
    orders: dict[Any, Order],
) -> dict[Any, Observable]:
    """Return the observables that version 2 kept as one matrix over their strings."""
    n = strings.num_qubits
    with_identity = strings.followed_by(PauliStrings.from_letters(n, [0], []))
    rows = iter(np.column_stack([matrix.toarray(), constants]))
    return {
        name: OrderParameter(AXES[orders[name].axis], n * orders[name].shares)
        if name in orders
        else Operator(Terms(with_identity, next(rows)))
        for name in names
    }

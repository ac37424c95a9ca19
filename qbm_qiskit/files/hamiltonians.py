"""Hamiltonians from files."""

from __future__ import annotations

import cmath
import json
import re
from pathlib import Path
from typing import Any

from qiskit.quantum_info import SparseObservable

from .atomic import PathLike

MAX_FILE_BYTES = 256 * 2**20
_LABEL = re.compile(r"[IXYZ]+", re.IGNORECASE)


class _Object(list[tuple[str, Any]]):
    """A JSON object as its pairs, because a dict would drop a repeated key."""


def read_hamiltonian(path: PathLike, key: str | None = None) -> SparseObservable:
    """Read a JSON file that maps Pauli labels to coefficients, or lists them as pairs.

    The rightmost letter of a label is qubit 0, and repeated labels add up.

    Args:
        path: The file.
        key: The entry of a larger JSON object that holds the Hamiltonian.
    """
    if (size := Path(path).stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size / 2**20:.0f} MiB; the limit is {MAX_FILE_BYTES >> 20}")
    try:
        return _from_json(json.loads(Path(path).read_bytes(), object_pairs_hook=_Object), key)
    except json.JSONDecodeError as error:
        raise ValueError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


def _is_label(value: Any) -> bool:
    return isinstance(value, str) and bool(_LABEL.fullmatch(value.strip()))


def _from_json(data: Any, key: str | None) -> SparseObservable:
    entries = data if isinstance(data, _Object) else []
    candidates = [
        name
        for name, value in entries
        if isinstance(value, list)
        and value
        and isinstance(value[0], list | tuple)
        and any(map(_is_label, value[0]))
    ]
    hint = f"the keys that hold a Hamiltonian are {', '.join(candidates)}"
    if key is not None:
        found = [value for name, value in entries if name == key]
        if len(found) != 1:
            problem = "occurs more than once" if found else "is not there"
            raise ValueError(f"the key {key!r} {problem}" + (f"; {hint}" if candidates else ""))
        data = found[0]
    elif candidates:
        raise ValueError(f"choose an entry with --key; {hint}")
    if not isinstance(data, list) or not data:
        raise ValueError('expected terms, as {"ZZ": -1, "IX": 0.5} or [["ZZ", -1], ["IX", 0.5]]')

    terms: list[tuple[str, complex]] = []
    for number, pair in enumerate(data, 1):
        if isinstance(pair, _Object) or not isinstance(pair, list | tuple) or len(pair) != 2:
            raise ValueError(f"term {number} is not a pair of a label and a coefficient")
        label, value = pair[::-1] if _is_label(pair[1]) else pair
        if not _is_label(label):
            raise ValueError(f"term {number}: {label!r:.60} is not a label of I, X, Y and Z")
        label = label.strip().upper()
        if terms and len(label) != len(terms[0][0]):
            raise ValueError(
                f"term {number}: {label:.60} has {len(label)} letters, "
                f"but the first label has {len(terms[0][0])}"
            )
        terms.append((label, _coefficient(value, f"term {number} ({label:.60})")))
    return SparseObservable.from_list(terms)


def _coefficient(value: Any, where: str) -> complex:
    try:
        number = complex(value) if not isinstance(value, bool) else cmath.nan
    except (TypeError, ValueError, OverflowError):
        number = cmath.nan
    if not cmath.isfinite(number):
        raise ValueError(f"{where}: the coefficient {value!r:.60} is not a finite number")
    return number

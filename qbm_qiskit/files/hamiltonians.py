"""Hamiltonians from files."""

from __future__ import annotations

import re
from pathlib import Path

from qiskit.quantum_info import SparseObservable

from .atomic import PathLike
from .json_form import read_json
from .text_forms import content_lines, is_openfermion, read_columns, read_openfermion

MAX_FILE_BYTES = 256 * 2**20
_JSON_START = re.compile(r"""\s*(?:\{|\[\s*[\["{(])""")


def read_hamiltonian(path: PathLike, key: str | None = None) -> SparseObservable:
    """Read JSON, two columns of label and coefficient, or OpenFermion's text form.

    The rightmost letter of a label is qubit 0, and repeated terms add up.

    Args:
        path: The file, in UTF-8.
        key: The entry of a larger JSON object that holds the Hamiltonian.
    """
    if (size := Path(path).stat().st_size) > MAX_FILE_BYTES:
        raise ValueError(f"{path} has {size / 2**20:.0f} MiB; the limit is {MAX_FILE_BYTES >> 20}")
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        if key is not None or _JSON_START.match(text):
            return read_json(text, key)
        lines = content_lines(text)
        return read_openfermion(lines) if is_openfermion(lines) else read_columns(lines)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None

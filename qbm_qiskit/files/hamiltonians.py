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
    """Read a Hamiltonian from a text file, whose form is told from its content.

    The forms are JSON, as in `{"ZZI": -1, "IIX": -0.8}`; two columns of label and coefficient, as
    in `ZZI,-1`; and OpenFermion's text, as in `-1 [Z1 Z2] + -0.8 [X0]`. The rightmost letter of a
    label is qubit 0, and repeated terms add up.

    Args:
        path: The file, in UTF-8 and of up to 256 MiB.
        key: The entry of a larger JSON object that holds the Hamiltonian.

    Returns:
        The Hamiltonian, for `QBM.from_hamiltonian`.

    Raises:
        ValueError: If the file is too large, malformed or ambiguous. The message gives the place.
        OSError: If the file cannot be read.
    """
    size = Path(path).stat().st_size
    if size > MAX_FILE_BYTES:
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

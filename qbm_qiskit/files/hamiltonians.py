"""Hamiltonians from files."""

from __future__ import annotations

import io
import os
import re
from pathlib import Path

from qiskit.quantum_info import SparseObservable

from .._runtime import checks
from .atomic import PathLike
from .hdf5_form import hdf5_text
from .json_form import read_json
from .layouts import YAML_DASH
from .number_lists import FORMATS, declared_format, read_number_list
from .text_form import read_text

MAX_FILE_BYTES = 256 * 2**20
# Python prints its own lists and dictionaries with single quotes or round brackets.
_JSON_START = re.compile(
    r"""\s*+(?:\{\s*+["}]|\[[\s[]*+(?:"|\{\s*+["}])|\[\s*+\[[\s[]*+[^,'(]*+,\s*+")"""
)


def read_hamiltonian(
    path: PathLike, key: str | None = None, *, format: str | None = None
) -> SparseObservable:
    """Read a Hamiltonian from a file, whose form is told from its content.

    It may be JSON, as in `{"ZZI": -1, "IIX": -0.8}`; any text that is a sum of coefficients and
    Pauli operators, as in `ZZI,-1` or `-1 [Z1 Z2] + -0.8 [X0]`; or one of HamLib's HDF5 files. The
    rightmost letter of a label is qubit 0, and repeated terms add up.

    Args:
        path: The file. Its text is UTF-8, of up to 256 MiB.
        key: The entry of a JSON or HDF5 file that holds the Hamiltonian, as "outer/inner". It is
            needed only if there are several.
        format: "ising", "qubo" or "maxcut", for a list of `i j value` that does not say what it is.

    Returns:
        The Hamiltonian, for `QBM.from_hamiltonian`.

    Raises:
        ValueError: If the file is too large, malformed or ambiguous. The message gives the place.
        OSError: If the file cannot be read.
        ImportError: If it is HDF5, and the `hdf5` extra is missing.
    """
    checks.choice("format", format, (None, *FORMATS))
    try:
        with open(path, "rb") as file:
            start = file.peek(4)[:4]
            if start == b"\x89HDF":
                return _read_data_set(path, key, format)
            if start == b"PK\x03\x04":
                raise ValueError("this is an archive, not text; qq.load reads what qq.save wrote")
            size = os.fstat(file.fileno()).st_size
            if size > MAX_FILE_BYTES:
                raise ValueError(f"it has {size >> 20} MiB; the limit is {MAX_FILE_BYTES >> 20}")
            text = io.TextIOWrapper(file, encoding="utf-8-sig").read()
        if _JSON_START.match(text) and format is None:
            return read_json(text, key)
        if key is not None:
            raise ValueError("a key picks an entry of a JSON or HDF5 file, and this is plain text")
        if Path(path).suffix in (".yaml", ".yml") and (item := re.search(r"(?m)^ *- ", text)):
            number = text.count("\n", 0, item.start()) + 1
            raise ValueError(f"line {number}: {YAML_DASH}")
        return _read_plain(text, format)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None


def _read_data_set(path: PathLike, key: str | None, format: str | None) -> SparseObservable:
    name, text = hdf5_text(path, key, MAX_FILE_BYTES)
    try:
        return _read_plain(text, format)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _read_plain(text: str, format: str | None) -> SparseObservable:
    text = "\n".join(text.splitlines())
    declared = declared_format(text)
    if declared and format and declared != format:
        raise ValueError(f"the file says that its format is {declared}, not {format}")
    format = format or declared
    return read_text(text) if format is None else read_number_list(text, format)

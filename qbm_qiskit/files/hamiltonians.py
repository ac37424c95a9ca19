"""Hamiltonians from files."""

from __future__ import annotations

import csv
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from qiskit.quantum_info import SparseObservable

from .._runtime import checks
from .atomic import PathLike
from .caching import one_file
from .edges import FORMATS, agreed_format
from .extras import Extras
from .hdf5_form import hdf5_text
from .json_form import read_json
from .number_lists import declared_domain, read_number_list
from .text_form import YAML_DASH, read_text
from .written_terms import WrittenTerm

MAX_FILE_BYTES = 256 * 2**20
# Python prints its own lists and dictionaries with single quotes or round brackets.
_JSON_START = re.compile(
    r"""\s*+(?:\{\s*+["}]|\[[\s[]*+(?:"|\{\s*+["}]|[^,'(]*+,\s*+\[*+\s*+\{?\s*+"))"""
)
_PRINTED_EDGES = re.compile(r"\s*+\[\s*+[(\[]")


def read_hamiltonian(
    path: PathLike,
    key: str | None = None,
    *,
    format: str | None = None,
    ignore: str | Iterable[str] = (),
) -> SparseObservable:
    """Read a Hamiltonian from a file, whose form is told from its content.

    It may be JSON, as in `{"ZZI": -1, "IIX": -0.8}`; any text that is a sum of coefficients and
    Pauli operators, as in `ZZI,-1` or `-1 [Z1 Z2] + -0.8 [X0]`; or one of HamLib's HDF5 files. The
    rightmost letter of a label is qubit 0, and repeated terms add up. Any other number in the file
    is an error, unless it is known to be harmless, as a seed or a count that matches is.

    Args:
        path: The file. Its text is Unicode, of up to 256 MiB.
        key: The entry of a JSON or HDF5 file that holds the Hamiltonian, as "outer/inner". What
            lies outside that entry is left out.
        format: "ising", "qubo" or "maxcut", for a list of `i j value` that does not say what it is.
        ignore: The names of numbers, columns or entries to leave out, as an error gives them.

    Returns:
        The Hamiltonian, for `QBM.from_hamiltonian`.

    Raises:
        ValueError: If the file is too large, malformed or ambiguous. The message gives the place.
        OSError: If the file cannot be read.
        ImportError: If it is HDF5, and the `hdf5` extra is missing.
    """
    checks.choice("format", format, (None, *FORMATS))
    extras = Extras([ignore] if isinstance(ignore, str) else map(str, ignore))
    try:
        with one_file():
            return extras.operator(_terms(path, key, format, extras))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _terms(
    path: PathLike, key: str | None, format: str | None, extras: Extras
) -> list[WrittenTerm]:
    with open(path, "rb") as file:
        start = file.peek(4)[:4]
        if start == b"\x89HDF":
            name, text = hdf5_text(path, key, extras, MAX_FILE_BYTES)
            try:
                return _read_plain(text, format, extras)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        if start == b"PK\x03\x04":
            raise ValueError("this is an archive, not text; qq.load reads what qq.save wrote")
        if (size := os.fstat(file.fileno()).st_size) > MAX_FILE_BYTES:
            raise ValueError(f"it has {size >> 20} MiB; the limit is {MAX_FILE_BYTES >> 20}")
        data = file.read()
    text = data.decode(json.detect_encoding(data))
    if format and _PRINTED_EDGES.match(text):
        text = re.sub(r"np\.\w++\(([^()]*+)\)", r"\1", text).translate(str.maketrans("()'", '[]"'))
        return read_json(text, key, format, extras)
    if _JSON_START.match(text):
        return read_json(text, key, format, extras)
    if key is not None:
        raise ValueError("a key picks an entry of a JSON or HDF5 file, and this is plain text")
    if Path(path).suffix.lower() in (".yaml", ".yml") and (item := re.search(r"(?m)^ *+- ", text)):
        number = text.count("\n", 0, item.start()) + 1
        raise ValueError(f"line {number}: {YAML_DASH}")
    return _read_plain(text, format, extras)


def _read_plain(text: str, format: str | None, extras: Extras) -> list[WrittenTerm]:
    # pandas gives its row numbers this heading when it saves a table again.
    text = "\n".join(text.replace("Unnamed: 0", "index", 1).splitlines())
    format = agreed_format(declared_domain(text), format)
    return read_number_list(text, format, extras) if format else read_text(text, extras)

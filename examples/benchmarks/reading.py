"""The time to read a Hamiltonian, beside the shortest program that does so with no checks."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq

from timing import best_time, parser, table

QUBITS = 20


def random_terms(count: int) -> list[tuple[str, float]]:
    rng = np.random.default_rng(0)
    labels = map("".join, rng.choice(list("IXYZ"), (count, QUBITS)))
    return list(zip(labels, rng.normal(size=count).tolist(), strict=True))


def two_columns(count: int) -> str:
    return "".join(f"{label} {value}\n" for label, value in random_terms(count))


FORMS: dict[str, Callable[[int], str]] = {
    "Two columns": two_columns,
    "With a column of remarks": lambda n: "".join(f"a,{p},{c}\n" for p, c in random_terms(n)),
    "OpenFermion": lambda n: " +\n".join(f"0.5 [X{k} Z{k + 1}]" for k in range(n)),
    "A printed list": lambda n: repr(random_terms(n)),
    "JSON": lambda n: json.dumps(dict(random_terms(n))),
    "i j value": lambda n: "# vartype=SPIN\n" + "".join(f"{k} {k + 1} 0.5\n" for k in range(n)),
    "Nested brackets, refused": lambda n: "[" * n + "]" * n,
}


def without_checks(path: Path) -> SparsePauliOp:
    rows = map(str.split, path.read_text().splitlines())
    return SparsePauliOp.from_list([(label, float(value)) for label, value in rows])


def refusal(path: Path) -> None:
    with suppress(ValueError):
        qq.read_hamiltonian(path)


def main() -> None:
    count = 200 if parser(__doc__).parse_args().quick else 100_000
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "hamiltonian.txt")
        path.write_text(two_columns(count))
        ours, _ = best_time(partial(qq.read_hamiltonian, path), patience=5)
        plain, _ = best_time(partial(without_checks, path), patience=5)
        header = ["Terms", "read_hamiltonian (s)", "split and from_list (s)", "Ratio"]
        table(header, [[count, ours, plain, ours / plain]])
        rows = []
        for name, write in FORMS.items():
            read = refusal if name.endswith("refused") else qq.read_hamiltonian
            times = []
            for size in (count // 10, count):
                path.write_text(write(size))
                times.append(best_time(partial(read, path))[0])
            rows.append([name, *times, times[1] / times[0]])
        table(["Form", f"{count // 10} terms (s)", f"{count} terms (s)", "Ratio"], rows)


if __name__ == "__main__":
    main()

"""What every method returns."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any

import numpy as np
from qiskit.quantum_info import SparseObservable, SparsePauliOp

from .._runtime import Array, checks, read_only
from .graphs import find_edges
from .operators import AXES, NotTwoLocalError, read_two_local


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """Thermal expectations as one method sees them. What the method cannot give is None.

    Attributes:
        magnetization: <X>, <Y>, <Z> of each qubit, shape (n, 3).
        correlations: The plain <sigma[i,s] sigma[j,t]> on `edges`, shape (E, 3, 3).
        edges: The model's edges, shape (E, 2).
        log_partition: psi = ln Tr exp K.
        energy: <H>, in the units of H.
        entropy: The von Neumann entropy, in nats.
        error: The estimated distance of each magnetisation from the truth, bias included.
        standard_error: The sampling noise alone of each magnetisation.
        other_errors: The errors of the other fields, by field name.
        method: The method's name.
        seconds: The wall time that it took.
        details: Plain data particular to the method.
    """

    magnetization: Array
    _: KW_ONLY
    correlations: Array | None = None
    edges: Array | None = None
    log_partition: float | None = None
    energy: float | None = None
    entropy: float | None = None
    error: Array | None = None
    standard_error: Array | None = None
    other_errors: dict[str, Any] = field(default_factory=dict)
    method: str = ""
    seconds: float | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("magnetization", "correlations", "edges", "error", "standard_error"):
            if (value := getattr(self, name)) is not None:
                array = np.asarray(value, dtype=np.int64 if name == "edges" else float)
                object.__setattr__(self, name, read_only(array))
        for name in ("log_partition", "energy", "entropy"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, float(value))
        if self.magnetization.shape[1:] != (3,):
            raise ValueError(
                f"magnetization must have shape (n, 3), not {self.magnetization.shape}"
            )

    def expectation(self, operator: SparsePauliOp | SparseObservable) -> float:
        """Return <operator>, for a Hermitian operator whose terms lie on qubits and edges."""
        advice = "thermal_expectation(H, observables, beta) takes any operator"
        try:
            constant, on_sites, pairs, on_pairs = read_two_local(operator)
        except NotTwoLocalError as error:
            raise ValueError(f"{error}, but an estimate knows only pairs; {advice}") from None
        n = len(self.magnetization)
        if len(on_sites) != n:
            raise ValueError(f"the operator has {len(on_sites)} qubits and the estimate has {n}")
        value = constant + np.vdot(on_sites, self.magnetization)
        used = on_pairs.any(axis=(1, 2))
        if used.any():
            if self.correlations is None or self.edges is None:
                raise ValueError(f"this estimate has no correlations; {advice}")
            place = find_edges(self.edges, pairs[used], n)
            for i, j in pairs[used][place < 0][:1]:
                raise ValueError(
                    f"qubits {i} and {j} share no edge; give the model an edge of zero weight "
                    f"between them, or note that {advice}"
                )
            value += np.vdot(on_pairs[used], self.correlations[place])
        return float(value)

    def spin_glass_order(self, axis: str = "Z") -> float:
        """Return the Edwards-Anderson order parameter q, the mean of m^2 along an axis."""
        checks.choice("axis", axis, tuple(AXES))
        return float(np.mean(self.magnetization[:, AXES.index(axis)] ** 2))

    def to_dict(self) -> dict[str, Any]:
        """Return all fields as lists, numbers and text, ready for JSON."""
        return {item.name: _plain(getattr(self, item.name)) for item in fields(self)}

    def __repr__(self) -> str:
        known = "".join(
            f", {name}={value:.8g}"
            for name in ("log_partition", "energy", "entropy")
            if (value := getattr(self, name)) is not None
        )
        return f"<Estimate by {self.method or '?'}: {len(self.magnetization)} qubits{known}>"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def product_correlations(magnetization: Array, edges: Array) -> Array:
    """Return m_i m_j on each edge: the correlations of a product state."""
    ends = magnetization.take(edges.T, axis=0)
    products: Array = np.einsum("es,et->est", ends[0], ends[1])
    return products


def rms(values: Array) -> float:
    """Return the root mean square, which is 0 for no values."""
    return float(np.sqrt(np.vdot(values, values) / max(values.size, 1)))

"""What every method returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from qiskit.quantum_info import DensityMatrix

from .._runtime import (
    Array,
    UnsupportedError,
    checks,
    end_rows,
    html_notes,
    html_table,
    number_cell,
    read_only,
)
from .layout import Layout
from .operators import QiskitOperator, read_terms
from .order import OrderMoments
from .terms import AXES, PauliStrings

SCALARS = ("log_partition", "energy", "entropy", "heat_capacity")
_FLOAT_ARRAYS = (
    "magnetization",
    "correlations",
    "long_correlations",
    "error",
    "standard_error",
    "noiseless_magnetization",
)


class Shots(NamedTuple):
    """The raw bits behind a measured estimate.

    Attributes:
        outcomes: Bits, shape (settings, shots, n).
        bases: The letter that each was measured in, of the same shape.
        readout_gain: With `readout_shift`: each qubit reads out as gain * Z + shift.
        readout_shift: See `readout_gain`.
    """

    outcomes: Array
    bases: Array
    readout_gain: Array | float = 1.0
    readout_shift: Array | float = 0.0


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """Thermal expectations as one method sees them. What the method cannot give is None.

    Attributes:
        magnetization: <X>, <Y>, <Z> of each qubit, shape (n, 3).
        correlations: The plain <sigma[i,s] sigma[j,t]> on `edges`, shape (E, 3, 3).
        edges: The model's edges, shape (E, 2).
        long_correlations: The mean of each of `long_strings`.
        long_strings: The strings of the model's terms on three or more qubits, if it has any.
        log_partition: psi = ln Tr exp K.
        energy: <H>, in the units of H.
        entropy: The von Neumann entropy, in nats.
        heat_capacity: The variance of K, which is beta^2 (<H^2> - <H>^2), for the whole model.
        observables: The results for the `observables` that `solve` was given, by name.
        error: The estimated distance of each magnetisation from the truth, bias included.
        standard_error: The sampling noise alone of each magnetisation.
        other_errors: The whole errors of the other fields, by field name, or None where unknown.
        other_standard_errors: Their sampling noise alone.
        is_truncated: Whether the values are the first terms of a series.
        log_partition_is_bound: Whether `log_partition` is a lower bound on the true one.
        noiseless_magnetization: For a measurement, what its circuits would give without noise.
        shots: For a measurement, its raw bits in `outcomes` and their axes in `bases`, both of
            shape (settings, shots, n). A qubit reads out as `readout_gain` * Z + `readout_shift`.
        notes: What a reader of these numbers should know, such as why one is withheld.
        method: The method's name.
        seconds: The wall time that it took.
        details: Plain data particular to the method, for people to read.

    Raises:
        ValueError: `magnetization` has another shape.
    """

    magnetization: Array
    _: KW_ONLY
    correlations: Array | None = None
    edges: Array | None = None
    long_correlations: Array | None = None
    long_strings: PauliStrings | None = None
    log_partition: float | None = None
    energy: float | None = None
    entropy: float | None = None
    heat_capacity: float | None = None
    observables: dict[Any, Any] = field(default_factory=dict)
    error: Array | None = None
    standard_error: Array | None = None
    other_errors: dict[str, Any] = field(default_factory=dict)
    other_standard_errors: dict[str, Any] = field(default_factory=dict)
    is_truncated: bool = False
    log_partition_is_bound: bool = False
    noiseless_magnetization: Array | None = None
    shots: Shots | None = None
    notes: tuple[str, ...] = ()
    method: str = ""
    seconds: float | None = None
    details: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in (*_FLOAT_ARRAYS, "edges"):
            value = getattr(self, name)
            if value is not None:
                array = np.asarray(value, dtype=np.int64 if name == "edges" else float)
                object.__setattr__(self, name, read_only(array))
        for name in SCALARS:
            value = getattr(self, name)
            if value is not None:
                object.__setattr__(self, name, float(value))
        if self.magnetization.shape[1:] != (3,):
            raise ValueError(
                f"magnetization must have shape (n, 3), not {self.magnetization.shape}"
            )

    @property
    def is_measured(self) -> bool:
        """Whether the values come from the shots of a real or simulated device."""
        return self.shots is not None or self.noiseless_magnetization is not None

    def expectation(self, operator: QiskitOperator) -> float:
        """Return the mean of an operator whose terms the estimate holds.

        Args:
            operator: Hermitian, with terms on single qubits, on edges, or among the model's own.

        Raises:
            UnsupportedError: It has another term, which `solve` can take among its `observables`.
        """
        terms = read_terms(operator).merged()
        size = terms.strings.num_qubits
        if size != len(self.magnetization):
            raise ValueError(
                f"the operator has {size} qubits and the estimate has {len(self.magnetization)}"
            )
        is_identity = terms.strings.weights == 0
        used = terms.select(~is_identity & (terms.coefficients != 0))
        if self.correlations is None and (used.strings.weights > 1).any():
            raise UnsupportedError("the estimate holds no correlations", advice="see its notes")
        means = flat_means(self)[require_held(held_layout(self), used.strings)]
        return float(terms.coefficients[is_identity].sum() + used.coefficients @ means)

    def spin_glass_order(self, axis: str = "Z") -> float:
        """Return the Edwards-Anderson order parameter q, the mean of m^2 along "X", "Y" or "Z"."""
        checks.choice("axis", axis, tuple(AXES))
        along = self.magnetization[:, AXES.index(axis)]
        return float(np.square(along).sum()) / len(along)

    def to_dict(self) -> dict[str, Any]:
        """Return all fields as lists, numbers and text, ready for JSON."""
        return {item.name: _plain(getattr(self, item.name)) for item in fields(self)}

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in SCALARS}
        known = "".join(f", {name}={v:.8g}" for name, v in values.items() if v is not None)
        return f"<Estimate by {self.method or '?'}: {len(self.magnetization)} qubits{known}>"

    def _repr_html_(self) -> str:
        named = list(_quantity_rows(self))
        caption = f"Estimate by {self.method or '?'}"
        whole = html_table(["quantity", "value"], end_rows(len(named), named.__getitem__), caption)
        errors = self.standard_error if self.error is None else self.error

        def row(qubit: int) -> list[str]:
            means = self.magnetization
            own = [None] * 3 if errors is None else np.broadcast_to(errors, means.shape)[qubit]
            return [str(qubit), *map(number_cell, means[qubit], own)]

        rows = end_rows(len(self.magnetization), row)
        is_noise = self.error is None and errors is not None
        notes = [*["The errors are the sampling noise alone."] * is_noise, *self.notes]
        return whole + html_table(["qubit", *AXES], rows, "magnetization") + html_notes(notes)


# An estimate for each temperature of a scan, or the reason why there is none.
Curve: TypeAlias = Sequence[Estimate | Exception]


def _quantity_rows(estimate: Estimate) -> Iterator[list[str]]:
    """Yield the name and the value of each scalar and observable. An array gives its shape."""
    is_noise = estimate.error is None and estimate.other_standard_errors
    errors = estimate.other_standard_errors if is_noise else estimate.other_errors
    for name in SCALARS:
        if (value := getattr(estimate, name)) is not None:
            is_bound = name == "log_partition" and estimate.log_partition_is_bound
            yield [name + " (lower bound)" * is_bound, number_cell(value, errors.get(name))]
    for name, value in estimate.observables.items():
        error = errors.get("observables", {}).get(name)
        if isinstance(value, OrderMoments):
            for part, moment in vars(value).items():
                if moment is not None:
                    yield [f"{name}: {part}", number_cell(moment, getattr(error, part, None))]
        elif isinstance(value, Real):
            yield [str(name), number_cell(float(value), error)]
        elif value is not None:
            yield [str(name), f"{type(value).__name__} of shape {np.shape(value)}"]


def _plain(value: object) -> object:
    if isinstance(value, DensityMatrix):
        return {"real": value.data.real.tolist(), "imag": value.data.imag.tolist()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, PauliStrings):
        return value.labels()
    if isinstance(value, OrderMoments):
        return vars(value).copy()
    if isinstance(value, Shots):
        return _plain(value._asdict())
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value


def held_layout(estimate: Estimate) -> Layout:
    """Return the terms whose means an estimate holds."""
    edges = np.zeros((0, 2), dtype=np.int64)
    if estimate.correlations is not None and estimate.edges is not None:
        edges = estimate.edges
    if estimate.long_correlations is None or estimate.long_strings is None:
        return Layout.of_graph(len(estimate.magnetization), edges)
    return Layout(edges, estimate.long_strings)


def flat_means(estimate: Estimate) -> Array:
    """Return an estimate's means, in the order of `held_layout`."""
    layout = held_layout(estimate)
    pairs = np.asarray(estimate.correlations) if len(layout.edges) else 0
    long = np.asarray(estimate.long_correlations) if len(layout.long_strings) else 0
    return layout.join(estimate.magnetization, pairs, long)


def flat_errors(estimate: Estimate, noise_alone: bool = False) -> Array:
    """Return the errors of `flat_means`, or their noise alone, with NaN where none is stated."""
    layout = held_layout(estimate)
    is_noise = noise_alone or estimate.error is None
    sites = estimate.standard_error if is_noise else estimate.error
    others = estimate.other_standard_errors if noise_alone else estimate.other_errors
    pairs = others.get("correlations") if len(layout.edges) else None
    long = others.get("long_correlations") if len(layout.long_strings) else None
    return layout.join(*(np.nan if part is None else part for part in (sites, pairs, long)))


def require_held(layout: Layout, strings: PauliStrings) -> Array:
    """Return the place of each string in the layout, or raise `UnsupportedError`."""
    places = layout.find(strings)
    if (places >= 0).all():
        return places
    missing = int(places.argmin())
    advice = (
        "ask Exact, Typicality or TensorNetwork for it, with solve(model, method, observables=...)"
    )
    if strings.weights[missing] == 2:
        i, j = strings.select(np.array([missing])).qubits
        raise UnsupportedError(
            f"qubits {i} and {j} share no edge with known correlations",
            advice=f"give the model an edge of zero weight between them, or {advice}",
        )
    raise UnsupportedError(
        f"this method gives only pairs and the model's own terms, not {strings.label(missing)}",
        advice=advice,
    )


def product_correlations(magnetization: Array, edges: Array) -> Array:
    """Return m_i m_j on each edge: the correlations of a product state."""
    ends = magnetization.take(edges.T, axis=0)
    products: Array = np.einsum("es,et->est", ends[0], ends[1])
    return products


def rms(values: Array) -> float:
    """Return the root mean square, which is 0 for no values."""
    return float(np.sqrt(np.vdot(values, values) / max(values.size, 1)))


def product_means(layout: Layout, magnetization: Array) -> Array:
    """Return the mean of each parameter's operator in a product state."""
    means = np.empty(len(layout))
    sites, pairs, long = layout.split(means)
    sites[:] = magnetization
    ends = magnetization.take(layout.edges.T, axis=0)
    np.einsum("es,et->est", ends[0], ends[1], out=pairs)
    long[:] = layout.long_strings.products(magnetization)
    return means

"""Cutting a model into independent pieces, and joining their estimates."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._runtime import Array
from .estimate import Estimate, product_correlations
from .graphs import part_labels
from .model import QBM


def coupled_edges(model: QBM) -> Array:
    """Return the edges whose weight is not zero."""
    edges: Array = model.edges[model.w.any(axis=(1, 2))]
    return edges


def connected_parts(model: QBM) -> Array:
    """Label each qubit with the part that couplings join it to."""
    return part_labels(coupled_edges(model), model.num_qubits)


def piece(model: QBM, keep: Array) -> tuple[QBM, Array]:
    """Return K on the qubits of the mask `keep`, without its offset, and the mask of its edges."""
    inside = keep[model.edges[:, 0]] & keep[model.edges[:, 1]]
    return QBM(model.h[keep], (np.cumsum(keep) - 1)[model.edges[inside]], model.w[inside]), inside


def join(
    model: QBM, pieces: list[tuple[Array, Array, Estimate]], details: dict[str, Any]
) -> Estimate:
    """Join the estimates of independent pieces, each given with its masks of qubits and edges."""
    m, error, noise = np.zeros((3, model.num_qubits, 3))
    for keep, _, estimate in pieces:
        m[keep], error[keep] = estimate.magnetization, estimate.error
        if estimate.standard_error is not None:
            noise[keep] = estimate.standard_error
    correlations = product_correlations(m, model.edges)
    pair_error = product_correlations(np.abs(m) + error, model.edges) - np.abs(correlations)
    psi, entropy, psi_error, energy_error, entropy_error = np.zeros(5)
    for _, inside, estimate in pieces:
        assert estimate.log_partition is not None and estimate.entropy is not None
        others = estimate.other_errors
        correlations[inside], pair_error[inside] = (
            estimate.correlations,
            others.get("correlations", 0),
        )
        psi, psi_error = psi + estimate.log_partition, psi_error + others.get("log_partition", 0)
        entropy, entropy_error = (
            entropy + estimate.entropy,
            entropy_error + others.get("entropy", 0),
        )
        energy_error += others.get("energy", 0)
    return Estimate(
        m,
        correlations=correlations,
        edges=model.edges,
        log_partition=model.offset + psi,
        energy=model.energy(m, correlations),
        entropy=entropy,
        error=error,
        standard_error=noise if noise.any() else None,
        other_errors={
            "correlations": pair_error,
            "log_partition": float(psi_error),
            "energy": float(energy_error / model.beta) if energy_error else 0.0,
            "entropy": float(entropy_error),
        },
        details=details,
    )

"""Models, estimates and methods, and what all methods know about them."""

from .binary import BinaryModel, bit_rows, require_classical
from .bit_masks import pauli_sum_of, pauli_sum_of_terms
from .estimate import Estimate, product_correlations, rms
from .graphs import (
    adjacency,
    colors,
    distinct_edges,
    edge_array,
    find_edges,
    part_labels,
    read_graph,
)
from .method import BuiltInMethod, Method, method_name
from .model import QBM, on_edges, require_model
from .operators import AXES, PAULIS, Terms, read_terms
from .parts import connected_parts, coupled_edges, join, piece
from .product_state import SATURATED, SMALLEST_L, ProductState, row_dot
from .symmetries import Symmetries

__all__ = [
    "AXES",
    "PAULIS",
    "QBM",
    "SATURATED",
    "SMALLEST_L",
    "BinaryModel",
    "BuiltInMethod",
    "Estimate",
    "Method",
    "ProductState",
    "Symmetries",
    "Terms",
    "adjacency",
    "bit_rows",
    "colors",
    "connected_parts",
    "coupled_edges",
    "distinct_edges",
    "edge_array",
    "find_edges",
    "join",
    "method_name",
    "on_edges",
    "part_labels",
    "pauli_sum_of",
    "pauli_sum_of_terms",
    "piece",
    "product_correlations",
    "read_graph",
    "read_terms",
    "require_classical",
    "require_model",
    "rms",
    "row_dot",
]

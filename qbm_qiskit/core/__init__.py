"""Models, estimates and methods, and what all methods know about them."""

from .binary import BinaryModel, bit_rows, require_classical
from .curves import curve_points, interpolated, temperature_axis
from .doubts import Doubt, in_words
from .estimate import (
    SCALARS,
    Curve,
    Estimate,
    Shots,
    flat_errors,
    flat_means,
    product_correlations,
    product_means,
    require_held,
    rms,
)
from .frames import SpinForm, coupling_axes, ising_form, xxz_form
from .graphs import (
    GraphLike,
    adjacency,
    banded_order,
    colors,
    distinct_edges,
    edge_array,
    edge_keys,
    edge_layers,
    find_edges,
    is_forest,
    part_labels,
    parts_with_loops,
    read_graph,
    satisfying_signs,
    smoothest_modes,
    sorted_edges,
    spanning_forest,
)
from .held import with_held, with_held_observables
from .layout import Layout
from .method import (
    BuiltInMethod,
    Costed,
    ExactlyScanning,
    Method,
    Observing,
    OwnTermsMethod,
    Responder,
    Responding,
    Scanning,
    ScanningMethod,
    WarmStarting,
    method_name,
    reseeded,
)
from .model import (
    QBM,
    describe_size,
    model_at,
    on_layout,
    pauli_sum_of,
    require_model,
    require_two_local,
    with_fields,
)
from .observables import (
    Correlations,
    Observable,
    Operator,
    OrderParameter,
    ReducedState,
    StructureFactor,
)
from .offers import (
    SAMPLING_TOLERANCE,
    SERIES_TOLERANCE,
    Candidate,
    Control,
    Goal,
    Offer,
    Outcome,
    disagreement,
)
from .operators import PAULIS, QiskitOperator, read_terms
from .order import Order, OrderMoments, cumulants_of, moment_errors, moment_rows, powers_of
from .parts import (
    Piece,
    connected_parts,
    coupled_edges,
    cut_out,
    is_dense,
    is_product,
    join,
    linked_pairs,
)
from .product_state import (
    POLARIZED,
    SATURATED,
    SMALLEST_L,
    ProductState,
    frame_along,
    in_pieces,
    row_dot,
)
from .request import ObservableLike, Request, as_observable
from .result import CAPACITY, ENERGY, ENTROPY, PSI, Result, Results, Values
from .reversals import Reversals
from .scales import WHOLE_ENERGY_UNITS, energy_scale, local_scale
from .search import SpinSearch, low_product_states
from .series import (
    FEWEST_SUMS,
    SLOWEST_RATE,
    Limit,
    Unseen,
    coupling_strength,
    dominant,
    with_series_error,
)
from .symmetries import (
    Averaging,
    Axes,
    Group,
    Sectors,
    Symmetries,
    best_axes,
    orbits,
    sparsest_axes,
    value_labels,
)
from .terms import AXES, PauliStrings, Terms, read_bases

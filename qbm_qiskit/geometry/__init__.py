"""The information geometry of quantum Boltzmann machines.

Parameters are ordered `h.ravel()`, then `w.ravel()`, then any long terms.
A model's offset plays no part here.
"""

from .coordinates import (
    dual_potential,
    expectation_coordinates,
    from_expectations,
    from_mixed,
    from_natural,
    mixed_potential,
    natural_coordinates,
    potential,
)
from .divergence import relative_entropy
from .metrics import (
    alpha_z_metric,
    bkm_metric,
    bkm_metric_product,
    bures_metric,
    wigner_yanase_metric,
)
from .projections import e_geodesic, e_projection, m_geodesic, m_projection
from .tensors import (
    alpha_connection,
    e_connection,
    m_connection,
    plefka_tensors,
    third_order_tensor,
)

__all__ = [
    "alpha_connection",
    "alpha_z_metric",
    "bkm_metric",
    "bkm_metric_product",
    "bures_metric",
    "dual_potential",
    "e_connection",
    "e_geodesic",
    "e_projection",
    "expectation_coordinates",
    "from_expectations",
    "from_mixed",
    "from_natural",
    "m_connection",
    "m_geodesic",
    "m_projection",
    "mixed_potential",
    "natural_coordinates",
    "plefka_tensors",
    "potential",
    "relative_entropy",
    "third_order_tensor",
    "wigner_yanase_metric",
]

"""Optional dependencies."""

from __future__ import annotations

from importlib.util import find_spec


def require_extra(extra: str, feature: str, *modules: str) -> None:
    """Raise an `ImportError` with the install command if any of the modules is missing."""
    for module in modules:
        if find_spec(module) is None:
            raise ImportError(
                f"{feature} needs {module}, from the {extra} extra: "
                f'in a clone of qbm_qiskit, run pip install ".[{extra}]"'
            )

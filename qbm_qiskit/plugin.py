"""The `qiskit.synthesis` plugins for `GibbsState`.

Every `transpile` on a machine with this package imports this module, so it imports only Qiskit.
For the same reason it stands outside `circuits`, whose `__init__` loads every method.
"""

from __future__ import annotations

from typing import Any

from qiskit import QuantumCircuit
from qiskit.transpiler.passes.synthesis.plugin import HighLevelSynthesisPlugin


class ShallowSynthesis(HighLevelSynthesisPlugin):  # type: ignore[misc]
    """`gibbs_state.default`: the trained shallow circuit. Its one option is `fidelity`."""

    exact = False

    def run(
        self,
        high_level_object: Any,
        coupling_map: Any = None,
        target: Any = None,
        qubits: Any = None,
        **options: Any,
    ) -> QuantumCircuit | None:
        from .circuits import DEFAULT_FIDELITY, exact_purification, read_gate, shallow_purification

        if (found := read_gate(high_level_object)) is None:
            return None
        if self.exact:
            return exact_purification(found[0])
        return shallow_purification(*found, options.get("fidelity", DEFAULT_FIDELITY)).copy()


class ExactSynthesis(ShallowSynthesis):
    """`gibbs_state.exact`: the true state, at a cost that grows as 4^n."""

    exact = True

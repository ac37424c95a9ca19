import io
import subprocess
import sys

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm3, qpy, transpile
from qiskit.circuit import Gate
from qiskit.quantum_info import Statevector, partial_trace, state_fidelity
from qiskit.transpiler.passes import HLSConfig
from qiskit.transpiler.passes.synthesis.plugin import HighLevelSynthesisPluginManager

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.circuits import purification

BASIS = ["cz", "rz", "sx", "x"]
CHAIN = models.transverse_ising(models.chain(4), 1, 1, 0.2)
SKEWED = models.random_generic(models.chain(3), seed=0)


def holding(gate):
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate, circuit.qubits)
    return circuit


def fidelity(circuit, model):
    n = model.num_qubits
    return state_fidelity(
        partial_trace(Statevector(circuit), range(n, 2 * n)), qq.thermal_state(model)
    )


def through_qpy(circuit):
    qpy.dump(circuit, file := io.BytesIO())
    return qpy.load(io.BytesIO(file.getvalue()))[0]


@pytest.mark.long
def test_the_plugins_are_found_through_their_entry_points_and_are_light():
    assert set(HighLevelSynthesisPluginManager().method_names("gibbs_state")) == {
        "default",
        "exact",
    }
    code = "import sys, qbm_qiskit.plugin; print(sorted(m for m in sys.modules if m[:4] == 'qbm_'))"
    output = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert output.stdout.strip() == "['qbm_qiskit', 'qbm_qiskit.plugin']"


@pytest.mark.long
def test_plain_transpile_reaches_099_in_20_cz_and_survives_export():
    compiled = transpile(holding(qq.GibbsState(CHAIN)), basis_gates=BASIS)
    assert compiled.count_ops()["cz"] <= 20
    for copy in (compiled, through_qpy(compiled), qasm3.loads(qasm3.dumps(compiled))):
        assert fidelity(copy, CHAIN) >= 0.99


def test_the_gate_keeps_its_model_in_qpy():
    circuit = through_qpy(holding(qq.GibbsState(SKEWED, layers=0)))
    exact = transpile(circuit, basis_gates=BASIS, hls_config=HLSConfig(gibbs_state=["exact"]))
    assert fidelity(exact, SKEWED) == pytest.approx(1, abs=1e-7)
    assert fidelity(transpile(circuit, basis_gates=BASIS), SKEWED) < 0.98
    assert (
        qq.GibbsState(SKEWED, 0)
        == qq.GibbsState(SKEWED, 0)
        != qq.GibbsState(SKEWED.with_beta(2), 0)
    )


@pytest.mark.long
def test_works_without_a_transpiler_and_has_an_inverse():
    circuit = holding(gate := qq.GibbsState(SKEWED))
    assert fidelity(circuit, SKEWED) >= 0.99
    assert abs(Statevector(circuit.compose(gate.inverse())).data[0]) == pytest.approx(1)


@pytest.mark.parametrize("plugin", ["default", "exact"])
def test_the_inverse_follows_the_chosen_plugin(plugin):
    circuit = holding(qq.GibbsState(SKEWED))
    circuit.barrier()
    circuit = through_qpy(circuit.compose(circuit.inverse()))
    compiled = transpile(circuit, basis_gates=BASIS, hls_config=HLSConfig(gibbs_state=[plugin]))
    assert abs(Statevector(compiled).data[0]) == pytest.approx(1)


@pytest.mark.parametrize("terms", [[[0.3, -0.5, 0.2]], [[600, 0, 800]], [[0, 0, 0], [0, 1, 0]]])
def test_free_spins(terms):
    model = qq.QBM(terms, [], [])
    for method in ("default", "exact"):
        compiled = transpile(
            holding(qq.GibbsState(model)), hls_config=HLSConfig(gibbs_state=[method])
        )
        assert fidelity(compiled, model) == pytest.approx(1, abs=1e-6)


@pytest.mark.long
def test_an_accuracy_out_of_reach_is_an_error(monkeypatch):
    monkeypatch.setattr(purification, "_MAX_LAYERS", 1)
    config = HLSConfig(gibbs_state=[("default", {"fidelity": 0.99999})])
    with pytest.raises(qq.ConvergenceError, match=r"the best has 0\.9"):
        transpile(holding(qq.GibbsState(CHAIN)), basis_gates=BASIS, hls_config=config)
    with pytest.raises(qq.TooLargeError, match="give `layers`"):
        qq.GibbsState(models.xyz(models.chain(11)))


@pytest.mark.long
def test_a_long_chain_needs_few_gates():
    gate = qq.GibbsState(models.transverse_ising(models.chain(14), 1, 1, 0.3), layers=1)
    assert transpile(holding(gate), basis_gates=BASIS).count_ops()["cz"] <= 13 + 14 + 26


def test_another_gate_of_the_same_name_is_left_alone():
    gate = Gate("gibbs_state", 2, [np.pi])
    gate.definition = QuantumCircuit(2)
    gate.definition.x(0)
    assert transpile(holding(gate), basis_gates=BASIS).count_ops() == {"x": 1}

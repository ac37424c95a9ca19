import json
import re
import textwrap
from itertools import product

import h5py
import numpy as np
import pytest
from qiskit.quantum_info import SparseObservable, SparsePauliOp

import qbm_qiskit as qq

EXPECTED = qq.QBM.from_hamiltonian(SparsePauliOp(["ZY", "IX"], [-1.5, 0.5]))


def read(tmp_path, text, key=None, encoding="utf-8", **options):
    (path := tmp_path / "h").write_bytes(text.encode(encoding))
    return qq.QBM.from_hamiltonian(qq.read_hamiltonian(path, key, **options))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        '{"ZY": -1.5, "IX": 0.5}',
        '{"ZY": -1,\r\n "ix": "(0.5+0j)", "ZY": -0.5}',
        '[["ZY", -1.5], [0.5, "IX"]]',
        "ZY,-1.5\nIX,0.5",
        ",label,coefficient\n0,ZY,-1.5\n1,IX,0.5\n",
        "label,coefficient,note\nZY,-1.5,checked\nIX,0.5,\n",
        'Run 7 of the ladder\r\n\r\n"label","coefficient"\r\n"zy", -1.5,\r\n,,\r\nix,(0.5+0j)\r\n',
        "coefficient;Pauli\n-1,5;ZY\n0,5;IX\n",
        "# from a table\n-1.5e0   ZY\n\n0.5\tIX  # the field\n",
        'ZY,"-1,5"\nIX,"0,5"\n',
        "QubitOperator:\n-1.5 [Y0 Z1] +\n(0.5+0j) [X0]\n",
        "2 qubits [hartree]\r\n0.0 [] +\r\n-1.5 [z1 y0] + 0.5 [X0]",
        "H = -1.5 ZY\n0.5 IX",
        "Qubit Hamiltonian: -1.5 ZY\r0.5 IX",
        "XY model on a 3 x 3 grid, beta = 2\nZY\n-1.5\nIX\n0.5",
        "-1.5\nZY\n0.5\nIX",
        "-1.5 Y0 Z1\n0.5 X0 I1",
        "Y0 Z1\t-1.5\nX0\t0.5",
        "-1.5*Y0Z1 + 0.5*X0",
        "0.5 X0 -\n1.5 Y_0 Z_1",
        "-1.5 * ZY\n+ 0.5 * IX",
        "- 1.5 ZY\n+ 0.5 IX",
        "2 2\n-1.5 ZY\n0.5 IX",
        "(-1.5) [Y0 Z1]\n+ (0.5) [X0]",
        "(\n  -1.5 * (Y(0) @ Z(1))\n  + 0.5 * X(0)\n)",
        "ZY -1.5+1e-9j\nIX 5D-1",
        "{'ZY': -1.5, 'IX': np.float64(0.5)}",
        '{"ZY": [-1.5, 0], "IX": [0.5, 0]}',
        "--- Transverse-field Ising, beta = 1 ---\nH = (\n -1.5 Y₀Z₁\n + 0.5 X₀\n)",
        "H = -1.5 ZY  # the bond\u2028H += 0.5 IX",
        "   coeff  term\n0   -1.5    ZY\n1    0.5    IX",
        "0 * I([0, 1]) + -1.5 * (Y(0) @ Z(1)) + 0.5 * X(0)",
        '{"Y0 Z1": -1.5, "X0": 0.5}',
        '[["YZ", [0, 1], -1.5], ["X", [0], 0.5], ["", [], 0]]',
        '{"n": 2, "H": "-1.5*ZY + 0.5*IX", "lattice": "2 x 1"}',
        '[{"op": "YZ", "coeff": -1.5, "sites": [0, 1]}, {"op": "X", "coeff": 0.5, "qubit": 0}]',
        '{"paulis": ["YZ", "X"], "coeffs": [-1.5, 0.5], "wires": [[0, 1], [0]]}',
        '{"paulis": ["ZY", "IX"], "coeffs": [-1.5, 0.5]}',
        "(-1.5+0i) * Y0Z1 + (0.5+0i) * X0",
        "-1.500*Y(q(0))*Z(q(1))+0.500*X(q(0))",
        "{(Yq[0], Zq[1]): -1.50000000000000, (Xq[0]): 0.500000000000000}",
        "{((0, 'Y'), (1, 'Z')): -1.5, ((0, 'X'),): 0.5}",
        "[{'ZY': -1.5, 'IX': 0.5}]",
        '"","pauli","coeff"\n"1","ZY",-1.5\n"2","IX",0.5',
        "XY model\nJob id 12345\nZY,-1.5,ZY coupling\nIX,0.5,X field\n-----",
        "Hamiltonian: 2 qubits, 2 terms\nZ2 gauge theory\n-1.5 Y0 Z1\n0.5 X0",
        '{"terms": [[[[0, "Y"], [1, "Z"]], -1.5], [[[0, "X"]], 0.5], [[], 0]]}',
        '[{"string": [[["q", [0]], "Y"], [["q", [1]], "Z"]], "coefficient": [-1.5, 0]},'
        '{"string": [[["q", [0]], "X"]], "coefficient": 0.5}, {"string": [], "coefficient": 0}]',
        '{"num_qubits": 2, "ZY": -1.5, "IX": 0.5}',
        '{"paulis": ["ZY", "IX"], "coeffs": [-1.5, 0.5], "id": 7, "num_cores": 4}',
        '{"H": {"ZY": -1.5, "IX": 0.5}, "lattice_constant": 2, "coupling_map": [[0, 1]]}',
        "[\n  ('ZY', -1.5),\n  ('IX', 0.5),\n]",
        ",pauli,coeff\n7,ZY,-1.5\n2,IX,0.5\n",
        "pauli,real,imag\nZY,-1.5,0\nIX,0.5,-1e-12\n",
        "ZY,-1,checked\nIX,0.5,Table 2\nZY,-0.5,checked",
        "####\n#,term\n## Bonds\n-1.5,ZY\n#0.3,XX\n\n0.5,IX",
        f"# a\nLadder\n{EXPECTED.to_sparse_observable()}",
        '{"terms": ["-1.5 Y0 Z1", "0.5 X0"], "n_terms": 2, "qubit_order": "little-endian"}',
        '[{"id": 0, "pauli": "ZY", "coeff_real": -1.5}, {"id": 1, "pauli": "IX", "real": 0.5}]',
        "bond,ZY,-1.5\nfield,IX,0.5",
        'kind,op,c\n"bond, nearest",ZY,-1.5\nfield,IX,0.5',
        "   kind  pauli  coeff\n0  bond  Y0 Z1  -1.5\n1  field  X0  0.5",
        "ZY\uff0c\uff0d\uff11.5\nIX\uff0c0.5",
        '{"y0 z1": -1.5, "x0": 0.5}',
        "H = X0 -\n0.5 X0 - 1.5 Y0 Z1",
        "Nr;Pauli;Betrag\n1;ZY;-1,5\n2;IX;0,5",
        "1 -1.5 Y0 Z1\n2 0.5 X0",
        "op,sites,J\nYZ,0 1,-1.5\nX,0,0.5",
        "| Pauli | Coefficient |\n|---|---|\n| ZY | -1.5 |\n| IX | 0.5 |",
        "(-1.5 * Y(0)) @ Z(1) + 0.5 * X(0)",
        "(3 * Y(0)) @ (-0.5 * Z(1)) + 0.5 * X(0)",
        "H = 0.5 * (\n X0\n - 3 Y0 Z1\n)",
        "H = -(1.5 Y0 Z1 - 0.5 X0)",
        "H = 0 + 0.5 X0\n    -1.5 Y0 Z1",
        "H =\n- 1.5 ZY\n- -0.5 IX",
        "SummedOp([\n -1.5 * ZY,\n 0.5 * IX\n])",
        "('ZY', -1.5)\n('IX', 0.5)",
        '[[{"0": "Y", "1": "Z"}, -1.5], [{"0": "X"}, 0.5], [{}, 0]]',
        "[({0: 'Y', 1: 'Z'}, -1.5), ({0: 'X'}, 0.5)]",
        '{"a": {"b": {"paulis": [{"label": "ZY", "coeff": {"real": -1.5, "imag": 0}},'
        '{"label": "IX", "coeff": {"real": 0.5}}]}}}',
    ],
)
def test_forms_of_one_hamiltonian(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding=encoding) == EXPECTED


def test_key(tmp_path):
    text = '{"x": [0, 1], "run": {"H": {"ZY": -1.5, "IX": 0.5}}, "V": [["ZZ", 1]]}'
    for key in ("run/H", "run.H", "run"):
        assert read(tmp_path, text, key) == EXPECTED
    for key in (None, "G", "x"):
        with pytest.raises(ValueError, match="hold a Hamiltonian are run/H, V"):
            read(tmp_path, text, key)


def test_a_key_leaves_out_only_what_it_passes(tmp_path):
    text = '[{"terms": {"ZZ": 1}}, {"terms": {"ZY": -1.5, "IX": 0.5}, "offset": 4}]'
    assert read(tmp_path, text, "1/terms") == EXPECTED
    with pytest.raises(ValueError, match="'offset' is 4"):
        read(tmp_path, text, "1")
    lists = '{"paulis": ["ZY", "IX"], "coeffs": [-1.5, 0.5], "offset": 4}'
    for text, short, whole in (lists, None, "paulis"), (f'{{"H": {lists}}}', "H", "H/paulis"):
        with pytest.raises(ValueError, match=r"--ignore offset$"):
            read(tmp_path, text, short)
        assert read(tmp_path, text, whole) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        '{"num_qubits": 6, "H": {"terms": {"Z0 Z1": 1}}}',
        '{"n_qubits": 6, "H": "1 Z0 Z1"}',
        '{"n_qubits": 6, "paulis": ["Z0 Z1"], "coeffs": [1]}',
        '{"terms": {"Z0 Z1": 1}, "metadata": {"numQubits": 6}}',
        "6 qubits\n1 Z0 Z1",
        "Number of qubits: 6\n1 Z0 Z1",
    ],
)
def test_a_stated_size_keeps_idle_qubits(tmp_path, text):
    assert read(tmp_path, text).num_qubits == 6


def test_a_yaml_list_is_no_negative_sum(tmp_path):
    with pytest.raises(ValueError, match=r"line 1: .* YAML"):
        read_operator(tmp_path / "h.yaml", "- 0.5 * ZZ\n- 0.2 * XI\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"ZZ": 1,\n}', "line 2"),
        ("{}", "expected terms"),
        ('{"ZZ": 1, "Z": 1}', "term 2: Z has 1 letters"),
        ('{"ZQ": 1}', "holds no qubit operator"),
        ('{"Z": NaN}', "not a finite number"),
        ('{"Z": true}', "not a finite number"),
        ('{"Z": null}', "not a finite number"),
        ('[["Z", 1, 2]]', "holds no qubit operator"),
        ("", "no terms"),
        ("label,value\nbond,1\nZZ,1", "line 2: 'bond' is 1"),
        ("[" * 16_000 + "]" * 16_000, "line 1: more than 32 brackets"),
        ("---\n- 1.0 ZZ\n- 0.5 IX", "line 2: .* YAML"),
        ("- 1.0 ZZ\n- 0.5 IX", "line 1: .* YAML"),
        ("2 \u0425\u0425\n0.5 IX", "line 1: cannot read"),
        ("\u03a70 \u03961\n+ 0.5 X0", "line 1: cannot read"),
        ("ZZ,,nearest neighbour bond\nIX,0.5,field", "line 1: cannot read"),
        ("1 [X0] +\n1 [Z0]\n-1 [Y0] +\n1 [Z1]", "line 3: .* another Hamiltonian"),
        ("-1 ZZ + 0.5 IX\n-0.3 XX + 0.2 YY", "line 2: .* another Hamiltonian"),
        ("Z0,1,X0 + X1\nZ1,2,field", "line 1: cannot read"),
        ('[{"op": "Z0 + Z1", "coeff": 1}, {"op": "X0", "coeff": 1}]', "term 1: expected one"),
        ("ZZ,1,times -2\nXX,2,field", "further column of numbers"),
        ("bond_index,op,J\n0,ZZ,1\n1,ZZ,1", "'bond_index' is a further column"),
        ("0,Z,0.5\n1,X,0.3", "further column"),
        ('{"position": {"x": 1, "y": 2}}', "holds no qubit operator"),
        ("0.5 [0 Z1]", "line 1: cannot read"),
        ("0.5 * (Z(0) @ (1))", "line 1: cannot read"),
        ("0.5 J Z0 Z1\n0.3 h X0", "line 1: cannot read"),
        ("[('ZZ', -1),\n ('IQ', 0.5),\n ('XX', 2)]", "line 2: cannot read"),
        (",pauli\n0,ZZ\n1,XX", "line 2: the coefficient is missing"),
        ('[{"op": "ZZ", "coeff": 1}, {"op": "XX", "error": 0.1}]', "term 2: .* is missing"),
        ("&FCI NORB=2,NELEC=2,\n&END\n0.67 1 1 1 1\n0.71 0 0 0 0", "holds no qubit operator"),
        ('L = 16\nmodel = "Spin"\nJ = 1.0\n2Sz = 0', "holds no qubit operator"),
        ("ZZ,(1.5)", "may be a negative number"),
        ("ZQ,1\nZZ,1", "line 1: 'ZQ' is 1"),
        ("ZZ,one\nZZ,1", "line 1: cannot read"),
        ("ZZ,1\n\ntotal,1", "line 3: cannot read"),
        ("ZZ,1,5", "line 1: 'column 3' is a further column"),
        ("ZZ 1\nZ 1", "line 2: Z has 1 letters"),
        ("ZZ nan", "line 1: cannot read"),
        ("ZZ 1e999", "line 1: .* not a finite number"),
        ("ZZI;-1\nIZZ;-1.500", "line 2: .*a decimal or a thousand"),
        ("first -1 ZZ\n0.5 IX", "line 1: .* # before a title"),
        ("the field 0.5 X0\n-1 Z0 Z1", "line 1: cannot read"),
        ("2 3\n-1 ZZ\n0.5 IX", "line 1: 'terms' is 3, but there are 2 qubits and 2 terms"),
        ("ZZ\n-1\nIX", "line 1: cannot read"),
        ("ZZ,1.5-\nIX,1", "line 1: cannot read"),
        ("ZZ,n/a\nIX,1", "line 1: cannot read"),
        ("first bond,1\nIX,1", "line 1: 'first bond' is 1"),
        ('{"h": [{"label": "Q", "coeff": 1}, {"label": "Z", "coeff": 1}]}', "term 1: expected one"),
        ("2.0 * SummedOp([\n -1.0 * ZZ,\n 0.5 * IX\n])", "line 1: cannot read"),
        ("H = -\n 0.5 Z0\n + 0.2 X1", "line 1: cannot read"),
        ("H = -1.5\n - 0.5 Z0", "line 1: 'H' is -1.5"),
        ("3\n + 0.5 Z0\n + 0.2 X1", "a constant or a count"),
        ("H = -J*ZZI - h*XII\n - 0.5*IIX", "line 1: cannot read"),
        ("-1.0 sigma_z(0) sigma_z(1)\n0.5 X(0)", "line 1: .* is -1.0"),
        ("offset: -1.5\nZ0 Z1: -1", "line 1: 'offset' is -1.5"),
        ("H = -1 Z0 Z1\nH -= 0.5 X0", "line 2: cannot read"),
        ("H/2 = 1 ZZ + 0.5 IX", "line 1: cannot read"),
        ("H = -1 ZZ\nM = 1 ZI + 1 IZ", "line 2: .* M may be another operator"),
        ("coeff,term\n0.5,IX\n#DIV/0!,ZZ", "line 3: cannot read"),
        ("#N/A,ZZ\n0.5,IX", "line 1: cannot read"),
        ("H = [('ZZ', -1),\n ('XX', 2),", "cut short"),
        ("-1 ZZ + 0.5", "a constant needs a label"),
        ('[{"pauli": "ZZ", "coeff": 1, "i": 1, "j": 2}]', "--ignore i j"),
        ('[{"pauli": "ZZ", "coeff": 1, "sites": [1]}]', "one qubit for each"),
        ('{"h": "-1*ZZ + 0.5*IX", "observable": {"ZZ": 1}}', "are h, observable"),
        ('{"couplings": {"ZZ": NaN}, "fields": {"IX": 0.5}}', "are couplings, fields"),
        ('{"terms": ["-1 [Z0 Z1]", "X0"]}', "may be terms too"),
        ('{"terms": {"ZZ": 1}, "offset": 2}', "'offset' is 2"),
        ('{"paulis": ["ZZ"], "coeffs": [1], "constant": 2}', "'constant' is 2"),
        ("Z0 Z1,#VALUE!\nX0,0.5", "line 1: cannot read"),
        ("H = E0\n + 0.5 Z0", "line 1: cannot read"),
        ("Z0 - 1", "a coefficient or a constant"),
        ("-1 ZZ\n0.5 X0", "line 1: ZZ lacks the qubit numbers"),
        ("[('ZZ', -1),\n ('IX', 0.5),", "cut short"),
        ("1 2 -1\n1 1 0.5", "ising, qubo, maxcut"),
        ("ZZ;1,5\nXX;1.234", "line 1: .* a decimal comma, and line 2 a point"),
        ('ZZ,"1,234"', "a decimal or a thousand"),
        ("0.5 [X0] +\n0.5 [Z1] +", "line 2: .* cut short"),
        ("0.5 X0] +\n0.5 [Z1]", "line 1: cannot read"),
        ("0.5 [X0 Z0]", "different qubits"),
        ("0.5 [X0] +\n0.5 [0^ 1]", "line 2: cannot read"),
        ('[[["ZZ", -1], ["IX", 0.5]], [["ZZ", -1], ["IX", 2]]]', "Hamiltonian are 0, 1"),
        ("[('ZZ', -1), ('IX', 0.5)]\n[('ZZ', -1), ('IX', 2)]", "line 2: .* another Hamiltonian"),
        ("{'ZZ': -1}\n{'ZZ': -2}", "line 2: .* another Hamiltonian"),
        ("# R = 1\n1 ZZ\n1 XX\n# R = 2\n2 XX\n3 ZZ", "line 5: .* another Hamiltonian"),
        ("ZZ,1,H2\nXX,1,H2\nZZ,2,LiH", "'column 3' may part several Hamiltonians, as line 3"),
        ("H = 0.5 Z0\nM += 0.3 X0", "line 2: .* M may be another operator"),
        ("ComposedOp([\n 2.0 * ZZ,\n 0.5 * XX\n])", "line 1: cannot read"),
        ("ZZ,0.5,q3-q4", "line 1: .* may name the qubits, in 'q3-q4'"),
        ('[{"pauli": "ZZ", "on": "3 4", "coeff": 1}]', "'on' is a further column"),
        ('[{"pauli": "ZZ", "index": [3, 4], "coeff": 1}]', "--ignore index"),
        ('[{"pauli": "Z", "index": 3, "coeff": 1}]', "'index' is a further column"),
        ('[{"pauli": "Z", "negative": true, "coeff": 1}]', "'negative' may hold the signs"),
        ("# h = 0\nIZZ -1\nZZI -1\n\nIZZ -1\nZZI -1\nIIX 1\nIXI 1\nXII 1", "line 5: 'repeats'"),
        ("3 qubits, 5 terms\nIZZ -1\nZZI -1", "line 1: 'terms' is 5, but .* 3 qubits and 2 terms"),
        ("Number of qubits: 4\nIZZ -1", "line 1: .* is 4, but there are 3 qubits"),
        ("ZZ -1\nTotal: 2 terms", "line 2: 'terms' is 2"),
        ("ZZI -1\nZZ", "line 2: cannot read"),
        ('{"terms": {"ZZ": 1}, "metadata": {"nucRep": 0.7}}', "in metadata: 'nucRep' is 0.7"),
        ('{"terms": {"ZZ": 1}, "metadata": {"num_terms": 15}}', "'num_terms' is 15"),
        ("gamma X0\n-1 Z0 Z1", "line 1: .* put # before it"),
        ("ZZ (nan+nanj)\nXI 0.5", "line 1: .* put # before it"),
        ("Core energy: -7.8\n0.5 Z0", "line 1: 'Core energy' is -7.8"),
        ("scale = 0.5\nZZ 1", "line 1: 'scale' is 0.5"),
        ("qubit order: left to right\nZI 1", "line 1: .* another order"),
        ("0.5,ZZ\n###,XI\n0.2,IX", "line 2: cannot read"),
        ("###,XI\n0.2,IX", "line 1: cannot read"),
        ("0,5;ZZ\n#N/D;XI", "line 2: cannot read"),
        ("0,5;ZZ\n#¡VALOR!;XI", "line 2: cannot read"),
        ("3\n-1*Z0*Z1\n+0.5*X0", "a constant or a count"),
        ("- 0.5 * ZZ\n- -0.2 * XI", "line 1: .* YAML"),
        ("terms:\n  - 0.5 Z0\n  - 0.2 X0", "line 2: .* YAML"),
        ("x0 - 0.5*x1 + 2*x0*x1", "binary variables"),
        ("1.5x10-3 Z0", "line 1: cannot read"),
        ("0.5*Z0 + 0.25i", "line 1: cannot read"),
        ("(1,2) Z0 Z1", "a decimal or a complex number"),
        ("  pauli coeff\n0 ZZ 1\n.. ... ...\n99 XX 1", "line 3: .* leaves rows out"),
        ('{"H": {"terms": {"ZZ": 1}}, "core_energy": 0.7}', "'core_energy' is 0.7"),
        ('{"terms": {"ZZ": 1}, "scale": 0.5}', "'scale' is 0.5"),
        ('{"terms": {"ZI": 1}, "little_endian": false}', "another order"),
        ('{"fields": [0.1, 0.2], "couplings": {"Z0 Z1": 1}}', "'fields' is 0.1"),
        ('{"a": {"z0": 1}, "b": {"Z0 Z1": 1}}', "in a: 'z0' is 1"),
        ('{"num_qubits": 2, "terms": {"Z1 Z2": 1}}', "'num_qubits' is 2, but there are 3"),
    ],
)
def test_bad_files(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "format", "psi"),
    [
        ("1 2 -1\n1 1 0.5", "ising", 1.940190),
        ("i;j;J\r\n0;1;-1\r\n0;0;0,5", "ising", 1.940190),
        ("# vartype=SPIN\n0 0 0.5\n0 1 -1", None, 1.940190),
        ("3 2\n1 2 1\n2 3 1", "maxcut", 3.319671),
        ("3\n0,1\n1,2", "maxcut", 3.319671),
        (",source,target\n0,0,1\n1,1,2", "maxcut", 3.319671),
        ("   source  target  weight\n0  0  1  1\n1  1  2  1", "maxcut", 3.319671),
        ("0.0e+00 1.0e+00 1.0e+00\n1.0e+00 2.0e+00 1.0e+00", "maxcut", 3.319671),
        ("0 1 {}\n1 2 {}", "maxcut", 3.319671),
        ("0 1 {'weight': 1}\n1 2 {'weight': 1.0}", "maxcut", 3.319671),
        ("0 1 {'weight': np.float64(-1.0)}\n0 0 {'weight': 0.5}", "ising", 1.940190),
        ("[(0, 1, {'weight': np.float64(-1.0)}), (0, 0, {'weight': 0.5})]", "ising", 1.940190),
        ("Weight,Source,Target\n-1,0,1\n0.5,0,0", "ising", 1.940190),
        ("I,J,V\n0,1,-1\n0,0,0.5", "ising", 1.940190),
        ("0,1,checked\n1,2,checked", "maxcut", 3.319671),
        ("cost,u,v\n-1,0,1\n0.5,0,0", "ising", 1.940190),
        ("Edge weight list\n0 1 -1\n0 0 0.5", "ising", 1.940190),
        ("[[0, 1, -1], [0, 0, 0.5]]", "ising", 1.940190),
        (
            '{"edges": [{"nodes": [0, 1], "weight": -1}, {"nodes": [0], "J": 0.5}]}',
            "ising",
            1.940190,
        ),
        ('{"links": [{"source": 0, "target": 1}, {"source": 1, "target": 2}]}', "maxcut", 3.319671),
        ("c a comment\np qubo 0 2 2 1\n0 0 -1\n1 1 0.5\n0 1 2", None, 1.514675),
        ("# vartype=BINARY\n0 0 -1\n1 1 0.5\n0 1 2", None, 1.514675),
    ],
)
def test_lists_of_numbers(tmp_path, text, format, psi):
    assert qq.solve(read(tmp_path, text, format=format)).log_partition == pytest.approx(
        psi, abs=1e-6
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 3\n1 2 1\n2 3 1", "counts 3 lines, but 2 follow"),
        ("3 2\n1 2\n2 3", "may be an edge or the counts"),
        ("1 2 1\n2 3", "line 2: expected 3 numbers"),
        ("1 2 x\n2 3 1", "line 1: expected"),
        ("0 1 0.5 Jx\n1 0 0.3 Jz", "as line 2 repeats an operator"),
        ("Weight,a,b\n1,2,3", "in the order i j value"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 1\n1 2 -1", "mmread"),
        ("0 1 -1.0 ZZ\n1 2 0.5 XX", "line 2: expected"),
        ("offset 3.5\n0 1 1", "line 1: 'offset' is 3.5"),
        ("(0, 1): -1.0\n1 2 1", "line 1: .* part of the Hamiltonian"),
        ("4 6\n1 2\n2 3\n3 4\n1 4\n1 3", "counts 6 lines, but 5 follow"),
        ("0-1 -1.0\n1 2 1", "line 1: '0-1' is -1.0"),
        ('[{"nodes": [0, 1], "weight": 2}, {"nodes": [1, 2]}]', "entry 2: expected 3 numbers"),
        ('[{"nodes": [0, 1, 2], "weight": 2}]', "one or two ends"),
        ("3 2\n1 2 1\n2 4 1", "is 3, but there are 4 qubits"),
        ("c id : 7\nc offset : 1.5\n0 1 1", "'offset' is 1.5"),
        ("1.5 2 1", "not the number of a variable"),
        ("p qubo 0 2 1 0\n0 0 1", "says that its format is qubo"),
    ],
)
def test_bad_lists(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, format="maxcut")


def test_hamlibs_hdf5(tmp_path):
    with h5py.File(path := tmp_path / "h.hdf5", "w") as file:
        file["chain/n-2_h-0.5"] = "-1.5 [Y0 Z1] +\n(0.5+0j) [X0]"
        file["fermions"] = "1.0 [0^ 1]"
        file["energies"] = [1.0, 2.0]
    assert qq.QBM.from_hamiltonian(qq.read_hamiltonian(path, "/chain/n-2_h-0.5")) == EXPECTED
    with pytest.raises(ValueError, match=r"are chain/n-2_h-0\.5$"):
        qq.read_hamiltonian(path, "energies")
    with pytest.raises(ValueError, match="fermions: the file holds no qubit operator"):
        qq.read_hamiltonian(path, "fermions")


def test_an_hdf5_attribute_keeps_idle_qubits(tmp_path):
    with h5py.File(path := tmp_path / "h.hdf5", "w") as file:
        file["chain"] = "1.0 [Z0 Z1]"
        file["chain"].attrs.update({"nqubits": 4, "terms": 1, "one-norm": 1.0})
        file["shift"] = 0.7
    assert qq.read_hamiltonian(path, "./chain").num_qubits == 4
    with pytest.raises(ValueError, match=r"'shift' is 0\.7"):
        qq.read_hamiltonian(path)
    with h5py.File(path, "a") as file:
        file["chain"].attrs["Vnn"] = 0.71
    with pytest.raises(ValueError, match=r"in chain: 'Vnn' is 0\.71"):
        qq.read_hamiltonian(path, "chain")
    assert qq.read_hamiltonian(path, ignore=["Vnn", "shift"]).num_qubits == 4


@pytest.mark.parametrize(("domain", "values"), [("spin", (1, -1)), ("boolean", (0, 1))])
def test_bqpjson_has_its_scale_and_offset(tmp_path, domain, values):
    document = {
        "version": "1.0.0",
        "id": 17,
        "metadata": {"chimera_degree": 2},
        "variable_ids": [3, 8, 40],
        "variable_domain": domain,
        "scale": 2.5,
        "offset": -0.75,
        "linear_terms": [{"id": 8, "coeff": 0.5}],
        "quadratic_terms": [{"id_tail": 3, "id_head": 8, "coeff": -1.25}],
    }
    operator = read_operator(tmp_path / "h", json.dumps(document))
    energies = [2.5 * (-0.75 + 0.5 * b - 1.25 * a * b) for _, b, a in product(values, repeat=3)]
    matrix = SparsePauliOp.from_sparse_observable(operator).to_matrix()
    assert matrix == pytest.approx(np.diag(energies))
    with pytest.raises(ValueError, match="entry 1: its variables"):
        read_operator(tmp_path / "h", json.dumps(document | {"variable_ids": [3, 9]}))
    with pytest.raises(ValueError, match="missing, repeated or damaged"):
        read_operator(tmp_path / "h", json.dumps(document | {"linear_terms": None}))


def printed_forms(operator):
    """The ways in which Python and OpenFermion print an operator, with no digit lost."""
    paulis = SparsePauliOp.from_sparse_observable(operator)
    last = f" + 0 [I{operator.num_qubits - 1}]"
    sparse = paulis.to_sparse_list()
    yield repr(paulis.to_list())
    yield json.dumps([[label, [c.real, c.imag]] for label, c in paulis.to_list()])
    yield " +\n".join(f"{c} [{' '.join(map('{}{}'.format, s, q))}]" for s, q, c in sparse) + last
    yield repr([*sparse, ("I", [operator.num_qubits - 1], 0)])
    yield repr(operator)


def read_operator(path, text):
    path.write_text(text, encoding="utf-8")
    return qq.read_hamiltonian(path)


def assert_same_operator(first, second):
    assert first.num_qubits == second.num_qubits
    assert not (first - second).simplify(1e-12).num_terms


@pytest.mark.parametrize("times", [" ", " * "])
def test_a_wrapped_sum_reads_the_same_or_is_refused(tmp_path, times):
    terms = [f"- 0.75{times}Z{q}{times}Z{q + 1} + 0.5{times}X{q}" for q in range(6)]
    text = f"H = 2.5 {' '.join(terms)}"
    whole = read_operator(tmp_path / "h", text)
    assert whole.num_terms == 13
    accepted = 0
    for width in range(5, 120):
        try:
            wrapped = read_operator(tmp_path / "h", textwrap.fill(text, width))
        except ValueError as error:
            assert re.search(r"line \d", str(error))
        else:
            assert_same_operator(wrapped, whole)
            accepted += 1
    assert accepted > 10


def test_what_python_prints_for_a_sparse_pauli_op(tmp_path):
    labels = ["".join(row) for row in np.random.default_rng(0).choice(list("IXYZ"), (40, 5))]
    operator = SparsePauliOp(labels, np.arange(-20, 20) / 8)
    found = read_operator(tmp_path / "h", f"H = {operator}")
    assert_same_operator(found, SparseObservable.from_sparse_pauli_op(operator))


@pytest.mark.long
def test_whatever_is_accepted_keeps_every_factor_and_reads_back_the_same(tmp_path):
    rng = np.random.default_rng(0)
    signs = ["", "", "-", "+ ", "- "]
    numbers = ["", "2 ", "0.5*", "(1.5+0j) ", "1e-2 * ", "0,25 ", "(-3) "]
    operators = [["ZY", "IX", "xx", "'YZ'"], ["X0", "[Y0 Z1]", "Z0Z3", "(X(1) @ Y(2))", "[]"]]
    noise = [*"+-*,;:()[]#\n\t 1.eE", "H = ", "word ", "X1", "ZZ", "\n\n"]
    accepted = 0
    for _ in range(1500):
        kind = operators[rng.integers(2)]
        pieces = [
            rng.choice(own)
            for _ in range(rng.integers(1, 4))
            for own in (signs, numbers, kind, ["\n", " ", " +\n"])
        ]
        for _ in range(rng.integers(3)):
            pieces.insert(rng.integers(len(pieces)), rng.choice(noise))
        text = "".join(pieces[:-1])
        try:
            operator = read_operator(tmp_path / "h", text)
        except ValueError as error:
            assert re.search(r"line \d|no qubit operator", str(error)), text
            continue
        accepted += 1
        content = re.sub("#.*", "", text)
        # No line on which a coefficient stands before one of these operators is ever skipped.
        written = len(re.findall(r"(?<![\w.])(?:2 |0\.5\*)(?:ZY|IX|X0)(?![\w.])", content))
        assert operator.num_terms >= written, text
        for printed in printed_forms(operator):
            assert_same_operator(read_operator(tmp_path / "h", printed), operator)
    assert accepted > 200


def test_matrices_for_qubo_and_ising():
    qubo = qq.models.from_qubo(np.array([[-1, 2], [0, 0.5]]))
    ising = qq.models.from_ising(np.array([0.5, 0]), [[0, -1], [0, 0]])
    logs = [qq.solve(model).log_partition for model in (qubo, ising)]
    assert logs == pytest.approx([1.514675, 1.940190], abs=1e-6)

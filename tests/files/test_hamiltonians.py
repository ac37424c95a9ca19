import pytest
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq

EXPECTED = qq.QBM.from_hamiltonian(SparsePauliOp(["ZY", "IX"], [-1.5, 0.5]))


def read(tmp_path, text, key=None, encoding="utf-8"):
    (path := tmp_path / "h").write_bytes(text.encode(encoding))
    return qq.QBM.from_hamiltonian(qq.read_hamiltonian(path, key))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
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
    ],
)
def test_forms_of_one_hamiltonian(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding=encoding) == EXPECTED


def test_key(tmp_path):
    text = '{"x": [0, 1], "H": {"ZY": -1.5, "IX": 0.5}}'
    assert read(tmp_path, text, "H") == EXPECTED
    for key in (None, "G"):
        with pytest.raises(ValueError, match="hold a Hamiltonian are H"):
            read(tmp_path, text, key)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"ZZ": 1,\n}', "line 2"),
        ("{}", "expected terms"),
        ('{"ZZ": 1, "Z": 1}', "term 2: Z has 1 letters"),
        ('{"ZQ": 1}', "'ZQ' is not a label"),
        ('{"Z": NaN}', "not a finite number"),
        ('{"Z": true}', "not a finite number"),
        ('{"Z": null}', "not a finite number"),
        ('[["Z", 1, 2]]', "not a pair"),
        ("", "no terms"),
        ("label,value\nbond,1\nZZ,1", "line 2: expected"),
        ("ZZ,(1.5)", "may be a negative number"),
        ("ZQ,1\nZZ,1", "line 1: expected"),
        ("ZZ,one\nZZ,1", "line 1: expected"),
        ("ZZ,1\n\ntotal,1", "line 3: expected"),
        ("ZZ,1,5", "line 1: expected"),
        ("ZZ 1\nZ 1", "line 2: Z has 1 letters"),
        ("ZZ nan", "line 1: .* not a finite number"),
        ("ZZ;1,5\nXX;1.234", "line 1 has a comma .* line 2 a point"),
        ('ZZ,"1,234"', "a decimal or a thousand"),
        ("0.5 [X0] +\n0.5 [Z1] +", "line 2: .* cut short"),
        ("0.5 X0] +\n0.5 [Z1]", "line 1: expected"),
        ("0.5 [X0 Z0]", "different qubits"),
        ("0.5 [X0] +\n0.5 [0^ 1]", "line 2: expected"),
    ],
)
def test_bad_files(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)

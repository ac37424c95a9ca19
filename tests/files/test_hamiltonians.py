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
    ],
)
def test_bad_files(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)

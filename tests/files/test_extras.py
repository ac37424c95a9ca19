"""What may stand beside the terms, and what the user has to name."""

import gc
import re

import h5py
import numpy as np
import pytest
from qiskit.quantum_info import SparseObservable

import qbm_qiskit as qq

TERMS = "ZZ,-1\nIX,0.5"
OBJECT = '"terms": {"ZZ": -1, "IX": 0.5}'
EXPECTED = SparseObservable.from_list([("ZZ", -1), ("IX", 0.5)])


def read(tmp_path, text, **options):
    (path := tmp_path / "h").write_text(text, encoding="utf-8")
    return qq.read_hamiltonian(path, **options)


@pytest.mark.parametrize(
    "title",
    [
        "Cadena de Ising de 4 espines",
        "Гамильтониан цепочки из 2 спинов",
        "2个量子比特的伊辛模型",
        "Modelo XY",
        "Spin-1/2 Heisenberg model in 2D, from Eq. (3) of Smith (2020)",
        "H2 molecule at 0.735 Å, STO-3G basis",
        "bond length = 0.735, seed = 42, 2024-01-05",
        "Created Tue Mar 5 12:30:01 2024",
        "Ising chain with 2 qubits and 2 terms",
        "Lattice: 4x4",
        "offset = 0",
        "Geometry: H 0 0 0; H 0 0 0.735",
        "Date: Tue Mar  5 14:22:01 2024",
        "5. März 2024, T = 300 K, S=1/2",
        "arXiv:1512.06860, https://example.org/v1.5",
        "Ising ZZ couplings",
        "Pauli,J/2π (MHz)",
        ",0,1",
    ],
)
def test_a_title_is_skipped(tmp_path, title):
    assert read(tmp_path, f"{title}\n{TERMS}") == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "R,pauli,c\n0.74,ZZ,-1\n0.74,IX,0.5",
        "ZZ,-1,meV,2024-01-05\nIX,0.5,meV,2024-01-06",
        '{"ZZ": -1, "IX": 0.5, "name": "H2", "seed": 3, "basis": "6-31G", "periodic": true}',
        f'{{{OBJECT}, "run": {{"bondLength": 0.74, "geometry": [["H", [0, 0, 0.7]]]}}}}',
    ],
)
def test_harmless_entries_and_columns(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


def test_a_harmless_number_does_not_open_the_sum_below_it(tmp_path):
    assert read(tmp_path, "seed = 42\n- 1 Z0 Z1 + 0.5 X0") == EXPECTED


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"Vnn = 0.71\n{TERMS}", ["Vnn"]),
        (f"Energy zero: -1.5\n{TERMS}", ["Energy zero"]),
        (f"Kernabstoßung 0,71\n{TERMS}", ["Kernabstoßung"]),
        (f"核排斥能0.71\n{TERMS}", ["核排斥能"]),
        (f"The shift is 3 Ha\n{TERMS}", ["The shift is"]),
        (f"Ising chain, J = 1, h = 0.5\n{TERMS}", ["J", "h"]),
        (f"2024-01-05,0.7\n{TERMS}", ["2024-01-05,0.7"]),
        (f"{TERMS}\nVnn = 0.71 Ha\nseed: 3", ["Vnn"]),
        (f"id = -2\n{TERMS}", ["id"]),
        (f"id = -1.5\n{TERMS}", ["id"]),
        (f"Ising chain on 6 qubits\n{TERMS}", ["qubits"]),
        ("pauli,error,coeff\nZZ,0.01,-1\nIX,0.02,0.5", ["error"]),
        ("ZZ -1 0.01\nIX 0.5 0.02", ["column 3"]),
        ("R,pauli,c\n0.7,ZZ,-1\n0.8,IX,0.5", ["R"]),
        ("ZZ,-1,minus\nIX,0.5,plus", ["column 3"]),
        ("+,-1,ZZ\n-,0.5,IX", ["column 1"]),
        ("op,c,unit\nZZ,-1,meV\nIX,0.5,eV", ["unit"]),
        ('{"ZZ": -1, "h0": -1.5, "IX": 0.5}', ["h0"]),
        (f'{{{OBJECT}, "h0": "-1.5 Ha", "more": [[0, 1, 2]]}}', ["h0", "more"]),
        (f'{{{OBJECT}, "run": {{"shift": 2}}}}', ["shift"]),
        (f'{{{OBJECT}, "backend": {{"num_qubits": 127}}}}', ["num_qubits"]),
        ('{"ops": ["ZZ", "IX"], "coeffs": [-1, 0.5], "std": [0.1, 0.2]}', ["std"]),
        ('{"ops": ["ZZ", "IX"], "coeffs": [-1, 0.5], "s": ["-", "+"]}', ["s"]),
    ],
)
def test_the_error_names_what_has_to_be_ignored(tmp_path, text, names):
    with pytest.raises(ValueError, match=re.escape(f"give ignore={names} or --ignore ")):
        read(tmp_path, text)
    with pytest.raises(ValueError, match=re.escape(f"give ignore={names[:1]}")):
        read(tmp_path, text, ignore=[*names[1:], "something else"])
    assert read(tmp_path, text, ignore=names) == EXPECTED


def test_an_object_is_ignored_whole(tmp_path):
    assert read(tmp_path, f'{{{OBJECT}, "fit": {{"a": 1, "b": 2}}}}', ignore="FIT") == EXPECTED


def test_the_size_of_another_hamiltonian_does_not_count(tmp_path):
    text = '{"a": {"num_qubits": 6, "Z0": 1}, "b": {"Z0 Z1": -1, "X0": 0.5}}'
    assert read(tmp_path, text, key="b") == EXPECTED


@pytest.mark.parametrize(("rows", "format"), [(TERMS, None), ("0 1 -1\n0 0 0.5", "ising")])
def test_a_second_hamiltonian_is_added_only_on_request(tmp_path, rows, format):
    with pytest.raises(ValueError, match=r"line 3: .* another Hamiltonian.* --ignore repeats"):
        read(tmp_path, f"{rows}\n{rows}", format=format)
    twice = read(tmp_path, f"{rows}\n{rows}", format=format, ignore="repeats")
    assert twice.simplify() == 2 * read(tmp_path, rows, format=format).simplify()


def test_a_further_column_in_a_list_of_numbers(tmp_path):
    text = "i,j,error,J\n0,1,0.1,-1"
    with pytest.raises(ValueError, match="line 2: 'error' is a further column"):
        read(tmp_path, text, format="ising")
    assert read(tmp_path, text, format="ising", ignore="error") == -SparseObservable("ZZ")


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"{title}\n{TERMS}"
            for title in (
                "Add 3 to all energies",
                "Offset 12 not included",
                "Id,3",
                "2 n0 n1",
                "-H =",
                "2H =",
                "Pauli,-J",
                "Coefficient (x1000)",
                "Unit: 2π MHz",
                "常数项为2",
                "Energy at bond length: -1.137",
                "Nuclear repulsion at this geometry: 0.71",
                "scale = 0",
            )
        ),
        *(
            "ZZ,-1,{}\nIX,0.5,{}".format(*cells.split())
            for cells in ("-J +h", "pi 2pi", "мэВ эВ", "mT T", "kcal kJ")
        ),
        *(
            f"{{{OBJECT}, {entry}}}"
            for entry in ('"Id": 2', '"sign": "-"', '"e": "tensor(0.71)"', '"offset": "pi/4"')
        ),
    ],
)
def test_an_amount_that_hides_among_words_is_refused(tmp_path, text):
    with pytest.raises(ValueError, match=r"--ignore|left side"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"nodes": [{"id": 0, "h": 0.3}, {"id": 1}], "links": [[0, 1, 2]]}', "'h' is 0.3"),
        ('{"J": [[0, 1, 0], [1, 0, 1], [0, 1, 0]]}', "may be a matrix"),
        ("1 2 0\n0 3 4\n0 0 5", "may be a matrix"),
        ("source,target,weight\n0,1,\n1,2,-2", "line 2"),
    ],
)
def test_a_list_of_edges_loses_no_field_and_no_row(tmp_path, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(tmp_path, text, format="ising")


@pytest.mark.parametrize(
    "text",
    [
        "id,source,target\n1,0,1\n2,1,2",
        "Unnamed: 0,source,target\n0,0,1\n1,1,2",
        "Coupling matrix entries\n0 1 1\n1 2 1",
    ],
)
def test_a_row_number_or_a_title_is_no_part_of_an_edge(tmp_path, text):
    plain = read(tmp_path, "0 1 1\n1 2 1", format="maxcut")
    assert read(tmp_path, text, format="maxcut") == plain


@pytest.mark.parametrize("offset", ["0.7", np.array((0.7, 0), dtype="f8,f8")])
def test_a_number_in_any_data_set_of_hdf5_is_named(tmp_path, offset):
    with h5py.File(tmp_path / "h", "w") as file:
        file["H"] = "-1 [Z0 Z1] + 0.5 [X0]"
        file["e0"] = offset
    with pytest.raises(ValueError, match="'e0'"):
        qq.read_hamiltonian(tmp_path / "h")


def test_a_first_constant_with_a_decimal_comma_is_not_taken_for_numbered_columns(tmp_path):
    assert read(tmp_path, f"0,1\n{TERMS}") == EXPECTED
    with pytest.raises(ValueError, match="line 1"):
        read(tmp_path, "0,1\n- 1 Z0 Z1\n+ 0,5 X0")


def test_garbage_is_collected_again_after_a_refusal(tmp_path):
    (path := tmp_path / "empty.txt").write_text("no terms")
    with pytest.raises(ValueError, match="no qubit operator"):
        qq.read_hamiltonian(path)
    assert gc.isenabled()

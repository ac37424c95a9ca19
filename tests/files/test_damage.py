"""Random operators in every form, whole and with one place damaged."""

import json
import re
from collections import Counter
from random import Random

import pytest
from qiskit.quantum_info import SparseObservable

import qbm_qiskit as qq

QUBITS = 5


class Term:
    def __init__(self, label, value):
        self.label, self.value = label, value
        self.factors = [(p, q) for q, p in enumerate(reversed(label)) if p != "I"]
        self.letters = "".join(letter for letter, _ in self.factors)
        self.qubits = [qubit for _, qubit in self.factors]
        self.signed = f"{'-' if value < 0 else '+'} {abs(value)}"

    def product(self, factor="{}{}", times=" "):
        return times.join(factor.format(*pair) for pair in self.factors)


def random_terms(random):
    labels = {"".join(random.choices("IXYZ", k=QUBITS - 1)) for _ in range(random.randint(2, 5))}
    values = (random.choice([-1, 1]) * random.randrange(10_001, 99_999, 2) / 1e4 for _ in labels)
    return [Term(random.choice("XYZ") + label, next(values)) for label in sorted(labels)]


def joined(write, between="\n", start="", end=""):
    return lambda terms: start + between.join(map(write, terms)) + end


def as_json(write):
    return lambda terms: json.dumps(list(map(write, terms)))


FORMS = {
    "commas": joined(lambda t: f"{t.label},{t.value}", start="pauli,coeff\n"),
    "spaces": joined(lambda t: f"{t.value} {t.label}"),
    "tabs": joined(lambda t: f"{t.product()}\t{t.value}"),
    "decimal commas": joined(lambda t: f"{t.label};{t.value}".replace(".", ",")),
    "remarks first": joined(lambda t: f"bond,{t.label},{t.value}"),
    "remarks last": joined(lambda t: f'"{t.product()}",{t.value},bond', start="op,coeff,note\n"),
    "alternate lines": joined(lambda t: f"{t.label}\n{t.value}"),
    "one line": joined(lambda t: f"{t.signed}*{t.product(times='')}", " ", "H = "),
    "many lines": joined(lambda t: f"{t.signed} * {t.label}", start="H = "),
    "OpenFermion": joined(lambda t: f"({t.value}+0j) [{t.product()}]", " +\n"),
    "OpenFermion's terms": lambda terms: repr(
        {tuple((q, p) for p, q in t.factors): t.value for t in terms}
    ),
    "PennyLane": joined(
        lambda t: f"{t.value} * ({t.product('{}({})', ' @ ')})", "\n  + ", "(\n", "\n)"
    ),
    "PennyLane's products": joined(
        lambda t: f"({t.value} * {t.product('{}({})', ' @ ')}".replace(")", "))", 1), " + "
    ),
    "Cirq": joined(lambda t: f"{t.value:+}*{t.product('{}(q({}))', '*')}", ""),
    "tket": joined(lambda t: f"({t.product('{}q[{}]', ', ')}): {t.value}", ", ", "{", "}"),
    "CUDA-Q": joined(lambda t: f"({t.value}+0i) * {t.product(times='')}", " + "),
    "to_list": lambda terms: repr([(t.label, complex(t.value)) for t in terms]),
    "to_sparse_list": lambda terms: repr([(t.letters, t.qubits, t.value) for t in terms]),
    "SparsePauliOp": lambda terms: (
        f"SparsePauliOp({[t.label for t in terms]},\n coeffs={[t.value for t in terms]})"
    ),
    "JSON object": lambda terms: json.dumps({"terms": {t.label: t.value for t in terms}}),
    "JSON lists": lambda terms: json.dumps(
        {"paulis": [t.label for t in terms], "coeffs": [t.value for t in terms]}
    ),
    "JSON pairs": as_json(lambda t: [t.label, [t.value, 0]]),
    "JSON triples": as_json(lambda t: [t.letters, t.qubits, t.value]),
    "JSON records": as_json(lambda t: {"op": t.letters, "sites": t.qubits, "coeff": t.value}),
    "JSON factors": as_json(lambda t: [[[q, p] for p, q in t.factors], t.value]),
    "JSON texts": as_json(lambda t: f"{t.value} {t.product()}"),
    "QED-C": as_json(lambda t: [{str(q): p for p, q in t.factors}, t.value]),
}


def read(path, text, **options):
    path.write_text(text, encoding="utf-8")
    return qq.read_hamiltonian(path, **options)


def listed(operator):
    """Damage can make a coefficient imaginary, and its digits are then still there."""
    return [(letters, qubits, c.real or c.imag) for letters, qubits, c in operator.to_sparse_list()]


def damaged(random, text, marks="0123456789.,;:-+*()[]{}\"' \n\tXZQ\N{CYRILLIC CAPITAL LETTER HA}"):
    """Lose, add or change one character, or lose the end."""
    place = random.randrange(len(text))
    mark = random.choice(marks)
    rest = random.choice([text[place + 1 :], mark + text[place:], mark + text[place + 1 :], ""])
    return text[:place] + rest


def sizes(numbers):
    """Count all but 0 and 1, which a text need not write out."""
    return Counter(abs(number) for number in numbers if abs(number) not in (0, 1))


def states_plainly(text, terms, has_labels):
    """Tell, with no grammar, whether the terms have the text's letters, numbers and signs."""
    text = re.sub(r"(?s)^.*?coeff(?:,note)?.?\n", "", text)
    text = re.sub("[\"']", "", text)
    readings = [text, re.sub(r"(?<=\d),(?=\d)", ".", text)]
    if Counter(re.findall("[XYZ]", text)) != Counter("".join(letters for letters, *_ in terms)):
        return False
    found = [value for *_, value in terms]
    found += [] if has_labels else [qubit for _, qubits, _ in terms for qubit in qubits]
    for reading in readings:
        numbers = re.findall(r"([-+\s(]*)(?<![a-pr-z])(\d+\.?\d*|\.\d+)(?![a-hk-z])", reading)
        written = [float(digits) * (-1) ** signs.count("-") for signs, digits in numbers]
        if sizes(written) == sizes(found):
            return all(value in written or abs(value) in (0, 1) for *_, value in terms)
    return False


@pytest.mark.parametrize("form", FORMS)
def test_one_damaged_place_never_changes_what_the_text_states(tmp_path, form):
    random = Random(form)
    outcomes = Counter()
    for _ in range(60):
        terms = random_terms(random)
        text = FORMS[form](terms)
        expected = listed(SparseObservable.from_list([(t.label, t.value) for t in terms]))
        assert listed(read(tmp_path / "h", text)) == expected
        has_labels = any(term.label in text for term in terms if "I" in term.label)
        has_labels |= not re.search(r"\d", re.sub(r"\d[.,]\d+|0j?", "", text))
        text = damaged(random, text)
        try:
            found = listed(read(tmp_path / "h", text))
        except ValueError:
            outcomes["refused"] += 1
            continue
        outcomes["read"] += 1
        assert found == expected or states_plainly(text, found, has_labels), text
    assert outcomes["refused"] > 10
    assert outcomes["read"] > 2


@pytest.mark.parametrize("form", FORMS)
def test_a_named_number_or_a_second_hamiltonian_is_refused(tmp_path, form):
    random = Random(form)
    for _ in range(5):
        terms = random_terms(random)
        text = FORMS[form](terms)
        name = "".join(random.choices("abcdefghkmopé能", k=6))
        value = random.choice([3, -2, 0.71, 1e-5])
        is_json = "JSON" in form or form == "QED-C"
        both = f'{{"{name}": {value}, "H": {text}}}' if is_json else f"{name} = {value}\n{text}"
        with pytest.raises(ValueError, match=f"'{name}' is .* --ignore '?{name}"):
            read(tmp_path / "h", both)
        assert read(tmp_path / "h", both, ignore=name) == read(tmp_path / "h", text)
        second = FORMS[form]([Term(term.label, term.value / 2) for term in terms])
        with pytest.raises(ValueError, match=r"line \d"):
            read(tmp_path / "h", f"{text}\n{second}")


LISTS = [
    "3 2\n1 2 0.5\n2 3 -1",
    ",source,target,weight\n0,0,1,2\n1,1,2,3",
    "c remark\np qubo 0 2 1 1\n0 0 -1\n0 1 2",
    "0 1 {'weight': np.float64(1.5)}",
    '{"edge list": [{"nodes": [0, 1], "weight": 0.5}], "n": 2}',
    '{"variable_domain": "spin", "variable_ids": [2, 4], "scale": 2, "offset": 1, "linear_terms": '
    '[{"id": 2, "coeff": 1}], "quadratic_terms": [{"id_head": 2, "id_tail": 4, "coeff": 1}]}',
]
NOISE = [
    *"0123456789.,;:=|-+*()[]{}<>\"'# \n\t\r\0IXYZxejq/é²٣",
    *["H = ", "H += ", "1e999", "9" * 30, "null", "true", "[]", "{}", "...", "---\n", "3 qubits\n"],
    *['"qubits": ', '"real": ', '"nodes": ', ",coeff", ",imag", "# vartype=SPIN\n"],
]


def fuzz(path, random):
    """Read a heavily damaged text, and tell whether it was accepted."""
    is_list = random.random() < 0.3
    text = (
        random.choice(LISTS) if is_list else random.choice([*FORMS.values()])(random_terms(random))
    )
    for _ in range(random.randint(1, 4)):
        start, stop = sorted(random.choices(range(len(text) + 1), k=2))
        text = damaged(
            random, random.choice([text, text, text[:stop] + text[start:]]) or " ", NOISE
        )
    format = random.choice([None, "ising", "qubo", "maxcut"]) if is_list else None
    key = random.choice([None] * 9 + ["terms", "0", "", "."])
    try:
        return bool(read(path, text, key=key, format=format).num_qubits)
    except ValueError as error:
        assert type(error) is ValueError
        return False


@pytest.mark.long
def test_any_text_is_read_or_raises_a_value_error(tmp_path):
    random = Random(0)
    assert 30 < sum(fuzz(tmp_path / "h", random) for _ in range(2000)) < 1000

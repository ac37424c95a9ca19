import pickle

import numpy as np
import pytest
from numpy.testing import assert_equal

import qbm_qiskit as qq
from qbm_qiskit.files import storage

import slow

MODEL = slow.from_terms([("ZY", -1.5), ("IX", 0.5), ("II", 2)], beta=0.25)


@pytest.mark.parametrize("beta", [0, 0.3])
def test_a_model_comes_back_whole(tmp_path, beta):
    qq.save(tmp_path / "model", MODEL.with_beta(beta))
    assert qq.load(tmp_path / "model") == MODEL.with_beta(beta)


@pytest.mark.parametrize("method", ["plefka2", "clusters", qq.Measured(shots=100, layers=0)])
def test_an_estimate_comes_back_whole(tmp_path, method):
    qq.save(tmp_path / "estimate", estimate := qq.solve(MODEL, method))
    assert_equal(vars(qq.load(tmp_path / "estimate")), vars(estimate))


def test_a_failed_save_loses_nothing(tmp_path, monkeypatch):
    qq.save(path := tmp_path / "model", MODEL)
    with pytest.raises(TypeError, match="plain data"):
        qq.save(path, qq.Estimate(np.zeros((1, 3)), details={"f": print}))
    monkeypatch.setattr(np, "savez", lambda file, *_, **__: (file.write(b"half"), 1 / 0))
    with pytest.raises(ZeroDivisionError):
        qq.save(path, MODEL.with_beta(1))
    assert qq.load(path) == MODEL
    assert list(tmp_path.iterdir()) == [path]


def test_refusals(tmp_path, monkeypatch):
    qq.save(path := tmp_path / "model", MODEL)
    for content in (path.read_bytes()[:-30], pickle.dumps(MODEL), b""):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(ValueError, match="damaged, or was not written"):
            qq.load(tmp_path / "bad")
    monkeypatch.setattr(storage, "VERSION", 0)
    with pytest.raises(ValueError, match="upgrade"):
        qq.load(path)
    monkeypatch.setattr(storage, "MAX_STORED_BYTES", 100)
    with pytest.raises(qq.TooLargeError):
        qq.load(path)


def test_an_entropy_error_wider_than_any_entropy_is_stored_as_it_is(tmp_path):
    estimate = qq.Estimate(np.zeros((2, 3)), entropy=0.5, other_errors={"entropy": 7.0})
    qq.save(tmp_path / "wide.npz", estimate)
    assert qq.load(tmp_path / "wide.npz").other_errors["entropy"] == 7.0

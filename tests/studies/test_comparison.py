import csv
import io
import json

import numpy as np
import pytest

import qbm_qiskit as qq

import slow

MODEL = qq.models.random_generic(qq.models.chain(3), beta=0.5, seed=0)


class Zeros:
    name = "=<b>$\\oops$</b>"

    def solve(self, model):
        return qq.Estimate(np.zeros((model.num_qubits, 3)))


class Broken:
    def solve(self, model):
        raise KeyError("lost")


@pytest.fixture(scope="module")
def report():
    return qq.compare(
        MODEL, [Zeros(), "aer", "exact", Broken(), "plefka2", qq.Plefka(), qq.Measured(layers=0)]
    )


def test_errors_are_against_the_best_reference(report):
    truth = slow.thermal(MODEL).magnetization
    assert report.reference == "exact"
    assert report[Zeros.name].rms_error == pytest.approx(slow.rms(truth))
    assert report[Zeros.name].max_error == pytest.approx(np.abs(truth).max())
    assert report["plefka2 #2"].rms_error == report["plefka2"].rms_error
    assert report["Broken"].reason == "KeyError: 'lost'"


def test_the_error_budget_adds_up(report):
    row = report["measured"]
    assert np.linalg.norm(list(row.error_budget.values())) == pytest.approx(row.rms_error, rel=0.1)


def test_exports_agree_and_keep_text_as_text(report, tmp_path):
    report.to_csv(tmp_path / "out.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text())))
    methods = json.loads(report.to_json())["methods"]
    assert rows[0]["method"] == "'" + Zeros.name
    assert rows[0]["log_partition"] == ""
    assert float(rows[4]["rms_error"]) == methods["plefka2"]["rms_error"]
    assert methods["Broken"]["magnetization"] is None
    assert "outcomes" not in methods["measured"]["details"]
    assert "<b>" not in report._repr_html_()
    assert f"{methods['exact']['magnetization'][2][1]:.6f}" in report.to_text(per_qubit=True)
    assert len(report.to_csv(per_qubit=True).splitlines()) == 10
    figure = report.plot()
    assert len(figure.axes) == 3
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_methods_that_cannot_run_say_why():
    model = qq.models.random_generic(qq.models.chain(17), beta=8, seed=0)
    report = qq.compare(model, ["exact", "aer", "plefka2", "mean-field"])
    assert "would take about" in report["exact"].reason
    assert "limited to 12 qubits" in report["aer"].reason
    assert "too cold" in report["plefka2"].reason
    assert report.reference is None
    assert report["mean-field"].rms_error is None
    assert "no result: too cold" in str(report)


@pytest.mark.parametrize(
    ("methods", "message"),
    [([], "empty"), (["tap"], "choose from"), ([qq.Exact], "brackets"), ([3], "solve")],
)
def test_bad_methods(methods, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qq.compare(MODEL, methods)

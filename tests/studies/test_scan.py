import csv
import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qbm_qiskit as qq

SPIN = qq.QBM([[0, 0, 1]], [], [], offset=0.5)


class Own:
    name = "=<own>"

    def __init__(self):
        self.betas = []

    def solve(self, model):
        self.betas.append(model.beta)
        if model.beta > 2:
            raise qq.ConvergenceError("too cold")
        return qq.Estimate(np.tanh(model.h))


def test_the_order_and_repeats_of_betas_are_kept():
    betas = np.array([2, 0, 0.5, 2])
    scan = qq.temperature_scan(SPIN.with_beta(0), betas, observables={"energy": "Z"})
    assert_allclose([each.magnetization[0, 2] for each in scan], np.tanh(betas), atol=1e-12)
    assert_allclose(scan["energy"], -np.tanh(betas) - 0.5)
    assert_allclose(scan["observable_energy"], np.tanh(betas), atol=1e-12)
    assert_allclose(scan["heat_capacity"], (betas / np.cosh(betas)) ** 2, atol=1e-12)
    assert_allclose(scan["log_partition"], np.log(2 * np.cosh(betas)) + betas / 2)
    assert scan["temperature"].tolist() == [0.5, np.inf, 2, 0.5]
    assert scan[1:].betas.tolist() == [0, 0.5, 2]
    assert pickle.loads(pickle.dumps(scan)).rows == scan.rows


def test_any_method_is_called_once_for_each_and_a_refusal_loses_nothing():
    method = Own()
    scan = qq.temperature_scan(SPIN, iter([1, 3, 1]), method)
    assert method.betas == [1, 3]
    assert scan[1] is None
    assert scan.reasons == (None, "too cold", None)
    assert_allclose(scan["mean_z"], [np.tanh(1), np.nan, np.tanh(1)])
    assert "no result: too cold" in repr(scan)
    assert "&lt;own&gt;" in scan.to_html()
    assert [row["method"] for row in csv.DictReader(io.StringIO(scan.to_csv()))] == ["'=<own>"] * 3
    with pytest.raises(qq.ConvergenceError, match="too cold"):
        qq.temperature_scan(SPIN, [0, 3, 4], method)


def test_the_table_shows_errors_in_the_last_digits():
    class Rough:
        def solve(self, model):
            errors = {"energy": 0.0123, "entropy": 2.34}
            return qq.Estimate(0 * model.h, energy=-1.23456, entropy=10.0, other_errors=errors)

    assert qq.temperature_scan(SPIN, [1], Rough()).to_text().split()[-2:] == [
        "-1.235(12)",
        "10.0(2.3)",
    ]


@pytest.mark.long
def test_the_plot_has_every_quantity_that_is_not_zero():
    order = {"$m": qq.OrderParameter("X")}
    scan = qq.temperature_scan(SPIN, [0, 0.5, 1], observables=order)
    figure = scan.plot(qq.temperature_scan(SPIN, [1, 3], Own()))
    figure.savefig(io.BytesIO(), format="png")
    labels = [axes.get_ylabel() for axes in figure.axes]
    assert labels[:5] == ["energy", "heat_capacity", "entropy", "log_partition", "mean_z"]
    assert len(labels) == 9
    drawn = figure.axes[4].containers[0].lines[0]
    assert_allclose(drawn.get_xydata(), [[1, np.tanh(1)], [2, np.tanh(0.5)]])
    with pytest.raises(ValueError, match="a quantity must be one of"):
        scan.plot(y="heat")


@pytest.mark.parametrize(
    ("betas", "message"),
    [
        ([], "from 1 to"),
        ([[1, 2]], "shape"),
        ([1, -1], "not negative"),
        ([1, np.inf], "finite"),
        (["hot"], "real numbers"),
        (np.ones(10_001), "10,000"),
        ([1, 1e200], "above the limit"),
    ],
)
def test_bad_betas(betas, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qq.temperature_scan(SPIN, betas)


def test_small_units_keep_their_digits_and_a_mask_selects():
    scan = qq.temperature_scan(qq.QBM([[0, 0, 2e-23]], [], []), [1e22, 5e22])
    assert "energy / 1e-23" in repr(scan)
    assert f"{-2 * np.tanh(1):.6f}" in repr(scan[scan.betas > 2e22])
    legend = scan.plot([scan], y=np.array(["energy"])).legends[0]
    assert [text.get_text() for text in legend.get_texts()] == ["auto #1", "auto #2"]

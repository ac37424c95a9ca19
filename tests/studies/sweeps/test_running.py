import csv
import dataclasses
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit_aer.noise import NoiseModel, ReadoutError

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods import METHOD_NAMES, as_method
from qbm_qiskit.studies.sweeps import identity
from qbm_qiskit.studies.sweeps.identity import fingerprint

import released

SPIN = qq.QBM([[0, 0, 1]], [], [])


def glass(field, seed):
    return models.sherrington_kirkpatrick(4, field, seed=seed)


def timeless(table):
    return [{**row, "seconds": None} for row in table]


class Counting:
    name = "=counting"

    def __init__(self):
        self.calls = 0

    def solve(self, model):
        self.calls += 1
        if model.beta == 3:
            raise RuntimeError('@too "cold",\nby far')
        return qq.solve(model)


def test_a_tidy_table_with_disorder_averages_and_pictures():
    table = qq.sweep(
        glass,
        {"field": [0.5, 2], "beta": np.array([0.5, 1])},
        ["exact", "mean-field"],
        seeds=3,
        workers=1,
    )
    energies = [qq.solve(glass(2, seed).with_beta(0.5)).energy for seed in range(3)]
    (row,) = table.average().where(field=2, beta=0.5, method="exact")
    assert len(table) == 24
    assert_allclose(
        [row["energy"], row["energy_sem"]],
        [np.mean(energies), np.std(energies, ddof=1) / np.sqrt(3)],
    )
    assert len(table.plot("field", "q").axes[0].containers) == 4
    assert len(table.phase_diagram("field", "beta").axes) == 3
    assert "±" in repr(table.average())


@pytest.mark.parametrize(
    "spin",
    [
        lambda **options: SPIN,
        lambda **options: SPIN.with_beta(options["beta"]),
        lambda **options: qq.QBM([[0, 0, options["beta"]]], [], []),
    ],
)
def test_beta_counts_once_whatever_a_function_does_with_its_keywords(spin):
    assert_allclose(qq.sweep(spin, {"beta": [0.5, 1, 2]})["mean_z"], np.tanh([0.5, 1, 2]))


def test_the_function_is_called_once_for_all_temperatures():
    calls = []

    def spin(field):
        calls.append(field)
        return qq.QBM([[0, 0, field]], [], [])

    table = qq.sweep(spin, {"beta": [1, 2, 3], "field": [1, 2]}, workers=1)
    assert calls == [1, 2]
    assert_allclose(table["mean_z"], np.tanh([1, 2, 2, 4, 3, 6]))


def test_the_command_on_a_dask_cluster(tmp_path):
    from distributed import LocalCluster

    from qbm_qiskit.cli import main

    (tmp_path / "h.csv").write_text("Z,-1")
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        command = [
            "sweep",
            str(tmp_path / "h.csv"),
            "--beta",
            "1",
            "2",
            "--out",
            str(tmp_path / "out.csv"),
        ]
        assert main([*command, "--scheduler", cluster.scheduler_address]) == 0
    assert_allclose(
        qq.sweep(SPIN, {"beta": [1, 2]}, out=tmp_path / "out.csv")["mean_z"], np.tanh([1, 2])
    )
    assert (tmp_path / "out.csv").read_text().count("\n") == 3


def test_a_rerun_after_a_cut_at_any_byte_does_only_what_is_missing(tmp_path):
    grid, path = {"beta": [1, 3, 0.5]}, tmp_path / "out.csv"
    whole = qq.sweep(SPIN, grid, first := Counting(), out=path, workers=1)
    data = path.read_bytes()
    assert fingerprint(first) == fingerprint(Counting())
    assert whole.rows[1]["reason"] == 'RuntimeError: @too "cold", by far'
    assert [row["method"] for row in csv.DictReader(data.decode().splitlines())] == [
        "'=counting"
    ] * 3
    for cut in [*range(0, len(data), 11), len(data) - 2, len(data) - 1, len(data)]:
        path.write_bytes(data[:cut])
        again = qq.sweep(SPIN, grid, method := Counting(), out=path, workers=1)
        assert timeless(again) == timeless(whole)
        assert method.calls == min(3, 4 - data[: cut + 1].count(b"\n"))
        assert path.read_bytes().count(b"\n") == 4


@pytest.mark.long
def test_a_killed_sweep_resumes(tmp_path):
    code = (
        "import sys, qbm_qiskit as qq; spin = qq.QBM([[0, 0, 1]], [], []); "
        "qq.sweep(spin, {'beta': range(600)}, out=sys.argv[1], workers=1)"
    )
    with subprocess.Popen([sys.executable, "-c", code, path := tmp_path / "out.csv"]) as process:
        while process.poll() is None and (not path.exists() or path.stat().st_size < 3000):
            time.sleep(0.01)
        process.kill()
    before = path.read_bytes().rpartition(b"\n")[0]
    qq.sweep(SPIN, {"beta": range(600)}, out=path, workers=1)
    assert path.read_bytes().startswith(before)
    assert [int(line.split(",")[0]) for line in path.read_text().splitlines()[1:]] == list(
        range(600)
    )


def test_a_file_of_format_1_is_resumed_also_as_a_spreadsheet_saves_it(tmp_path):
    path = Path(shutil.copy(released.STORED / "results_format_1.csv", tmp_path))
    original = path.read_bytes()
    migrated = set()
    for data in (original, b"\xef\xbb\xbf" + original.replace(b"\n", b"\r\n")):
        path.write_bytes(data)
        for _ in range(2):
            table = qq.sweep(SPIN, {"beta": [0.5, 1]}, out=path)
            assert_allclose(table["mean_z"], np.tanh([0.5, 1]))
            migrated.add(tuple(path.read_text(encoding="utf-8-sig").splitlines()))
    assert len(migrated) == 1


def test_other_studies_and_other_files_are_left_alone(tmp_path):
    qq.sweep(glass, {"field": [1]}, qq.MeanField(), seeds=1, out=(path := tmp_path / "out.csv"))
    data = path.read_bytes()
    for model, grid, method, message in (
        (
            lambda field, seed: glass(field + 1, seed),
            {"field": [5]},
            qq.MeanField(),
            "another model",
        ),
        (glass, {"field": [1]}, qq.MeanField(starts=2), "other options"),
        (glass, {"field": [1], "beta": [1]}, qq.MeanField(), "not the results"),
    ):
        with pytest.raises(ValueError, match=message):
            qq.sweep(model, grid, method, seeds=1, out=path)
        assert path.read_bytes() == data
    path.write_text("my thesis")
    with pytest.raises(ValueError, match="not the results"):
        qq.sweep(SPIN, {"beta": [1]}, out=path)
    assert path.read_text() == "my thesis"


def test_two_sweeps_cannot_share_a_file(tmp_path):
    def nested(beta):
        return qq.sweep(SPIN, {"beta": [beta]}, out=tmp_path / "out.csv")

    (row,) = qq.sweep(nested, {"beta": [1]}, out=tmp_path / "out.csv")
    assert sys.platform == "win32" or "another sweep" in row["reason"]


def test_fingerprints_see_the_noise_and_not_its_identity():
    def method(flip):
        (noise := NoiseModel()).add_all_qubit_readout_error(
            ReadoutError([[1 - flip, flip], [0, 1]])
        )
        return qq.Measured(noise)

    assert fingerprint(method(0.1)) == fingerprint(method(0.1)) != fingerprint(method(0.2))


def test_text_stays_text(tmp_path):
    table = qq.sweep(lambda name: SPIN, {"name": ["<b>$\\x$", "-2+3"]}, out=tmp_path / "out.csv")
    assert "<b>" not in table._repr_html_()
    assert "\n'-2+3," in (tmp_path / "out.csv").read_text()
    assert table.plot()._repr_png_()


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"field": [1]}, "needs a function"),
        ({"beta": [-1]}, "beta"),
        ({"beta": []}, "no points"),
        ({"seed": [1]}, "seeds"),
    ],
)
def test_bad_grids(grid, message):
    with pytest.raises(ValueError, match=message):
        qq.sweep(SPIN, grid)


def test_observables_and_the_heat_capacity_have_columns_that_resume(tmp_path):
    out = tmp_path / "out.csv"
    observables = {"=z": "Z", "m": qq.OrderParameter("X")}
    betas = np.array([0.5, 1])
    table = qq.sweep(SPIN, {"beta": betas}, observables=observables, out=out)
    assert_allclose(table["=z"], np.tanh(betas))
    assert_allclose(table["m_susceptibility"], np.tanh(betas))
    assert_allclose(table.average()["heat_capacity"], (betas / np.cosh(betas)) ** 2)
    assert ",'=z," in (text := out.read_text())
    assert qq.sweep(SPIN, {"beta": betas}, observables=observables, out=out).rows == table.rows
    with pytest.raises(ValueError, match="other options or observables"):
        qq.sweep(SPIN, {"beta": betas}, observables=observables | {"=z": "X"}, out=out)
    assert out.read_text() == text


def test_exact_temperatures_are_scanned_together_and_resume_to_the_same_digits(tmp_path):
    def chain(field):
        return models.transverse_ising(models.chain(8), 1, field)

    out = tmp_path / "out.csv"
    grid = {"beta": [2, 0.5, 1], "field": [1, 2]}
    whole = qq.sweep(chain, grid, ["exact", "mean-field"], out=out, workers=1)
    assert whole["beta"].tolist() == [2] * 4 + [0.5] * 4 + [1] * 4
    assert len(set(whole.where(method="exact", field=1)["seconds"])) == 1
    for row in whole:
        alone = qq.solve(chain(row["field"]).with_beta(row["beta"]), row["method"])
        assert row["energy"] == pytest.approx(alone.energy, abs=1e-10)
    out.write_text("".join(out.read_text().splitlines(keepends=True)[:5]))
    resumed = qq.sweep(chain, grid, ["exact", "mean-field"], out=out, workers=1)
    assert timeless(resumed) == timeless(whole)
    assert len(out.read_text().splitlines()) == 13


def test_a_model_that_changes_with_beta_is_not_scanned():
    def spin(beta):
        return qq.QBM([[0, 0, beta]], [], []).with_beta(beta)

    assert_allclose(qq.sweep(spin, {"beta": [0.5, 1, 2]})["mean_z"], np.tanh([0.25, 1, 4]))


@pytest.mark.parametrize("name", identity._FIRST_DEFAULTS)
def test_a_default_that_changes_changes_the_key(name):
    options = {option.name for option in dataclasses.fields(getattr(qq, name))}
    assert options == set(identity._FIRST_DEFAULTS[name])


def test_every_method_has_its_first_defaults_listed():
    assert {type(as_method(name)).__name__ for name in METHOD_NAMES} <= {*identity._FIRST_DEFAULTS}

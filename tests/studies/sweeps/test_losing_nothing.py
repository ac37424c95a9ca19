"""A results file among editors, spreadsheets and failing machines."""

import csv
import errno
import os
import shutil
import sys
import warnings
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, make_dataclass
from functools import partial
from importlib.metadata import version
from unittest.mock import MagicMock

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qbm_qiskit as qq
from qbm_qiskit.cli import main

import released

SPIN = qq.QBM([[0, 0, 1]], [], [])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.csv"


def stored(path, **options):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines(), **options))


@pytest.mark.parametrize("how", ["rename", "overwrite", "delete"])
@pytest.mark.parametrize("when", [3, 4])
def test_an_editor_that_saves_an_older_copy_loses_no_row(out, how, when):
    copies = {}

    def spin(beta):
        copies[beta] = out.read_bytes()
        if beta == when and how == "delete":
            out.unlink()
        elif beta == when:
            draft = out.with_name("draft") if how == "rename" else out
            draft.write_bytes(copies[2] + b"# my note")
            os.replace(draft, out)
        return SPIN.with_beta(beta)

    qq.sweep(spin, {"beta": [1, 2, 3, 4]}, "mean-field", out=out, workers=1)
    expected = ["1", "2", "3", "4"] if how == "delete" else ["1", "# my note", "2", "3", "4"]
    assert [row["beta"] for row in stored(out)] == expected


def test_an_older_copy_does_not_bring_back_rows_that_were_done_again(out):
    class Flaky:
        name = "flaky"
        older = None

        def solve(self, model):
            if Flaky.older is None:
                raise ValueError("not today")
            if model.beta == 3:
                out.write_bytes(Flaky.older)
            return qq.solve(model)

    qq.sweep(SPIN, {"beta": [1, 2, 3, 4]}, Flaky(), out=out, workers=1)
    Flaky.older = out.read_bytes()
    qq.sweep(SPIN, {"beta": [1, 2, 3, 4]}, Flaky(), out=out, workers=1, redo="failed")
    assert [(row["beta"], row["reason"]) for row in stored(out)] == [(b, "") for b in "1234"]


@pytest.mark.parametrize("cell", ['"-4,503"', '"-4,503.00"', "(4503.00)", "#NUM!"])
def test_a_result_that_a_spreadsheet_garbled_is_refused_with_its_line(out, cell):
    table = qq.sweep(SPIN, {"beta": [1, 2]}, "mean-field", out=out)
    text = out.read_text().replace(repr(table["energy"][1].item()), cell)
    out.write_text(text)
    with pytest.raises(ValueError, match=r"line 3: energy is .* no thousands separators"):
        qq.sweep(SPIN, {"beta": [1, 2, 3]}, "mean-field", out=out)
    assert out.read_text() == text


def test_a_row_that_is_commented_out_is_solved_again(out):
    right = qq.sweep(SPIN, {"beta": [1, 2]}, "mean-field", out=out)
    header, first, second = out.read_text().splitlines()
    wrong = second.replace(repr(right["energy"][1].item()), "999")
    out.write_text(f"{header}\n{first}\n#{wrong}\n# once: {wrong}\n")
    assert_allclose(
        qq.sweep(SPIN, {"beta": [1, 2]}, "mean-field", out=out)["energy"], right["energy"]
    )
    assert out.read_text().count("\n") == 5


def test_a_parameter_may_start_with_a_hash(out):
    for _ in range(2):
        qq.sweep(lambda run: SPIN, {"run": ["#1", "#2"]}, "mean-field", out=out)
    assert len(stored(out)) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"grid": {"beta": [0.5, 1 / 3]}},
        {"grid": {"beta": 1}, "seeds": 2},
        {"grid": {"beta": 1}, "methods": ["exact", "mean-field"]},
    ],
)
def test_rows_that_were_sorted_without_their_keys_are_refused(out, options):
    qq.sweep(SPIN, out=out, **options)
    header, *lines = out.read_text().splitlines()
    (first, _, own), (second, _, other) = (line.rpartition(",") for line in lines)
    out.write_text(f"{header}\n{second},{own}\n{first},{other}\n")
    with pytest.raises(ValueError, match="the key of another row"):
        qq.sweep(SPIN, out=out, **options)


def test_two_results_for_one_point_are_refused_unless_they_agree(out):
    energy = qq.sweep(SPIN, {"beta": 1}, out=out)["energy"][0].item()
    header, row = out.read_text().splitlines()
    out.write_text(f"{header}\n{row}\n{row}\n")
    assert qq.sweep(SPIN, {"beta": 1}, out=out)["energy"][0] == energy
    out.write_text(f"{header}\n{row}\n{row.replace(repr(energy), '9')}\n")
    with pytest.raises(ValueError, match="lines 2 and 3: one point has two results"):
        qq.sweep(SPIN, {"beta": 1}, out=out)


def test_a_row_whose_numbers_were_cleared_is_solved_again(out):
    qq.sweep(SPIN, {"beta": 1}, out=out)
    header, row = out.read_text().splitlines()
    cells = row.split(",")
    out.write_text(f"{header}\n{','.join([*cells[:4], *[''] * (len(cells) - 5), cells[-1]])}\n")
    assert_allclose(qq.sweep(SPIN, {"beta": 1}, out=out)["mean_z"], np.tanh(1))


def test_a_changed_default_of_a_users_dataclass_is_another_option(out):
    def damped(default):
        solve = {"solve": lambda self, model: qq.solve(model)}
        return make_dataclass("Damped", [("damping", float, default)], namespace=solve)()

    for _ in range(2):
        qq.sweep(SPIN, {"beta": 1}, damped(0.1), out=out)
    with pytest.raises(ValueError, match="other options"):
        qq.sweep(SPIN, {"beta": [1, 2]}, damped(0.4), out=out)


def test_a_further_column_is_named(out):
    qq.sweep(SPIN, {"beta": 1}, out=out)
    out.write_text(out.read_text().replace("key", "key,notes"))
    with pytest.raises(ValueError, match="a further column 'notes'"):
        qq.sweep(SPIN, {"beta": 1}, out=out)


def test_a_method_that_exits_fails_only_its_point():
    class Exiting:
        def solve(self, model):
            return sys.exit(3) if model.beta == 1 else qq.solve(model)

    table = qq.sweep(SPIN, {"beta": [1, 2]}, Exiting())
    assert [row["reason"] for row in table] == ["RuntimeError: its method called sys.exit(3)", None]


@pytest.mark.long
def test_a_point_that_kills_a_local_worker_is_the_only_one_to_fail():
    class Crashing:
        name = "crashing"

        def solve(self, model):
            if model.beta == 2:
                os._exit(1)
            return qq.solve(model, "mean-field")

    table = qq.sweep(SPIN, {"beta": [1, 2, 3, 4, 5]}, Crashing(), workers=2)
    assert [row["beta"] for row in table if row["reason"]] == [2]
    assert_allclose(table["mean_z"][2:], np.tanh([3, 4, 5]))


def test_nothing_else_replaces_a_results_file(out, capsys):
    table = qq.sweep(SPIN, {"beta": [1]}, out=out)
    data = out.read_bytes()
    for write in (table.to_csv, partial(qq.save, item=SPIN), qq.compare(SPIN, ["exact"]).to_csv):
        with pytest.raises(FileExistsError, match="results of a sweep"):
            write(out)
    out.with_name("h.txt").write_text("-1 Z")
    assert main(["compare", str(out.with_name("h.txt")), "--beta", "1", "--csv", str(out)]) == 2
    assert (capsys.readouterr().out, out.read_bytes()) == ("", data)
    for _ in range(2):
        table.to_csv(out.with_name("table.csv"))


@pytest.mark.parametrize("line", [b"my own remark", b"2,,auto,looks odd", b'"' + b"x" * 200_000])
def test_a_last_line_of_the_users_own_is_kept(out, line):
    qq.sweep(SPIN, {"beta": [1]}, out=out)
    out.write_bytes(data := out.read_bytes() + line)
    with pytest.raises(ValueError, match="line 3: this is no row"):
        qq.sweep(SPIN, {"beta": [1, 2]}, out=out)
    assert out.read_bytes() == data


@dataclass
class Scaled:
    scale: object

    def solve(self, model):
        return qq.Estimate(self.scale(qq.solve(model).magnetization))


@pytest.mark.parametrize(
    "make",
    [partial(partial, np.multiply), lambda k: lambda m: k * m, lambda k: np.float64(k).__mul__],
)
def test_a_method_is_known_by_what_its_functions_hold(out, make):
    for _ in range(2):
        qq.sweep(SPIN, {"beta": [1]}, Scaled(make(0.5)), out=out)
    with pytest.raises(ValueError, match="other options"):
        qq.sweep(SPIN, {"beta": [1]}, Scaled(make(0.25)), out=out)


def test_a_model_that_failed_once_is_done_again(out):
    def spin(field):
        return qq.QBM([[0, 0, field * np.loadtxt(out.with_name("scale"))]], [], [])

    assert "scale" in qq.sweep(spin, {"field": [1]}, out=out).rows[0]["reason"]
    out.with_name("scale").write_text("2")
    assert_allclose(qq.sweep(spin, {"field": [1]}, out=out)["mean_z"], np.tanh(2))
    assert [row["reason"] for row in stored(out)] == [""]


@pytest.mark.parametrize(("delimiter", "newline"), [(";", "\r\n"), ("\t", "\n"), (",", "\r")])
def test_a_file_that_a_spreadsheet_saved_resumes_in_its_own_punctuation(out, delimiter, newline):
    betas = [1 / 3, 2 / 3, 1.7]
    qq.sweep(SPIN, {"beta": betas[:2]}, out=out)
    rows = list(csv.reader(out.read_text().splitlines()))
    for row in rows[1:]:
        for place, cell in enumerate(row):
            if cell.count(".") == 1:
                row[place] = f"{float(cell):.6G}".replace(".", ",")
    with out.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=delimiter, lineterminator=newline).writerows(rows)
    data = out.read_bytes()
    for _ in range(2):
        table = qq.sweep(SPIN, {"beta": betas[1:]}, out=out)
        assert_allclose(table["energy"], -np.tanh(betas[1:]), atol=1e-6)
    assert out.read_bytes().startswith(data)
    assert [row["beta"] for row in stored(out, delimiter=delimiter)] == [
        "0,333333",
        "0,666667",
        "1,7",
    ]


def test_a_cancelled_task_gets_a_row_with_its_reason_until_a_rerun(out):
    class Cancelling(ThreadPoolExecutor):
        def submit(self, function, work, ticket):
            if work.model.beta != 2:
                return super().submit(function, work, ticket)
            future = Future()
            future.cancel()
            return future

    with Cancelling(1) as executor:
        table = qq.sweep(SPIN, {"beta": [1, 2]}, "mean-field", out=out, executor=executor)
    assert list(table["reason"]) == [None, "RuntimeError: its task was cancelled"]
    table = qq.sweep(SPIN, {"beta": [1, 2]}, "mean-field", out=out)
    assert_allclose(table["mean_z"], np.tanh([1, 2]))
    assert len(stored(out)) == 2


@pytest.mark.parametrize("is_late", [False, True], ids=["on submission", "in a result"])
def test_any_failure_of_the_executor_leaves_its_points_to_this_machine(is_late):
    class Failing(ThreadPoolExecutor):
        def submit(self, function, work, ticket):
            if work.model.beta == 1:
                return super().submit(function, work, ticket)
            if not is_late:
                self.shutdown()
            return super().submit(int, "no number")

    with Failing(1) as executor, pytest.warns(UserWarning, match="the executor failed"):
        table = qq.sweep(SPIN, {"beta": [1, 2, 3]}, "mean-field", executor=executor)
    assert_allclose(table["mean_z"], np.tanh([1, 2, 3]))


@pytest.mark.long
def test_a_sweep_does_not_wait_for_a_closed_client():
    from distributed import Client

    class Silent(ThreadPoolExecutor):
        def submit(self, *arguments):
            return Future()

    executor = Silent()
    with Client(n_workers=0, processes=False, dashboard_address=None) as executor._client:
        pass
    with pytest.warns(UserWarning, match="client is closed"):
        table = qq.sweep(SPIN, {"beta": [1, 2]}, "mean-field", executor=executor)
    assert_allclose(table["mean_z"], np.tanh([1, 2]))


@pytest.mark.long
def test_unseeded_repeats_on_dask_differ():
    from distributed import Client

    methods = {name: qq.Measured(seed=None, shots=100, layers=0) for name in "abcd"}
    with Client(n_workers=1, processes=False, dashboard_address=None) as client:
        table = qq.sweep(SPIN, {"beta": [1]}, methods, executor=client.get_executor())
    assert len({(row["mean_x"], row["mean_y"], row["mean_z"]) for row in table}) == 4


def test_a_killed_worker_is_a_row_that_can_be_done_again(out):
    from distributed import KilledWorker

    class Killing(ThreadPoolExecutor):
        def submit(self, *arguments):
            future = Future()
            future.set_exception(KilledWorker("task", MagicMock(address="a worker"), 3))
            return future

    (row,) = qq.sweep(SPIN, {"beta": [1]}, out=out, executor=Killing())
    assert "KilledWorker" in row["reason"]
    assert_allclose(qq.sweep(SPIN, {"beta": [1]}, out=out, redo="failed")["mean_z"], np.tanh(1))
    assert len(stored(out)) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="flock is POSIX")
@pytest.mark.filterwarnings("ignore:.*flock")
def test_the_lock_holds_where_there_is_no_flock(out, monkeypatch):
    monkeypatch.setattr("fcntl.flock", MagicMock(side_effect=OSError(errno.ENOSYS, "no flock")))
    (row,) = qq.sweep(lambda beta: qq.sweep(SPIN, {"beta": [1]}, out=out), {"beta": [1]}, out=out)
    assert "another sweep" in row["reason"]
    assert len(qq.sweep(SPIN, {"beta": [2]}, out=out.with_name("other.csv"))) == 1


@pytest.mark.parametrize(
    "options", [{"seeds": 10**9}, {"seeds": 10**30}, {"grid": {"beta": range(10**12)}}]
)
def test_too_many_points_are_refused_before_they_are_listed(options):
    with pytest.raises(ValueError, match="limit"):
        qq.sweep(SPIN, **{"grid": {"beta": [1]}} | options)


def test_corrected_rows_of_the_first_version_are_named_and_can_be_done_again(out):
    shutil.copy(released.STORED / "sweep.csv", out)
    run = partial(
        qq.sweep,
        released.swept_model,
        released.SWEEP_GRID,
        ["exact", "clusters"],
        seeds=[3],
        out=out,
        workers=1,
    )
    count = len(stored(out))
    with pytest.warns(UserWarning, match=r'\(2 of clusters\); pass redo="outdated"'):
        assert set(run()["version"]) == {"0.1.0"}
    run(redo="outdated")
    with warnings.catch_warnings(action="error"):
        assert run()["version"].tolist() == ["0.1.0", version("qbm-qiskit")] * 2
    assert len(stored(out)) == count

"""A job that is spread over an executor gives the result of one machine."""

import os
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pytest

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit._runtime import executors, spread_map, spreading_over
from qbm_qiskit.cli import main
from qbm_qiskit.studies.sweeps.workers import local_processes

from slow import Counting

ORDER = {"order": qq.OrderParameter("Z")}
GENERIC = models.random_generic(models.chain(9), seed=3)
JOBS = {
    "series": (GENERIC, qq.Exact(algorithm="chebyshev"), ORDER),
    "sectors": (
        models.xyz(models.chain(8), 1, 1, 0.5, hz=np.linspace(0, 1, 8)),
        qq.Exact(algorithm="chebyshev"),
        ORDER,
    ),
    "enumeration": (models.sherrington_kirkpatrick(19, 0, seed=0), qq.Exact(), ORDER),
    "typicality": (GENERIC, qq.Typicality(0.03), ORDER),
    "monte carlo": (
        models.transverse_ising(models.chain(6, periodic=True)),
        qq.MonteCarlo(error=0.03),
        ORDER,
    ),
    "blocks": (
        models.transverse_ising(models.lattice(6, 6), 1, np.tile([0.5, 1, 2], 12), beta=0.1),
        qq.BlockClusters(6),
        ORDER,
    ),
}


def assert_same(found, expected):
    for name in ("magnetization", "correlations", "error", "energy", "log_partition"):
        if getattr(expected, name) is None:
            assert getattr(found, name) is None
        else:
            assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=1e-12)
    for name, value in expected.observables.items():
        assert found.observables[name].square == pytest.approx(value.square, abs=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("job", JOBS)
def test_a_solve_is_spread_and_unchanged(job):
    with Counting(3) as executor:
        assert_same(qq.solve(*JOBS[job], executor=executor), qq.solve(*JOBS[job]))
    assert executor.tasks > 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("job", JOBS)
def test_a_scan_is_spread_and_unchanged(job):
    model, *others = JOBS[job]
    arguments = model, [model.beta / 2, model.beta], *others
    with Counting(3) as executor:
        found = qq.temperature_scan(*arguments, executor=executor)
    assert executor.tasks > 1
    for pair in zip(found.estimates, qq.temperature_scan(*arguments).estimates, strict=True):
        assert_same(*pair)


def test_compare_spreads_its_methods():
    model, method, _ = JOBS["blocks"]
    with Counting(2) as executor:
        report = qq.compare(model, [method], executor=executor)
    assert executor.tasks > 1
    assert_same(report.rows[0].estimate, qq.solve(model, method))


def test_a_worker_gets_copies_and_many_items_keep_their_order():
    items = [[number] for number in range(1000)]
    with ThreadPoolExecutor(2) as executor, spreading_over(executor):
        assert list(spread_map(list.pop, items)) == list(range(1000))
    assert all(items)


def test_the_work_of_a_dead_worker_is_done_here():
    caller = os.getpid()

    def square(number):
        if number == 5 and os.getpid() != caller:
            os._exit(1)
        return number**2

    with local_processes(1) as executor:
        for _ in range(2):
            with spreading_over(executor), pytest.warns(UserWarning, match="failed.*Terminated"):
                assert list(spread_map(square, range(9))) == [k * k for k in range(9)]


@pytest.mark.long
def test_a_cluster_without_workers_is_given_up(monkeypatch):
    from distributed import Client

    monkeypatch.setattr(executors, "_PATIENT_SECONDS", 0.2)
    with (
        Client(n_workers=0, processes=False, dashboard_address=None) as client,
        pytest.warns(UserWarning, match="has no workers") as caught,
    ):
        found = qq.solve(*JOBS["monte carlo"], executor=client)
    assert len(caught) == 1
    assert_same(found, qq.solve(*JOBS["monte carlo"]))


def test_a_scan_gives_up_a_failed_executor_once():
    pool = ThreadPoolExecutor(1)
    pool.shutdown()
    model = qq.models.sherrington_kirkpatrick(8, 0, seed=1)
    with pytest.warns(UserWarning, match="executor failed") as caught:
        qq.temperature_scan(model, [0.2, 0.4, 0.6], qq.GibbsSampler(seed=0), executor=pool)
    assert len(caught) == 1


@pytest.mark.long
def test_a_sweep_outlives_its_pool():
    with local_processes(1) as pool:
        assert pool.submit(os._exit, 1).exception()
        with pytest.warns(UserWarning, match="executor failed"):
            table = qq.sweep(GENERIC, {"beta": [1, 2]}, "mean-field", executor=pool)
    assert table["energy"][0] == pytest.approx(qq.solve(GENERIC, "mean-field").energy)


def test_cancelled_work_is_done_here():
    class Cancelling(Executor):
        def submit(self, *_):
            future = Future()
            future.cancel()
            return future

    with spreading_over(Cancelling()), pytest.warns(UserWarning, match="CancelledError"):
        assert list(spread_map(abs, [-1, -2])) == [1, 2]


@pytest.mark.filterwarnings("error")
def test_a_tasks_own_error_is_raised_as_it_is():
    with ThreadPoolExecutor(2) as pool, spreading_over(pool), pytest.raises(ZeroDivisionError):
        list(spread_map(lambda number: 1 / number, [1, 0, 2]))


def test_a_worker_with_another_version_refuses():
    with pytest.raises(ImportError, match=r"and the caller 0\.1"):
        executors._work_on_share("0.1", b"", b"")


@pytest.mark.parametrize("wrong", [2, "tcp://127.0.0.1:8786", ThreadPoolExecutor])
def test_what_is_no_executor_is_refused(wrong):
    with pytest.raises(TypeError, match="executor must be"):
        qq.solve(GENERIC, executor=wrong)


@pytest.mark.long
@pytest.mark.filterwarnings("error:the executor failed")
def test_dask_with_a_worker_that_is_killed(tmp_path, capsys):
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with Client(n_workers=2, **options) as client:
        marker = tmp_path / "killed"

        def square(number):
            if number == 5 and not marker.exists():
                marker.touch()
                os._exit(1)
            return number**2

        with spreading_over(client):
            assert list(spread_map(square, range(9))) == [k * k for k in range(9)]
        assert marker.exists()
        for job in JOBS.values():
            assert_same(qq.solve(*job, executor=client), qq.solve(*job))
        table = qq.sweep(GENERIC, {"beta": [1, 2]}, "exact", executor=client)
        assert next(iter(table))["energy"] == pytest.approx(qq.solve(GENERIC).energy)

        path = tmp_path / "h.csv"
        terms = GENERIC.to_hamiltonian().to_list()
        path.write_text("\n".join(f"{label},{value.real}" for label, value in terms))
        for command in ("compare", "scan"):
            words = [command, str(path), "--beta", "1", "--methods", "exact", "--scheduler"]
            assert main([*words, client.scheduler.address]) == 0
            assert f"{qq.solve(GENERIC).energy:.6f}"[:7] in capsys.readouterr().out

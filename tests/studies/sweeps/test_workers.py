import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Lock

import numpy as np
import psutil
import pytest

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.studies.sweeps import jobs


def glass(size, seed):
    return models.sherrington_kirkpatrick(size, seed=seed)


def timeless(table):
    return [{**row, "seconds": None} for row in table]


def local_workers():
    # Unlike `children`, this copes with a process that dies while it is being looked at.
    return [
        each
        for each in psutil.process_iter(["ppid", "cmdline"])
        if each.info["ppid"] == os.getpid() and "--process-name" in (each.info["cmdline"] or ())
    ]


@pytest.fixture
def solved_here(monkeypatch):
    """Hold up this process, so that the others get a share, and list what it solves."""
    seen = []
    solved = jobs.Job.solved

    def slowly(job):
        seen.append(job)
        if local_workers():
            psutil.wait_procs(local_workers(), timeout=0.15)
        return solved(job)

    monkeypatch.setattr(jobs.Job, "solved", slowly)
    return seen


@pytest.mark.long
@pytest.mark.parametrize("most_in_flight", [2, 1024])
def test_results_do_not_depend_on_who_solves_them(solved_here, monkeypatch, most_in_flight):
    monkeypatch.setattr(jobs, "_MOST_IN_FLIGHT", most_in_flight)
    arguments = glass, {"size": [4, 6], "beta": [1, 2]}, ["exact", "plefka2"]
    serial = timeless(qq.sweep(*arguments, seeds=15, workers=1))
    count = len(solved_here)
    assert timeless(qq.sweep(*arguments, seeds=15, workers=2)) == serial
    assert count < len(solved_here) < 2 * count
    assert local_workers() == []
    with ThreadPoolExecutor(3) as threads:
        assert timeless(qq.sweep(*arguments, seeds=15, executor=threads)) == serial


@pytest.mark.long
def test_a_users_method_never_runs_in_the_calling_process_of_two_workers():
    class Where:
        def solve(self, model):
            raise ValueError(os.getpid())

    table = qq.sweep(glass, {"size": [3, 4]}, ["exact", Where()], seeds=2, workers=2)
    assert [row["reason"] is None for row in table] == [True, False] * 4
    assert f"ValueError: {os.getpid()}" not in {row["reason"] for row in table}


@pytest.mark.long
def test_a_worker_that_is_killed_beside_this_process_loses_nothing(solved_here):
    def killing(size, seed):
        for worker in local_workers() if seed == 3 else ():
            worker.kill()
        return glass(size, seed)

    serial = timeless(qq.sweep(glass, {"size": 4}, "exact", seeds=8, workers=1))
    assert timeless(qq.sweep(killing, {"size": 4}, "exact", seeds=8, workers=2)) == serial


@pytest.mark.long
def test_ctrl_c_stops_the_workers_quietly():
    code = """
import os, signal, time, qbm_qiskit as qq
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job starts deaf to it.
class Interrupting:
    def solve(self, model):
        if model.beta == 0:
            os.kill(os.getppid(), signal.SIGINT)
        time.sleep(100)
try:
    qq.sweep(qq.QBM([[0, 0, 1]], [], []), {"beta": range(50)}, Interrupting(), workers=2)
except KeyboardInterrupt:
    print("stopped")
"""
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=60)
    assert (ended.stdout, ended.stderr) == (b"stopped\n", b"")


@pytest.mark.parametrize(
    ("held", "cause"), [(np.random.default_rng(0), "random generator"), (Lock(), "pickled")]
)
def test_a_method_that_cannot_be_copied_stays_in_this_process(held, cause):
    class Holding:
        def __init__(self):
            self.held = held

        def cost(self, model):
            return 100.0

        def solve(self, model):
            raise ValueError(os.getpid())

    table = qq.sweep(glass, {"size": 3}, Holding(), seeds=2)
    assert {row["reason"] for row in table} == {f"ValueError: {os.getpid()}"}
    with pytest.raises(ValueError, match=f"{cause}.*workers=1"):
        qq.sweep(glass, {"size": 3}, Holding(), seeds=2, workers=2)


@pytest.mark.long
def test_workers_end_when_the_sweep_is_killed():
    code = """
import os, time, qbm_qiskit as qq
class Waiting:
    def solve(self, model):
        print(os.getpid(), flush=True)
        time.sleep(1000)
qq.sweep(qq.QBM([[0, 0, 1]], [], []), {"beta": 1}, Waiting(), workers=2)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as sweep:
        assert int(sweep.stdout.readline()) != sweep.pid
        sweep.kill()
        # The pipe stays open for as long as any worker lives.
        assert sweep.communicate(timeout=60)[0] == b""

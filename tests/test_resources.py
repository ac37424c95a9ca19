"""Limits are quick refusals, also under a memory cap, and Ctrl-C is heard."""

import signal
import subprocess
import sys
import time
from contextlib import nullcontext
from threading import Event, get_ident

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import qbm_qiskit as qq
from qbm_qiskit._numerics.compiled import inlined
from qbm_qiskit._runtime import thread_count, threads
from qbm_qiskit._runtime.memory import available_memory
from qbm_qiskit._runtime.thread_state import worker

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and signals")

CAPPED = """
import resource, psutil, qbm_qiskit as qq
from qbm_qiskit.models import *

chain_of = lambda n, beta=1: random_generic(chain(n), beta=beta, seed=0)
big = transverse_ising(lattice(900, 900))
jobs = [
    (qq.Exact(budget=1e9), chain_of(19)),
    (qq.Exact(algorithm="diagonalization"), chain_of(13)),
    (qq.Exact(), big),
    (qq.AerDensityMatrix(), chain_of(12)),
    (qq.Typicality(), chain_of(25)),
    (qq.Typicality(), big),
    (qq.Measured(shots=10**8, budget=1e9), chain_of(3)),
    (qq.Measured(), big),
    (qq.MeanField(), big),
    (qq.Plefka(3), big),
    (qq.Clusters(4, budget=1e9), transverse_ising(lattice(200, 200))),
    (qq.LinkedClusters(13), chain_of(20)),
]
jobs = [(method.solve, model) for method, model in jobs]
jobs += [(qq.thermal_state, chain_of(13)), (qq.QBM.to_hamiltonian, big)]
import qiskit_aer
cap = psutil.Process().memory_info().vms + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for job, model in jobs:
    try:
        job(model)
    except qq.TooLargeError:
        continue
    raise SystemExit(f"{job} was not refused")
"""


@pytest.mark.long
def test_every_limit_is_a_too_large_error_under_a_memory_cap():
    result = subprocess.run(
        [sys.executable, "-c", CAPPED], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    "job",
    [
        "qq.Exact(budget=1e9).solve(chain_of(16, 900))",
        "qq.thermal_state(chain_of(12, 1))",
        "qq.Typicality().solve(chain_of(24, 1))",
    ],
)
@pytest.mark.long
def test_ctrl_c_ends_a_job_that_would_take_minutes(job):
    code = (
        "import qbm_qiskit as qq, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from qbm_qiskit.models import chain, random_generic\n"
        "chain_of = lambda n, beta: random_generic(chain(n), beta=beta, seed=0)\n"
        f"qq.solve; print(flush=True); {job}"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            process.stdout.readline()
            time.sleep(2)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=20)[1]
            assert process.returncode == -signal.SIGINT
        finally:
            process.kill()


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("listing", "limited"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7/memory.max"),
        ("5:cpu:/\n4:memory:/slurm/job_7/step_0", "memory/slurm/memory.limit_in_bytes"),
        ("4:memory:/docker/as-the-host-sees-it", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_control_groups_limit_is_seen(listing, limited, tmp_path):
    files = {
        "proc/self/cgroup": listing,
        "sys/fs/cgroup/memory.max": "max",
        f"sys/fs/cgroup/{limited}": "1000\n",
    }
    write(tmp_path, files)
    assert available_memory(tmp_path) == 1000 < available_memory()


def test_what_a_control_group_holds_is_not_free_unless_it_is_cache(tmp_path):
    files = {
        "proc/self/cgroup": "0::/",
        "sys/fs/cgroup/memory.max": "1000\n",
        "sys/fs/cgroup/memory.current": "900\n",
        "sys/fs/cgroup/memory.stat": "anon 650\ninactive_file 150\nactive_file 50\n",
    }
    write(tmp_path, files)
    assert available_memory(tmp_path) == 300


def test_a_containers_quota_limits_the_threads(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr("os.cpu_count", lambda: 64)
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda _: 2)
    monkeypatch.setattr(threads, "_cores", threads._cores.__wrapped__)
    assert thread_count() == 2


def test_each_worker_thread_limits_its_own_blas(monkeypatch):
    limited = set()
    monkeypatch.setattr(
        threads, "single_threaded_blas", lambda: nullcontext(limited.add(get_ident()))
    )
    assert set(threads.threaded_map(lambda _: get_ident(), range(8))) < limited


@pytest.mark.parametrize("job", [qq.solve, qq.thermal_state])
@pytest.mark.parametrize(("qubits", "expected"), [(5, 1), (7, 1), (9, 2)])
def test_only_a_large_matrix_is_diagonalised_on_several_threads(monkeypatch, job, qubits, expected):
    def blas_threads():
        return {library.num_threads for library in threads._blas_libraries()}

    def watched_eigh(matrices, eigh=np.linalg.eigh):
        if matrices.shape[-1] == 2**qubits:
            seen.update(blas_threads())
        return eigh(matrices)

    seen = set()
    monkeypatch.setattr(np.linalg, "eigh", watched_eigh)
    with threadpool_limits(2):
        job(qq.models.random_generic(qq.models.chain(qubits), beta=100, seed=0))
        assert seen == {expected}
        assert blas_threads() == {2}


def test_a_worker_gives_up_a_compilation_that_is_no_longer_wanted(monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    kernel = inlined(lambda x: x + 1)
    has_begun = Event()

    def work(number):
        if number == 0:
            has_begun.wait(2)
            raise KeyboardInterrupt
        has_begun.set()
        worker.stop.wait(2)
        return kernel(number)

    with pytest.raises(KeyboardInterrupt):
        list(threads.threaded_map(work, range(2)))
    assert kernel.signatures == []
    assert kernel(1) == 2


@pytest.mark.long
def test_kernels_compile_where_no_cache_can_be_written():
    code = """
from numba.core import caching
caching.CacheImpl._locator_classes = []
import qbm_qiskit as qq
model = qq.models.transverse_ising(qq.models.chain(40), 0.5, 0)
assert abs(qq.solve(model).correlations[0, 2, 2] - 0.4621171573) < 1e-9
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=300)

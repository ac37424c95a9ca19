"""The BKM metric against qbmkit's, and its memory on 10 qubits. Needs the `bench` extra."""

from __future__ import annotations

from functools import partial

import numpy as np

import qbm_qiskit as qq
from qbm_qiskit import geometry, models

import peers
from timing import best_time, in_fresh_process, parser


def full_metric(n: int) -> float:
    return best_time(partial(geometry.bkm_metric, models.random_generic(models.chain(n), seed=0)))[
        0
    ]


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    if not quick:
        from qbm.backends.dense import DenseBackend

        model = models.random_transverse_ising(models.complete(8), seed=0)
        ours, metric = best_time(
            partial(qq.geometry.bkm_metric, model, geometry.natural_coordinates(model) != 0)
        )
        family, theta = peers.qbmkit_model(model)
        theirs, other = best_time(lambda: DenseBackend().thermal_state(family, theta).metric(), 3)
        assert np.allclose(metric, other, atol=1e-9)
        print(
            f"{len(theta)} parameters on 8 qubits: {ours:.3f} s, "
            f"qbmkit {theirs:.2f} s, gain {theirs / ours:.1f}"
        )
    peak, seconds = in_fresh_process(full_metric, n := 3 if quick else 10)
    print(f"The full metric of a generic chain of {n}: {seconds:.1f} s, {peak:.2f} GiB at the peak")


if __name__ == "__main__":
    main()

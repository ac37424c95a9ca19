"""What the benchmarks share."""

from __future__ import annotations

import argparse
import re
import resource
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np


def parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options of every benchmark."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--quick", action="store_true", help="tiny sizes, to check that it runs")
    options.add_argument("--out", type=Path, default=Path(), help="the folder for any pictures")
    return options


def best_time(work: Callable[[], Any], patience: float = 1.0) -> tuple[float, Any]:
    """Return the shortest time of up to nine runs, stopping after `patience`, and the result."""
    times = []
    while len(times) < 9 and sum(times) <= patience:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def _with_peak(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    result, status = work(*arguments), Path("/proc/self/status")
    # On Linux, getrusage would also count the parent's peak from before the fork.
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**20, result
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**30, result


def in_fresh_process(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Return the peak resident GiB of a new process that does `work`, and the result."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def rms(values: Any, truth: Any = 0) -> float:
    """Return the root mean square of the difference."""
    return float(np.sqrt(np.mean((np.asarray(values) - truth) ** 2)))


def table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Print a Markdown table, and return it."""
    lines = [header, ["---"] * len(header), *rows]
    cells = ([f"{c:.3g}" if isinstance(c, float) else str(c) for c in line] for line in lines)
    text = "\n".join(f"| {' | '.join(line)} |" for line in cells)
    print(text, end="\n\n", flush=True)
    return text


def publish(page: Path, name: str, text: str) -> None:
    """Put the text between `<!-- name -->` and `<!-- end -->` on the page, if that exists."""
    if page.exists():
        markers = re.compile(f"(?s)(<!-- {name} -->\n).*?(<!-- end -->)")
        old = page.read_text(encoding="utf-8")
        new = markers.sub(lambda found: f"{found[1]}{text}\n{found[2]}", old)
        page.write_text(new, encoding="utf-8")


def free_fermions(coupling: Any, transverse: Any, beta: float) -> tuple[Any, Any]:
    """Return the magnetisations and <ZZ> of the open transverse Ising chain, in closed form."""
    u, s, vt = np.linalg.svd(beta * (np.diag(transverse) + np.diag(coupling, 1)))
    matrix = (u * np.tanh(s)) @ vt
    return np.outer(np.diag(matrix), [1, 0, 0]), np.diag(matrix, 1)

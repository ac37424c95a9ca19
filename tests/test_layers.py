import ast
import subprocess
import sys
from graphlib import TopologicalSorter

import qbm_qiskit as qq

import slow

LAYERS = [
    "adam lines extras checks compiling errors resources lanczos graphs operators "
    "product_state tables",
    "model models estimate method files plots parts symmetries binary",
    "exact meanfield sampling",
    "circuits clusters plugin",
    "hardware",
    "solving geometry",
    "learn classical",
    "comparison sweeps",
    "cli",
    "__init__ __main__",
]
PACKAGE = slow.ROOT / "qbm_qiskit"


def imports():
    graph = {}
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        targets = graph.setdefault(parts[0], set())
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                names = [node.module] if node.module else [alias.name for alias in node.names]
                targets.update(name.split(".")[0] for name in names)
    return graph


def test_imports_point_down_without_cycles():
    height = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
    graph = imports()
    assert [(a, b) for a in graph for b in graph[a] if height[b] > height[a]] == []
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


def test_no_module_shares_a_public_functions_name():
    functions = {name for name in qq.__all__ if callable(getattr(qq, name))}
    assert not functions & {path.stem for path in PACKAGE.iterdir()}


def test_importing_loads_nothing_heavy():
    code = "import sys, qbm_qiskit as qq; qq.compare, qq.GibbsState; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    heavy = {
        "qiskit_aer",
        "matplotlib",
        "numba",
        "sklearn",
        "opt_einsum",
        "dask",
        "qiskit_ibm_runtime",
    }
    assert not heavy & set(loaded.stdout.split())

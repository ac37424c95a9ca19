"""Write reference.md from the docstrings: `python docs/make_reference.py`. Needs the `ml` extra."""

from __future__ import annotations

import inspect
import runpy
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from textwrap import fill
from typing import Any
from unittest.mock import MagicMock, patch

import qbm_qiskit as qq

PAGE = Path(__file__).with_name("reference.md")
HEAD = """# Reference

Every public name, after `import qbm_qiskit as qq`. This page is written from the docstrings by
`python docs/make_reference.py`, so edit those and not the page."""
# The package calls these on a method or an observable, and users do not. See extending.md.
HOOKS = {
    *("observe", "scan", "scans_exactly", "starting_from", "responder", "slopes", "covariances"),
    *("offer", "presets", "require_applicable", "result", "results", "measurement", "cells"),
}
# Members that serve the package alone, and plots that only raise an error.
INTERNAL = {
    *("Options.read", "OrderMoments.from_row", "QBM.mean_terms"),
    *("GibbsCircuit.angles", "GibbsCircuit.magnetization_noise", "GibbsCircuit.num_frames"),
    *("GibbsCircuit.templates", "GibbsCircuit.thermodynamics"),
    *("Correlations.plot", "OrderParameter.plot", "ReducedState.plot"),
}


def adapter(name: str) -> dict[str, Any]:
    """Load an adapter against a stand-in for its framework, which need not be installed."""
    framework = MagicMock()
    framework.nn.Module = framework.autograd.Function = type("Base", (), {"apply": None})
    modules = "torch", "jax", "jax.extend.core", "jax.interpreters"
    with (
        patch.dict(sys.modules, dict.fromkeys(modules, framework)),
        patch("qbm_qiskit._runtime.require_extra"),
    ):
        path = Path(qq.__file__).with_name(f"{name}.py")
        return runpy.run_path(str(path), run_name=f"qbm_qiskit.{name}")


def public(namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: namespace[name] for name in namespace["__all__"]}


def is_ours(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith("qbm_qiskit")


def signature(value: Any) -> str:
    """Return the arguments and their defaults. Types are left to the docstring."""
    if inspect.isclass(value):
        value = next(filter(is_ours, (value.__init__, value.__new__)), None)
    if not inspect.isfunction(value):
        return ""
    arguments = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(value).parameters.values()
        if each.name not in ("self", "cls")
    ]
    return str(inspect.Signature(arguments))


def methods(kind: type) -> Iterator[tuple[str, Any]]:
    """Yield a class's documented methods and properties, with those that it inherits from ours."""
    members = {
        name: member
        for base in filter(is_ours, reversed(kind.__mro__))
        for name, member in vars(base).items()
        if name == "__call__" or not (name.startswith("_") or name in HOOKS)
        if f"{kind.__name__}.{name}" not in INTERNAL
    }
    for name, member in sorted(members.items()):
        member = getattr(member, "__func__", member)
        is_method = inspect.isfunction(member) and is_ours(member)
        if (is_method or isinstance(member, property | cached_property)) and member.__doc__:
            yield name, member


def entry(name: str, value: Any) -> str:
    call = fill(name + signature(value), 100, subsequent_indent=" " * 8, break_on_hyphens=False)
    lines = inspect.cleandoc(value.__doc__ or "").splitlines()
    return "\n".join([call, *(f"    {line}".rstrip() for line in lines)])


def reference() -> str:
    """Return the text of the page."""
    estimator = {"QuantumBoltzmannMachine": qq.learn.QuantumBoltzmannMachine}
    modules = {
        "qq": {name: getattr(qq, name) for name in qq.__all__},
        "qq.models": public(vars(qq.models)),
        "qq.geometry": public(vars(qq.geometry)),
        "qq.learn": public(vars(qq.learn)) | estimator,
        "qq.classical": public(vars(qq.classical)),
        "qq.torch": public(adapter("torch")),
        "qq.jax": public(adapter("jax")),
    }
    sections = [HEAD, " · ".join(f"[`{name}`](#{name.replace('.', '')})" for name in modules)]
    for module, values in modules.items():
        sections.append(f"## `{module}`")
        for name in sorted(values, key=str.lower):
            if inspect.ismodule(value := values[name]):
                continue
            entries = [entry(name, value)]
            if inspect.isclass(value):
                entries += [entry(f"{name}.{each}", member) for each, member in methods(value)]
            sections += [f"### `{module}.{name}`", "```text\n{}\n```".format("\n\n".join(entries))]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")

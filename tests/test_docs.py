"""The code in the manual and the examples runs, and its links and reference are current."""

import inspect
import re
import runpy
import subprocess
import sys

import matplotlib
import pytest

import qbm_qiskit as qq

import slow

PAGES = [slow.ROOT / "README.md", *sorted((slow.ROOT / "docs").glob("*.md"))]
# The programs of a released manual have to keep working, so these copies are never edited.
RELEASED_PAGES = sorted((slow.ROOT / "tests" / "promises").glob("manual_*/*.md"))
SCRIPTS = sorted(
    path
    for path in (slow.ROOT / "examples").rglob("*.py")
    if "--quick" in (text := path.read_text(encoding="utf-8")) or "from timing" in text
    if path.name != "timing.py"
)


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)


def programs(page):
    text = page.read_text(encoding="utf-8")
    return tuple(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


def skip_without_frameworks(program):
    for name in re.findall(r"^import (torch|jax)$", program, re.MULTILINE):
        pytest.importorskip(name)


CURRENT = set(map(programs, PAGES))
OUTDATED_PAGES = [page for page in RELEASED_PAGES if programs(page) not in CURRENT]


@pytest.mark.parametrize(
    "page",
    [*PAGES, *(pytest.param(page, marks=pytest.mark.long) for page in OUTDATED_PAGES)],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_page(page):
    names = {"__name__": "__main__"}
    for block in programs(page):
        skip_without_frameworks(block)
        exec(compile(block, page.name, "exec"), names)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """Return the names that GitHub gives to the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_and_anchor_resolves():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / (path or page.name)
            assert target.exists(), (page.name, path)
            assert not anchor or anchor in anchors(target), (page.name, path, anchor)
        for path in re.findall(r"`(examples/[\w/.]*)", prose(page)):
            assert (slow.ROOT / path).exists(), (page.name, path)


@pytest.mark.long
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_example(script, monkeypatch, capsys):
    text = script.read_text(encoding="utf-8")
    skip_without_frameworks(text)
    if "in_fresh_process" in text:
        command = [sys.executable, script, "--quick"]
        assert subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        return
    monkeypatch.setattr(sys, "argv", [str(script), "--quick"])
    monkeypatch.syspath_prepend(script.parent)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def test_ci_runs_the_readmes_test_command():
    command = re.search(r"^python3 .*pytest$", PAGES[0].read_text(encoding="utf-8"), re.MULTILINE)
    assert command[0] in (slow.ROOT / ".ci" / "run").read_text().splitlines()


def test_the_reference_is_current():
    script = runpy.run_path(str(slow.ROOT / "docs" / "make_reference.py"))
    committed = script["PAGE"].read_text(encoding="utf-8")
    assert committed.splitlines() == script["reference"]().splitlines(), (
        "run python docs/make_reference.py"
    )


def test_every_public_function_documents_its_arguments():
    modules = qq, qq.models, qq.geometry, qq.learn, qq.classical
    values = [getattr(module, name) for module in modules for name in module.__all__]
    missing = [
        (function.__name__, argument)
        for function in filter(inspect.isfunction, values)
        for argument in inspect.signature(function).parameters
        if not re.search(rf"^ +\**{argument}:", function.__doc__, re.MULTILINE)
    ]
    assert missing == []

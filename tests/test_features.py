"""The benchmark of features leaves none out."""

import inspect
import re
from pathlib import Path

import pytest

import qbm_qiskit as qq
from qbm_qiskit import cli

import cases
from timing import publish

SOURCE = "".join(path.read_text() for path in Path(cases.__file__).parent.glob("*.py"))


@pytest.mark.parametrize("prefix", ["qq", "models", "geometry", "learn", "classical"])
def test_every_public_name_has_a_case_or_a_reason(prefix):
    module = getattr(qq, prefix, qq)
    excused = {name for names in cases.UNTIMED.values() for name in names}
    missing = [
        name
        for name in set(module.__all__) - excused
        if not inspect.ismodule(getattr(module, name))
        and not re.search(rf"(?<!`)\b{prefix}\.{name}\b", SOURCE)
    ]
    assert missing == []


def test_every_command_has_a_case(capsys):
    with pytest.raises(SystemExit):
        cli.main(["--help"])
    commands = re.findall(r"^    (\w+) ", capsys.readouterr().out, re.MULTILINE)
    assert commands
    assert {f"{command}_command" for command in commands} <= cases.CASES.keys()


def test_a_table_replaces_only_its_own_place(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- a -->\nold\n<!-- end -->\n<!-- b -->\nkept\n<!-- end -->\n")
    publish(page, "a", r"1 \| 2")
    assert page.read_text() == "<!-- a -->\n1 \\| 2\n<!-- end -->\n<!-- b -->\nkept\n<!-- end -->\n"

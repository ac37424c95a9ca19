import csv
import json
import math
import re

import pytest

from qbm_qiskit.cli import main

import slow


def test_the_main_job(tmp_path, capsys):
    plot, table = tmp_path / "out.png", tmp_path / "out.csv"
    source = str(slow.ROOT / "examples" / "spin_ladder.json")
    assert main(["compare", source, "--beta", "0.5", "--plot", str(plot), "--csv", str(table)]) == 0
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()[4:10]]
    assert names == ["exact", "aer", "measured", "mean-field", "plefka2", "plefka3"]
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert [line.split(",")[0] for line in table.read_text().splitlines()[1:]] == names


def test_a_repeated_key_adds_up_and_only_json_is_printed(tmp_path, capsys):
    (source := tmp_path / "h.json").write_text('{"Z": -0.3, "Z": -0.4}')
    assert main(["compare", str(source), "--beta", "1", "--json", "--seed", "3"]) == 0
    for name, values in json.loads(capsys.readouterr().out)["methods"].items():
        tolerance = 0.03 if name == "measured" else 1e-6
        assert values["magnetization"][0][2] == pytest.approx(0.604368, abs=tolerance)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('{"ZZZ": "1j"}', [], "term ZZZ"),
        ('{"Z": "0.2+0.7j"}', [], "not Hermitian"),
        ('{"Z": 1}', ["--beta", "-1"], "beta"),
        ('{"Z": 1}', ["--beta", "warm"], "--beta"),
        ('{"Z": 1}', ["--methods", "tap"], "invalid choice"),
        ('{"Z": 1}', ["--plot", "missing/out.png"], "no folder"),
        ('{"Z": 1}', ["--plot", "out.txt"], ".png"),
        ('{"Z": 1}', ["--csv", "h.json"], "already uses"),
        (None, [], "No such file"),
    ],
)
def test_bad_input_is_one_line_and_status_2(text, options, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if text:
        (tmp_path / "h.json").write_text(text)
    assert main(["compare", "h.json", "--beta", "1", *options]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


@pytest.mark.parametrize("command", [["compare"], ["scan"], ["sweep", "--out", "out.csv"]])
def test_a_number_is_left_out_only_on_request(command, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "h.txt").write_text("Energy zero: -1.5\nVnn = 0.71\n-1 Z0")
    arguments = [*command, "h.txt", "--beta", "1", "--methods", "exact"]
    assert main(arguments) == 2
    assert "--ignore 'Energy zero' Vnn" in capsys.readouterr().err
    assert main([*arguments, "--ignore", "Energy zero", "--ignore", "Vnn"]) == 0
    assert re.search(r"1\.1269[23]", capsys.readouterr().out)  # ln(2 cosh 1)


def test_sweep_resumes_and_keeps_to_its_own_file(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "h.txt").write_text("-1 [Z0]")
    command = ["sweep", "h.txt", "--out", "out.csv", "--plot", "out.png", "--beta", "0.5"]
    assert main(command) == 0
    before = (tmp_path / "out.csv").read_text()
    assert main([*command[:-1], "0.5:1:2"]) == 0
    assert "0.761594" in capsys.readouterr().out
    assert (after := (tmp_path / "out.csv").read_text()).startswith(before)
    assert after.count("\n") == 3
    (tmp_path / "h.txt").write_text("-2 [Z0]")
    assert main([*command[:-1], "7"]) == 2
    assert "another model" in capsys.readouterr().err
    assert (tmp_path / "out.csv").read_text() == after


def test_scan_puts_methods_side_by_side(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "h.txt").write_text("-1 [Z0 Z1 Z2]")
    methods = ["--methods", "exact", "monte-carlo", "mean-field"]
    outputs = ["--csv", "out.csv", "--plot", "out.png", "--order", "Z"]
    assert main(["scan", "h.txt", "--beta", "0.5:1.5:3", "4", *methods, *outputs]) == 0
    assert "monte-carlo: no result" in capsys.readouterr().out
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["method"] for row in rows] == ["exact"] * 4 + ["mean-field"] * 4
    energies = [-math.tanh(beta) for beta in (0.5, 1, 1.5, 4)]
    assert [float(row["energy"]) for row in rows[:4]] == pytest.approx(energies)
    assert float(rows[0]["z_square"]) == pytest.approx(1 / 3)
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert main(["scan", "h.txt", "--beta", "1:2"]) == 2
    assert "START:STOP:COUNT" in capsys.readouterr().err

"""The examples in the README and the manual run, and the shipped example recovers its truth."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest

from remflow._cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), flags=re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert names["stats"].history.E in (600, 2000)


@pytest.mark.parametrize("command", [block for page in PAGES for block in blocks(page, "sh")])
def test_commands_run(command, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    assert main(shlex.split(command)[1:]) == 0
    assert "Converged" in capsys.readouterr().out


def test_the_demo_recovers_the_simulated_coefficients():
    truth = runpy.run_path(str(ROOT / "tools" / "simulate_example.py"))
    names = ["BASELINE", "INERTIA", "RECIPROCITY", "ANSWER", "SAME_TEAM", "SENIORITY"]
    fit = runpy.run_path(str(ROOT / "examples" / "quick_start.py"))["fit"]
    assert np.all(np.abs(fit.coef - [truth[name] for name in names]) < 3 * fit.se)


def test_the_duration_tutorial_recovers_the_simulated_coefficients(monkeypatch):
    truth, names = runpy.run_path(str(ROOT / "tools" / "simulate_example.py")), {}
    monkeypatch.chdir(ROOT)
    exec(blocks(ROOT / "docs" / "duration-models.md", "python")[0], names)
    expected = [
        truth[name] for name in ("START", "START_INERTIA", "START_BUSY", "END", "END_INERTIA")
    ]
    assert np.all(np.abs(names["fit"].coef - expected) < 3 * names["fit"].se)

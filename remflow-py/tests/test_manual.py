"""The examples in the README and the manual run, and the shipped example recovers its truth."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from remflow._cli import main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), flags=re.S | re.M)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples_run(page, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    code = "\n".join(blocks(page, "python"))
    exec(code, {"__name__": "__main__"})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "sh")], ids=lambda p: p.name)
def test_commands_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples").parent)
    for command in "".join(blocks(page, "sh")).splitlines():
        assert main(shlex.split(command)[1:]) == 0, command
    assert "Converged" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), flags=re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings
            ]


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

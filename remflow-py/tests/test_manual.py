"""The examples in the README and the manual run, and the shipped example recovers its truth."""

import inspect
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import remflow

ROOT = Path(__file__).parents[2]
TOOL = runpy.run_path(str(ROOT / "tools" / "run_examples.py"))
PAGES = TOOL["PAGES"]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), flags=re.S | re.M)


def words_of(text):
    """Last digits, the evaluator and the draws of a chain can differ between processors."""
    varying = r"[-<]?\d[\d,.]*(e[-+]\d+)?|-{3,}|(?<=iteration)s|\w+ evaluator"
    return re.sub(varying, " ", text).split()


@pytest.mark.parametrize(
    "page", [it for it in PAGES if blocks(it, "python") + blocks(it, "sh")], ids=lambda it: it.name
)
def test_examples_run_and_their_output_is_shown(page):
    text = page.read_text("utf-8")
    assert words_of(TOOL["with_output"](text)) == words_of(text), "run `make generated`"
    assert len(plt.get_fignums()) == len(TOOL["pictures_of"](text))


def test_the_reference_has_every_public_call():
    text = "".join(it.read_text("utf-8") for it in PAGES)
    modules = re.findall(r"automodule:: remflow\.(\w+)", text)
    listed = {name for it in modules for name in getattr(remflow, it).__all__}
    assert set(remflow.__all__) - listed == {"__version__", "load"}
    assert [it for it in listed if not inspect.getdoc(getattr(remflow, it))] == []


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
    truth, names = runpy.run_path(str(ROOT / "tools" / "simulate_example.py")), {"remflow": remflow}
    monkeypatch.chdir(ROOT)
    exec(blocks(ROOT / "docs" / "learn" / "duration-models.md", "python")[1], names)
    expected = [
        truth[name] for name in ("START", "START_INERTIA", "START_BUSY", "END", "END_INERTIA")
    ]
    assert np.all(np.abs(names["fit"].coef - expected) < 3 * names["fit"].se)

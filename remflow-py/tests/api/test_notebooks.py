"""What a notebook shows, in a real kernel, and what `help` says."""

import inspect
import re

import pytest

import remflow
from remflow._formula import REGISTRY

# The long call is interrupted as soon as its bar is there.
CELL = """
import _thread
import remflow
from remflow._render import progress

def draw(*given, draw=progress.NotebookBar.draw):
    draw(*given)
    _thread.interrupt_main()

progress.NotebookBar.draw = draw
fit = remflow.fit_rem(remflow.simulate("~ psABBA()", [2], actors=9, n_events=50, seed=1), "psABBA")
try:
    remflow.gof(fit, nsim=1_000_000, ncores=1)
except KeyboardInterrupt:
    display(remflow.model_table([fit]))
"""


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::ResourceWarning")
def test_a_kernel_shows_progress_and_tables(tmp_path, monkeypatch):
    manager = pytest.importorskip("jupyter_client.manager")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    messages = []
    with manager.run_kernel() as kernel:
        reply = kernel.execute_interactive(CELL, output_hook=messages.append, timeout=60)
    assert reply["content"]["status"] == "ok"
    *_, bar, cleared, table = (it["content"]["data"] for it in messages if "data" in it["content"])
    assert re.search(r"<progress.*simulation \d+%", bar["text/html"])
    assert cleared == {"text/plain": ""}
    assert "<table>" in table["text/html"]
    assert table["text/plain"].startswith("---")


@pytest.mark.parametrize("name", REGISTRY)
def test_help_explains_each_argument_of_an_effect(name):
    builder = getattr(remflow, name)
    explained = re.findall(r"^    (\w+): \S.{15,}", builder.__doc__, flags=re.M)
    assert explained == list(inspect.signature(builder).parameters)

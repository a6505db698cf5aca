"""Its presence puts this folder on the path, so tests import `brute_force` and `helpers`."""

import os
import sys

import pytest

pytest.register_assert_rewrite("helpers")
os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")

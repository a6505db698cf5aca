"""Limits are checked before the work starts, and say what was asked for and what is allowed."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers.events import uniform_events
from helpers.messages import refused

import remflow

CROWD = 300_000


def numbers_in(caught):
    return {int(digits) for digits in re.findall(r"\d+", str(caught.value).replace(",", ""))}


@pytest.fixture(scope="module")
def crowd():
    """So many rows that no machine has the memory to list them."""
    return remflow.remify(uniform_events(30, 200), actors=np.arange(CROWD))


def test_the_length_of_a_formula(history):
    assert remflow.remstats(history, "inertia".ljust(1_000_000)).names[1] == "inertia"
    with refused("limit") as caught:
        remflow.remstats(history, "inertia".ljust(1_000_001))
    assert numbers_in(caught) >= {1_000_000, 1_000_001}


@pytest.mark.parametrize("depth", [65, 100_000])
def test_the_nesting_of_brackets(history, depth):
    assert remflow.remstats(history, "(" * 64 + "otp" + ")" * 64).names[1] == "otp"
    for formula in ("(" * depth + "otp" + ")" * depth, f"otp(name={'[' * depth}{']' * depth})"):
        with refused("limit", "64"):
            remflow.remstats(history, formula)


@pytest.mark.parametrize("factors", [14, 200])
def test_the_expansion_of_products(history, factors):
    with refused("limit") as caught:
        remflow.remstats(history, "*".join(f"otp(name='x{k}')" for k in range(factors)))
    assert 10_000 in numbers_in(caught)


def test_the_expansion_of_types():
    events = uniform_events(3, 101).assign(type=range(101))
    history = remflow.remify(events, extend_riskset_by_type=True, ordinal=True)
    with refused("limit") as caught:
        remflow.remstats(history, "inertia(consider_type='interact')")
    assert numbers_in(caught) >= {10_000, 101 * 101}


def test_a_thousand_terms(history):
    formula = " + ".join(f"inertia(memory='window', memory_value={k})" for k in range(1, 1001))
    assert remflow.remstats(history, formula, last=4).stats[0].shape == (20, 1001)


def test_max_bytes(stats):
    size = 79 * 20 * 3 * 8
    assert stats.to_numpy(max_bytes=size).nbytes == size
    with refused("limit", "max_bytes"):
        stats.to_numpy(max_bytes=size - 1)


def test_a_fit_needs_no_array_of_the_rows(crowd):
    stats = remflow.remstats(crowd, "inertia")
    assert crowd.D == CROWD * (CROWD - 1)
    assert remflow.remstimate(crowd, stats).converged


@pytest.mark.parametrize(
    "export",
    [
        lambda history: remflow.remstats(history, "inertia").to_numpy(),
        lambda history: remflow.remstats(history, "inertia").stats[0],
        lambda history: history.risksets[0],
        lambda history: (
            remflow.remify(history.events, model="actor", actors=range(CROWD)).receiver_riskset
        ),
    ],
    ids=["array", "matrix", "risk set", "receivers"],
)
def test_exports_of_too_many_rows(crowd, export):
    with refused("limit"):
        export(crowd)


def test_a_fit_that_cannot_fit_in_memory_suggests_sampling(crowd):
    ages = {"name": np.arange(CROWD), "age": np.arange(CROWD)}
    with refused("limit", "sampling=True"):
        remflow.remstimate(crowd, remflow.remstats(crowd, "difference('age')", attr_actors=ages))
    sampled = remflow.remstats(crowd, "difference('age')", attr_actors=ages, sampling=True, seed=1)
    assert remflow.remstimate(crowd, sampled).converged


def test_a_message_quotes_little_of_a_long_value(history):
    with refused("x" * 20) as caught:
        remflow.remstats(history, "x" * 5000)
    assert "x" * 81 not in str(caught.value)


@pytest.mark.parametrize("weight", [1e-200, -1e308])
def test_weights_whose_squares_are_no_floats(weight):
    with refused("limit", "weight", "rescale"):
        remflow.remify(uniform_events(3, 5).assign(weight=weight))


def test_max_bytes_of_the_long_form(stats):
    assert len(remflow.stack_stats(stats, max_bytes=79 * 20 * 3 * 8).remstats_stack) == 79 * 20
    with refused("limit", "max_bytes"):
        remflow.stack_stats(stats, max_bytes=79 * 20 * 3 * 8 - 1)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce these caps")
@pytest.mark.parametrize("cap", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_each_limit_is_refused_under_a_cap_on_memory(cap, tmp_path):
    command = [sys.executable, Path(__file__).with_name("beyond_the_limits.py"), cap, tmp_path]
    lines = subprocess.check_output(command, text=True, timeout=120).splitlines()
    assert len(lines) == 17
    assert [line for line in lines if "limit of" not in line] == []

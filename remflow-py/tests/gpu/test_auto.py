"""`backend="auto"` takes a GPU for long work, and leaves one that fails."""

import subprocess
import sys

import numpy as np
import pytest
from helpers.arrays import assert_identical
from helpers.events import uniform_events
from helpers.messages import warned

import remflow

THREE = "~ outdegreeSender() + indegreeReceiver() + inertia()"
# Standardising keeps the CPU from interpolating, which would beat a GPU.
SWEPT = THREE.replace("inertia()", "inertia(scaling='std')")
DECAY = {"memory": "decay", "memory_value": 10}


@pytest.fixture(scope="module")
def long_history():
    return remflow.remify(uniform_events(2000, 60_000))


@pytest.fixture(scope="module")
def long_work(long_history):
    return remflow.remstats(long_history, SWEPT, **DECAY)


def test_short_work_and_running_sums_stay_on_the_cpu(long_history):
    assert remflow.resolve_backend("auto").name == "auto"
    short = remflow.remstats(remflow.remify(uniform_events(25, 300)), THREE, **DECAY)
    assert remflow.plan(short).backend == "cpu"
    assert remflow.plan(remflow.remstats(long_history, THREE), ncores=1).backend == "cpu"


@pytest.mark.usefixtures("pretend")
def test_long_work_goes_to_a_fast_gpu(long_work):
    assert remflow.plan(long_work, ncores=1).backend == "cuda"
    likelihood = remflow.Likelihood(long_work, ncores=1)
    assert (likelihood.plan.backend, likelihood.plan.advice) == ("cuda", None)
    assert likelihood.usage["device_bytes"] > 0


@pytest.mark.parametrize(("name", "value"), [("RATIO", 1024), ("MEMORY", 5_000_000)])
def test_a_gpu_that_is_slow_in_float64_or_small_is_left_alone(long_work, pretend, name, value):
    pretend(name, value)
    assert remflow.plan(long_work, ncores=1).backend == "cpu"


@pytest.mark.parametrize(("step", "at_first"), [("load", "cpu"), ("launch", "cuda")])
def test_the_cpu_takes_over_a_likelihood(pretend, step, at_first):
    stats = remflow.remstats(remflow.remify(uniform_events(1000, 20_000)), THREE, **DECAY)
    pretend("FAIL", step)
    likelihood, beta = remflow.Likelihood(stats, ncores=1), np.array([-15, 0.1, -0.1, 0.3])
    assert likelihood.plan.backend == at_first
    assert ("since cuda:0 (stand-in) failed" in str(likelihood.plan)) == (at_first == "cpu")
    assert_identical(likelihood(beta), remflow.loglik(stats, beta, backend="cpu"))


def test_the_cpu_takes_over_a_fit_and_says_so(pretend):
    history = remflow.remify(uniform_events(1000, 20_000))
    stats = remflow.remstats(history, SWEPT, **DECAY)
    pretend("FAIL", "launch")
    with warned("used the CPU", "cuda:0", "CUDA_ERROR_LAUNCH_FAILED"):
        fit = remflow.remstimate(history, stats, ncores=1)
    assert fit.converged
    assert (fit.metadata["backend"], fit.metadata["device"]) == ("cpu", "cpu")


SHORT_FIT = """
import pathlib, remflow
history = remflow.remify({"time": [1, 2, 3], "sender": list("aba"), "receiver": list("bab")})
remflow.remstimate(history, remflow.remstats(history, "~ 1"))
print("libnvrtc" in pathlib.Path("/proc/self/maps").read_text())
"""


@pytest.mark.usefixtures("pretend")
def test_a_short_fit_does_not_look_for_a_gpu():
    printed = subprocess.check_output([sys.executable, "-c", SHORT_FIT], text=True, timeout=120)
    assert printed.split() == ["False"]

"""Devices and drivers that only the stand-in can pretend to be."""

import subprocess
import sys

import numpy as np
import pytest
from helpers.arrays import assert_identical, own_arrays
from helpers.events import uniform_events
from helpers.messages import refused

import remflow
from remflow import _native


def test_an_array_larger_than_the_device_is_streamed_unasked(pretend):
    stats, beta = own_arrays([3000] * 20, 4)
    expected = remflow.loglik(stats, beta, backend="cuda")
    pretend("MEMORY", 400_000)
    streamed = remflow.Likelihood(stats, backend="cuda")
    for actual in streamed.each([beta] * 3):
        assert_identical(actual, expected)
    assert streamed.usage["uploaded_bytes"] > 3000 * 20 * 4 * 8


def test_a_design_that_does_not_fit_is_a_clear_error_and_leaks_nothing(pretend):
    history = remflow.remify(uniform_events(2000, 60_000))
    decay = {"memory": "decay", "memory_value": 1000}
    stats = remflow.remstats(history, "~ inertia() + outdegreeSender()", **decay)
    pretend("MEMORY", 5_000_000)
    with refused("GPU is out of memory", "MiB", "backend='cpu'"):
        remflow.remstimate(history, stats, backend="cuda")
    held = remflow.Likelihood(own_arrays([3000] * 40, 4)[0], backend="cuda")
    assert held.usage["device_bytes"] > 3000 * 40 * 4 * 8


def test_a_second_gpu(pretend):
    pretend("DEVICES", 2)
    assert len(remflow.available_backends()["cuda"]["devices"]) == 2
    stats, beta = own_arrays([5, 9], 4)
    second = remflow.Likelihood(stats, backend=remflow.resolve_backend("cuda:1"))
    assert second.plan.device.startswith("cuda:1")
    assert np.isfinite(second(beta).value)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("DEVICES", 0, ["finds no GPU"]),
        ("VERSION", 11080, ["11.8", "update"]),
        ("FAIL", "init", ["stub", "34", "LD_LIBRARY_PATH"]),
    ],
)
def test_a_driver_that_cannot_serve(pretend, name, value, words):
    pretend(name, value)
    with refused("cuda", *words, kind=remflow.BackendUnavailable):
        remflow.resolve_backend("cuda")
    assert remflow.resolve_backend("auto").name == "cpu"


def test_a_driver_older_than_the_compiler(pretend):
    if _native.gpus()[0]["nvrtc"].startswith("12."):
        pytest.skip("needs NVRTC 13")
    pretend("VERSION", 12040)
    pretend("DEVICES", 3)
    with refused("newer than the driver", "nvrtc-cu12", kind=remflow.BackendUnavailable):
        remflow.resolve_backend("cuda:2")


@pytest.mark.parametrize("step", ["load", "launch"])
def test_a_gpu_that_was_asked_for_and_fails_is_an_error(pretend, step):
    pretend("FAIL", step)
    with refused("NVIDIA driver reports CUDA_ERROR", kind=remflow.BackendUnavailable):
        remflow.loglik(*own_arrays([5, 9], 4), backend="cuda")


CONTEXTS = """
import ctypes, remflow
contexts = ctypes.CDLL("libcuda.so.1").stand_in_contexts
assert remflow.available_backends()["cuda"]["available"]
print(contexts())
history = remflow.remify({"time": [1, 2], "sender": [1, 2], "receiver": [2, 1]})
for _ in range(2):
    remflow.loglik(remflow.remstats(history, "~ 1"), [0], backend="cuda")
print(contexts())
"""


def test_only_work_opens_a_context(pretend):
    printed = subprocess.check_output([sys.executable, "-c", CONTEXTS], text=True, timeout=120)
    assert printed.split() == ["0", "1"]

"""Devices and drivers that only the stand-in can pretend to be."""

import numpy as np
import pytest
from helpers.arrays import assert_identical, own_arrays
from helpers.events import uniform_events
from helpers.messages import refused

import remflow


@pytest.fixture(autouse=True)
def pretend(is_emulated, monkeypatch):
    if not is_emulated:
        pytest.skip("needs the stand-in driver")
    return lambda name, value: monkeypatch.setenv(f"STAND_IN_{name}", str(value))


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
    assert remflow.plan(stats, ncores=1).backend == "cpu"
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
    [("DEVICES", 0, ["finds no GPU"]), ("VERSION", 11080, ["11.8", "update"])],
)
def test_a_driver_that_cannot_serve(pretend, name, value, words):
    pretend(name, value)
    with refused("cuda", *words, kind=remflow.BackendUnavailable):
        remflow.resolve_backend("cuda")
    assert remflow.resolve_backend("auto").name == "cpu"


def test_a_driver_older_than_the_compiler(pretend):
    pretend("VERSION", 12040)
    pretend("DEVICES", 3)
    with refused("newer than the driver", "nvrtc-cu12", kind=remflow.BackendUnavailable):
        remflow.resolve_backend("cuda:2")

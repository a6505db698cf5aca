"""These tests run on a GPU, or on the stand-in under `tools/gpu/emulate`, and else are skipped."""

import ctypes
import os

import pytest

import remflow


@pytest.fixture(scope="session", autouse=True)
def is_emulated():
    cuda = remflow.available_backends()["cuda"]
    is_stand_in = any("stand-in" in device for device in cuda["devices"])
    if os.environ.get("REMFLOW_REQUIRE_GPU") == "1" and (is_stand_in or not cuda["available"]):
        pytest.fail(f"REMFLOW_REQUIRE_GPU=1, but there is no physical GPU: {cuda}", pytrace=False)
    if not cuda["available"]:
        # An emulated run that lacks NVRTC must not pass by skipping everything.
        is_expected = "stand-in" not in os.environ.get("LD_LIBRARY_PATH", "")
        (pytest.skip if is_expected else pytest.fail)(cuda["reason"])
    return is_stand_in


@pytest.fixture(params=["forward", "reverse"])
def either_order(request, is_emulated, monkeypatch):
    """The order in which the stand-in runs warps. On a GPU the test just runs twice."""
    monkeypatch.setenv("STAND_IN_ORDER", request.param)


@pytest.fixture
def pretend(is_emulated, monkeypatch):
    """Sets one of the stand-in's variables. On a GPU the test is skipped."""
    if not is_emulated:
        pytest.skip("needs the stand-in driver")
    return lambda name, value: monkeypatch.setenv(f"STAND_IN_{name}", str(value))


@pytest.fixture
def longest_launch(pretend):
    """The calls of exp in the longest launch since it was last called."""
    function = ctypes.CDLL("libcuda.so.1").stand_in_most_exp_calls
    function.restype = ctypes.c_ulonglong
    return function

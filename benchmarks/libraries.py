"""Other array libraries, each doing NumPy's dense pass, and a plain read to compare with."""

import functools
import importlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from workloads import Floats, dense_pass

from remflow import BackendUnavailable

COMPARISONS = ["numpy", "jax", "jax:cpu", "jax:gpu", "cupy:gpu"]


@dataclass
class Library:
    device: str
    is_gpu: bool
    # Moves an array to the device, and waits for it.
    put: Callable[[Floats], Any]
    # Takes the array on the device and coefficients on the host; the results are on the host.
    run: Callable[[Any, Floats], tuple[Any, Any]]
    peak_device_bytes: Callable[[], int | None] = lambda: None


def _imported(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise BackendUnavailable(f"{name} is missing; install the extra [{extra}]") from error


def _jax(selector: str) -> Library:
    # JAX would otherwise take most of the GPU, whatever it needs.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = _imported("jax", "benchmark")
    jax.config.update("jax_enable_x64", True)
    try:
        device = jax.devices(selector.partition(":")[2] or None)[0]
    except RuntimeError as error:
        raise BackendUnavailable(f"JAX has no device for {selector}") from error
    jitted = jax.jit(functools.partial(dense_pass, jax.numpy))
    return Library(
        device.device_kind,
        device.platform != "cpu",
        put=lambda x: jax.device_put(x, device).block_until_ready(),
        run=lambda x, beta: jax.device_get(jitted(x, beta)),
        peak_device_bytes=lambda: (device.memory_stats() or {}).get("peak_bytes_in_use"),
    )


def _cupy() -> Library:
    cupy = _imported("cupy", "benchmark-cuda")
    try:
        name = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    except RuntimeError as error:
        raise BackendUnavailable(f"CuPy finds no GPU: {error}") from error

    def put(x: Floats) -> Any:
        there = cupy.asarray(x)
        cupy.cuda.Device().synchronize()
        return there

    def run(x: Any, beta: Floats) -> tuple[Any, Any]:
        value, gradient = dense_pass(cupy, x, cupy.asarray(beta))
        return value.get(), gradient.get()

    return Library(name, True, put, run, cupy.get_default_memory_pool().total_bytes)


def library(selector: str) -> Library:
    if selector == "numpy":
        return Library("cpu", False, np.asarray, functools.partial(dense_pass, np))
    return _cupy() if selector == "cupy:gpu" else _jax(selector)


def read_on_host(x: Floats) -> Callable[[], object]:
    """Finds the largest value, on all cores."""
    parts = np.array_split(x.ravel(), os.cpu_count() or 1)
    threads = ThreadPoolExecutor(len(parts))
    return lambda: list(threads.map(np.max, parts))


def read_on_gpu(x: Floats) -> Callable[[], object] | None:
    """The same on the first GPU, if CuPy or JAX can reach it."""
    for selector in ("cupy:gpu", "jax:gpu"):
        try:
            there = library(selector).put(x.ravel())
        except BackendUnavailable:
            continue
        return lambda: float(there.max())
    return None

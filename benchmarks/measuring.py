"""Clocks and gauges, and the unit of time that limits are scaled by."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from workloads import dense_pass, dense_problem

# Limits are stated for a machine on which NumPy's pass over `UNIT_SHAPE` takes this long.
UNIT_SECONDS = 0.085
UNIT_SHAPE = (1000, 9900, 4)

MIB = 2**20

Row = dict[str, Any]
Result = TypeVar("Result")


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def times_of(repeats: int, work: Callable[[], object]) -> list[float]:
    return [timed(work)[1] for _ in range(repeats)]


def best_of(repeats: int, work: Callable[[], object]) -> float:
    return min(times_of(repeats, work))


def spread(warmup: float, times: list[float]) -> Row:
    """`warmup` is the first run, which the others' figures leave out."""
    return {
        "repeats": len(times),
        "warmup_seconds": warmup,
        "median_seconds": float(np.median(times)),
        "min_seconds": min(times),
        "p95_seconds": float(np.percentile(times, 95)),
    }


def measure_unit() -> float:
    x, beta = dense_problem(UNIT_SHAPE)
    return best_of(5, lambda: dense_pass(np, x, beta))


def peak_host_mib() -> float:
    if sys.platform == "win32":
        import psutil  # It comes with Dask.

        return float(psutil.Process().memory_info().peak_wset) / MIB
    if sys.platform != "linux":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / MIB
    # On Linux, that figure would start at the peak of the parent process.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def time_and_peak(repeats: int, work: Callable[[], object]) -> Row:
    """The best time, and the peak memory of the process by the end of the first run."""
    first, peak = timed(work)[1], peak_host_mib()
    return {"seconds": min([first, *times_of(repeats - 1, work)]), "MiB": peak}


def isolated(work: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    """Run `work` in a new process, so that its start is cold and its peak memory its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments, **options).result()

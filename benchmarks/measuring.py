"""What the benchmarks share: the unit of time, simulated histories and the record of a run."""

import json
import os
import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import remflow

# Limits are stated for a machine on which `numpy_pass` over `UNIT_SHAPE` takes this long.
UNIT_SECONDS = 0.085
UNIT_SHAPE = (1000, 9900, 4)

Floats = NDArray[np.float64]


def best_of(repeats: int, work: Callable[[], object]) -> float:
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def numpy_pass(x: Floats, beta: Floats) -> tuple[float, Floats]:
    """Value and score of an ordinal model whose observed row is always the first."""
    eta = x @ beta
    top = eta.max(1, keepdims=True)
    weight = np.exp(eta - top)
    total = weight.sum(1)
    mean = np.einsum("md,mdk->mk", weight, x) / total[:, None]
    return (eta[:, 0] - top[:, 0] - np.log(total)).sum(), (x[:, 0] - mean).sum(0)


def unit_problem() -> tuple[Floats, Floats]:
    random = np.random.default_rng(1)
    return random.standard_normal(UNIT_SHAPE), random.normal(0, 0.3, UNIT_SHAPE[2])


def measure_unit() -> float:
    x, beta = unit_problem()
    return best_of(5, lambda: numpy_pass(x, beta))


def uniform_events(actors: int, events: int, seed: int = 1) -> pd.DataFrame:
    """Every dyad is equally likely, and waiting times are exponential."""
    random = np.random.default_rng(seed)
    senders = random.integers(actors, size=events)
    receivers = (senders + random.integers(1, actors, size=events)) % actors
    times = random.exponential(size=events).cumsum()
    return pd.DataFrame({"time": times, "sender": senders, "receiver": receivers})


def machine(simd: str) -> dict[str, Any]:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "cpu": models[0] if models else platform.processor(),
        "cores": os.cpu_count(),
        "simd": simd,
        "system": platform.system(),
        "python": platform.python_version(),
        "numpy": np.__version__,
        "remflow": remflow.__version__,
    }


def report(rows: list[dict[str, Any]], unit: float, simd: str, output: Path | None) -> None:
    """Print the rows, and save them with the machine's description."""
    about = machine(simd)
    print(", ".join(f"{key}: {value}" for key, value in about.items()))
    print(f"unit: {1000 * unit:.1f} ms, where the limits assume {1000 * UNIT_SECONDS:.0f} ms\n")
    print(pd.DataFrame(rows).to_string(index=False, na_rep="", float_format="{:.4g}".format))
    if output:
        record = {"machine": about, "unit_seconds": unit, "rows": rows}
        output.write_text(json.dumps(record, indent=1) + "\n")

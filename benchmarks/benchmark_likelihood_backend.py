"""Times the dense kernel alone, on a random array of events by dyads by statistics.

"cpu", "ndarray", "cuda", "cuda:N" and "auto" are remflow's backends, whose pass includes the
information. "numpy", "jax:cpu", "jax:gpu" and "cupy:gpu" run those libraries, for value and score.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from fitting import differences, empty_kernel_cache
from libraries import COMPARISONS, library, read_on_gpu, read_on_host
from measuring import MIB, Row, peak_host_mib, spread, timed, times_of
from reporting import parser_with_output, positive, report, run
from workloads import Floats, dense_pass, dense_problem, uniform_events

import remflow
from remflow.estimate._likelihood import SingleLikelihood

# Passes and plain reads take turns in runs of this length, so both meet the same noise.
TURN = 5


@dataclass
class Kernel:
    run: Callable[[], tuple[Any, Any]]
    is_gpu: bool
    about: Row
    peak_device_bytes: Callable[[], float | None]


def of_library(selector: str, x: Floats, beta: Floats) -> Kernel:
    other, start = timed(lambda: library(selector))
    there, transfer = timed(lambda: other.put(x))
    about = {
        "backend": selector.partition(":")[0],
        "device": other.device,
        "simd": None,
        "start_seconds": start,
        # These compile in their first pass.
        "compile_seconds": None,
        "transfer_seconds": transfer,
    }
    return Kernel(lambda: other.run(there, beta), other.is_gpu, about, other.peak_device_bytes)


def of_remflow(selector: str, x: Floats, beta: Floats) -> Kernel:
    _, start = timed(lambda: remflow.resolve_backend(selector))
    history = remflow.remify(uniform_events(2, len(x)), ordinal=True)
    names = [f"x{k}" for k in range(len(beta))]
    stats = remflow.RemStats(history, list(x), names, None, [0] * len(x))
    kind = remflow.Likelihood if x.dtype == np.float64 else SingleLikelihood
    with empty_kernel_cache():
        likelihood, setup = timed(lambda: kind(stats, backend=selector))
    plan, compiling = likelihood.plan, likelihood.usage["compile_seconds"]

    def one_pass() -> tuple[float, Floats]:
        there = likelihood(beta)
        return there.value, there.gradient

    about = {
        "backend": plan.backend,
        "device": plan.device,
        "simd": plan.simd,
        "start_seconds": start,
        "compile_seconds": compiling,
        "transfer_seconds": setup - compiling,
    }
    return Kernel(one_pass, plan.backend == "cuda", about, lambda: likelihood.usage["device_bytes"])


def measure(
    backend: str,
    actors: int,
    events: int,
    *,
    repeats: int,
    float64: bool = True,
    effects: int = 4,
    seed: int = 1,
) -> Row:
    shape = (events, actors * (actors - 1), effects)
    x, beta = dense_problem(shape, seed, np.float64 if float64 else np.float32)
    kernel = (of_library if backend in COMPARISONS else of_remflow)(backend, x, beta)
    result, warmup = timed(kernel.run)
    host, device = peak_host_mib(), kernel.peak_device_bytes()

    read = (read_on_gpu if kernel.is_gpu else read_on_host)(x)
    times: list[float] = []
    reads: list[float] = []
    for done in range(0, repeats, TURN):
        for work, taken in [(kernel.run, times), (read, reads)]:
            # The first of a turn finds the other's array in the cache.
            taken += times_of(1 + min(TURN, repeats - done), work)[1:] if work else []
    median, plain = float(np.median(times)), float(np.median(reads)) if reads else None
    setup = [kernel.about[f"{phase}_seconds"] or 0 for phase in ("start", "compile", "transfer")]
    return {
        "selector": backend,
        **kernel.about,
        **{"actors": actors, "events": events, "statistics": effects, "seed": seed},
        **{"riskset": "full", "riskset_size": shape[1], "dtype": x.dtype.name},
        "array_mib": x.nbytes / MIB,
        "includes_compilation": False,
        "cold_start_seconds": sum(setup) + warmup,
        **spread(warmup, times),
        "gb_per_second": x.nbytes / median / 1e9,
        "read_seconds": plain,
        "read_gb_per_second": plain and x.nbytes / plain / 1e9,
        "times_the_read": plain and median / plain,
        "peak_host_mib": host,
        "peak_device_mib": device / MIB if device else None,
        **differences(result, dense_pass(np, x.astype(float, copy=False), beta.astype(float))),
    }


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--actors", type=positive, default=50)
    parser.add_argument("--events", type=positive, default=1000)
    parser.add_argument("--effects", type=positive, default=4, help="the number of statistics")
    parser.add_argument("--float64", action="store_true", help="float32 by default")
    parser.add_argument("--repeats", type=positive, default=10)
    parser.add_argument("--seed", type=int, default=1)
    options = vars(parser.parse_args())
    if options["actors"] < 2:
        parser.error("a dyad needs two actors")
    report(options.pop("output"), kernels=[measure(**options)])


if __name__ == "__main__":
    run(main)

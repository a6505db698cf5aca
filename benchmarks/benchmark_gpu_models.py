"""Times passes and whole fits of published models on a GPU, beside all cores of the CPU."""

import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from fitting import differences, empty_kernel_cache
from measuring import MIB, Row, isolated, timed, times_of
from reporting import parser_of_messages, report, run
from workloads import (
    PUBLISHED,
    attributes,
    published_events,
    published_history,
    published_statistics,
    sticky_events,
)

import remflow

MODELS = ["recency", "standardised", "half-lives", "decayed triads", "conversation", "homophily"]
VECTORS = 64

# Passes that take longer than this in all are not repeated further.
PATIENCE_SECONDS = 2


def _passes(stats: Any, betas: Any) -> Row:
    """The median time for all of `betas` on each backend, and how far their results differ."""
    row: Row = {}
    results = []
    for backend, name in (("cuda", "gpu"), ("cpu", "cpu")):
        likelihood = remflow.Likelihood(stats, backend=backend)
        found, first = timed(partial(likelihood.each, betas))
        repeats = int(np.clip(PATIENCE_SECONDS / first, 1, 10))
        times = times_of(repeats, partial(likelihood.each, betas))
        row |= {f"{name}_pass": float(np.median(times))}
        row |= {f"{name}_planned": likelihood.plan.seconds_per_pass * len(betas)}
        row |= {"cpu_threads": likelihood.plan.threads} if backend == "cpu" else {}
        row.setdefault("peak_device_mib", likelihood.usage["device_bytes"] / MIB)
        results.append((found[-1].value, found[-1].gradient))
    return row | {"times_cpu": row["cpu_pass"] / row["gpu_pass"], **differences(*results)}


def measure_model(work: str, source: Path | pd.DataFrame) -> Row:
    """The first fit on the GPU includes opening it and compiling the kernels."""
    warnings.simplefilter("ignore", remflow.RemflowWarning)
    history = published_history(work, source)
    people = attributes(history.actors.actor)

    def fit(backend: str) -> tuple[Any, Any]:
        stats = published_statistics(work, history, people)
        return stats, remflow.remstimate(history, stats, backend=backend)

    with empty_kernel_cache():
        (_, expected), on_cpu = timed(lambda: fit("cpu"))
        (stats, found), on_gpu = timed(lambda: fit("cuda"))
        again = timed(lambda: fit("cuda"))[1]
        if not found.converged:
            raise RuntimeError(f"the fit of {work} did not converge")
        # At the estimate itself the gradient is 0, and no relative difference exists.
        passes = _passes(stats, [0.9 * found.coef])
        plan, chosen = remflow.plan(stats, backend="cuda"), remflow.plan(stats).backend
    return {
        **{"work": work, "cpu_fit": on_cpu, "gpu_fit": on_gpu, "second_gpu_fit": again},
        **{"gpu_fit_planned": plan.seconds, "auto": chosen, **passes},
        "estimate_difference": float(np.abs((found.coef - expected.coef) / expected.se).max()),
    }


def measure_batch(actors: int, events: int) -> Row:
    history = remflow.remify(sticky_events(actors, events))
    people = attributes(history.actors.actor)
    stats = published_statistics("standardised", history, people)
    betas = np.random.default_rng(1).normal(0, 0.05, (VECTORS, len(stats.names)))
    work = f"standardised, {VECTORS} vectors, {actors:,} actors x {events:,} events"
    return {"work": work, **_passes(stats, betas)}


def main() -> None:
    parser = parser_of_messages(__doc__)
    parser.add_argument("--only", nargs="+", choices=PUBLISHED, default=MODELS, metavar="MODEL")
    args = parser.parse_args()
    remflow.resolve_backend("cuda")
    source = args.collegemsg or published_events(args.actors, args.events)
    rows = [isolated(measure_model, work, source) for work in args.only]
    rows.append(isolated(measure_batch, min(args.actors, 100), min(args.events, 2000)))
    report(args.output, models=rows)
    for row in rows:
        if not (gap := max(row["likelihood_difference"], row["gradient_difference"])) <= 1e-9:
            sys.exit(f"the GPU differs from the CPU by {gap:.1e} in {row['work']}")


if __name__ == "__main__":
    run(main)

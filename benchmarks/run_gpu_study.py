"""Times the dense kernel on every backend and library that is present, then whole sweep fits.

Everything is in float64, and each measurement has a process of its own.
"""

import argparse
import sys
from pathlib import Path

import benchmark_likelihood_backend as kernel
from fitting import measure_fit
from measuring import Row, isolated
from reporting import has_gpu, positive, report, run
from workloads import FOUR, LOG1P, formula, sticky_events

from remflow import BackendUnavailable

ACTORS = {"Medium": 50, "Large": 100}
EVENTS = 1000
SELECTORS = ["cpu", "ndarray", "cuda", "numpy", "jax:cpu", "jax:gpu"]
LARGEST_DIFFERENCE = {"kernels": 1e-12, "fits": 1e-9}

SHOWN = {
    "kernels": [
        *("size", "selector", "cold_start_seconds", "median_seconds", "min_seconds"),
        *("p95_seconds", "gb_per_second", "times_the_read", "times_numpy", "peak_host_mib"),
        *("peak_device_mib", "gradient_difference"),
    ],
    "fits": [
        *("selector", "threads", "cells", "total_seconds", "passes", "median_seconds"),
        *("times_one_core", "peak_host_mib", "peak_device_mib", "gradient_difference"),
    ],
}


def kernels(size: str, selectors: list[str], repeats: int, absent: dict[str, str]) -> list[Row]:
    rows = {}
    for selector in (selector for selector in selectors if selector not in absent):
        print(f"{size} on {selector}", file=sys.stderr)
        try:
            rows[selector] = isolated(
                kernel.measure, selector, ACTORS[size], EVENTS, repeats=repeats
            )
        except BackendUnavailable as error:
            absent[selector] = str(error)
    numpy = rows["numpy"]["median_seconds"]
    return [
        {"size": size, **row, "times_numpy": numpy / row["median_seconds"]} for row in rows.values()
    ]


def sweep_fits(actors: int, events: int, repeats: int) -> list[Row]:
    table = sticky_events(actors, events)
    effects = formula(FOUR, f"{LOG1P}, memory='decay', memory_value={events / 20}")
    runs = [("cpu", 1), ("cpu", None), *[("cuda", None)] * has_gpu()]
    rows = []
    for backend, ncores in runs:
        print(f"sweep fit on {backend}, ncores={ncores}", file=sys.stderr)
        options = {"repeats": repeats, "ncores": ncores}
        rows.append(isolated(measure_fit, table, actors, effects, backend, **options))
    one_core = rows[0]["median_seconds"]
    return [{**row, "times_one_core": one_core / row["median_seconds"]} for row in rows]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=positive, default=10)
    parser.add_argument("--include-large", action="store_true")
    parser.add_argument("--include-cupy", action="store_true")
    parser.add_argument("--sweep-actors", type=positive, default=2000)
    parser.add_argument("--sweep-events", type=positive, default=60_000)
    parser.add_argument("--output-dir", type=Path, default=Path("benchmark-results/gpu"))
    args = parser.parse_args()

    selectors, sizes = SELECTORS + ["cupy:gpu"] * args.include_cupy, list(ACTORS)
    absent: dict[str, str] = {}
    tables = {
        "kernels": [
            row
            for size in sizes[: 1 + args.include_large]
            for row in kernels(size, selectors, args.repeats, absent)
        ],
        "fits": sweep_fits(args.sweep_actors, args.sweep_events, args.repeats),
        "absent": [{"selector": name, "reason": reason} for name, reason in absent.items()],
    }
    report(args.output_dir / "study.json", SHOWN, None, **tables)
    for name, largest in LARGEST_DIFFERENCE.items():
        for row in tables[name]:
            gaps = [row.get(f"{part}_difference", 0) for part in ("likelihood", "gradient")]
            if not max(gaps) <= largest:
                sys.exit(f"{row['selector']} differs from NumPy by {max(gaps):.1e} in the {name}")


if __name__ == "__main__":
    run(main)

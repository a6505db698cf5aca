"""Times a dense pass and whole fits against their limits, which are scaled to this machine."""

import argparse
import os
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from measuring import (
    UNIT_SECONDS,
    best_of,
    measure_unit,
    numpy_pass,
    report,
    uniform_events,
    unit_problem,
)

import remflow

FOUR = ["outdegreeSender", "indegreeReceiver", "inertia", "reciprocity"]
FIVE = [*FOUR, "otp"]

# A child's peak memory starts at that of its parent, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def formula(effects: list[str], arguments: str = "") -> str:
    return "~ " + " + ".join(f"{effect}({arguments})" for effect in effects)


def dense_pass(scale: float) -> list[dict[str, Any]]:
    x, beta = unit_problem()
    history = remflow.remify(uniform_events(100, len(x)), ordinal=True)
    stats = remflow.RemStats(history, x, list("abcd"), None, [0] * len(x))
    np.testing.assert_allclose(remflow.loglik(stats, beta).gradient, numpy_pass(x, beta)[1], 1e-10)
    seconds = best_of(30, lambda: remflow.loglik(stats, beta))
    parts = np.array_split(x.ravel(), os.cpu_count() or 1)
    with ThreadPoolExecutor(len(parts)) as pool:
        read = best_of(30, lambda: list(pool.map(np.max, parts)))
    return [
        {
            "work": "dense pass, 1,000 x 9,900 x 4",
            "seconds": seconds,
            "limit": max(0.0105 * scale, 1.3 * read),
        },
        {"work": "plain read of that array", "seconds": read},
    ]


def small_fit(arguments: str) -> float:
    events, effects = uniform_events(100, 1000), formula(FIVE, arguments)
    return best_of(20, lambda: remflow.fit_rem(events, effects, ordinal=False).se)


def command_line_fit(path: Path) -> tuple[float, float]:
    """The seconds and the peak MiB of the whole process."""
    command = [
        "-m",
        "remflow",
        "fit",
        str(path),
        "--ordinal",
        "--effects",
        formula(FIVE, "transform='log1p'"),
    ]
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        peak = subprocess.check_output([sys.executable, "-c", _MEASURE, sys.executable, *command])
        runs.append(
            (
                time.perf_counter() - start,
                int(peak) / (2**20 if sys.platform == "darwin" else 2**10),
            )
        )
    return min(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def collegemsg(path: Path, scale: float) -> list[dict[str, Any]]:
    seconds, peak = command_line_fit(path)
    log1p = "transform='log1p'"
    decay = {"ordinal": False, "time_units": "mins", "memory": "decay", "memory_value": 10080}
    fits: list[tuple[str, str, dict[str, Any], float | None]] = [
        ("five effects, log1p, ordinal", formula(FIVE, log1p), {}, None),
        ("four effects, log1p, decay, exact time", formula(FOUR, log1p), decay, 20 * scale),
        ("four effects, std, ordinal", formula(FOUR, "scaling='std'"), {}, None),
    ]
    rows = [
        {
            "work": "CollegeMsg, remflow fit, five effects",
            "seconds": seconds,
            "limit": 5 * scale,
            "MiB": peak,
            "MiB limit": 500,
        }
    ]
    for work, effects, options, limit in fits:
        seconds = best_of(2, lambda: remflow.fit_rem(path, effects, **options))  # noqa: B023
        rows.append({"work": f"CollegeMsg, {work}", "seconds": seconds, "limit": limit})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--collegemsg", type=Path, help="a CSV of CollegeMsg with Source, Target and Timestamp"
    )
    parser.add_argument("--output", type=Path, help="where to save the figures as JSON")
    args = parser.parse_args()
    warnings.simplefilter("ignore", remflow.RemflowWarning)

    unit = measure_unit()
    scale = unit / UNIT_SECONDS
    rows = dense_pass(scale)
    for work, arguments, limit in [("raw", "", 0.040), ("std", "scaling='std'", 0.080)]:
        work = f"100 actors x 1,000 events, five effects, {work}"
        rows.append({"work": work, "seconds": small_fit(arguments), "limit": limit * scale})
    if args.collegemsg:
        rows += collegemsg(args.collegemsg, scale)
    simd = remflow.plan(remflow.remstats(remflow.remify(uniform_events(3, 3)), "~ 1")).simd
    report(rows, unit, simd, args.output)


if __name__ == "__main__":
    main()

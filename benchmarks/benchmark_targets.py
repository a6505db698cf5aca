"""Times whole fits against their limits, which are scaled to this machine."""

import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from measuring import UNIT_SECONDS, Row, best_of, isolated, measure_unit, time_and_peak, timed
from reporting import parser_with_output, report, run
from workloads import FIVE, FOUR, LOG1P, formula, spells, uniform_events

import remflow

# A child's peak memory starts at that of its parent, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def small_fit(arguments: str) -> float:
    events, effects = uniform_events(100, 1000), formula(FIVE, arguments)
    return best_of(50, lambda: remflow.fit_rem(events, effects, ordinal=False).se)


def command_line_fit(path: Path) -> tuple[float, float]:
    """The seconds and the peak MiB of the whole process."""
    command = [
        "-m",
        "remflow",
        "fit",
        str(path),
        "--ordinal",
        "--backend=cpu",
        "--effects",
        formula(FIVE, LOG1P),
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


def with_peak(work: Callable[[], Any], repeats: int = 2) -> Row:
    """For a process of its own."""
    warnings.simplefilter("ignore", remflow.RemflowWarning)
    return time_and_peak(repeats, work) | {"MiB limit": 500}


def tie_fit(path: Path, effects: str, repeats: int, **options: Any) -> Row:
    return with_peak(lambda: remflow.fit_rem(path, effects, backend="cpu", **options), repeats)


def passes_by_threads(path: Path) -> list[Row]:
    """One and two threads take turns, so that both meet the same noise. The medians count."""
    history = remflow.remify(path, ordinal=True)
    stats = remflow.remstats(history, formula(FIVE, LOG1P))
    coef = remflow.remstimate(history, stats).coef
    passes = [partial(remflow.Likelihood(stats, backend="cpu", ncores=n), coef) for n in (1, 2)]
    one, two = np.median([[timed(it)[1] for it in passes] for _ in range(25)], axis=0)
    return [
        {"work": "CollegeMsg, one pass of five effects, one thread", "seconds": one},
        {
            "work": f"The same on two: {one / two:.2f} times as fast",
            "seconds": two,
            "limit": one / 1.7,
        },
    ]


def actor_fit(path: Path) -> Row:
    effects = {
        "sender_effects": formula(["outdegreeSender", "indegreeSender"], LOG1P),
        "receiver_effects": formula(FIVE[1:], LOG1P),
    }
    return with_peak(lambda: remflow.fit_rem(path, model="actor", backend="cpu", **effects))


def duration_fit() -> Row:
    table = spells(200, 20_000)
    effects = {
        "start_effects": formula(["inertia", "reciprocity"], LOG1P) + " + activeOutdegreeSender()",
        "end_effects": formula(["inertia", "totaldegreeDyad"], LOG1P) + " + activeDegreeMax()",
    }
    return with_peak(
        lambda: remflow.fit_rem(table, ordinal=False, duration=True, backend="cpu", **effects)
    )


def diagnostics(path: Path) -> Row:
    warnings.simplefilter("ignore", remflow.RemflowWarning)
    fit = remflow.fit_rem(path, formula(FOUR, LOG1P), backend="cpu")
    return with_peak(lambda: remflow.diagnostics(fit)["effect_processes"])


def collegemsg(path: Path, scale: float) -> list[dict[str, Any]]:
    seconds, peak = command_line_fit(path)
    decay = {"ordinal": False, "time_units": "mins", "memory": "decay", "memory_value": 10080}
    fits: list[tuple[str, str, int, dict[str, Any], float | None]] = [
        ("five effects, log1p, ordinal", formula(FIVE, LOG1P), 5, {}, 1.2 * scale),
        ("four effects, log1p, decay, exact time", formula(FOUR, LOG1P), 2, decay, 4 * scale),
        ("the same with otp", formula(FIVE, LOG1P), 1, decay, 30 * scale),
        ("four effects, std, ordinal", formula(FOUR, "scaling='std'"), 2, {}, None),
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
    for work, effects, repeats, options, limit in fits:
        found = isolated(tie_fit, path, effects, repeats, **options)
        rows.append({"work": f"CollegeMsg, {work}", **found, "limit": limit})
    rows[1]["MiB limit"] = 400
    for work, measure, limit in [
        ("actor model, six effects", actor_fit, 5),
        ("diagnostics of four effects", diagnostics, 10),
    ]:
        rows.append(
            {"work": f"CollegeMsg, {work}", "limit": limit * scale, **isolated(measure, path)}
        )
    return rows + passes_by_threads(path)


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument(
        "--collegemsg", type=Path, help="a CSV of CollegeMsg with Source, Target and Timestamp"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore", remflow.RemflowWarning)

    unit = measure_unit()
    scale = unit / UNIT_SECONDS
    rows = []
    for work, arguments, limit in [("raw", "", 0.015), ("std", "scaling='std'", 0.030)]:
        work = f"100 actors x 1,000 events, five effects, {work}"
        rows.append({"work": work, "seconds": small_fit(arguments), "limit": limit * scale})
    work = "200 actors x 20,000 events with durations, three effects per process"
    rows.append({"work": work, "limit": 5 * scale, **isolated(duration_fit)})
    if args.collegemsg:
        rows += collegemsg(args.collegemsg, scale)
    report(args.output, unit=unit, targets=rows)


if __name__ == "__main__":
    run(main)

"""Times `remify` and the table of its risk set on several threads against one.

Both must give the same rows in the same order.
"""

import math
import os
from typing import Any

import pandas as pd
from measuring import Row, isolated, peak_host_mib, spread, timed
from reporting import parser_with_output, positive, report, run
from workloads import uniform_events

import remflow

MODES = ["active", "active_saturated", "manual", "full"]
SHOWN = ["riskset", "riskset_size", "events", "threads", "median_seconds", "speedup"]


def arguments_for(riskset: str, rows: int) -> dict[str, Any]:
    """Of `remify`, for a risk set of at least about that many rows."""
    if riskset == "full":
        actors = math.isqrt(rows) + 2
        return {"edgelist": uniform_events(actors, 100), "actors": range(actors)}
    # So many actors that few dyads are drawn twice.
    table = uniform_events(10 * math.isqrt(rows) + 2, rows + rows // 50)
    if riskset == "manual":
        dyads = table.drop_duplicates(["sender", "receiver"]).drop(columns="time")
        return {"edgelist": table.head(100), "manual_riskset": dyads}
    return {"edgelist": table}


def measure(riskset: str, rows: int, ncores: int, repeats: int) -> list[Row]:
    arguments = arguments_for(riskset, rows)

    def build(threads: int) -> pd.DataFrame:
        return remflow.remify(**arguments, riskset=riskset, ncores=threads).risksets[0]

    expected = build(1)
    times: dict[int, list[float]] = {1: [], ncores: []}
    for _ in range(1 + repeats):
        for threads, taken in times.items():
            table, seconds = timed(lambda: build(threads))  # noqa: B023
            if not table.equals(expected):
                raise AssertionError(f"{threads} threads change the {riskset} risk set")
            taken.append(seconds)
    spreads = {threads: spread(warmup, rest) for threads, (warmup, *rest) in times.items()}
    return [
        {
            **{"riskset": riskset, "riskset_size": len(expected), "threads": threads},
            "actors": len({*expected["sender_id"], *expected["receiver_id"]}),
            "events": len(arguments["edgelist"]),
            **figures,
            "speedup": spreads[1]["median_seconds"] / figures["median_seconds"],
            "peak_host_mib": peak_host_mib(),
        }
        for threads, figures in spreads.items()
    ]


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--rows", type=positive, nargs="+", default=[1_000_000, 4_000_000])
    parser.add_argument("--ncores", type=positive, default=os.cpu_count())
    parser.add_argument("--repeats", type=positive, default=5)
    args = parser.parse_args()
    rows = [
        row
        for size in args.rows
        for riskset in MODES
        for row in isolated(measure, riskset, size, args.ncores, args.repeats)
    ]
    report(args.output, {"risksets": SHOWN}, risksets=rows)


if __name__ == "__main__":
    run(main)

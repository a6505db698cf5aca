"""Times fits of millions of events, on threads and on Dask, against scaled limits."""

import pickle
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from measuring import (
    UNIT_SECONDS,
    Row,
    best_of,
    isolated,
    measure_unit,
    peak_host_mib,
    time_and_peak,
    timed,
)
from reporting import parser_with_output, report, run
from workloads import FIVE, FOUR, LOG1P, formula, sticky_events, zipf_events

import remflow

EFFECTS = formula(FOUR, LOG1P)


def whole_fit(path: Path, effects: str, repeats: int, **options: Any) -> Row:
    """The table comes from a file, so that drawing it adds nothing to the peak."""
    events = pd.read_pickle(path)

    def fit() -> None:
        if not remflow.fit_rem(events, effects, backend="cpu", **options).converged:
            raise RuntimeError("the fit did not converge")

    return time_and_peak(repeats, fit)


def fits(scale: float, size: float) -> list[Row]:
    sampled = {"sampling": True, "samp_num": 20, "seed": 1}
    cases: list[tuple[Any, int, str, str, dict[str, Any], float, int]] = [
        (sticky_events, 1, "four effects, exact", EFFECTS, {}, 15, 1024),
        (
            zipf_events,
            1,
            "with hubs, five effects, sampled",
            formula(FIVE, LOG1P),
            sampled,
            30,
            2048,
        ),
        (sticky_events, 10, "four effects, exact", EFFECTS, {}, 300, 8192),
    ]
    rows = []
    for draw, millions, work, effects, options, limit, memory in cases:
        actors, events = round(1e5 * millions * size), round(1e6 * millions * size)
        with tempfile.TemporaryDirectory() as folder:
            draw(actors, events).to_pickle(path := Path(folder, "events.pickle"))
            found = isolated(whole_fit, path, effects, 2 if millions == 1 else 1, **options)
        work = f"{actors:,} actors x {events:,} events, {work}"
        rows.append({"work": work, **found, "limit": limit * scale, "MiB limit": memory})
    return rows


def on_dask(actors: int, events: int) -> list[Row]:
    """Two workers of one thread each, against two threads of one process."""
    from distributed import Client

    table = sticky_events(actors, events)
    stats = remflow.remstats(remflow.remify(table, ordinal=True), EFFECTS)
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with Client(n_workers=2, **options) as client:  # type: ignore[no-untyped-call]
        client.run(exec, "import remflow")
        places: dict[str, dict[str, Any]] = {"2 threads": {}, "2 workers": {"client": client}}
        rows: list[Row] = [{"place": place, "seconds": float("inf")} for place in places]
        for row, where in 2 * list(zip(rows, places.values(), strict=True)):
            fit, seconds = timed(lambda: remflow.fit_rem(table, EFFECTS, ncores=2, **where))  # noqa: B023
            row |= {"seconds": min(seconds, row["seconds"]), "passes": fit.metadata["passes"]}
        rows[1]["worker_mib"] = max(client.run(peak_host_mib).values())
        for row, where in zip(rows, places.values(), strict=True):
            likelihood = remflow.Likelihood(stats, ncores=2, **where)
            row["pass_seconds"] = best_of(5, lambda: likelihood(fit.coef))  # noqa: B023
            row["ratio"] = row["seconds"] / rows[0]["seconds"]
        rows[1] |= _messages(client, stats, fit.coef)
    return rows


def _messages(client: Any, stats: Any, coef: Any) -> Row:
    """What a pass costs beyond its sums: that of a history too short to take any time."""
    short = remflow.remstats(remflow.remify(sticky_events(5, 50), ordinal=True), EFFECTS)
    likelihood, loopback = remflow.Likelihood(short, client=client), Path("/sys/class/net/lo")
    found: Row = {"overhead_seconds": best_of(20, lambda: likelihood(coef))}
    if loopback.exists():
        sent = (loopback / "statistics" / "tx_bytes").read_text
        before = int(sent())
        best_of(100, lambda: likelihood(coef))
        found["pass_bytes"] = (int(sent()) - before) // 100
    return found | {"history_bytes": len(pickle.dumps(stats.history))}


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--scale", type=float, default=1, help="a factor on all sizes")
    args, unit = parser.parse_args(), measure_unit()
    dask = on_dask(round(1e5 * args.scale), round(1e6 * args.scale))
    report(args.output, unit=unit, targets=fits(unit / UNIT_SECONDS, args.scale), dask=dask)


if __name__ == "__main__":
    run(main)

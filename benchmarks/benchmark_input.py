"""Times `import remflow`, and the way from a CSV file to a history at two sizes."""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import pandas as pd
from measuring import UNIT_SECONDS, Row, isolated, measure_unit, peak_host_mib, timed
from reporting import parser_with_output, report, run
from workloads import uniform_events

import remflow

_IMPORT = """
import time, numpy, pandas
start = time.perf_counter()
import remflow
print(time.perf_counter() - start)
"""


def write(path: Path, actors: int, events: int, has_dates: bool) -> None:
    import polars as pl

    table = uniform_events(actors, events)
    if has_dates:
        table["time"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(table.time.round(), "s")
    frame = pl.DataFrame({name: table[name].to_numpy() for name in table.columns})
    if has_dates:
        frame = frame.with_columns(
            pl.format("user{}", side).alias(side) for side in ("sender", "receiver")
        )
    frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")


def read(path: Path) -> Row:
    warnings.simplefilter("ignore", remflow.RemflowWarning)
    return {"seconds": timed(lambda: remflow.remify(path))[1], "MiB": peak_host_mib()}


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--actors", type=int, default=100_000)
    parser.add_argument("--events", type=int, default=1_000_000)
    args = parser.parse_args()

    unit = measure_unit()
    seconds = min(float(subprocess.check_output([sys.executable, "-c", _IMPORT])) for _ in range(5))
    rows: list[Row] = [
        {"work": "import, beyond NumPy and pandas", "seconds": seconds, "limit": 0.2}
    ]
    with tempfile.TemporaryDirectory() as folder:
        for has_dates in (False, True):
            for events in (args.events, 10 * args.events):
                write(path := Path(folder, "events.csv"), args.actors, events, has_dates)
                best = min((isolated(read, path) for _ in range(2)), key=lambda row: row["seconds"])
                cells = "date-times and names" if has_dates else "numbers"
                work = f"{events:,} events among {args.actors:,} actors, {cells}"
                limit = 2 * unit / UNIT_SECONDS if events == args.events else None
                rows.append({"work": work, **best, "limit": limit})
    report(args.output, unit=unit, targets=rows)


if __name__ == "__main__":
    run(main)

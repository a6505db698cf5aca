"""Times the same small fits here, in REMFlow and in R, and compares the estimates."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import Row
from reporting import parser_with_output, positive, report, run
from workloads import FIVE, formula, uniform_events

# Its name, its interpreter and its source.
Program = tuple[str, str | Path, str]

# Each program takes a file and a formula. It prints its version, the best time, the peak KiB of
# its process and the estimates. REMFlow has the name and the calls of this package.
IN_PYTHON = """
import importlib.metadata, sys, time, pandas, remflow
events, times = pandas.read_csv(sys.argv[1]), []
while sum(times) < 2:
    start = time.perf_counter()
    history = remflow.remify(events)
    fit = remflow.remstimate(history, remflow.remstats(history, tie_effects=sys.argv[2]))
    times.append(time.perf_counter() - start)
peak = open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]
print(importlib.metadata.version("remflow"), min(times), peak, *fit.coef)
"""
IN_R = """
suppressMessages(library(remstimate))
given <- commandArgs(TRUE)
events <- setNames(read.csv(given[1]), c("time", "actor1", "actor2"))
seconds <- system.time({
  history <- remify(events, model = "tie")
  stats <- remstats(history, tie_effects = as.formula(given[2]))
  fit <- remstimate(history, stats)
})[["elapsed"]]
peak <- gsub("[^0-9]", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))
cat(format(packageVersion("remstimate")), seconds, peak, sprintf("%.17g", fit$coefficients), "\\n")
"""


def measured(name: str, command: list[str | Path], patience: float) -> Row:
    try:
        printed = subprocess.check_output(command, text=True, timeout=patience).splitlines()[-1]
    except subprocess.TimeoutExpired:
        return {"program": f"{name}, stopped after {patience:g} s"}
    version, seconds, peak, *estimates = printed.split()
    found = {"seconds": float(seconds), "MiB": int(peak) / 1024}
    return {"program": f"{name} {version}", **found, "estimates": list(map(float, estimates))}


def compared(programs: list[Program], table: pd.DataFrame, effects: str, wait: float) -> list[Row]:
    """The others are set against the first program."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        events, script = Path(folder, "events.csv"), Path(folder, "script")
        table.to_csv(events, index=False)
        for name, program, source in programs:
            script.write_text(source)
            rows.append(measured(name, [program, script, events, effects], wait))
    for row in rows:
        if "estimates" in row:
            gaps = np.subtract(row["estimates"], rows[0]["estimates"])
            row |= {"ratio": row["seconds"] / rows[0]["seconds"], "gap": np.abs(gaps).max()}
    return rows


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--remflow-python", type=Path, help="a Python that has REMFlow 0.1.2")
    parser.add_argument("--rscript", type=Path, help="an Rscript that has remstimate")
    parser.add_argument("--actors", type=positive, nargs="+", default=[10, 100])
    parser.add_argument("--patience", type=positive, default=180, help="seconds for one program")
    args, rows = parser.parse_args(), []
    programs: list[Program] = [
        ("remflow", sys.executable, IN_PYTHON),
        ("REMFlow", args.remflow_python, IN_PYTHON),
        ("R, remstimate", args.rscript, IN_R),
    ]
    programs = [program for program in programs if program[1]]
    for actors in args.actors:
        table = uniform_events(actors, 10 * actors)
        for scaling, arguments in [("raw", ""), ("std", "scaling='std'")]:
            work = f"{actors} actors x {len(table):,} events, {scaling}"
            found = compared(programs, table, formula(FIVE, arguments), args.patience)
            rows += [{"work": work, **row} for row in found]
    shown = {"peers": ["work", "program", "seconds", "ratio", "MiB", "gap"]}
    report(args.output, shown, peers=rows)


if __name__ == "__main__":
    run(main)

"""Times the same small fits here, in REMFlow and in R, and compares the estimates."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import Row
from reporting import parser_with_output, positive, report, run
from workloads import FIVE, formula, uniform_events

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
  history <- remify(events, model = "tie", ncores = 2L)
  stats <- remstats(history, tie_effects = as.formula(given[2]))
  fit <- remstimate(history, stats, ncores = 2L)
})[["elapsed"]]
peak <- gsub("[^0-9]", "", grep("VmHWM", readLines("/proc/self/status"), value = TRUE))
cat(format(packageVersion("remstimate")), seconds, peak, sprintf("%.17g", fit$coefficients), "\\n")
"""


def measured(name: str, command: list[str | Path]) -> Row:
    printed = subprocess.check_output(command, text=True).splitlines()[-1]
    version, seconds, peak, *estimates = printed.split()
    found = {"seconds": float(seconds), "MiB": int(peak) / 1024}
    return {"program": f"{name} {version}", **found, "estimates": list(map(float, estimates))}


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--remflow-python", type=Path, help="a Python that has REMFlow 0.1.2")
    parser.add_argument("--rscript", type=Path, help="an Rscript that has remstimate")
    parser.add_argument("--actors", type=positive, default=100)
    parser.add_argument("--events", type=positive, default=1000)
    args, rows = parser.parse_args(), []
    programs = [
        ("remflow", sys.executable, IN_PYTHON),
        ("REMFlow", args.remflow_python, IN_PYTHON),
        ("R, remstimate", args.rscript, IN_R),
    ]
    with tempfile.TemporaryDirectory() as folder:
        events, script = Path(folder, "events.csv"), Path(folder, "script")
        uniform_events(args.actors, args.events).to_csv(events, index=False)
        for scaling, arguments in [("raw", ""), ("std", "scaling='std'")]:
            found = []
            for name, program, source in [it for it in programs if it[1]]:
                script.write_text(source)
                found.append(measured(name, [program, script, events, formula(FIVE, arguments)]))
            for row in found:
                gaps = np.subtract(row["estimates"], found[0]["estimates"])
                row |= {"ratio": row["seconds"] / found[0]["seconds"], "gap": np.abs(gaps).max()}
                rows.append({"effects": scaling, **row})
    shown = {"peers": ["effects", "program", "seconds", "ratio", "MiB", "gap"]}
    report(args.output, shown, peers=rows)


if __name__ == "__main__":
    run(main)

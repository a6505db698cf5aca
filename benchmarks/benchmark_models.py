"""Times whole fits of models as papers write them, their plans, diagnostics and simulations."""

import warnings
from pathlib import Path

import pandas as pd
from measuring import Row, isolated, peak_host_mib, timed
from reporting import parser_of_messages, report, run
from workloads import (
    PUBLISHED,
    attributes,
    published_events,
    published_history,
    published_statistics,
)

import remflow

SIMULATED = 10_000


def whole_fit(work: str, source: Path | pd.DataFrame) -> Row:
    """From the history to the standard errors."""
    warnings.simplefilter("ignore", remflow.RemflowWarning)
    of_fit, history = PUBLISHED[work][2], published_history(work, source)
    people = attributes(history.actors.actor)
    stats, before = timed(lambda: published_statistics(work, history, people))
    fit, seconds = timed(lambda: remflow.remstimate(history, stats, backend="cpu", **of_fit))
    if not fit.converged:
        raise RuntimeError(f"the fit of {work} did not converge")
    found = {"work": work, "seconds": before + seconds, "MiB": peak_host_mib()}
    found["diagnostics"] = timed(lambda: remflow.diagnostics(fit))[1]
    later, found["simulation"] = timed(lambda: fit.simulate(SIMULATED, seed=1))
    found["simulated_events"] = len(later)
    return found | {"planned": before + remflow.plan(stats, backend="cpu", **of_fit).seconds}


def main() -> None:
    parser = parser_of_messages(__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=PUBLISHED, default=list(PUBLISHED), metavar="MODEL"
    )
    args = parser.parse_args()
    source = args.collegemsg or published_events(args.actors, args.events)
    report(args.output, models=[isolated(whole_fit, work, source) for work in args.only])


if __name__ == "__main__":
    run(main)

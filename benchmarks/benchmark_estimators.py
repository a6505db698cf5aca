"""Times the estimators beyond maximum likelihood against their limits, scaled to this machine."""

from measuring import UNIT_SECONDS, Row, isolated, measure_unit, peak_host_mib, timed
from reporting import parser_with_output, positive, report, run
from workloads import FIVE, LOG1P, formula, sticky_events

import remflow

DRAWS = {"nsim": 350, "burnin": 50}


def on_simulated(work: str, actors: int, events: int) -> Row:
    history = remflow.remify(sticky_events(actors, events))
    stats = remflow.remstats(history, formula(FIVE, LOG1P))
    calls = {
        "2 chains": lambda: remflow.remstimate(history, stats, method="HMC", bayes=DRAWS, seed=1),
        "10-fold lasso path": lambda: remflow.rempenalty(history, stats, seed=1),
        "two-class dyad mixture": lambda: remflow.dlcrem(history, stats, seed=1),
    }
    fit, seconds = timed(calls[work])
    if work == "2 chains":
        work += f", effective size from {fit.ess_bulk.min():,.0f}"
    work = f"{actors} actors x {events:,} events, {work}"
    return {"work": work, "seconds": seconds, "MiB": peak_host_mib(), "converged": fit.converged}


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--actors", type=positive, default=100)
    parser.add_argument("--events", type=positive, default=5000)
    args, unit = parser.parse_args(), measure_unit()
    scale = unit / UNIT_SECONDS
    rows = [
        isolated(on_simulated, work, args.actors, args.events) | {"limit": 30 * scale}
        for work in ("2 chains", "10-fold lasso path", "two-class dyad mixture")
    ]
    report(args.output, unit=unit, targets=rows)


if __name__ == "__main__":
    run(main)

"""Times prediction, held-out evaluation and simulation against limits scaled to this machine."""

import tempfile
import warnings
from pathlib import Path

from measuring import UNIT_SECONDS, Row, best_of, isolated, measure_unit, peak_host_mib
from reporting import parser_with_output, positive, report, run
from workloads import FOUR, LOG1P, formula

import remflow

EFFECTS = formula(FOUR, LOG1P)


def simulation(actors: int, events: int) -> Row:
    coef = [-10, 0.2, 0.2, 1.0, 0.8]
    seconds = best_of(
        2, lambda: remflow.simulate(EFFECTS, coef, actors=actors, n_events=events, seed=1)
    )
    work = f"simulating {events:,} events among {actors:,} actors"
    return {"work": work, "seconds": seconds, "MiB": peak_host_mib()}


def evaluation(path: Path) -> Row:
    warnings.simplefilter("ignore", remflow.RemflowWarning)
    history = remflow.remify(path, ordinal=True)
    seconds = best_of(2, lambda: remflow.evaluate(history, EFFECTS))
    work = "CollegeMsg, evaluating the last 20%"
    return {"work": work, "seconds": seconds, "MiB": peak_host_mib()}


def prediction(saved: Path) -> Row:
    seconds = best_of(3, lambda: remflow.RemEstimate.from_json(saved).predict())
    work = "CollegeMsg, loading a fit and predicting"
    return {"work": work, "seconds": seconds, "MiB": peak_host_mib()}


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--actors", type=positive, default=2000)
    parser.add_argument("--events", type=positive, default=100_000)
    parser.add_argument("--collegemsg", type=Path, help="a CSV of CollegeMsg")
    args, unit = parser.parse_args(), measure_unit()
    warnings.simplefilter("ignore", remflow.RemflowWarning)
    rows = [(isolated(simulation, args.actors, args.events), 5.0)]
    if args.collegemsg:
        rows.append((isolated(evaluation, args.collegemsg), 15.0))
        with tempfile.TemporaryDirectory() as folder:
            remflow.fit_rem(args.collegemsg, EFFECTS).save(saved := Path(folder, "fit.json"))
            rows.append((isolated(prediction, saved), 0.5))
    scale = unit / UNIT_SECONDS
    targets = [row | {"limit": limit * scale, "MiB limit": 500} for row, limit in rows]
    report(args.output, unit=unit, targets=targets)


if __name__ == "__main__":
    run(main)

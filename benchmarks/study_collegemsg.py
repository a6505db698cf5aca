"""Compares a model of counts and one of ages with the baselines, on the last 20% of CollegeMsg."""

import json
import warnings
from pathlib import Path
from typing import Any

from reporting import parser_with_output, report, run
from workloads import FOUR, LOG1P, formula

import remflow

AGES = {
    "inertia": "since i wrote to j",
    "reciprocity": "since j wrote to i",
    "outdegreeSender": "since i wrote",
    "indegreeSender": "since i was written to",
    "outdegreeReceiver": "since j wrote",
    "indegreeReceiver": "since j was written to",
}
COUNTS = {"inertia": "messages from i to j", "reciprocity": "messages from j to i"}
SMOOTHS = [
    *(f"s(since({effect}), k=8, name='minutes {name}')" for effect, name in AGES.items()),
    *(f"s({effect}(), k=6, name='{name}')" for effect, name in COUNTS.items()),
]
LINES = [f"outdegreeSender({LOG1P})", f"indegreeSender({LOG1P})", "rrankSend()", "rrankReceive()"]
MODELS = {"Counts": formula(FOUR, LOG1P), "Ages": "~ " + " + ".join(SMOOTHS + LINES)}
HOLDOUT = 0.2


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("events", type=Path, help="a CSV of CollegeMsg")
    parser.add_argument(
        "--picture", type=Path, help="where to draw the curves of the training part"
    )
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=remflow.RemflowWarning):
        history = remflow.remify(
            args.events, time_units="mins", presence="first_event", ordinal=True
        )
    scores = remflow.evaluate(history, MODELS, holdout=HOLDOUT).to_json(orient="records")
    report(args.output, scores=json.loads(scores))
    if args.picture:
        last = round((1 - HOLDOUT) * history.events.time.nunique())
        stats: Any = remflow.remstats(history, MODELS["Ages"], last=last)
        fit = remflow.remstimate(history, stats)
        fit.plot_effects(fit.smooths.term)[0].savefig(args.picture, dpi=80)


if __name__ == "__main__":
    run(main)

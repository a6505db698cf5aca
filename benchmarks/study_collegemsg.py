"""Compares three nested models of CollegeMsg with the baselines, on its last 20%."""

import json
import warnings
from pathlib import Path

from reporting import parser_with_output, report, run
from workloads import FOUR, LOG1P, formula

import remflow


def within(length: str) -> str:
    return formula(FOUR, f"{LOG1P}, memory='window', memory_value='{length}'").replace("~", " +")


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("events", type=Path, help="a CSV of CollegeMsg")
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=remflow.RemflowWarning):
        history = remflow.remify(args.events, time_units="hours", presence="first_event")
    models = {"Counts": formula(FOUR, LOG1P)}
    models["Recent"] = models["Counts"] + within("24h")
    models["Answers"] = models["Recent"] + within("10min") + " + psABBA()"
    scores = remflow.evaluate(history, models).to_json(orient="records")
    report(args.output, scores=json.loads(scores))


if __name__ == "__main__":
    run(main)

"""Whole fits of hyperevent models: simulated meetings, and by a flag the Enron messages."""

import json
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measuring import Row, isolated, time_and_peak
from reporting import parser_with_output, positive, report, run
from workloads import LOG1P

import remflow

WEEK = f"{LOG1P}, memory='decay', memory_value=604800"
ADDITIVE = f"""~ inertia({LOG1P}) + reciprocity({LOG1P}) + inertia({WEEK}) + reciprocity({WEEK})
    + indegreeReceiver({LOG1P}) + outdegreeReceiver({LOG1P}) + otp({LOG1P}) + isp({LOG1P})
    + same('department') + same('seniority') + receive('junior') + receive('female')"""
WITH_SETS = f"""{ADDITIVE} + exactRepetition({LOG1P}) + unorderedRepetition({LOG1P})
    + subsetRepetition(2, {LOG1P}) + subsetRepetition(2, own=TRUE, {LOG1P})
    + subsetRepetition(3, {LOG1P}) + receiverInteraction(1, {LOG1P})"""
OF_MEETINGS = f"""~ subsetRepetition(1, {LOG1P}) + subsetRepetition(2, {LOG1P})
    + exactRepetition({LOG1P}) + closure({LOG1P})"""


def meetings(actors: int, events: int) -> pd.DataFrame:
    """Two to four members each. Half of the events keep some or all members of an earlier one."""
    random = np.random.default_rng(1)
    pace = random.lognormal(size=actors) ** 0.7
    members = random.choice(actors, (events, 4), p=pace / pace.sum())
    sizes, kept = random.integers(2, 5, events), random.integers(2, 5, events)
    earlier = (random.random(events) * np.arange(events)).astype(int)
    for event in np.flatnonzero(random.random(events) < 0.5):
        count = min(kept[event], sizes[earlier[event]])
        members[event, :count] = members[earlier[event], :count]
    numbers = np.repeat(np.arange(events), sizes)
    is_member = np.arange(4) < sizes[:, None]
    return pd.DataFrame({"time": numbers + 1, "meeting": numbers, "actor": members[is_member]})


def _fit(events: pd.DataFrame, effects: str, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        fit = remflow.fit_rem(events, effects, backend="cpu", **options)
    if not fit.converged:
        raise RuntimeError("a fit did not converge")
    return fit


def _measured(work: str, events: pd.DataFrame, effects: str, **options: Any) -> Row:
    fits = []
    found = time_and_peak(1, lambda: fits.append(_fit(events, effects, **options)))
    history = fits[0]._stats.history
    about = {"actors": history.N, "events": history.E, "terms": len(fits[0].coef)}
    return {"work": work, **about, **fits[0]._stats.sums, **found}


def of_meetings(actors: int, events: int) -> Row:
    options = {"event": "meeting", "directed": False, "actors": range(actors), "samp_num": 20}
    return _measured(
        "Simulated meetings, 20 draws", meetings(actors, events), OF_MEETINGS, **options
    )


def _enron(folder: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    people = pd.read_csv(folder / "actors.csv", keep_default_na=False)
    people = people.assign(junior=people.seniority == "Junior", female=people.gender == "Female")
    options = {"event": "message", "actors": people.name, "attr_actors": people, "first": 1}
    return pd.read_csv(folder / "events.csv.gz"), options


def of_enron(work: str, effects: str, of_fit: dict[str, Any], folder: Path) -> Row:
    events, options = _enron(folder)
    return _measured(work, events, effects, **options, **of_fit)


def distances(folder: Path) -> list[Row]:
    """How far the fit of 100 draws is from a better one, in standard errors, over all terms."""
    events, options = _enron(folder)
    cases: list[tuple[str, str, str, dict[str, Any], dict[str, Any]]] = [
        ("Additive terms", ADDITIVE, "the exact fit", {"sampling": True}, {}),
        ("With terms of sets", WITH_SETS, "1,000 draws", {}, {"samp_num": 1000, "seed": 1}),
    ]
    rows = []
    for work, effects, against, *ways in cases:
        sampled, better = (_fit(events, effects, **options, **way) for way in ways)
        gaps = np.abs(sampled.coef - better.coef) / sampled.se
        stated = float(np.median(sampled.sampling_se / sampled.se))
        found = {"median": float(np.median(gaps)), "largest": float(gaps.max()), "stated": stated}
        rows.append({"work": work, "against": against, **found})
    return rows


def held_out(folder: Path) -> list[Row]:
    events, options = _enron(folder)
    history = remflow.remify(
        events, ordinal=True, event=options.pop("event"), actors=options.pop("actors")
    )
    models = {"Additive terms": ADDITIVE, "With terms of sets": WITH_SETS}
    table = remflow.evaluate(history, models, holdout=0.1, **options)
    rows: list[Row] = json.loads(table.to_json(orient="records"))
    return rows


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--actors", type=positive, default=100_000)
    parser.add_argument("--events", type=positive, default=1_000_000)
    parser.add_argument("--enron", type=Path, help="a folder with events.csv.gz and actors.csv")
    args = parser.parse_args()
    tables: dict[str, list[Row]] = {"fits": []}
    if args.enron:
        models = [
            ("Enron, additive terms", ADDITIVE, {}),
            ("Enron, the same with random intercepts", ADDITIVE, {"random": "~ (1 | actor)"}),
            ("Enron, with terms of sets", WITH_SETS, {}),
        ]
        tables["fits"] = [isolated(of_enron, *it, args.enron) for it in models]
        tables |= {it.__name__: isolated(it, args.enron) for it in (distances, held_out)}
    actors, events = args.actors, args.events
    sizes = [(max(actors // 10, 5), events // 10), (actors, events // 10), (actors, events)]
    tables["fits"] += [isolated(of_meetings, *it) for it in sizes]
    report(args.output, None, None, **tables)


if __name__ == "__main__":
    run(main)

"""Counts how often the bands of smooth terms hold a known curve, and their tests reject."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from measuring import Row
from reporting import parser_with_output, positive, report, run

import remflow

ACTORS, EVENTS, PERIOD = 15, 2000, 5.0
PEOPLE = pd.DataFrame({"name": range(ACTORS), "age": np.random.default_rng(0).uniform(size=ACTORS)})

# For each term: its formula, its shape in words, and its part of the true log rate.
TERMS: dict[str, tuple[str, str, Callable[[Any], Any]]] = {
    "inertia": ("s(inertia(), name='inertia')", "curved", lambda x: np.sin(1.1 * np.log1p(x))),
    "reciprocity": ("s(reciprocity(), name='reciprocity')", "straight", lambda x: np.log1p(x) / 3),
    "age": ("s(difference('age'), name='age')", "none", lambda x: 0 * x),
    "cycle": (
        f"tv(1, period={PERIOD}, name='cycle')",
        "a sine",
        lambda time: np.sin(2 * np.pi * time / PERIOD) / 2,
    ),
}
ABSENT = "~ psABBA() + same('half') + bins(since(inertia), c(0, 0.5, 2))"


def history(seed: int) -> pd.DataFrame:
    """Times are proposed at the highest rate of the cycle, and thinned."""
    random, counts, time = np.random.default_rng(seed), np.zeros((ACTORS, ACTORS)), 0.0
    rows: list[tuple[float, int, int]] = []
    while len(rows) < EVENTS:
        logs = TERMS["inertia"][2](counts) + TERMS["reciprocity"][2](counts.T) - 3
        totals = (np.exp(logs + 0.5) * (1 - np.eye(ACTORS))).cumsum()
        time += random.exponential() / totals[-1]
        if random.random() < np.exp(TERMS["cycle"][2](time) - 0.5):
            dyad = divmod(int(totals.searchsorted(random.random() * totals[-1])), ACTORS)
            counts[dyad] += 1
            rows.append((time, *dyad))
    return pd.DataFrame(rows, columns=["time", "sender", "receiver"])


def one_history(seed: int) -> tuple[list[Row], list[Row]]:
    events, people = history(seed), PEOPLE.assign(half=PEOPLE.name % 2)
    curves, tests = [], []
    for likelihood in ("exact", "ordinal"):
        names = [it for it in TERMS if it != "cycle" or likelihood == "exact"]
        effects = "~ " + " + ".join(TERMS[it][0] for it in names)
        options: dict[str, Any] = {"ordinal": likelihood == "ordinal", "attr_actors": people}
        fit: Any = remflow.fit_rem(events, effects, actors=range(ACTORS), ncores=1, **options)
        for name, df, p_value in fit.smooths[["term", "df", "p_value"]].itertuples(index=False):
            band = fit.effect(name).query("std_error > 0")
            covered = TERMS[name][2](band.value).between(band.conf_low, band.conf_high).mean()
            own = {"likelihood": likelihood, "shape": TERMS[name][1], "converged": fit.converged}
            curves.append(own | {"coverage": covered, "df": df, "rejected": p_value < 0.05})
        for term, _, df, p_value in remflow.score_test(fit, ABSENT).itertuples(index=False):
            tests.append(
                {"likelihood": likelihood, "term": term, "df": df, "rejected": p_value < 0.05}
            )
    return curves, tests


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--histories", type=positive, default=500)
    args = parser.parse_args()
    with warnings.catch_warnings(action="ignore", category=remflow.RemflowWarning):
        found = [one_history(seed) for seed in range(args.histories)]
    curves, tests = (pd.DataFrame([row for own in found for row in own[k]]) for k in (0, 1))
    by_shape = curves.groupby(["likelihood", "shape"], sort=False)
    means = by_shape.mean().assign(median_df=by_shape.df.median(), histories=by_shape.size())
    levels = tests.groupby(["likelihood", "term"]).mean()
    rows: Any = [it.reset_index().to_dict("records") for it in (means, levels)]
    report(args.output, curves=rows[0], score_tests=rows[1])


if __name__ == "__main__":
    run(main)

"""How often 95% intervals cover the truth, over histories that are simulated in plain NumPy."""

from typing import Any

import numpy as np
import pandas as pd
from measuring import Row
from reporting import parser_with_output, positive, report, run
from thinning import PROCESSES, thinned
from workloads import LOG1P, Floats, formula

import remflow

ACTORS, EVENTS = 15, 600
BASELINE, ACTIVITY, INERTIA, RECIPROCITY = -3.0, 0.2, 0.4, 0.3
SENDERS = formula(["outdegreeSender"], LOG1P)
RECEIVERS = formula(["inertia", "reciprocity"], LOG1P)
TIES = SENDERS + RECEIVERS.replace("~", " +")
SLOPES = [ACTIVITY, INERTIA, RECIPROCITY]
FITS: dict[str, dict[str, Any]] = {
    "exact time": {"tie_effects": TIES, "ordinal": False},
    "ordinal": {"tie_effects": TIES},
    "exact time, 100 guided draws": {"tie_effects": TIES, "ordinal": False, "sampling": True},
    "ordinal, 100 guided draws": {"tie_effects": TIES, "sampling": True},
    "ordinal, 10 uniform rows": {"tie_effects": TIES, "sampling": "uniform"},
    "actor-oriented": {
        **{"model": "actor", "ordinal": False},
        **{"sender_effects": SENDERS, "receiver_effects": RECEIVERS},
    },
}


def rates_of(counts: Floats, is_of_actors: bool) -> Floats:
    logs = np.log1p(counts)
    dyads: Floats = np.exp(INERTIA * logs + RECIPROCITY * logs.T) * (1 - np.eye(ACTORS))
    if is_of_actors:
        dyads /= dyads.sum(axis=1, keepdims=True)
    dyads *= np.exp(BASELINE + ACTIVITY * np.log1p(counts.sum(axis=1, keepdims=True)))
    return dyads


def history(seed: int, is_of_actors: bool) -> pd.DataFrame:
    random = np.random.default_rng([seed, is_of_actors])
    counts, time, rows = np.zeros((ACTORS, ACTORS)), 0.0, []
    for _ in range(EVENTS):
        totals = rates_of(counts, is_of_actors).cumsum()
        time += random.exponential() / totals[-1]
        dyad = divmod(int(totals.searchsorted(random.random() * totals[-1])), ACTORS)
        counts[dyad] += 1
        rows.append((time, *dyad))
    return pd.DataFrame(rows, columns=["time", "sender", "receiver"])


def intervals(seed: int) -> list[pd.DataFrame]:
    events, tables = [history(seed, is_of_actors) for is_of_actors in (False, True)], []
    for name, options in FITS.items():
        sample: dict[str, Any] = {"seed": seed} if "sampling" in options else {}
        own = events["model" in options]
        table = remflow.fit_rem(own, actors=range(ACTORS), ncores=1, **options, **sample).tidy()
        tables.append(table.assign(fit=name, truth=[BASELINE, *SLOPES][-len(table) :]))
    return tables


def fading_intervals(seed: int) -> list[pd.DataFrame]:
    """The same for the processes whose rates move between events."""
    tables = []
    for index, (name, process) in enumerate(PROCESSES.items(), start=2):
        events = thinned(process, ACTORS, EVENTS, np.random.default_rng([seed, index]))
        for likelihood in ("exact time", "ordinal"):
            options: dict[str, Any] = process.options | {"ordinal": likelihood == "ordinal"}
            table = remflow.fit_rem(events, actors=range(ACTORS), ncores=1, **options).tidy()
            truth = process.coefficients[-len(table) :]
            tables.append(table.assign(fit=f"{name}, {likelihood}", truth=truth))
    return tables


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--histories", type=positive, default=2000)
    args = parser.parse_args()
    seeds = range(args.histories)
    found = pd.concat(table for seed in seeds for table in intervals(seed) + fading_intervals(seed))
    rows: list[Row] = [
        {
            "fit": own.fit.iloc[0],
            "term": own.term.iloc[0],
            "truth": own.truth.iloc[0],
            "mean": own.estimate.mean(),
            "se": own.std_error.mean(),
            "se over sd": own.std_error.mean() / own.estimate.std(),
            "coverage": own.truth.between(own.conf_low, own.conf_high).mean(),
            "histories": len(own),
        }
        for _, own in found.groupby(["fit", "term"], sort=False)
    ]
    report(args.output, coverage=rows)


if __name__ == "__main__":
    run(main)

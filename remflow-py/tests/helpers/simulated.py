"""Histories whose coefficients may differ by dyad, drawn without remflow."""

import numpy as np
import pandas as pd

import remflow

EFFECTS = "~ inertia(transform='log1p') + reciprocity(transform='log1p')"


def simulated(actors, events, baseline, inertia, reciprocity, seed=0):
    """Each coefficient is a number, or an array that spreads to senders by receivers."""
    rng, counts, time, rows = np.random.default_rng(seed), np.zeros((actors, actors)), 0.0, []
    for _ in range(events):
        logs = np.log1p(counts)
        rates = np.exp(baseline + inertia * logs + reciprocity * logs.T)
        np.fill_diagonal(rates, 0)
        totals = rates.cumsum()
        time += rng.exponential() / totals[-1]
        dyad = divmod(int(totals.searchsorted(rng.random() * totals[-1])), actors)
        counts[dyad] += 1
        rows.append((time, *dyad))
    return pd.DataFrame(rows, columns=["time", "sender", "receiver"])


def statistics_of(events, effects=EFFECTS, **options):
    actors = range(max(events.sender.max(), events.receiver.max()) + 1)
    return remflow.remstats(remflow.remify(events, actors=actors, **options), effects)


def varied_events(actors=7, events=250, seed=0):
    """Senders differ in their rates and in their inertia, and receivers in their rates."""
    rng = np.random.default_rng(seed)
    senders, receivers, slopes = rng.normal(size=(3, actors, 1))
    baseline = -2 + 0.6 * senders + 0.5 * receivers.T
    return simulated(actors, events, baseline, 0.1 + 0.35 * slopes, 0.2, seed)


_SHORT = {"nsim": 150, "burnin": 100}
ESTIMATORS = {
    "posterior": {"approach": "Bayesian", "bayes": {"nsim": 400, "burnin": 200}},
    "lasso": {"penalty": {"nfolds": 3}},
    "shrinkage": {"approach": "Bayesian", "penalty": {}, "bayes": _SHORT},
    "random": {"random": "~ (1 | {group})"},
    "mixture": {"mixture": {"random": "~ (1 | {group})", "nrep": 1}},
}


def options_of(estimator, group="actor1"):
    def filled(value):
        if isinstance(value, dict):
            return {key: filled(item) for key, item in value.items()}
        return value.format(group=group) if isinstance(value, str) else value

    return filled(ESTIMATORS[estimator]) | {"seed": 1}


def classrooms(rooms=(30, 4, 100), events=90, actors=(6, 4, 7)):
    """Independent histories whose rows are mixed, and whose actors share their labels."""
    tables = []
    for seed, room in enumerate(rooms):
        own = simulated(actors[seed % len(actors)], events + seed, -3, 0.3, 0.3, seed)
        lengths = np.random.default_rng(seed).uniform(0.1, 0.9, len(own)) * -own.time.diff(-1)
        tables.append(own.assign(room=room, kind=own.index % 2, end=own.time + lengths))
    return pd.concat(tables).sort_index(kind="stable", ignore_index=False).reset_index(drop=True)

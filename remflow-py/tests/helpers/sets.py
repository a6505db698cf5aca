"""Small histories of sets, and a regression on all their sets."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import remflow

ACTORS = 8
PEOPLE = pd.DataFrame(
    {
        "name": range(1, ACTORS + 1),
        "team": list("abcabcab"),
        "pull": [0.9, -0.6, 0.1, -1.0, 0.5, 0.0, -0.3, 1.2],
    }
)
RECENT = "memory='window', memory_value=6"
ADDITIVE = f"~ subsetRepetition(1, {RECENT})"
JOINT = f"{ADDITIVE} + subsetRepetition(2, transform='log1p', {RECENT})"
WAYS = {
    "polynomial": (ADDITIVE, {}),
    "listed": (JOINT, {}),
    "sampled": (JOINT, {"sampling": True, "samp_num": 15}),
}
EACH_WAY = pytest.mark.parametrize("way", WAYS)
BOTH = pytest.mark.parametrize("directed", [True, False], ids=["messages", "meetings"])


def simulated(directed, count=160, seed=1, formula=JOINT, coef=(0.15, 0.8)):
    pull = "receive('pull')" if directed else "average('pull')"
    options = {"actors": ACTORS, "attr_actors": PEOPLE, "sizes": [1, 2, 2, 3, 5], "seed": seed}
    return remflow.simulate(
        f"{formula} + {pull}", [*coef, 0.6], n_events=count, directed=directed, **options
    )


def statistics(events, way, actors=PEOPLE.name, more="", **of_history):
    history = remflow.remify(
        events, model="hyper", directed="sender" in events, actors=actors, **of_history
    )
    effects, options = WAYS[way]
    stats = remflow.remstats(history, effects + more, attr_actors=PEOPLE, **options)
    assert stats.sums[way] > 0
    return history, stats


def choices(history, stats, level_of=lambda actor: actor - 1, levels=ACTORS):
    """For each event, the statistics and dummies of its rivals less its own, and their weights."""
    events, found = history.events[-len(stats.observed) :], []
    for at, own in enumerate(events.iloc[:, events.columns.isin(["receivers", "members"])].values):
        rows = stats.rows(at)
        sets, values, weights = list(rows.members), rows[stats.names].to_numpy(), rows.weight
        if stats.sums["polynomial"]:
            among = list(map(list, combinations(range(len(rows)), len(own[0]))))
            sets = [[rows.members[k][0] for k in it] for it in among]
            values, weights = np.array([values[it].sum(0) for it in among]), np.ones(len(among))
        dummies = [np.bincount([level_of(it) for it in one], minlength=levels) for one in sets]
        design = np.hstack([values, dummies])
        observed = list(map(set, sets)).index(set(own[0]))
        found.append((design - design[observed], np.log(np.asarray(weights))))
    return found


def derivatives(rows, point):
    value, score, information = 0.0, 0.0, 0.0
    for design, log_weights in rows:
        logs = design @ point + log_weights
        shares = np.exp(logs - logsumexp(logs))
        mean = shares @ design
        value, score = value - logsumexp(logs), score - mean
        information = information + ((design - mean).T * shares) @ (design - mean)
    return value, score, information

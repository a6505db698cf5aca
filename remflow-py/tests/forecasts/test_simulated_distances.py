"""Rates that have no bound around the sender, among more receivers than the envelope has boxes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import remflow

ACTORS, EVENTS, MOVE = 600, 8000, 4000
DISTANCE = "sqrt(difference('x')^2 + difference('y')^2)"


def log_rates(people):
    x, y = people["x"].to_numpy(), people["y"].to_numpy()
    distances = np.hypot(x - x[:, None], y - y[:, None])
    np.fill_diagonal(distances, np.inf)
    return -1.5 * np.log(distances)


@pytest.mark.parametrize("term", [f"log({DISTANCE})", f"log({DISTANCE} + 1e-12)"])
def test_dyads_are_drawn_at_their_rates_before_and_after_a_move(term):
    x, y = np.random.default_rng(1).random((2, ACTORS))
    before = pd.DataFrame({"name": range(ACTORS), "time": 0, "x": x, "y": y})
    # Actor 0 moves next to another, inside that one's box. The two then hold much of the rate.
    order = np.argsort(x)
    first, second = order[300], order[301]
    after = before.copy()
    after.loc[0, ["x", "y"]] = [x[first] + 1e-9, y[first] + 1e-4 * np.sign(y[second] - y[first])]
    people = pd.concat([before, after[:1].assign(time=MOVE)])
    options = {"actors": range(ACTORS), "attr_actors": people, "ordinal": True, "seed": 1}
    events = remflow.simulate(f"~ I({term})", [-1.5], n_events=EVENTS, **options)

    for table, own in [(before, events[: MOVE - 5]), (after, events[MOVE + 5 :])]:
        logs = log_rates(table)
        ordered = np.sort(logs, axis=None)
        shares = np.cumsum(np.exp(ordered)) / np.exp(ordered).sum()
        cuts = np.unique(ordered[np.searchsorted(shares, np.linspace(0.1, 0.9, 9))])
        expected = np.bincount(np.digitize(logs, cuts).ravel(), np.exp(logs).ravel())
        found = np.digitize(logs[own["sender"], own["receiver"]], cuts)
        counts = np.bincount(found, minlength=len(expected))
        assert stats.chisquare(counts, expected / expected.sum() * len(own)).pvalue > 0.001
    assert (own[["sender", "receiver"]] == 0).any(axis=1).mean() > 0.1

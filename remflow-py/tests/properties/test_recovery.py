"""Fits find the coefficients from which a history was simulated."""

import numpy as np
import pandas as pd
import pytest

import remflow

ACTORS, HALF_LIFE = 10, 20.0
AGES = np.linspace(-1, 1, ACTORS)
FORMULA = (
    f"~ inertia(transform='log1p', memory='decay', memory_value={HALF_LIFE})"
    " + reciprocity(scaling='prop') + psABBA() + send('age')"
)
ATTRIBUTES = pd.DataFrame({"name": range(ACTORS), "age": AGES})
TRUTH = np.array([-4.0, 0.6, 1.0, 1.5, -0.5])


@pytest.fixture(scope="module")
def simulated():
    rng = np.random.default_rng(0)
    senders, receivers = np.nonzero(1 - np.eye(ACTORS))
    counts, decayed, latest = np.zeros((3, ACTORS, ACTORS))
    time, events = 0.0, []
    for _ in range(3000):
        received = counts.sum(axis=0)[senders]
        shares = counts[receivers, senders] / np.maximum(received, 1)
        columns = [
            np.ones(len(senders)),
            np.log1p(decayed[senders, receivers]),
            np.where(received > 0, shares, 1 / (ACTORS - 1)),
            latest[receivers, senders],
            AGES[senders],
        ]
        rates = np.exp(TRUTH @ columns)
        wait, row = rng.exponential(1 / rates.sum()), rng.choice(len(rates), p=rates / rates.sum())
        time, dyad = time + wait, (senders[row], receivers[row])
        events.append((time, *dyad))
        decayed *= 2 ** (-wait / HALF_LIFE)
        latest[:] = 0
        for matrix in (counts, decayed, latest):
            matrix[dyad] += 1
    return pd.DataFrame(events, columns=["time", "sender", "receiver"])


@pytest.mark.parametrize("sampling", [{}, {"sampling": True, "samp_num": 45, "seed": 1}])
def test_exact_time(simulated, sampling):
    fit = remflow.fit_rem(simulated, FORMULA, attr_actors=ATTRIBUTES, ordinal=False, **sampling)
    assert fit.converged
    assert fit.se.max() < 0.4
    assert np.abs((fit.coef - TRUTH) / fit.se).max() < 3.5


@pytest.mark.parametrize("sampling", [{}, {"sampling": "uniform", "samp_num": 5, "seed": 1}])
def test_ordinal_time(simulated, sampling):
    """Ranks would change what the half-life means, so the statistics keep the exact clock."""
    timed = remflow.remstats(remflow.remify(simulated), FORMULA, attr_actors=ATTRIBUTES, **sampling)
    history = remflow.remify(simulated, ordinal=True)
    own = remflow.RemStats(history, timed.to_numpy(), timed.names, None, timed.observed_indices)
    fit = remflow.remstimate(history, own)
    assert fit.se.max() < 0.5
    assert np.abs((fit.coef - TRUTH[1:]) / fit.se).max() < 3.5

"""Choices whose effects compare the two actors, against plain sums over all candidates."""

import numpy as np
import pandas as pd
import pytest
from brute_force.likelihoods import log_likelihood
from brute_force.other_models import Design
from brute_force.test_diagnostics_match import check
from helpers.compare import assert_same_likelihood

import remflow

ACTORS, EVENTS = 300, 240

# A sex has several groups of receivers, and a score has more classes than one batch.
MODELS = {
    "few classes": ("same('sex') + difference('age') + inertia():same('sex')", {}),
    "a class for each actor": ("difference('score') + reciprocity()", {}),
    "extreme only with oneself": ("I(1 / (difference('seat') + 1e-14))", {}),
    "the same among few classes": ("I(send('loner') * receive('loner'))", {}),
    "classes that change": ("same('team') + minimum('team')", {}),
    "degrees of both": ("indegreeSender():outdegreeReceiver() + same('sex')", {}),
    "standardised": ("difference('age', scaling='std') + reciprocity(scaling='std')", {}),
    "actors who enter": ("same('sex') + difference('age')", {"presence": "first_event"}),
    "two modes": ("same('sex') + difference('age')", {"two_mode": True}),
}


def choices(name):
    effects, options = MODELS[name]
    random = np.random.default_rng(3)
    senders = random.integers(40, size=EVENTS)
    receivers = 40 + random.geometric(0.03, EVENTS) % (ACTORS - 40)
    pairs = np.c_[senders, receivers]
    if "two_mode" not in options:
        pairs[::3] = pairs[::3, ::-1]
        pairs[9::4] = pairs[6:-3:4, ::-1]
        options = options | ({} if "presence" in options else {"actors": range(ACTORS)})
    times = 1 + np.arange(EVENTS) * 4 // 5
    events = pd.DataFrame({"time": times, "sender": pairs[:, 0], "receiver": pairs[:, 1]})
    people = pd.DataFrame({"name": range(ACTORS), "score": random.normal(size=ACTORS)})
    people = people.assign(
        time=0, seat=people.name, sex=people.name % 2, age=random.integers(20, 25, ACTORS)
    )
    people = people.assign(
        team=people.name % 3, loner=np.where(people.name == 5, 1e7, 0.1 * people.sex)
    )
    movers = people[::7].assign(time=random.integers(1, 190, len(people[::7])), team=3)
    history = remflow.remify(events, model="actor", **options)
    table = pd.concat([people, movers])
    table = table[table.name.astype(str).isin(history.actors.actor.astype(str))]
    # Fixed effects refuse the indegree, and the receivers of a second mode have no outdegree.
    degree = "indegreeReceiver" if "two_mode" in options else "outdegreeReceiver"
    formula = f"~ {degree}(transform='log1p') + inertia() + {effects}"
    return remflow.remstats(history, receiver_effects=formula, attr_actors=table)


@pytest.mark.parametrize("name", MODELS)
def test_the_likelihood_and_the_ranks_are_those_of_all_candidates(name):
    stats = choices(name)
    (part,) = stats._parts.values()
    matrices, observed = [part.matrix(step) for step in range(len(part))], part.observed()
    design = Design(None, matrices, observed, [range(len(x)) for x in matrices], None)
    size = sum(np.abs(x[row]) for x, (row,) in zip(matrices, observed, strict=True)).max()
    for scale in (0, 0.3, -4, 40):
        beta = scale * np.cos(1.0 + np.arange(matrices[0].shape[1]))
        expected = log_likelihood(matrices, observed, beta, exposures=None, ties="breslow")
        for evaluator in ("sweep", "incremental"):
            found = remflow.loglik(stats, beta, evaluator=evaluator)
            assert_same_likelihood(found, expected, observed_size=size, context=evaluator)
        if scale < 10:
            check(stats, design, beta)


@pytest.mark.parametrize("name", ["few classes", "classes that change", "degrees of both"])
def test_fixed_effects_are_those_of_all_candidates(name):
    stats = choices(name)
    fit, by_rows = (
        remflow.remstimate(stats.history, stats, fixed="actor", evaluator=it)
        for it in ("auto", "dense")
    )
    assert fit.converged
    np.testing.assert_allclose(fit.coef, by_rows.coef, atol=1e-6)
    np.testing.assert_allclose(fit.se, by_rows.se, rtol=1e-4)


@pytest.mark.parametrize("name", ["few classes", "classes that change", "actors who enter"])
def test_errors_clustered_by_receiver_are_those_of_all_candidates(name):
    stats = choices(name)
    fit, plain = (remflow.remstimate(stats.history, stats, cluster=it) for it in ("receiver", None))
    (part,), scores = stats._parts.values(), np.zeros((stats.history.N, len(fit.coef)))
    for step, (row,) in enumerate(part.observed()):
        x = part.matrix(step)
        shares = np.exp(x @ fit.coef) / np.exp(x @ fit.coef).sum()
        residuals = (np.arange(len(x)) == row) - shares
        scores[part.row_ids(step)] += residuals[:, None] * (x - shares @ x)
    expected = plain.covariance @ scores.T @ scores @ plain.covariance
    np.testing.assert_allclose(fit.covariance, expected, rtol=1e-7)

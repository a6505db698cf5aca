"""The coordination model equals its definition, and finds what it simulates."""

import numpy as np
import pandas as pd
import pytest
from brute_force.network_twins import BOTH
from brute_force.networks import ACTORS, Instant, Study, coordination, pairs_of

import remflow

pytestmark = pytest.mark.filterwarnings("ignore:.*(sorted by time|later rows of the network)")

SPARSE = {
    "inertia(network='treaties')": BOTH["inertia(network='treaties')"],
    "indegreeReceiver()": lambda t: t.ties().sum(axis=0),
    "otp(network=c('kin', NULL))": lambda t: np.minimum(
        t.ties("kin")[:, :, None], t.ties()[None]
    ).sum(axis=1),
    "receive('age')": lambda t: t.attribute("age"),
}
MODELS = {
    "few cells": {text: SPARSE[text] for text in ("indegreeReceiver()", "receive('age')")},
    "cells": SPARSE,
    "pairs": SPARSE
    | {"difference('age')": lambda t: abs(np.subtract.outer(*[t.attribute("age")] * 2))},
}
STUDIES = [{}, {"on_grid": True}, {"repeats": False}, {"has_stays": True}]


def prepared(model, options, seed=2):
    study = Study(seed, directed=False, **options)
    history = study.history(model="coordination")
    return study, study.stats(history, tie_effects="+".join(MODELS[model]))


@pytest.mark.parametrize("size", [0.3, 4.0])
@pytest.mark.parametrize("options", STUDIES, ids=str)
@pytest.mark.parametrize("model", MODELS)
def test_value_score_and_information(model, options, size):
    study, stats = prepared(model, options)
    beta = np.random.default_rng(1).uniform(-size, size, len(stats.names))
    value, score, information = 0, 0, 0
    for now, pair in zip(study.events.time, pairs_of(study.events, False), strict=True):
        p, y = coordination(Instant(study, now), MODELS[model].values(), beta)
        y = y - np.einsum("ij,ijk->k", p, y)
        value, score = value + np.log(p[pair]), score + y[pair]
        information = information + np.einsum("ij,ijk,ijl->kl", p, y, y)
    for evaluator in ("auto", "dense"):
        found = remflow.loglik(stats, beta, evaluator=evaluator)
        assert found.value == pytest.approx(value, rel=1e-10)
        np.testing.assert_allclose(found.gradient, score, rtol=1e-7, atol=1e-8)
        np.testing.assert_allclose(found.information, information, rtol=1e-7, atol=1e-6)


@pytest.mark.parametrize("options", STUDIES, ids=str)
@pytest.mark.parametrize("model", ["few cells", "pairs"])
def test_diagnostics_and_prediction(model, options):
    study, stats = prepared(model, options, seed=3)
    fit = remflow.remstimate(stats.history, stats, max_iterations=200)

    def probabilities(now, beta=fit.coef):
        return coordination(Instant(study, now), MODELS[model].values(), beta)[0]

    events = list(zip(study.events.time, pairs_of(study.events, False), strict=True))
    expected = [probabilities(now)[pair] for now, pair in events]
    np.testing.assert_allclose(remflow.diagnostics(fit).observed_probabilities, expected, 1e-7)
    null = sum(np.log(probabilities(now, 0 * fit.coef)[pair]) for now, pair in events)
    assert fit.null_deviance == pytest.approx(-2 * null)
    table, found = fit.predict(at=study.times[-1] + 1, top_k=100), np.zeros((6, 6))
    rows, columns = ([*map(ACTORS.index, table[side])] for side in ("sender", "receiver"))
    found[rows, columns] = table.probability
    np.testing.assert_allclose(found, probabilities(study.times[-1] + 1), atol=1e-9)


def test_later_events_are_scored_as_the_likelihood_scores_them():
    effects, options = "~ inertia + otp", {"model": "coordination", "directed": False}
    events = remflow.simulate(effects, [0.1, -0.1], actors=8, n_events=100, seed=1, **options)
    fit = remflow.fit_rem(events[:80], effects, **options)
    history = remflow.remify(events, **options)
    expected = remflow.loglik(remflow.remstats(history, effects, first=81), fit.coef).value
    assert fit.score(events[80:]).log_prob.sum() == pytest.approx(expected)
    held_out = remflow.evaluate(history, effects, holdout=0.2)
    assert held_out.log_score[0] == pytest.approx(expected / 20)


def test_a_refit_recovers_what_was_simulated():
    people = pd.DataFrame({"name": range(1, 26), "age": np.linspace(-1, 1, 25)})
    effects = "~ inertia(transform='binary') + indegreeReceiver(transform='log1p') + receive('age')"
    options = {"directed": False, "model": "coordination", "attr_actors": people}
    truth, z = np.array([0.6, 0.3, -0.4]), []
    for seed in range(40):
        events = remflow.simulate(effects, truth, actors=25, n_events=300, seed=seed, **options)
        fit = remflow.fit_rem(events, effects, actors=range(1, 26), first=1, **options)
        z.append((fit.coef - truth) / fit.se)
    assert (np.abs(np.mean(z, axis=0)) < 3.5 / np.sqrt(40)).all()
    assert (np.abs(np.std(z, axis=0) - 1) < 0.35).all()
    assert str(fit).startswith("Coordination model, ordinal time")


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"approach": "Bayesian"}, "an estimator other than maximum likelihood"),
        ({"cluster": "dyad"}, "cluster"),
        ({"backend": "ndarray"}, "backend='ndarray'"),
        ({"ties": "efron"}, "ties='efron'"),
        ({"sampling": True}, "sampling"),
    ],
)
def test_what_it_lacks_is_refused_by_name(options, named):
    with pytest.raises(
        remflow.RemflowError, match=f"{named} does not apply to model='coordination'"
    ):
        remflow.fit_rem(
            Study(1).events, "~ inertia", directed=False, model="coordination", **options
        )

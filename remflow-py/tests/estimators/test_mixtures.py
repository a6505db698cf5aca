"""Mixtures against the stacked table, and against simulated classes."""

import numpy as np
import pandas as pd
import pytest
from brute_force.stacked import Stack, bernoulli_classes
from helpers.simulated import EFFECTS, simulated, statistics_of

import remflow

ACTORS = 12
IS_DYAD = ~np.eye(ACTORS, dtype=bool)
RNG = np.random.default_rng(0)
IS_NEAR = RNG.random((ACTORS, ACTORS)) < 0.5
IS_CLOSE = RNG.random((ACTORS, ACTORS)) < np.where(IS_NEAR, 0.6, 0.1)
EVENTS = simulated(ACTORS, 3000, np.where(IS_CLOSE, -2, -3), np.where(IS_CLOSE, 0.4, -0.1), 0.1)


def test_exact_time_with_a_predictor_of_the_class():
    stats = statistics_of(EVENTS)
    near = remflow.remstats(stats.history, remflow.dyad("near", x=IS_NEAR.astype(float)))
    fit = remflow.dlcrem(stats.history, stats, concomitant=near, tol=1e-12, seed=1)
    stack, predictors = Stack.of(stats), np.column_stack([IS_DYAD[IS_DYAD], IS_NEAR[IS_DYAD]])
    priors = np.exp(predictors @ fit.concomitant_coef.to_numpy())
    priors /= priors.sum(axis=1, keepdims=True)
    terms = [stack.y * eta - stack.exposure * np.exp(eta) for eta in fit.coef.T @ stack.x.T]
    logs = np.log(priors) + np.column_stack([np.bincount(stack.groups["dyad"], it) for it in terms])
    totals = np.logaddexp(*logs.T)
    assert fit.log_likelihood == pytest.approx(totals.sum(), abs=1e-6)
    np.testing.assert_allclose(fit.posterior, np.exp(logs - totals[:, None]), atol=1e-8)
    np.testing.assert_allclose(predictors.T @ (fit.posterior - priors), 0, atol=1e-3)
    assert pytest.approx(2 * 8 - 2 * totals.sum()) == fit.AIC

    assert ((fit.assignments == 2) == IS_CLOSE[IS_DYAD]).mean() > 0.97
    np.testing.assert_allclose(fit.coef, [[-3, -2], [-0.1, 0.4], [0.1, 0.1]], atol=0.2)
    assert fit.concomitant_coef.iloc[1, 1] > 1.5


def test_ordinal_time_is_a_mixture_of_logits():
    stats = statistics_of(EVENTS.head(500), ordinal=True)
    fit = remflow.dlcrem(stats.history, stats, nrep=1, tol=1e-12, maxiter=2000, seed=1)
    logs, scores = bernoulli_classes(Stack.of(stats), fit.coef, fit.intercepts, fit.posterior)
    total = np.logaddexp(*(logs + np.log(fit.prior_probs)).T).sum()
    assert fit.log_likelihood == pytest.approx(total, abs=1e-2)
    np.testing.assert_allclose(scores, 0, atol=1e-2)


def test_ordinal_time_recovers_the_classes_of_senders():
    is_loyal = np.arange(ACTORS)[:, None] < 4
    events = simulated(ACTORS, 2500, np.where(is_loyal, -3.3, -2), np.where(is_loyal, 0.7, -0.4), 0)
    stats = statistics_of(events, ordinal=True)
    fit = remflow.remixture(stats.history, stats, random="~ (1 | actor1)", seed=1)
    assert (fit.assignments == 2).tolist() == is_loyal.ravel().tolist()
    np.testing.assert_allclose(fit.coef, [[-0.4, 0.7], [0, 0]], atol=0.15)
    assert fit.intercepts[1] == pytest.approx(-1.3, abs=0.4)
    x, dyads = stats.stats[-1], stats.history.risksets[-1]
    classes = fit.assignments[dyads.sender].to_numpy() - 1
    rates = np.exp((x @ fit.coef + fit.intercepts)[np.arange(len(x)), classes])
    np.testing.assert_allclose(fit.event_probabilities[-1], rates / rates.sum())


@pytest.mark.filterwarnings("ignore:the fit did not converge", "ignore:class 2 has too few")
def test_ordinal_time_gains_nothing_from_splitting_equal_senders():
    stats = statistics_of(simulated(ACTORS, 1000, -2, 0.3, 0.1), ordinal=True)
    fits = remflow.remixture(stats.history, stats, random="~ (1 | actor1)", k=[1, 2], seed=1)
    assert remflow.bic_table(fits)[0]["k"] == 1


def test_bic_finds_two_classes_and_one_class_is_the_plain_fit():
    stats = statistics_of(EVENTS, EFFECTS)
    fits = remflow.dlcrem(stats.history, stats, k=[1, 2], seed=1)
    assert pd.DataFrame(remflow.bic_table(fits)).k.tolist() == [2, 1]
    plain = remflow.remstimate(stats.history, stats)
    np.testing.assert_allclose(fits["k1"].coef[:, 0], plain.coef, rtol=1e-7)
    one, other = remflow.bic_table(fits["k1"], plain)
    assert one["BIC"] == pytest.approx(other["BIC"])

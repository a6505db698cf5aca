"""Every estimator, residual and forecast rests on the likelihood in continuous time."""

import functools
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from brute_force.continuous import log_likelihood, tables_of
from brute_force.design import term
from brute_force.stacked import Stack, laplace
from helpers.studies import MODELS, grid_option, random_study, statistics_of

import remflow

pytestmark = pytest.mark.filterwarnings("ignore::remflow.RemflowWarning")

FADING = term("inertia", transform="log1p", memory="decay", memory_value=2.7)
OF_DYADS = [FADING, term("recencyContinue"), term("totaldegreeDyad", transform="log1p")], ()
OF_SENDERS = [term("recencySendSender"), term("totaldegreeSender", transform="log1p")], ()
FIXED_MODELS = {
    "actor": {"sender": OF_SENDERS, "receiver": (OF_DYADS[0][:2], ())},
    "duration": {"start": OF_DYADS, "end": ([term("recencyContinue")], ())},
}
BOTH_TIMINGS = pytest.mark.parametrize("timing", ["exact", "rounded"])


@functools.cache
def fitted(model, timing):
    """A model that has a maximum, with a window, stays, pauses and an end."""
    studies = (random_study(model, timing, seed, events=70) for seed in range(1000))
    study = next(
        it
        for it in studies
        if isinstance(it.history.presence, list) and it.pauses and (it.end or 0) > it.times[-1]
    )
    models = FIXED_MODELS.get(model, {"tie": OF_DYADS})
    study = replace(study, models=models, memory=("window", 2.0), first=2)
    stats = statistics_of(study)
    return study, stats, tables_of(study, order=10), remflow.remstimate(stats.history, stats)


def refitted(timing, model="directed", **options):
    _, stats, (table,), _ = fitted(model, timing)
    return table, remflow.remstimate(stats.history, stats, **options)


def summed(values, groups):
    """Levels x columns."""
    codes = np.unique(groups, return_inverse=True)[1]
    return np.column_stack([np.bincount(codes, it) for it in np.atleast_2d(values.T)])


def points_of(table):
    """The time from the last event to the end counts with the last time point."""
    return np.minimum(table.point, table.point[table.is_at_event].max())


@BOTH_TIMINGS
@pytest.mark.parametrize("model", MODELS)
def test_the_estimate_is_the_maximum(model, timing):
    *_, tables, fit = fitted(model, timing)
    value, score, information = log_likelihood(tables, fit.coef)
    errors = np.sqrt(np.diag(np.linalg.inv(information)))
    assert fit.log_likelihood == pytest.approx(value, rel=1e-8)
    assert (abs(np.linalg.solve(information, score)) < 1e-3 * errors).all()
    np.testing.assert_allclose(fit.se, errors, rtol=1e-5)


@BOTH_TIMINGS
@pytest.mark.parametrize("model", ["directed", "duration"])
def test_a_poisson_model_of_the_long_form_gives_the_fit(model, timing):
    _, stats, _, fit = fitted(model, timing)
    frame = remflow.stack_stats(stats).remstats_stack
    x, beta = frame[stats.names].to_numpy(), np.zeros(len(stats.names))
    for _ in range(30):
        mu = np.exp(x @ beta + frame.log_interevent.to_numpy())
        beta += np.linalg.solve(x.T * mu @ x, (frame.obs.to_numpy() - mu) @ x)
    assert (abs(beta - fit.coef) < 1e-3 * fit.se).all()


@BOTH_TIMINGS
@pytest.mark.parametrize("model", ["directed", "duration"])
def test_criteria_count_time_points_and_the_null_model_has_the_same_exposure(model, timing):
    study, _, (table,), fit = fitted(model, timing)
    count = len(study.times) - 1
    assert pytest.approx(len(fit.coef) * math.log(count) - 2 * fit.log_likelihood) == fit.BIC
    own = [table.x[:, k] == 1 for k in table.baselines]
    totals = [(table.events[it].sum(), table.exposure[it].sum()) for it in own]
    null = sum(n * math.log(n / exposure) - n for n, exposure in totals)
    assert fit.null_deviance == pytest.approx(-2 * null, rel=1e-8)


def integrals_and_residuals(model, timing):
    study, _, (table, *_), fit = fitted(model, timing)
    found, beta = remflow.diagnostics(fit), np.asarray(fit.coef)[: table.x.shape[1]]
    found = found.sender_model if model == "actor" else found
    rates, points = table.rates(beta), slice(1, len(study.times))
    integrals = np.bincount(table.point, table.exposure * rates)[points]
    last_steps = study.step * np.bincount(table.point, table.is_at_event * rates)[points]
    return integrals, last_steps, np.asarray(found.waiting_residuals)


@pytest.mark.parametrize("model", MODELS)
def test_waiting_residuals_are_the_integrals(model):
    integrals, _, residuals = integrals_and_residuals(model, "exact")
    np.testing.assert_allclose(residuals, integrals, rtol=1e-7)


@pytest.mark.parametrize("model", MODELS)
def test_with_rounded_times_they_end_within_the_last_step(model):
    integrals, last_steps, residuals = integrals_and_residuals(model, "rounded")
    left_out = (integrals - residuals) / last_steps
    assert ((left_out > -1e-7) & (left_out < 1 + 1e-7)).all()
    assert left_out.std() > 0.15
    assert list(integrals_and_residuals(model, "rounded")[2]) == list(residuals)


@BOTH_TIMINGS
@pytest.mark.parametrize("model", MODELS[:4])
def test_diagnostics_describe_the_events_at_their_own_times(model, timing):
    _, _, (table,), fit = fitted(model, timing)
    rates = table.rates(fit.coef) * table.is_at_event
    shares = rates / np.maximum(np.bincount(table.point, rates)[table.point], 1e-300)
    found = remflow.diagnostics(fit).observed_probabilities
    np.testing.assert_allclose(np.sort(found), np.sort(shares.repeat(table.events)), rtol=1e-9)


@BOTH_TIMINGS
def test_the_posterior_and_its_waic(timing):
    table, fit = refitted(timing, approach="Bayesian", nsim=30, burnin=30, seed=1, WAIC=True)
    draws = np.asarray(fit.draws)
    terms = summed(np.column_stack([table.terms(it) for it in draws]), points_of(table))
    minus_logs = (draws[:, 1:] ** 2).sum(axis=1) / 200 - terms.sum(axis=0)
    assert np.ptp(minus_logs) > 1
    assert np.ptp(np.ravel(fit.log_posterior) - minus_logs) < 1e-6
    densities = np.log(np.exp(terms).mean(axis=1)) - terms.var(axis=1, ddof=1)
    assert pytest.approx(-2 * densities.sum(), rel=1e-7) == fit.WAIC


@BOTH_TIMINGS
@pytest.mark.parametrize("alpha", [1, 0.4])
def test_the_elastic_net(alpha, timing):
    weight = 0.002
    table, fit = refitted(timing, penalty={"alpha": alpha, "lambda": weight})
    beta, x = np.asarray(fit.coef), table.x[table.is_at_event]
    pull = table.likelihood(beta).gradient / len(x)
    absolute, squared = weight * alpha * x.std(axis=0), weight * (1 - alpha) * x.var(axis=0)
    is_kept = beta != 0
    assert is_kept[1:].any()
    expected = absolute * np.sign(beta) + squared * beta
    np.testing.assert_allclose(pull[is_kept], expected[is_kept], atol=1e-4 * weight)
    assert (abs(pull) <= absolute)[~is_kept].all()


@pytest.mark.parametrize(("model", "timing"), [("typed", "exact"), ("directed", "rounded")])
def test_random_effects(model, timing):
    """In these studies the dyads differ, so the variance is not 0."""
    table, fit = refitted(timing, model, random="~ (1 | dyad)")
    dyads = np.char.add(table.sender, table.receiver)
    stack = Stack(table.x, table.events, table.point, table.exposure, {"dyad": dyads})
    root = np.sqrt(np.asarray(fit.random_covariance))
    value, modes = laplace(stack, np.asarray(fit.coef), [("dyad", [0], root)])
    assert root.item() > 0.1
    assert fit.log_likelihood == pytest.approx(value, rel=1e-7)
    (found,) = fit.random_effects.values()
    np.testing.assert_allclose(*(np.sort(it[abs(it) > 1e-9]) for it in (found, modes)), atol=1e-5)


@BOTH_TIMINGS
def test_a_mixture(timing):
    table, fit = refitted(timing, mixture={"k": 2, "random": "~ (1 | actor1)", "nrep": 1}, seed=1)
    terms = np.column_stack([table.terms(it) for it in np.asarray(fit.coef).T])
    value = np.logaddexp(*(summed(terms, table.sender) + np.log(fit.prior_probs)).T).sum()
    assert fit.log_likelihood == pytest.approx(value, rel=1e-7)
    assert pytest.approx(9 * math.log(table.is_at_event.sum()) - 2 * value) == fit.BIC


@BOTH_TIMINGS
@pytest.mark.parametrize("cluster", ["time", "sender", "dyad"])
def test_clustered_errors(cluster, timing):
    table, fit = refitted(timing, cluster=cluster)
    groups = {"time": points_of(table), "sender": table.sender}
    groups["dyad"] = np.char.add(table.sender, table.receiver)
    residuals = table.events - table.exposure * table.rates(fit.coef)
    scores = summed(table.x * residuals[:, None], groups[cluster])
    inverse = np.linalg.inv(table.likelihood(fit.coef).information)
    np.testing.assert_allclose(fit.covariance, inverse @ scores.T @ scores @ inverse, rtol=1e-5)


@BOTH_TIMINGS
def test_moving_windows(timing):
    _, stats, (table,), _ = fitted("directed", timing)
    found = remflow.remwindow(stats.history, stats, window_width=len(stats.stats) // 2)
    assert len(found.fits) >= 2
    for window, fit in zip(found.windows.itertuples(), found.fits, strict=True):
        is_inside = (window.start_event <= points_of(table)) & (
            points_of(table) <= window.end_event
        )
        own = replace(table, events=table.events * is_inside, exposure=table.exposure * is_inside)
        assert fit.log_likelihood == pytest.approx(own.likelihood(fit.coef).value, rel=1e-8)
        assert (abs(own.maximum(fit.coef) - fit.coef) < 1e-3 * fit.se).all()


@pytest.mark.parametrize("step", [0, 0.5])
def test_an_estimated_half_life_is_the_top_of_the_profile(step):
    study = random_study("directed", "exact", 0)
    effect = "inertia(transform='log1p', memory='decay', memory_value=3)"
    frame = remflow.simulate(effect, [-4, 2.5], actors=study.history.actors, n_events=80, seed=1)
    times = np.ceil(frame.time / step) * step if step else frame.time
    events = [
        study.history.events[0]._replace(time=time, sender=i, receiver=j, weight=1.0)
        for time, i, j in zip(times, frame.sender, frame.receiver, strict=True)
    ]
    history = replace(study.history, events=events, presence=None, riskset="full")
    study = type(study)(history, {"tie": ([term("inertia", transform="log1p")], ())}, step=step)
    stats = statistics_of(replace(study, memory=("decay", "estimate")))
    fit = remflow.remstimate(stats.history, stats)
    half_life, profile = fit.half_lives.estimate[0], []
    for factor in (0.98, 1, 1.02):
        (table,) = tables_of(replace(study, memory=("decay", factor * half_life)), order=8)
        profile.append(table.likelihood(table.maximum(fit.coef)).value)
    assert fit.log_likelihood == pytest.approx(profile[1], rel=1e-8)
    assert np.argmax(profile) == 1


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("timing", "ordinal"), [("exact", False), ("rounded", False), ("night", False), ("exact", True)]
)
@pytest.mark.parametrize("model", MODELS[:4])
def test_scores_and_predictions(model, timing, ordinal, seed):
    study = random_study(model, timing, f"forecast {seed}", ordinal=ordinal, events=30)
    ((terms, products),) = study.models.values()
    # Later values of `event` are unknown.
    terms = [term("psABAB", name="again") if it.effect == "event" else it for it in terms]
    history = replace(study.history, riskset="full")
    study = replace(study, history=history, models={"tie": (terms, products)})
    study = replace(study, first=2, last=None, end=None)
    point = 2 * len(study.times) // 3
    earlier = [it for it in history.events if it.time < study.times[point]]
    later = pd.DataFrame(history.events[len(earlier) :])
    known = replace(study, history=replace(history, events=earlier))
    stats = statistics_of(known, of_history=grid_option(known, timing))
    penalty = {"alpha": 0, "lambda": 0.01, "penalized": stats.names[not ordinal :]}
    fit, (table,) = remflow.remstimate(stats.history, stats, penalty=penalty), tables_of(study, 2)

    rates = [
        table.rates(fit.coef)[table.is_at_event & (table.point == m)]
        for m in range(point, len(study.times))
    ]
    counts = [
        table.events[table.is_at_event & (table.point == m)] for m in range(point, len(study.times))
    ]
    logs = [np.log(own / own.sum()).repeat(n) for own, n in zip(rates, counts, strict=True)]
    found = fit.score(later).log_prob.dropna()
    np.testing.assert_allclose(np.sort(found), np.sort(np.concatenate(logs)), atol=1e-9)

    now = study.times[-1]
    found = fit.predict(later[later.time < now], top_k=None, at=now)
    is_last = table.is_at_event & (table.point == len(study.times) - 1)
    expected = sorted(zip(table.sender[is_last], table.receiver[is_last], rates[-1], strict=True))
    found = found.sort_values(["sender", "receiver", "probability"])
    assert [it[:2] for it in expected] == list(zip(found.sender, found.receiver, strict=True))
    expected = np.array([it[2] for it in expected])
    np.testing.assert_allclose(found.probability, expected / expected.sum(), rtol=1e-9)
    if not ordinal:
        np.testing.assert_allclose(found.rate, expected, rtol=1e-9)

"""Diagnostics equal those that plain loops over the matrices give."""

import random

import numpy as np
import pandas as pd
import pytest
from brute_force.design import dense_design, term
from brute_force.histories import KINDS, history_of_kind, random_history
from brute_force.other_models import Design
from helpers.events import hub_events
from helpers.models import statistics
from helpers.other_models import (
    ACTOR_KINDS,
    coefficients_for,
    durations,
    random_actor_part,
    random_durations,
)
from helpers.terms import random_model

import remflow
from remflow import _native

CLOSE = {"rtol": 1e-8, "atol": 1e-10}


def standing(eta, row, among):
    """The rank, probability and cumulative probability of `row`, and the number of rows."""
    p, gaps = np.exp(eta - eta[among].max()), eta[among] - eta[row]
    p /= p[among].sum()
    greater, equal = gaps > 1e-11, np.abs(gaps) <= 1e-11
    rank = greater.sum() + (equal.sum() + 1) / 2
    return rank, p[row], p[row] + p[among][greater].sum(), among.sum()


def assert_standings(found, design, beta, key=lambda _: 0):
    expected = [
        standing(x @ beta, row, np.array([key(it) == key(labels[row]) for it in labels]))
        for x, rows, labels in zip(design.matrices, design.observed, design.labels, strict=True)
        for row in rows
    ]
    actual = [found["rank"], np.exp(found["log_probability"]), found["cum_prob"], found["rows"]]
    np.testing.assert_allclose(np.transpose(actual), expected, **CLOSE)


def check(stats, design, beta=None):
    """At any coefficients, since a random model need not have a maximum."""
    beta = coefficients_for(design) if beta is None else np.array(beta)
    (part,) = stats._parts.values()
    found = _native.diagnose(part, beta.tolist(), None)
    assert_standings(found["standings"], design, beta)
    means, tops = [], []
    for x, rows in zip(design.matrices, design.observed, strict=True):
        eta = x @ beta
        if rows:
            p = np.exp(eta - eta.max())
            means += [p @ x / p.sum()] * len(rows)
        tops.append(np.argmax(eta >= eta.max() - 1e-11) if len(x) else -1)
    np.testing.assert_allclose(found["expected"], means, rtol=1e-8, atol=1e-9)
    assert list(found["predicted"]) == tops
    if design.waiting_times is not None:
        totals = [np.exp(x @ beta).sum() for x in design.matrices]
        np.testing.assert_allclose(
            found["waiting_residuals"], np.multiply(totals, design.waiting_times), **CLOSE
        )
    if stats.history.duration:
        assert_standings(found["within_process"], design, beta, lambda label: label[0])
    if stats.history.duration and stats.history.extend_riskset_by_type:
        assert_standings(found["within_type"], design, beta, lambda label: label[1].type)
        assert_standings(found["within_both"], design, beta, lambda it: (it[0], it[1].type))


def of_ties(history, *model):
    names, x = dense_design(history, *model)
    waiting_times = None if history.ordinal else history.waiting_times
    design = Design(names, list(x), history.observed, [history.rows] * len(x), waiting_times)
    return statistics(history, *model), design


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_random_tie_models(kind, seed):
    history = history_of_kind(kind, seed)
    check(*of_ties(history, *random_model(random.Random(f"{kind} {seed}"), history, 3)))


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("size", [0, 1, 12])
def test_rows_that_are_counted_in_bulk(size, directed):
    history = random_history(
        1, actors=20, idle=3, events=50, most_tied=2, directed=directed, ordinal=True
    )
    effects = ["outdegreeSender", "indegreeReceiver"] if directed else ["totaldegreeDyad", "psABAY"]
    stats, design = of_ties(history, [term(name) for name in (*effects, "inertia")])
    assert remflow.plan(stats, backend="cpu").cells < len(history.rows) / 2
    for beta in ([0.31, 0.17, 0.73], [1, 1, -3]):
        check(stats, design, size * np.array(beta))


@pytest.mark.parametrize("kind", ACTOR_KINDS)
@pytest.mark.parametrize("part", ["sender", "receiver"])
def test_random_actor_models(part, kind):
    check(*random_actor_part(part, kind, 5))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", KINDS)
def test_random_duration_models(kind, seed):
    check(*random_durations(kind, seed))


@pytest.mark.parametrize("riskset", ["full", "active"])
def test_the_tables_of_a_duration_model(riskset):
    history = random_history(4, actors=9, events=60, types=2, extended=True, riskset=riskset)
    model = ([term("inertia", transform="log1p")], ())
    stats, design = durations(history, [model, model])
    fit = remflow.remstimate(stats.history, stats)
    check(stats, design, fit.coef)
    found, stack = remflow.diagnostics(fit), stats.stacked.remstats_stack
    mu = np.exp(stack[fit.names] @ fit.coef + stack.log_interevent)
    np.testing.assert_allclose(fit.fitted_values, mu, **CLOSE)
    np.testing.assert_allclose(found.pearson_residuals, (stack.obs - mu) / np.sqrt(mu), **CLOSE)
    squares = np.where(stack.obs, 2 * (mu - 1 - np.log(mu)), 2 * mu)
    np.testing.assert_allclose(
        found.deviance_residuals, np.sign(stack.obs - mu) * np.sqrt(squares), **CLOSE
    )
    mail = stack[(stack.process == "end") & (stack.type == "mail")].assign(mu=mu)
    groups = mail.groupby("time_index").mu
    mail = mail.assign(p=mail.mu / groups.transform("sum"))[groups.transform("size") > 1].query(
        "obs > 0"
    )
    table = found.recall_end_by_type["mail"]["per_event"]
    assert list(table.time) == list(mail.time_index)
    np.testing.assert_allclose(table.obs_prob, mail.p, **CLOSE)


def test_scaled_residuals_surprises_and_offenders():
    history = remflow.remify(hub_events()[:300])
    stats = remflow.remstats(
        history, "~ inertia(transform='log1p') + outdegreeSender(transform='log1p')"
    )
    fit = remflow.remstimate(history, stats)
    found = remflow.diagnostics(fit, history, stats, top_pct=0.3, surprise_threshold=0.6)
    rows_and_rates = list(zip((x[:, 1:] for x in stats.stats), found.rates, strict=True))
    covariances = np.array([np.cov(x.T, aweights=p, bias=True) for x, p in rows_and_rates])
    residuals = np.array(
        [x[row] - p @ x for (x, p), row in zip(rows_and_rates, stats.observed_indices, strict=True)]
    )
    bins = ((np.arange(299) + 0.5) / 299 * 100).astype(int)
    for event in (5, 100, 298):
        kernel = np.exp(-(((bins - bins[event]) / 5) ** 2) / 2)
        inverse = np.linalg.inv(np.average(covariances, axis=0, weights=kernel))
        rows = found.effect_processes.query(f"event == {event + 1}")
        np.testing.assert_allclose(rows.scaled_residual, [0, *inverse @ residuals[event]], **CLOSE)
        np.testing.assert_allclose(rows.weight, [0, *1 / np.diag(inverse)], **CLOSE)
        local = fit.coef[1:] + inverse @ np.average(residuals, axis=0, weights=kernel)
        curves = found.effects_over_time.estimate.to_numpy().reshape(100, 2)
        np.testing.assert_allclose(curves[bins[event]], local, **CLOSE)
    relative = (found.ranks - 1) / (history.D - 1)
    assert found.summary()["top_pct_prop"] == np.mean(relative <= 0.3)
    assert list(found.surprises.rel_rank) == sorted(relative[relative >= 0.4], reverse=True)
    dyads = history.events[1:].apply(lambda row: f"{row.sender} -> {row.receiver}", axis=1)
    counts = pd.Series(relative >= 0.4).groupby(dyads.to_numpy()).sum()
    assert found.surprise_offenders.set_index("id").n_surprises.to_dict() == counts.to_dict()
    assert found.surprise_offenders.n_surprises.is_monotonic_decreasing


def test_no_bit_depends_on_the_threads():
    fit = remflow.fit_rem(hub_events(), "~ inertia() + indegreeReceiver()")
    one, three = (remflow.diagnostics(fit, ncores=ncores) for ncores in (1, 3))
    assert one.effect_processes.equals(three.effect_processes)
    assert one.recall["per_event"].equals(three.recall["per_event"])

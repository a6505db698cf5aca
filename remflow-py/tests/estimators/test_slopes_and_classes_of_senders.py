"""Coefficients that differ by the sender of a set, against a regression on all sets."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers.messages import refused
from helpers.sets import ACTORS, EACH_WAY, PEOPLE, choices, derivatives, simulated, statistics
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import remflow

PULL = " + receive('pull')"
KINDS = PEOPLE.assign(kind=[1, -1, 1, 1, -1, 1, -1, 1], slope=np.linspace(-1.2, 1.4, ACTORS))


def with_slopes(column, count, seed=3):
    """Each sender's coefficient of `pull` is its value in `column`."""
    repetition = "subsetRepetition(1, memory='window', memory_value=6)"
    effects = f"~ {repetition} + I(send('{column}') * receive('pull'))"
    options = {"actors": ACTORS, "attr_actors": KINDS, "sizes": [1, 2, 2, 3], "seed": seed}
    return remflow.simulate(effects, [0.15, 1.0], n_events=count, directed=True, **options)


def by_sender(history, stats):
    count, senders = len(stats.names), history.events.sender[-len(stats.observed) :]
    rows = [(design[:, :count], weights) for design, weights in choices(history, stats)]
    return [
        [it for it, own in zip(rows, senders, strict=True) if own == actor] for actor in PEOPLE.name
    ]


def laplace(levels, beta, loadings):
    total, modes = 0.0, []
    for rows in levels:
        u = np.zeros(loadings.shape[1])
        for _ in range(8):
            value, score, information = derivatives(rows, beta + loadings @ u)
            curvature = np.eye(len(u)) + loadings.T @ information @ loadings
            u = u + np.linalg.solve(curvature, score @ loadings - u)
        total += value - (u @ u + np.linalg.slogdet(curvature)[1]) / 2
        modes.append(loadings @ u)
    return total, np.array(modes)


@EACH_WAY
def test_a_random_slope_maximises_the_laplace_approximation(way):
    history, stats = statistics(with_slopes("slope", 90), way, more=PULL)
    fit = remflow.remstimate(history, stats, random="~ (0 + receive_pull | sender)")
    levels, key, last = (
        by_sender(history, stats),
        "sender::receive_pull",
        np.eye(len(fit.coef))[:, -1:],
    )
    found = np.r_[fit.coef, np.sqrt(fit.variance_components[key])]

    def at(*moves):
        point = found + 2e-3 * sum(moves, np.zeros(len(found)))
        return laplace(levels, point[:-1], point[-1] * last)[0]

    assert fit.converged
    assert fit.log_likelihood == pytest.approx(at(), abs=1e-7)
    assert_allclose(
        fit.random_effects[key], laplace(levels, fit.coef, found[-1] * last)[1][:, -1], atol=1e-6
    )
    units = np.eye(len(found))
    assert max(abs(at(it) - at(-it)) for it in units) < 1e-5
    if way == "polynomial":
        second = [[at(a, b) - at(a, -b) - at(-a, b) + at(-a, -b) for a in units] for b in units]
        covariance = np.linalg.inv(np.array(second) / -(4e-3**2))
        assert_allclose(fit.se, np.sqrt(np.diag(covariance))[:-1], rtol=2e-3)


def test_correlated_slopes_maximise_it_too():
    history, stats = statistics(with_slopes("slope", 150, seed=5), "polynomial", more=PULL)
    random = f"~ (0 + {' + '.join(stats.names)} | sender)"
    fit = remflow.remstimate(history, stats, random=random)
    values, vectors = np.linalg.eigh(fit.random_covariance)
    found = np.r_[fit.coef, (vectors * np.sqrt(values.clip(0))).ravel()]
    levels = by_sender(history, stats)

    def at(point):
        return laplace(levels, point[:2], point[2:].reshape(2, 2))[0]

    assert fit.log_likelihood == pytest.approx(at(found), abs=1e-6)
    assert max(abs(at(found + it) - at(found - it)) for it in 1e-3 * np.eye(6)) < 1e-5


def test_slopes_are_found_where_they_were_simulated_and_not_in_noise():
    formula, key = "~ (0 + receive_pull | sender)", "sender::receive_pull"
    fit = remflow.remstimate(
        *statistics(with_slopes("slope", 2500), "polynomial", more=PULL), random=formula
    )
    assert_allclose(fit.coef[-1] + fit.random_effects[key], KINDS.slope, atol=0.25)
    alike = statistics(simulated(True, 2500, coef=(0.15, 0)), "polynomial", more=PULL)
    assert remflow.remstimate(*alike, random=formula).variance_components[key] < 0.01


@EACH_WAY
def test_a_mixture_maximises_the_likelihood_of_the_senders(way):
    history, stats = statistics(with_slopes("kind", 200), way, more=PULL)
    fit = remflow.remixture(history, stats, random="~ (1 | sender)", seed=1, tol=1e-12)
    sums = [[derivatives(rows, beta) for beta in fit.coef.T] for rows in by_sender(history, stats)]
    logs = np.array([[it[0] for it in own] for own in sums]) + np.log(fit.prior_probs)
    posterior = np.exp(logs - logsumexp(logs, axis=1, keepdims=True))
    assert fit.log_likelihood == pytest.approx(logsumexp(logs, axis=1).sum(), abs=1e-6)
    assert_allclose(fit.posterior, posterior, atol=1e-6)
    scores = np.einsum("lc,lck->ck", posterior, [[it[1] for it in own] for own in sums])
    assert np.abs(scores).max() < 1e-4
    assert fit.assignments.tolist() == [1 if it > 0 else 2 for it in KINDS.kind]
    assert fit.intercepts is None
    assert (
        pytest.approx(np.log(len(stats.observed)) * (fit.coef.size + 1) - 2 * fit.log_likelihood)
        == fit.BIC
    )


def test_one_class_is_the_plain_fit_and_is_preferred_in_noise():
    history, stats = statistics(simulated(True, 400), "listed", more=" + offset(receive('pull'))")
    fits, plain = (
        remflow.remixture(history, stats, random="~ (1 | sender)", k=[1, 2], seed=1),
        remflow.remstimate(history, stats),
    )
    assert_allclose(fits["k1"].coef[:, 0], plain.coef, rtol=1e-6)
    assert fits["k1"].log_likelihood == pytest.approx(plain.log_likelihood)
    assert fits["k1"].BIC < fits["k2"].BIC


def own_coefficients(fit):
    """Levels by statistics."""
    if hasattr(fit, "assignments"):
        return fit.coef.T[fit.assignments - 1]
    (modes,) = fit.random_effects.values()
    return fit.coef + np.outer(modes, np.eye(len(fit.coef))[-1])


@pytest.mark.parametrize("way", ["polynomial", "listed"])
@pytest.mark.parametrize(
    "options",
    [
        {"random": "~ (0 + receive_pull | sender)"},
        {"mixture": {"random": "~ (1 | sender)"}, "seed": 1},
    ],
    ids=["slopes", "classes"],
)
def test_diagnostics_and_forecasts_take_each_senders_coefficients(way, options):
    events = with_slopes("kind", 160)
    fit = remflow.remstimate(*statistics(events[:150], way, more=PULL), **options)
    fit = pickle.loads(pickle.dumps(fit))
    own, rows = own_coefficients(fit), choices(*statistics(events, way, more=PULL))
    wanted = [
        -logsumexp(design[:, : own.shape[1]] @ own[sender - 1])
        for (design, _), sender in zip(rows, events.sender[-len(rows) :], strict=True)
    ]
    assert_allclose(np.log(remflow.diagnostics(fit).observed_probabilities), wanted[:-10])
    assert_allclose(fit.score(events[150:]).log_prob, wanted[-10:])


@pytest.mark.parametrize("directed", [True, False], ids=["messages", "meetings"])
def test_sequences_of_sets_have_slopes_and_classes(directed):
    sizes = [-0.6, -0.5, 0.5, 0.7, 0.6]
    parts = [
        simulated(directed, 100, seed, coef=(it, 0)).assign(team=seed)
        for seed, it in enumerate(sizes)
    ]
    history, stats = statistics(pd.concat(parts), "polynomial", sequence="team")
    levels = [
        [(it[0][:, :1], it[1]) for it in choices(*statistics(own, "polynomial"))] for own in parts
    ]
    slopes = remflow.remstimate(history, stats, random=f"~ (0 + {stats.names[0]} | sequence)")
    expected, _ = laplace(levels, slopes.coef, np.sqrt(slopes.random_covariance.to_numpy()))
    assert slopes.log_likelihood == pytest.approx(expected, abs=1e-7)
    classes = remflow.remixture(history, stats, random="~ (1 | sequence)", seed=1)
    assert classes.assignments.tolist() == [2, 2, 1, 1, 1]
    for fit in (slopes, classes):
        value = sum(derivatives(*it)[0] for it in zip(levels, own_coefficients(fit), strict=True))
        assert np.log(remflow.diagnostics(fit).observed_probabilities).sum() == pytest.approx(value)


def test_senders_with_one_attribute_share_their_slope():
    history = remflow.remify(with_slopes("kind", 300), model="hyper")
    stats = remflow.remstats(history, "~ receive('pull')", attr_actors=KINDS)
    fit = remflow.remstimate(history, stats, random="~ (0 + receive_pull | sender.kind)")
    (modes,) = fit.random_effects.values()
    assert_allclose(fit.coef + modes, modes.index.astype(float), atol=0.35)


@pytest.mark.parametrize(
    ("directed", "options", "words"),
    [
        (True, {"random": "~ (same_team | sender)"}, ["cancels", "0 + x | sender"]),
        (True, {"random": "~ (1 | actor) + (0 + same_team | sender)"}, ["either", "slopes"]),
        (True, {"random": "~ (1 | actor:sender)"}, ["either role"]),
        (
            True,
            {"mixture": {"random": "~ (1 | sender)", "concomitant": "~ same_team"}},
            ["concomitant"],
        ),
        (False, {"random": "~ (0 + same_team | sender)"}, ["sets", "message"]),
    ],
)
def test_what_does_not_apply_is_refused(directed, options, words):
    with refused(*words):
        remflow.remstimate(
            *statistics(simulated(directed, 60), "listed", more=" + same('team')"), **options
        )

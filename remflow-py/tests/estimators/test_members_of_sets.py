"""Intercepts for the members of sets, against a regression on all sets with a dummy for each."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers.messages import refused
from helpers.sets import (
    ACTORS,
    ADDITIVE,
    BOTH,
    EACH_WAY,
    PEOPLE,
    choices,
    derivatives,
    simulated,
    statistics,
)
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import remflow


def maximum(rows, point, precisions=0.0, free=slice(None)):
    point = np.array(point, float)
    for _ in range(8):
        value, score, information = derivatives(rows, point)
        information = (information + np.diag(precisions * np.ones(len(point))))[free, free]
        point[free] += np.linalg.pinv(information, 1e-10) @ (score - precisions * point)[free]
    return point, value, information


def assert_fixed_fit(fit, rows, group="actor"):
    count = len(fit.coef)
    point, value, information = maximum(rows, np.zeros(rows[0][0].shape[1]))
    errors = np.sqrt(np.diag(np.linalg.pinv(information, 1e-10)))[:count]
    assert fit.converged
    assert_allclose([fit.coef, fit.se], [point[:count], errors], atol=1e-5)
    assert fit.log_likelihood == pytest.approx(value, abs=1e-6)
    return fit.fixed_effects[group].to_numpy() - point[count:]


@BOTH
@EACH_WAY
def test_fixed_effects_are_dummies(directed, way):
    history, stats = statistics(simulated(directed), way)
    fit = remflow.remstimate(history, stats, fixed="actor")
    assert np.ptp(assert_fixed_fit(fit, choices(history, stats))) < 1e-4
    assert pytest.approx(2 * (len(fit.coef) + ACTORS - 1 - fit.log_likelihood)) == fit.AIC


@EACH_WAY
def test_fixed_effects_of_an_attribute_count_each_member(way):
    history, stats = statistics(simulated(True), way)
    rows = choices(history, stats, lambda actor: "abc".index(PEOPLE.team[actor - 1]), 3)
    fit = remflow.remstimate(history, stats, fixed="actor.team")
    assert np.ptp(assert_fixed_fit(fit, rows, "actor.team")) < 1e-4


@BOTH
@pytest.mark.parametrize("way", ["polynomial", "sampled"])
def test_random_intercepts_maximise_the_laplace_approximation(directed, way):
    history, stats = statistics(simulated(directed, 70), way)
    rows, count = choices(history, stats), len(stats.names)
    fit = remflow.remstimate(history, stats, random="~ (1 | actor)")

    def laplace(parameters):
        precisions = np.r_[np.zeros(count), np.full(ACTORS, parameters[-1] ** -2)]
        start = np.r_[parameters[:-1], np.zeros(ACTORS)]
        point, value, information = maximum(rows, start, precisions, slice(count, None))
        penalty = precisions @ point**2 + np.linalg.slogdet(information * parameters[-1] ** 2)[1]
        return value - penalty / 2

    found = np.r_[fit.coef, np.sqrt(fit.variance_components["actor::(Intercept)"])]
    assert fit.log_likelihood == pytest.approx(laplace(found), abs=1e-5)
    slopes = [laplace(found + it) - laplace(found - it) for it in 1e-3 * np.eye(count + 1)]
    assert np.abs(slopes).max() < 1e-5


def test_intercepts_take_away_a_false_effect_of_the_past():
    events = simulated(True, 1500, coef=(0, 0))
    history, stats = statistics(events, "polynomial")
    plain = remflow.remstimate(history, stats)
    assert plain.coef[0] > 4 * plain.se[0]
    for fit in (
        remflow.remfrailty(history, stats),
        remflow.remstimate(history, stats, fixed="actor"),
    ):
        assert abs(fit.coef[0]) < 2.5 * fit.se[0]
    assert_allclose(np.diff(fit.fixed_effects["actor"]), 0.6 * np.diff(PEOPLE.pull), atol=0.3)


@pytest.mark.parametrize("way", ["polynomial", "listed"])
def test_diagnostics_and_forecasts_take_the_intercepts_in(way):
    events = simulated(False)
    history, stats = statistics(events[:150], way)
    fit = pickle.loads(pickle.dumps(remflow.remstimate(history, stats, fixed="actor")))
    point = np.r_[fit.coef, fit.fixed_effects["actor"]]
    wanted = [-logsumexp(it[0] @ point) for it in choices(*statistics(events, way))]
    assert_allclose(np.log(remflow.diagnostics(fit).observed_probabilities), wanted[:-10])
    assert_allclose(fit.score(events[150:]).log_prob, wanted[-10:])


def test_an_actor_without_events_is_in_no_set():
    events = simulated(False)
    history, stats = statistics(events, "polynomial", [*PEOPLE.name, 99])
    fit, without = (
        remflow.remstimate(*it, fixed="actor")
        for it in ((history, stats), statistics(events, "polynomial"))
    )
    assert fit.fixed_effects["actor"][99] == -np.inf
    assert_allclose([fit.coef, fit.se], [without.coef, without.se], rtol=1e-5)
    assert not any(99 in it for it in fit.predict(size=7, top_k=100).members)
    with pytest.warns(remflow.RemflowWarning, match="no row at risk"):
        later = fit.score(pd.DataFrame({"time": [999], "members": [[1, 99]]}))
    assert later.log_prob.isna().all()


@pytest.mark.parametrize("way", ["polynomial", "listed"])
def test_products_without_a_matrix_give_the_same_fit(way):
    """Absent actors are in no set, but make the matrix of all actors too large to keep."""
    events, stays = simulated(False, 60), pd.DataFrame({"name": range(1, 2000), "enter": 1e9})
    stays.loc[: ACTORS - 1, "enter"] = 0
    many, few = (
        remflow.remstimate(*it, fixed="actor")
        for it in (statistics(events, way, stays.name, presence=stays), statistics(events, way))
    )
    assert_allclose([many.coef, many.se], [few.coef, few.se], rtol=1e-5)


def test_a_member_of_every_meeting_says_nothing_about_the_others():
    events = simulated(False, 300).loc[lambda it: it.members.map(len) == 2]
    with_ego = events.assign(members=[[*it, 99] for it in events.members])
    fit, without = (
        remflow.remstimate(*statistics(own, "polynomial", None), fixed="actor")
        for own in (with_ego, events)
    )
    assert fit.log_likelihood == pytest.approx(without.log_likelihood, abs=1e-3)
    # The statistic is a mean over three members in place of two.
    assert_allclose([fit.coef, fit.se], [1.5 * without.coef, 1.5 * without.se], rtol=1e-3)
    assert fit.converged


@pytest.mark.parametrize("way", ["polynomial", "listed"])
def test_each_sequence_has_its_own_members(way):
    parts = [simulated(True, 120, seed).assign(team=seed) for seed in (1, 2)]
    history, stats = statistics(pd.concat(parts), way, sequence="team")
    fit = remflow.remstimate(history, stats, fixed="actor")
    rows = [
        choices(*statistics(own, way), lambda actor, at=at: at * ACTORS + actor - 1, 2 * ACTORS)
        for at, own in enumerate(parts)
    ]
    assert_fixed_fit(fit, rows[0] + rows[1])
    logs = np.log(remflow.diagnostics(fit).observed_probabilities)
    assert logs.sum() == pytest.approx(fit.log_likelihood)


def test_offsets_and_senders_go_with_the_intercepts():
    history = remflow.remify(simulated(True), model="hyper")
    options = {"sender_effects": "~ psABB()", "attr_actors": PEOPLE}
    plain, shifted = (
        remflow.remstimate(
            history,
            remflow.remstats(history, ADDITIVE + it, **options),
            fixed={"receiver": "actor"},
        ).receiver_model
        for it in ("", " + offset(receive('pull'))")
    )
    assert_allclose(shifted.coef, plain.coef, atol=1e-5)
    gaps = plain.fixed_effects["actor"] - shifted.fixed_effects["actor"]
    assert_allclose(np.diff(gaps), np.diff(PEOPLE.pull), atol=1e-4)


@pytest.mark.parametrize(
    ("more", "options", "words"),
    [
        ("", {"fixed": "sender"}, ["sets", "'actor'"]),
        ("", {"random": "~ (1 | dyad)"}, ["sets", "'actor'"]),
        (" + same('team')", {"random": "~ (1 + same_team | actor)"}, ["sets", "intercepts"]),
        ("", {"mixture": {"k": 2, "random": "~ (1 | actor)"}}, ["several classes"]),
        ("", {"cluster": "dyad"}, ["set"]),
        (" + subsetRepetition(1)", {"fixed": "actor"}, ["subsetRepetition", "Nickell"]),
        (" + indegreeReceiver()", {"fixed": "actor"}, ["indegreeReceiver", "Nickell"]),
        (" + receive('pull')", {"fixed": "actor"}, ["absorb", "receive_pull"]),
    ],
)
def test_what_does_not_apply_is_refused(more, options, words):
    with refused(*words):
        remflow.remstimate(*statistics(simulated(True, 60), "listed", more=more), **options)

"""The members of a fit, and the options of `remstimate`, `fit_rem`, `loglik` and `plan`."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import table_of, uniform_events
from helpers.messages import refused

import remflow

NAMES = ["baseline", "inertia", "reciprocity"]


def test_members_and_their_aliases(fit):
    assert isinstance(fit, remflow.RemEstimate)
    assert (fit.names, fit.model, fit.method) == (NAMES, "tie", "MLE")
    assert (fit.converged, fit.sampled, fit.ordinal) == (True, False, False)
    assert 0 < fit.iterations < 20
    assert fit.coefficients is fit.coef
    assert fit.vcov is fit.covariance is fit["vcov"]
    assert fit.loglik == fit.log_likelihood == fit["loglik"]
    assert fit["coefficients"] == dict(zip(NAMES, fit.coef, strict=True))
    assert (fit["df.null"], fit["df.model"], fit["df.residual"]) == (79, 3, 76)
    assert fit.to_dict()["null.deviance"] == fit.null_deviance
    np.testing.assert_allclose(fit.covariance @ fit.hessian, np.eye(3), atol=1e-10)
    np.testing.assert_allclose(fit.se**2, np.diag(fit.covariance))
    expected = {"backend": "cpu", "precision": "float64", "timing": "exact", "ties": None}
    expected |= {"n_events": 79, "n_observations": 79, "seed": None}
    assert expected.items() <= fit.metadata.items()


def test_summary_and_printing(fit):
    summary = fit.summary()
    assert set(summary) >= {
        *("coefficients", "std_error", "log_likelihood", "AIC", "AICC", "BIC", "null.deviance"),
        *("residual.deviance", "model.deviance", "converged", "backend", "device"),
    }
    assert summary["std_error"] == dict(zip(NAMES, fit.se, strict=True))
    line = next(line for line in str(fit).splitlines() if line.startswith("baseline"))
    assert float(line.split()[1]) == pytest.approx(fit.coef[0], abs=1e-4)
    columns = ["term", "estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high"]
    assert list(fit.tidy())[:7] == columns


def test_columns_that_share_a_name_are_all_reported(events):
    fit = remflow.fit_rem(events, "inertia + inertia(scaling='std')")
    assert list(fit.summary()["coefficients"].values()) == list(fit.coef)


def test_the_estimate_is_the_maximum_of_loglik(fit, stats):
    at = remflow.loglik(stats, fit.coef)
    assert at.value == pytest.approx(fit.log_likelihood, rel=1e-12)
    assert np.abs(fit.covariance @ at.gradient).max() < 1e-6
    np.testing.assert_allclose(at.information, fit.hessian, rtol=1e-9)
    np.testing.assert_allclose(at.gradient, fit.gradient, atol=1e-9)


def test_event_probabilities_have_an_item_per_event():
    fit = remflow.fit_rem(table_of("AB AB BC CA", times=[1, 2, 2, 3]), "inertia")
    r = np.exp(fit.coef[0])
    assert list(fit.observed_indices) == [0, 3, 4]
    weights = np.array([[r, 1, 1, 1, 1, 1]] * 2 + [[r**2, 1, 1, r, 1, 1]])
    np.testing.assert_allclose(list(fit.event_probabilities), weights / weights.sum(1)[:, None])
    assert "breslow" in str(fit)


def test_fit_rem_is_ordinal_by_default_and_passes_options_on(events):
    assert remflow.fit_rem(events).names == ["inertia", "reciprocity"]
    fit = remflow.fit_rem(
        events, "sp", directed=False, ordinal=False, memory="window", memory_value=9, last=60
    )
    history = remflow.remify(events, directed=False)
    stats = remflow.remstats(history, "sp", memory="window", memory_value=9, last=60)
    np.testing.assert_array_equal(fit.coef, remflow.remstimate(history, stats).coef)
    with refused("memroy", kind=TypeError):
        remflow.fit_rem(events, memroy="decay")


@pytest.mark.parametrize(
    "options",
    [
        *({"evaluator": name} for name in ("incremental", "sweep", "dense")),
        {"backend": "ndarray"},
        {"method": "BFGS"},
        {"method": "MLE", "approach": "frequentist"},
        {"engine": "scipy"},
        {"approach": ["frequentist"]},
        {"ties": "breslow"},
    ],
    ids=str,
)
def test_options_that_lead_to_the_same_estimate(history, stats, fit, options):
    other = remflow.remstimate(history, stats, **options)
    np.testing.assert_allclose(other.coef, fit.coef, atol=1e-8)
    for key in options.keys() & {"evaluator", "backend"}:
        assert other.metadata[key] == options[key]


@pytest.mark.parametrize(
    ("actors", "convention", "rule"),
    [(5, "continuous", "breslow"), (100, "remstats", "exact"), (101, "remstats", "breslow")],
)
def test_the_default_rule_for_ties(actors, convention, rule):
    events = uniform_events(5, 12).assign(time=[1, *range(1, 11), 10])
    fit = remflow.fit_rem(events, "outdegreeSender", actors=range(actors), convention=convention)
    assert fit.metadata["ties"] == rule
    assert rule in str(fit)


def test_the_seed_fixes_waic(history, stats, fit):
    def waic(**options):
        return remflow.WAIC(remflow.remstimate(history, stats, WAIC=True, **options))

    assert waic(seed=1) == waic(seed=1, bayes={"nsimWAIC": 100}) != waic(seed=2)
    assert waic(seed=1, nsimWAIC=50) != waic(seed=1)
    with refused("WAIC=True"):
        remflow.WAIC(fit)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"evaluator": "swep"}, ["swep", "sweep"]),
        ({"ties": "efon"}, ["efon", "efron"]),
        ({"ties": "efron"}, ["ties"]),
        ({"ties": "exact"}, ["ties"]),
        ({"method": "MEL"}, ["MEL", "MLE"]),
        ({"ncores": 0}, ["ncores"]),
        ({"max_iterations": 0}, ["max_iterations"]),
        ({"nsimWAIC": 10}, ["WAIC=True"]),
        ({"WAIC": True, "nsimWAIC": 1}, ["nsimWAIC"]),
        ({"bayes": {"nsim": 10}}, ["nsim"]),
    ],
    ids=str,
)
def test_bad_options(history, stats, options, words):
    with refused(*words):
        remflow.remstimate(history, stats, **options)


@pytest.mark.parametrize(
    ("formula", "options", "evaluator"),
    [
        ("inertia(scaling='std')", {}, "incremental"),
        ("recencyContinue", {}, "incremental"),
        ("inertia", {"memory": "decay", "memory_value": 5}, "incremental"),
        ("inertia", {"sampling": True}, "sweep"),
    ],
)
def test_an_evaluator_that_does_not_apply_is_refused(history, formula, options, evaluator):
    stats = remflow.remstats(history, formula, **options)
    with refused(evaluator, kind=(ValueError, NotImplementedError)):
        remflow.remstimate(history, stats, evaluator=evaluator)


def test_loglik_takes_coefficients_by_name(stats):
    named = {"reciprocity": 0.2, "baseline": -3, "inertia": 0.1}
    expected = remflow.loglik(stats, [-3, 0.1, 0.2]).value
    assert remflow.loglik(stats, named).value == expected
    assert remflow.loglik(stats, pd.Series(named)).value == expected


@pytest.mark.parametrize("coef", [[1, 2], [0, np.nan, 0], [np.inf, 0, 0], [[1, 2, 3]], {"otp": 1}])
def test_loglik_refuses_bad_coefficients(stats, coef):
    with refused("coef"):
        remflow.loglik(stats, coef)


@pytest.mark.parametrize("level", [0, 1, 95, np.nan])
def test_tidy_refuses_a_level_that_is_no_probability(fit, level):
    with refused("conf_level"):
        fit.tidy(conf_level=level)


@pytest.mark.parametrize("formula", ["inertia", "inertia(scaling='std')"])
def test_the_plan_says_what_the_fit_then_does(formula):
    events = uniform_events(30, 200)
    history = remflow.remify(events)
    stats = remflow.remstats(history, formula)
    plan, fit = remflow.plan(stats), remflow.remstimate(history, stats)
    assert plan.evaluator == fit.metadata["evaluator"] != "dense"
    assert (plan.rows, plan.cells) == (870, len(events[:-1].groupby(["sender", "receiver"])))
    assert plan.memory_bytes > 0
    assert plan.seconds_per_pass > 0
    assert plan.evaluator in str(plan)

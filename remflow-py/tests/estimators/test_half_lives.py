"""Half-lives that maximise the profile likelihood."""

import numpy as np
import pytest
from helpers.events import uniform_events
from helpers.messages import refused

import remflow

TRUTH = {"inertia": 3.0, "reciprocity": 25.0}


def formula(inertia="'estimate'", reciprocity="'estimate'"):
    options = "transform='log1p', memory='decay', memory_value"
    return f"inertia({options}={inertia}) + reciprocity({options}={reciprocity})"


def fit_of(history, *values):
    return remflow.remstimate(history, remflow.remstats(history, formula(*values)))


@pytest.fixture(scope="module")
def events():
    return remflow.simulate(
        formula(*TRUTH.values()), [-6, 2.2, 1.4], actors=14, n_events=1500, seed=1
    )


@pytest.fixture(scope="module", params=[False, True], ids=["exact", "ordinal"])
def history(request, events):
    return remflow.remify(events, ordinal=request.param)


@pytest.fixture(scope="module")
def fit(history):
    return fit_of(history)


def test_simulated_half_lives_are_recovered(events):
    fit = fit_of(remflow.remify(events))
    found = fit.half_lives
    assert list(found.term) == fit.names[1:] == [f"{it}.log1p.decay" for it in TRUTH]
    errors = np.log(found.conf_high / found.estimate) / 1.96
    assert (np.abs(np.log(found.estimate / list(TRUTH.values()))) < 3 * errors).all()
    assert (errors < 0.5).all()
    assert (np.abs(fit.coef - [-6, 2.2, 1.4]) < 3 * fit.se).all()


def test_the_errors_invert_the_joint_information_by_finite_differences(history, fit):
    count, step = len(fit.coef), 1e-3

    def value(point):
        stats = remflow.remstats(history, formula(*np.exp(point[count:]).tolist()))
        return remflow.loglik(stats, point[:count]).value

    best, shifts = np.r_[fit.coef, np.log(fit.half_lives.estimate)], step * np.eye(count + 2)
    assert value(best) == pytest.approx(fit.log_likelihood, abs=1e-8)
    slopes = [(value(best + it) - value(best - it)) / (2 * step) for it in shifts]
    information = [
        [
            value(best + a - b) + value(best - a + b) - value(best + a + b) - value(best - a - b)
            for a in shifts
        ]
        for b in shifts
    ]
    covariance = np.linalg.inv(np.array(information) / (4 * step**2))
    assert slopes @ covariance @ slopes < 1e-5
    np.testing.assert_allclose(fit.covariance, covariance[:count, :count], rtol=2e-3, atol=1e-6)
    widths = np.log(fit.half_lives.conf_high / fit.half_lives.conf_low) / (2 * 1.959964)
    np.testing.assert_allclose(widths, np.sqrt(np.diag(covariance))[count:], rtol=2e-3)


def test_the_criteria_count_them_and_they_nest_given_ones(history, fit):
    assert pytest.approx(2 * (len(fit.coef) + 2) - 2 * fit.log_likelihood) == fit.AIC
    assert remflow.lr_test(fit_of(history, 10, 10), fit).df == 2


def test_a_saved_fit_predicts_with_them(history, fit, tmp_path):
    fit.save(tmp_path / "fit.json")
    again, given = remflow.load(tmp_path / "fit.json"), fit_of(history, *fit.half_lives.estimate)
    assert again.half_lives.equals(fit.half_lives)
    np.testing.assert_allclose(again.predict().probability, given.predict().probability, rtol=1e-5)
    np.testing.assert_allclose(remflow.diagnostics(again).ranks, remflow.diagnostics(given).ranks)


def test_the_memory_of_remstats_gives_one_for_all(history):
    stats = remflow.remstats(
        history, "inertia + reciprocity", memory="decay", memory_value="estimate"
    )
    assert list(remflow.remstimate(history, stats).half_lives.term) == ["(shared)"]


def test_one_that_runs_to_infinity_gives_a_warning():
    events = remflow.simulate("inertia(transform='log1p')", [0.9], actors=8, n_events=400, seed=0)
    history = remflow.remify(events, ordinal=True)
    stats = remflow.remstats(
        history, "inertia(transform='log1p', memory='decay', memory_value='estimate')"
    )
    with pytest.warns(Warning, match="half-life"):
        remflow.remstimate(history, stats)


def test_what_cannot_estimate_them_refuses():
    history = remflow.remify(uniform_events(5, 50))
    stats = remflow.remstats(history, formula())
    calls = [
        lambda: remflow.loglik(stats, [0, 0, 0]),
        stats.to_numpy,
        lambda: remflow.rempenalty(history, stats),
    ]
    for option in ("unique=TRUE", "transform='binary'"):
        own = f"otp({option}, memory='decay', memory_value='estimate')"
        calls.append(lambda own=own: remflow.remstats(history, own))
    for call in calls:
        with refused("estimate"):
            call()

"""Random intercepts that are fitted from margins: those of both actors of a dyad, and very many."""

import numpy as np
import pandas as pd
import pytest
from brute_force.stacked import Stack
from helpers.events import table_of
from helpers.messages import refused, warned
from helpers.simulated import EFFECTS, simulated, statistics_of, varied_events

import remflow


def laplace(stack, levels, position):
    """With one standard deviation, which comes last in `position`."""
    design, count = np.column_stack([stack.x, position[-1] * levels]), stack.x.shape[1]
    u = np.zeros(levels.shape[1])
    for _ in range(20):
        value, score, information = stack.derivatives(design, np.r_[position[:-1], u])
        matrix = information[count:, count:] + np.eye(len(u))
        step = np.linalg.solve(matrix, score[count:] - u)
        u += step / max(1, np.abs(step).max())
    return value - u @ u / 2 - np.linalg.slogdet(matrix)[1] / 2, position[-1] * u


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_the_group_actor_has_the_laplace_approximation(directed, ordinal):
    events = varied_events(8, 200)
    stats = statistics_of(
        events, "~ inertia(transform='log1p')", ordinal=ordinal, directed=directed
    )
    fit, stack = remflow.remstimate(stats.history, stats, random="~ (1 | actor)"), Stack.of(stats)
    levels = np.eye(8)[stack.groups["actor1"]] + np.eye(8)[stack.groups["actor2"]]
    position = np.r_[fit.coef, fit.variance_components.iloc[0] ** 0.5]
    value, modes = laplace(stack, levels, position)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(value, abs=1e-6)
    np.testing.assert_allclose(fit.random_effects["actor::(Intercept)"], modes, atol=1e-5)

    def at(step):
        return laplace(stack, levels, position + step)[0]

    steps = 2e-4 * np.eye(len(position))
    np.testing.assert_allclose([(at(it) - at(-it)) / 4e-4 for it in steps], 0, atol=2e-3)
    curvature = [[at(a + b) - at(a - b) - at(b - a) + at(-a - b) for a in steps] for b in steps]
    errors = np.sqrt(np.diag(np.linalg.inv(np.array(curvature) / -16e-8)))
    np.testing.assert_allclose(fit.se, errors[:-1], rtol=0.01)
    assert fit.sampling_se is None


@pytest.mark.parametrize("ordinal", [False, True])
def test_probes_agree_with_the_matrix_within_their_stated_error(ordinal):
    rng = np.random.default_rng(2)
    senders, receivers = rng.normal(0, 0.7, (2, 70, 1))
    events = simulated(70, 1200, -6 + senders + receivers.T, 0.8, 0.6)
    # A straight smooth of a 0/1 statistic is that statistic, but is fitted without the matrix.
    stats, line = (
        statistics_of(events, f"{EFFECTS} + {it}", ordinal=ordinal)
        for it in ("psABBA()", "s(psABBA(), k=3, sp=1e7, scale='linear')")
    )
    exact, found = (remflow.remfrailty(it.history, it) for it in (stats, line))
    shared = slice(len(exact.coef) - 1)
    assert found.converged
    assert (found.sampling_se < 0.05 * found.se).all()
    assert (np.abs(found.coef[shared] - exact.coef[shared]) < 0.1 * exact.se[shared]).all()
    np.testing.assert_allclose(found.se[shared], exact.se[shared], rtol=0.02)
    np.testing.assert_allclose(found.variance_components, exact.variance_components, rtol=0.02)
    error = float(str(found).split("Monte Carlo error of ")[1].split(",")[0])
    assert abs(found.log_likelihood - exact.log_likelihood) < 4 * error + 0.02


def test_thousands_of_intercepts_are_recovered():
    rng = np.random.default_rng(0)
    effects = rng.normal(0, [[0.9], [0.5]], (2, 1500))
    shares = np.exp(effects) / np.exp(effects).sum(axis=1, keepdims=True)
    sender, receiver = (rng.choice(1500, 12_000, p=it) for it in shares)
    events = pd.DataFrame(
        {"time": rng.exponential(size=12_000).cumsum(), "sender": sender, "receiver": receiver}
    )
    stats = statistics_of(events.query("sender != receiver"), "~ inertia(transform='log1p')")
    fit = remflow.remfrailty(stats.history, stats)
    np.testing.assert_allclose(fit.variance_components**0.5, [0.9, 0.5], atol=0.05)
    assert abs(fit.coef[1] / fit.se[1]) < 3


def test_a_variance_of_zero_is_singular():
    with warned("singular", "actor::(Intercept)"):
        fit = remflow.fit_rem(
            table_of("ab bc ca " * 20), "~ 1", ordinal=False, random="~ (1 | actor)"
        )
    assert fit.converged


def test_an_attribute_is_a_group():
    people = pd.DataFrame({"name": range(7), "own": list("abcdefg")})
    one, other = (
        remflow.fit_rem(varied_events(), attr_actors=people, random=f"~ (1 | {it})")
        for it in ("sender", "sender.own")
    )
    assert one.log_likelihood == pytest.approx(other.log_likelihood)
    again = type(other).from_json(other.to_json())
    assert list(again.random_effects["sender.own::(Intercept)"].index) == list("abcdefg")
    pd.testing.assert_frame_equal(again.predict(), one.predict(), rtol=1e-5)


def test_both_actors_take_no_slope_and_no_class():
    with refused("intercepts alone"):
        remflow.fit_rem(varied_events(), random="~ (1 + inertia | actor)")
    with refused("two classes"):
        remflow.fit_rem(varied_events(), mixture={"random": "~ (1 | actor)"})

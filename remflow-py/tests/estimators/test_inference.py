"""Clustered errors and tests, against their definitions on the stacked rows."""

import math

import numpy as np
import pytest
from brute_force.stacked import Stack
from helpers.messages import refused
from helpers.simulated import simulated, statistics_of, varied_events

import remflow

pytestmark = pytest.mark.filterwarnings("ignore:.*clusters")

EVENTS = varied_events(actors=8)
# Some events are simultaneous.
TIED = EVENTS.assign(time=np.ceil(EVENTS.time * 12)).drop_duplicates()
GROUPS = {"sender": "actor1", "receiver": "actor2", "dyad": "dyad"}


def fit_of(stats, **options):
    return remflow.remstimate(stats.history, stats, **options)


def residuals(stack, beta, weights=1):
    """For each row, its observed less its expected events, and its statistics as they count."""
    rates = weights * np.exp(stack.x @ beta)
    if stack.exposure is not None:
        return stack.y - stack.exposure * rates, stack.x
    totals, events = (np.bincount(stack.step, it)[stack.step] for it in (rates, stack.y))
    means = np.column_stack([np.bincount(stack.step, it * rates / totals) for it in stack.x.T])
    return stack.y - events * rates / totals, stack.x - means[stack.step]


@pytest.mark.parametrize("cluster", ["time", *GROUPS])
@pytest.mark.parametrize("sampling", [False, True])
@pytest.mark.parametrize("ordinal", [False, True])
def test_the_sandwich(ordinal, sampling, cluster):
    history = remflow.remify(TIED, ordinal=ordinal)
    sample = {"sampling": "uniform", "samp_num": 12, "seed": 1} if sampling else {}
    stats = remflow.remstats(
        history, "inertia(transform='log1p') + outdegreeSender(scaling='std')", **sample
    )
    fit, plain, stack = (
        fit_of(stats, cluster=cluster),
        fit_of(stats, ties="breslow"),
        Stack.of(stats),
    )
    weights = (
        remflow.stack_stats(stats).remstats_stack.weight.to_numpy()
        if sampling and not ordinal
        else 1
    )
    residual, x = residuals(stack, fit.coef, weights)
    groups = stack.step if cluster == "time" else stack.groups[GROUPS[cluster]]
    scores = np.array([np.bincount(groups, residual * it) for it in x.T])
    np.testing.assert_allclose(fit.coef, plain.coef, rtol=1e-9)
    np.testing.assert_allclose(
        fit.covariance, plain.covariance @ scores @ scores.T @ plain.covariance, rtol=1e-7
    )
    assert fit.metadata["n_clusters"] == len(set(groups))


def test_clusters_that_have_no_meaning_are_refused():
    stats = statistics_of(TIED, ordinal=True)
    with refused("breslow"):
        fit_of(stats, cluster="dyad", ties="efron")
    with refused("undirected"):
        fit_of(statistics_of(EVENTS, "inertia", directed=False), cluster="sender")
    with refused("clusters"):
        fit_of(statistics_of(simulated(3, 50, 0, 0, 0)), cluster="sender")
    with pytest.warns(UserWarning, match="8 clusters"):
        fit_of(stats, cluster="sender")


def test_wald_and_likelihood_ratio_tests():
    small, large = (
        fit_of(statistics_of(EVENTS, it)) for it in ("inertia", "inertia + reciprocity + otp")
    )
    wald, ratio = large.wald_test(["otp", "reciprocity"]), remflow.lr_test(small, large)
    assert wald.statistic == pytest.approx(
        large.coef[2:] @ np.linalg.solve(large.covariance[2:, 2:], large.coef[2:])
    )
    assert ratio.statistic == pytest.approx(2 * (large.log_likelihood - small.log_likelihood))
    for test in (wald, ratio):
        assert (test.df, test.p_value) == (2, pytest.approx(math.exp(-test.statistic / 2)))
    assert large.wald_test("otp").p_value == pytest.approx(large.tidy().p_value[3])


@pytest.mark.parametrize(
    ("events", "effects", "options", "cause"),
    [
        (EVENTS[:-1], "inertia + otp", {}, "differ"),
        (EVENTS, "inertia + otp", {"ordinal": True}, "differ"),
        (EVENTS, "inertia + otp", {"directed": True, "riskset": "active"}, "differ"),
        (EVENTS, "reciprocity + otp", {}, "not nested"),
        (EVENTS, "inertia", {}, "not nested"),
    ],
)
def test_other_data_and_models_that_are_not_nested_are_refused(events, effects, options, cause):
    with refused(cause):
        remflow.lr_test(
            fit_of(statistics_of(EVENTS, "inertia")),
            fit_of(statistics_of(events, effects, **options)),
        )


def test_constancy_is_the_score_test_of_products_with_ranked_time():
    stats = statistics_of(EVENTS, ordinal=True)
    fit, stack = fit_of(stats), Stack.of(stats)
    design = np.column_stack([stack.x, stack.x * stack.step[:, None]])
    _, score, information = stack.derivatives(design, np.r_[fit.coef, 0, 0])
    expected = [
        score[own] @ np.linalg.solve(information[np.ix_(own, own)], score[own])
        for own in ([0, 1, 2], [0, 1, 3], [0, 1, 2, 3])
    ]
    found = remflow.test_constant_effects(fit)
    assert (list(found.term), list(found.df)) == ([*fit.names, "GLOBAL"], [1, 1, 2])
    np.testing.assert_allclose(found.statistic, expected, rtol=1e-6)


def test_constancy_rejects_an_effect_that_changes_and_only_that():
    table = {"time": [0, 400], "late": [0, 1]}
    effects = "psABBA + psABAB + psABBA:clock('late')"
    events = remflow.simulate(
        effects, [-5, 1, 2, 0, 1.5], actors=15, until=700, seed=1, attr_clock=table
    )
    found = remflow.test_constant_effects(remflow.fit_rem(events, "psABBA + psABAB", ordinal=False))
    assert list(found.p_value < 0.01) == [True, False, True]


@pytest.mark.parametrize(
    "model",
    [
        {"tie_effects": "psABBA"},
        {"tie_effects": "psABBA", "ordinal": True},
        {"receiver_effects": "psABBA", "model": "actor"},
        {"start_effects": "psABBA", "duration": True},
    ],
)
def test_two_way_clusters(model):
    events = EVENTS.assign(end=EVENTS.time + 1e-7)
    senders, receivers, dyads, both = (
        remflow.fit_rem(events, cluster=it, **{"ordinal": False, **model})
        for it in ("sender", "receiver", "dyad", ["receiver", "sender"])
    )
    expected = senders.covariance + receivers.covariance - dyads.covariance
    np.testing.assert_allclose(both.covariance, expected, rtol=1e-9)
    assert "8 or more clusters by sender and receiver" in str(both)


def test_a_constant_effect_is_drawn_flat_beside_one_that_changes():
    rng, table = np.random.default_rng(1), {"time": [0, 100], "late": [0, 1]}
    x = rng.normal(size=30)
    people = {"name": range(30), "x": x, "z": 0.85 * x + 0.5 * rng.normal(size=30)}
    options = {"attr_actors": people, "actors": range(30)}
    events = remflow.simulate(
        "send('x') + send('z'):clock('late')",
        [-3.5, 0.5, -0.4, -0.4, 0.8],
        until=200,
        seed=1,
        attr_clock=table,
        **options,
    )
    found = remflow.diagnostics(remflow.fit_rem(events, "send('x') + send('z')", **options))
    curves = dict(list(found.effects_over_time.groupby("effect")))
    constant, changing = curves["send_x"], curves["send_z"].estimate.to_numpy()
    assert (abs(constant.estimate - 0.5) < 3.5 * constant.std_error).all()
    assert constant.std_error.max() < 0.12
    np.testing.assert_allclose([changing[:20].mean(), changing[60:].mean()], [-0.4, 0.4], atol=0.15)
    rooms = events.assign(room=events.index % 3)
    options |= {"sequence": "room", "ordinal": False}
    pooled = remflow.diagnostics(remflow.fit_rem(rooms, "send('x') + send('z')", **options))
    curve = pooled.effects_over_time.query("effect == 'send_z'").estimate
    np.testing.assert_allclose(curve, changing, atol=0.05)
    drawn = found.plot(which=2, effects="send_x")[1][0].lines[0].get_ydata()
    np.testing.assert_array_equal(drawn, constant.estimate)

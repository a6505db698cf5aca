"""Smooth terms against their basis in plain NumPy, and against mgcv."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from brute_force.stacked import Stack
from helpers.messages import refused
from helpers.simulated import classrooms, simulated, statistics_of, varied_events

import remflow

pytestmark = pytest.mark.filterwarnings("ignore::remflow.RemflowWarning")

FROM_R = Path(__file__).parents[1] / "from_r"
EVENTS = simulated(6, 500, -2, 0.4, 0.3)


def hats(position, knots):
    return np.maximum(1 - np.abs(position[:, None] - np.arange(knots)), 0)


def penalised_fit(stack, design, penalty):
    beta = np.zeros(design.shape[1])
    for _ in range(80):
        value, score, information = stack.derivatives(design, beta)
        step = np.linalg.solve(information + penalty, score - penalty @ beta)
        beta += step / max(1, np.abs(step).max())
    covariance = np.linalg.inv(information + penalty)
    return beta, covariance, value, np.diag(covariance @ information)


def basis_of_inertia(ordinal, knots):
    stack = Stack.of(statistics_of(EVENTS, "~ reciprocity() + inertia()", ordinal=ordinal))
    logs = np.log1p(stack.x[:, -1])
    position = np.minimum(logs / logs[stack.y > 0].max(), 1) * (knots - 1)
    design = np.column_stack([stack.x[:, :-1], hats(position, knots)[:, 1:]])
    differences = np.diff(np.eye(knots), 2, axis=0)[:, 1:]
    penalty = np.zeros((design.shape[1],) * 2)
    penalty[1 - knots :, 1 - knots :] = differences.T @ differences
    return stack, design, penalty


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("evaluator", ["incremental", "sweep", "dense"])
def test_a_given_weight_is_the_penalised_fit_of_the_basis(ordinal, evaluator):
    stats = statistics_of(EVENTS, "~ reciprocity() + s(inertia(), k=6, sp=3)", ordinal=ordinal)
    fit = remflow.remstimate(stats.history, stats, evaluator=evaluator)
    stack, design, penalty = basis_of_inertia(ordinal, 6)
    beta, covariance, value, shares = penalised_fit(stack, design, 3 * penalty)
    np.testing.assert_allclose(fit.coef, beta, atol=1e-6)
    np.testing.assert_allclose(fit.vcov, covariance, rtol=1e-4, atol=1e-9)
    assert fit.log_likelihood == pytest.approx(value, abs=1e-5)
    assert fit.smooths.df[0] == pytest.approx(shares[-5:].sum(), abs=1e-4)
    assert pytest.approx(2 * shares.sum() - 2 * value, abs=1e-3) == fit.AIC
    assert list(fit.tidy().term[-2:]) == ["reciprocity", "s(inertia)"]


def test_a_smooth_beside_fixed_effects_is_the_penalised_fit_with_dummies():
    stats = statistics_of(EVENTS, "~ reciprocity() + s(inertia(), k=6, sp=3)", ordinal=True)
    fit = remflow.remstimate(stats.history, stats, fixed="sender")
    stack, design, penalty = basis_of_inertia(True, 6)
    design = np.column_stack([design, np.eye(6)[stack.groups["actor1"]][:, 1:]])
    beta, covariance, _, shares = penalised_fit(stack, design, np.pad(3 * penalty, (0, 5)))
    np.testing.assert_allclose(fit.coef, beta[:6], atol=1e-6)
    np.testing.assert_allclose(fit.vcov, covariance[:6, :6], rtol=1e-4, atol=1e-9)
    assert fit.smooths.df[0] == pytest.approx(shares[1:6].sum(), abs=1e-4)


def curved_statistics(effects):
    history = remflow.remify(FROM_R / "curved_events.csv")
    return remflow.remstats(history, effects)


def test_the_chosen_weight_maximises_the_marginal_likelihood():
    def marginal(weight):
        stats = curved_statistics(f"~ s(inertia(), sp={weight})")
        fit, differences = remflow.remstimate(stats.history, stats), np.diff(np.eye(10), 2, axis=0)
        roughness = np.sum((differences[:, 1:] @ fit.coef[1:]) ** 2)
        logs = 8 * np.log(weight) + np.linalg.slogdet(fit.vcov)[1]
        return fit.log_likelihood - weight * roughness / 2 + logs / 2

    stats = curved_statistics("~ s(inertia())")
    weight = remflow.remstimate(stats.history, stats).smooths.sp[0]
    assert marginal(weight) > max(marginal(weight * 1.3), marginal(weight / 1.3))


def test_curves_agree_with_mgcv():
    case = json.loads((FROM_R / "smooths.json").read_text())
    stats = curved_statistics(case["effects"])
    fit = remflow.remstimate(stats.history, stats)
    for term, expected in case["curves"].items():
        found = fit.effect(term, at=expected["at"])
        gaps = np.abs(found.estimate - expected["estimate"]) / expected["std_error"]
        assert gaps.max() < 1, term
        np.testing.assert_allclose(found.std_error, expected["std_error"], rtol=0.35)
        assert fit.smooths.set_index("term").df[term] == pytest.approx(expected["df"], abs=1.5)


def test_a_smooth_is_0_at_0_and_level_beyond_its_range():
    stats = statistics_of(EVENTS, "~ s(inertia())")
    fit = remflow.remstimate(stats.history, stats)
    last = fit.effect("s(inertia)").iloc[-1]
    found = fit.effect("s(inertia)", at=[0, last.value, 10 * last.value])
    np.testing.assert_allclose(found.estimate, [0, last.estimate, last.estimate])


def test_a_smooth_of_an_age_is_a_step_function_that_is_0_without_an_event():
    history = remflow.remify(EVENTS, ordinal=True, resolution=0)
    stats = remflow.remstats(history, "~ s(since(inertia), k=5) + I(since(inertia), name='age')")
    stack, smooth = Stack.of(stats), remflow.remstats(history, "~ s(since(inertia), k=5)")
    fit, ages = remflow.remstimate(history, smooth), stack.x[:, -1]
    found = stack.x[:, :-1] @ fit.coef
    np.testing.assert_allclose(
        found[ages > 0], fit.effect(fit.smooths.term[0], at=ages[ages > 0]).estimate, atol=1e-9
    )
    assert not found[ages == 0].any()
    assert len(set(found.round(9))) == 1 + 8


def daily_events(zone):
    """Most are at noon on the wall, across a change of the clocks."""
    rng, days = np.random.default_rng(0), pd.date_range("2024-03-01", periods=60)
    hours = np.clip(rng.normal(12, 2.5, 1500), 4, 23.9)
    times = pd.Series(rng.choice(days, 1500)) + pd.to_timedelta(hours, "h")
    sender = rng.integers(4, size=1500)
    table = {"time": times.dt.tz_localize(zone), "sender": sender, "receiver": (sender + 1) % 4}
    return pd.DataFrame(table).sort_values("time")


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Asia/Kolkata"])
def test_a_daily_cycle_follows_the_clock_on_the_wall(zone):
    fit = remflow.fit_rem(
        daily_events(zone), "~ tv(1, k=12, period='1 day')", ordinal=False, time_units="hours"
    )
    curve = fit.effect("tv(1)")
    assert np.average(curve.value, weights=np.exp(curve.estimate)) == pytest.approx(12, abs=0.15)
    assert fit.effect("tv(1)", at=[12, 36]).estimate.nunique() == 1


def test_a_time_varying_effect_is_its_statistic_times_steps_in_time():
    history = remflow.remify(EVENTS, ordinal=True)
    stats = remflow.remstats(history, "~ tv(log1p(inertia), k=4)")
    fit, plain = (
        remflow.remstimate(history, stats),
        remflow.remstats(history, "~ inertia(transform='log1p')"),
    )
    stack, (term,) = Stack.of(plain), fit.smooths.term
    slopes = fit.effect(term, at=EVENTS.time[1:]).estimate.to_numpy()
    np.testing.assert_allclose(
        Stack.of(stats).x @ fit.coef, stack.x[:, 0] * slopes[stack.step], atol=1e-9
    )


def test_a_smooth_baseline_expects_as_many_events_as_there_are():
    stats = statistics_of(EVENTS, "~ tv(1, k=5)")
    fit = remflow.remstimate(stats.history, stats)
    times = np.linspace(EVENTS.time.iloc[0], EVENTS.time.iloc[-1], 200_001)
    rates = 30 * np.exp(fit.coef[0] + fit.effect("tv(1)", at=times).estimate)
    assert rates.mean() * np.ptp(times) == pytest.approx(499, rel=1e-3)


ENDING = EVENTS.assign(end=EVENTS.time + np.random.default_rng(0).exponential(0.05, len(EVENTS)))
MODELS = {
    "ties": {"tie_effects": "~ s(inertia(), k=5) + s(since(reciprocity), k=4) + tv(1, period=3)"},
    "objects": {"tie_effects": remflow.s(remflow.inertia(), k=5) + remflow.tv(1, k=4)},
    "undirected": {"directed": False, "tie_effects": "~ s(sp(), k=4) + tv(log1p(inertia), k=4)"},
    "actors": {
        "model": "actor",
        "sender_effects": "~ s(outdegreeSender(), k=4) + tv(1, k=4)",
        "receiver_effects": "~ s(inertia(), k=4)",
    },
    "durations": {
        "events": ENDING,
        "duration": True,
        "start_effects": "~ s(inertia(), k=4)",
        "end_effects": "~ s(inertia(), k=4)",
    },
    "fixed": {"tie_effects": "~ s(inertia(), k=5)", "fixed": "sender + receiver"},
    "random": {
        "events": varied_events(),
        "tie_effects": "~ s(inertia(), k=5)",
        "random": "~ (1 | sender)",
    },
}


@pytest.mark.parametrize("name", MODELS)
def test_smooths_are_saved_and_run_forward_with_their_own_knots(name):
    options = {"events": EVENTS, "ordinal": False} | MODELS[name]
    fit = remflow.fit_rem(options.pop("events"), **options)
    assert fit.converged
    assert fit.smooths.df.between(0, 10).all()
    for again in (type(fit).from_json(fit.to_json()), pickle.loads(pickle.dumps(fit))):
        assert str(again) == str(fit)
        pd.testing.assert_frame_equal(again.predict(), fit.predict())
        pd.testing.assert_frame_equal(again.simulate(20, seed=1), fit.simulate(20, seed=1))
        pd.testing.assert_frame_equal(again.effect_sizes(), fit.effect_sizes())
    assert all(
        term in remflow.model_table([fit]) for term in fit.smooths.term.str.split("::").str[-1]
    )
    assert remflow.diagnostics(fit).summary()


def test_sequences_share_one_range():
    fit = remflow.fit_rem(classrooms(), "~ s(inertia(), k=4)", sequence="room")
    counts = classrooms().groupby(["room", "sender", "receiver"]).size()
    assert fit.effect("s(inertia)").value.iloc[-1] == pytest.approx(counts.max() - 1)


def test_later_events_are_scored_as_the_statistics_say():
    effects = "~ s(inertia(), k=5, range=c(0, 20)) + s(since(reciprocity), k=4, range=c(0.01, 2))"
    fit = remflow.fit_rem(EVENTS[:400], effects, actors=range(6))
    stack = Stack.of(statistics_of(EVENTS, effects, ordinal=True))
    rates = np.exp(stack.x @ fit.coef)
    shares = (rates / np.bincount(stack.step, rates)[stack.step])[stack.y > 0]
    np.testing.assert_allclose(fit.score(EVENTS[400:]).log_prob, np.log(shares[-100:]))


def test_an_evaluation_takes_knots_and_weights_from_the_training_part():
    history, effects = remflow.remify(EVENTS, actors=range(6)), "~ s(inertia(), k=5)"
    found = remflow.evaluate(history, effects, holdout=0.2).iloc[0]
    fit = remflow.fit_rem(EVENTS[:400], effects, ordinal=False, actors=range(6))
    assert found.log_score == pytest.approx(fit.score(EVENTS[400:]).log_prob.mean(), abs=1e-6)


@pytest.mark.parametrize(
    ("effects", "options", "words"),
    [
        ("~ s(inertia(), k=2)", {}, ["k is 2"]),
        ("~ s(inertia(), sp=-1)", {}, ["sp"]),
        ("~ s(inertia()):s(reciprocity())", {}, ["two smooth"]),
        (
            "~ s(inertia(), range=c(0, 500)) + inertia(transform='log1p')",
            {},
            ["collinear", "s(inertia)"],
        ),
        ("~ s(recencyContinue())", {}, ["ordinal=True"]),
        ("~ tv(1)", {"ordinal": True}, ["exact time"]),
        ("~ tv(1, period=2, zone='UTC')", {}, ["date-times"]),
        ("~ s(inertia())", {"cluster": "dyad"}, ["cluster"]),
        ("~ s(inertia())", {"penalty": {}}, ["penalties"]),
    ],
)
def test_refusals(effects, options, words):
    with refused(*words):
        remflow.fit_rem(EVENTS, effects, **{"ordinal": False} | options)

"""An offset of c times a statistic lowers that statistic's coefficient by c, and does no more."""

import numpy as np
import pytest
from helpers.messages import refused
from helpers.simulated import options_of, varied_events

import remflow

EVENTS, SHIFT = varied_events(), 0.7
X, OTHER = "log1p(inertia)", "reciprocity(transform='log1p')"
GAPS = np.random.default_rng(0).uniform(0.1, 0.9, len(EVENTS)) * -EVENTS.time.diff(-1)
MODELS = {
    "exact": ({}, "tie", {}),
    "ordinal": ({"ordinal": True}, "tie", {}),
    "ties": ({"ordinal": True, "aggregate_time": 3}, "tie", {}),
    "decay": ({}, "tie", {"memory": "decay", "memory_value": 9}),
    "uniform sample": ({}, "tie", {"sampling": "uniform", "seed": 1}),
    "choices": ({"model": "actor"}, "receiver", {}),
    "ends": ({"duration": True}, "start", {"end_effects": "~ 1"}),
    "coordination": ({"model": "coordination", "directed": False}, "tie", {}),
}


def both(model="exact", **options):
    of_history, part, of_statistics = MODELS[model]
    events = EVENTS.assign(end=EVENTS.time + GAPS) if model == "ends" else EVENTS
    history = remflow.remify(events, **of_history)
    other = "indegreeReceiver(transform='log1p')" if model == "coordination" else OTHER
    plain = f"~ I({X}, name='x') + {other}"
    return [
        remflow.remstats(history, **{f"{part}_effects": it} | of_statistics | options)
        for it in (plain, f"{plain} + offset({SHIFT} * {X})")
    ]


def fits(model="exact", **options):
    return [remflow.remstimate(it.history, it, **options) for it in both(model)]


def assert_shifted(plain, shifted, tolerance=1e-6):
    plain, shifted = plain.tidy(), shifted.tidy()
    assert list(shifted.term) == list(plain.term)
    is_x = plain.term.str.fullmatch(r"(.*::)?x(\.start)?")
    assert is_x.any()
    np.testing.assert_allclose(shifted.estimate, plain.estimate - SHIFT * is_x, atol=tolerance)
    np.testing.assert_allclose(shifted.std_error, plain.std_error, atol=tolerance)


@pytest.mark.parametrize("model", MODELS)
def test_the_maximum_and_the_diagnostics(model):
    plain, shifted = fits(model)
    assert_shifted(plain, shifted)
    assert shifted.log_likelihood == pytest.approx(plain.log_likelihood, rel=1e-10)
    assert shifted.glance().AIC[0] == pytest.approx(plain.glance().AIC[0], rel=1e-10)
    tables = [remflow.diagnostic_table(remflow.diagnostics(it)) for it in (plain, shifted)]
    np.testing.assert_allclose(*(it.mean_relative_rank for it in tables), atol=2e-3)
    assert type(shifted).from_json(shifted.to_json()).tidy().equals(shifted.tidy())


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"cluster": "dyad"}, 1e-6),
        ({"backend": "ndarray"}, 1e-6),
        (options_of("random"), 1e-3),
        (options_of("mixture"), 1e-3),
        (options_of("posterior"), 0.06),
    ],
    ids=["clustered", "ndarray", "random", "mixture", "posterior"],
)
def test_other_estimators(options, tolerance):
    assert_shifted(*fits(**options), tolerance)


def test_a_penalty_leaves_the_offset_whole():
    stats = both()[1]
    fit = remflow.remstimate(stats.history, stats, penalty={"lambda": 1000})
    alone = remflow.fit_rem(EVENTS, f"~ offset({SHIFT} * {X})", ordinal=False)
    np.testing.assert_allclose(fit.coef, [alone.coef[0], 0, 0], atol=1e-6)


@pytest.mark.parametrize("model", ["exact", "ordinal", "choices"])
def test_the_null_model_keeps_the_offset(model):
    shifted = fits(model)[1]
    of_history, part, _ = MODELS[model]
    history = remflow.remify(EVENTS, **of_history)
    alone = remflow.remstats(history, **{f"{part}_effects": f"~ I({SHIFT} * {X})"})
    beta = [1.0]
    if model == "exact":
        beta = [remflow.fit_rem(EVENTS, f"~ offset({SHIFT} * {X})", ordinal=False).coef[0], 1]
    expected = -2 * remflow.loglik(alone, beta).value
    assert shifted.glance().null_deviance[0] == pytest.approx(expected, rel=1e-9)


def test_a_guided_sample_finds_the_exact_estimate():
    exact, sample = fits()[1], both(sampling="guided", samp_num=20, seed=1)[1]
    fit = remflow.remstimate(sample.history, sample)
    assert np.abs((fit.coef - exact.coef) / exact.se).max() < 1


def test_tests_windows_and_forecasts():
    plain, shifted = fits()
    found = [remflow.test_constant_effects(it).statistic for it in (plain, shifted)]
    np.testing.assert_allclose(*found, rtol=1e-5)
    found = [it.predict(top_k=10).probability for it in (plain, shifted)]
    np.testing.assert_allclose(*found, rtol=1e-6)
    windows = [remflow.remwindow(it.history, it, n_windows=2).fits for it in both()]
    for own in zip(*windows, strict=True):
        assert_shifted(*own)


def test_an_estimated_half_life_moves_the_offset_too():
    options = {"memory": "decay", "memory_value": "estimate"}
    plain, shifted = (remflow.remstimate(it.history, it) for it in both(**options))
    assert shifted.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-3)


def test_a_likelihood_ratio_tests_the_value_of_a_coefficient():
    fixed = remflow.fit_rem(EVENTS, f"~ {OTHER} + offset({SHIFT} * {X})", ordinal=False)
    free = fits()[1]
    found = remflow.lr_test(fixed, free)
    wald = (free.coef[1] / free.se[1]) ** 2
    assert (found.df, found.statistic) == (1, pytest.approx(wald, rel=0.2))


def test_an_ordinal_mixture_refuses_it():
    with refused("offset", "mixture"):
        fits("ordinal", **options_of("mixture"))

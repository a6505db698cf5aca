"""Labelled results, partial effects, effect sizes, the score test and rankings among rivals."""

import numpy as np
import pandas as pd
import pytest
from brute_force.stacked import Stack
from helpers.messages import refused
from helpers.simulated import EFFECTS, simulated, statistics_of

import remflow

EVENTS = simulated(6, 400, -2, 0.4, 0.3)


def fitted(effects=EFFECTS, events=EVENTS, **options):
    stats = statistics_of(events, effects, **options)
    return remflow.remstimate(stats.history, stats), stats


def test_labelled_results():
    fit, table = (fit := fitted()[0]), fit.tidy(conf_level=0.9).set_index("term")
    assert fit.params.to_dict() == table.estimate.to_dict()
    assert fit.bse.to_dict() == table.std_error.to_dict()
    assert fit.pvalues.to_dict() == table.p_value.to_dict()
    np.testing.assert_allclose(fit.conf_int(0.1), table[["conf_low", "conf_high"]])
    of_actors = remflow.fit_rem(
        EVENTS, model="actor", sender_effects="~ outdegreeSender()", receiver_effects=EFFECTS
    )
    assert list(of_actors.params.index) == list(of_actors.tidy().term)


def test_a_partial_effect_is_against_the_raw_statistic():
    fit = fitted()[0]
    found = fit.effect("inertia.log1p", at=[0, 3])
    np.testing.assert_allclose(found.estimate, [0, np.log(4) * fit.coef[1]])
    np.testing.assert_allclose(found.conf_high, [0, np.log(4) * fit.conf_int()[1].iloc[1]])
    with refused("inertia.log1p"):
        fit.effect("inertia")


def test_effect_sizes():
    fit, stats = fitted()
    found, stack = fit.effect_sizes().iloc[0], Stack.of(stats)
    x = stack.x[:, 1]
    quartiles = np.quantile(np.expm1(x[stack.y > 0]), [0.25, 0.75], method="median_unbiased")
    np.testing.assert_allclose([found.lower_quartile, found.upper_quartile], quartiles)
    assert found.quartile_ratio == pytest.approx(
        np.exp(fit.coef[1] * np.diff(np.log1p(quartiles))[0])
    )
    deviation = x.reshape(-1, 30).var(axis=1).mean() ** 0.5
    assert found.sd_ratio == pytest.approx(np.exp(fit.coef[1] * deviation))
    assert found.sd_low == pytest.approx(np.exp(fit.conf_int()[0].iloc[1] * deviation))


def test_the_plot_draws_each_effect_as_a_rate_ratio():
    fit = fitted("~ s(inertia(), k=4) + reciprocity() + tv(1, k=4)")[0]
    _, panels = fit.plot_effects()
    assert [it.get_title() for it in panels] == ["s(inertia)", "reciprocity", "tv(1)"]
    for axes in panels:
        np.testing.assert_allclose(
            axes.lines[0].get_ydata(), np.exp(fit.effect(axes.get_title()).estimate)
        )


@pytest.mark.parametrize("ordinal", [False, True])
def test_the_score_test_is_that_of_the_long_form(ordinal):
    fit = fitted("~ reciprocity(transform='log1p')", ordinal=ordinal)[0]
    candidates = ["inertia(transform='log1p')", "psABBA()", "bins(otp, c(0, 5, 20))"]
    found = remflow.score_test(fit, "~ " + " + ".join(candidates))
    expected = []
    for term in candidates:
        stack = Stack.of(
            statistics_of(EVENTS, f"~ reciprocity(transform='log1p') + {term}", ordinal=ordinal)
        )
        added = stack.x.shape[1] - len(fit.coef)
        _, score, information = stack.derivatives(stack.x, np.r_[fit.coef, np.zeros(added)])
        expected.append((added, score @ np.linalg.solve(information, score)))
    np.testing.assert_allclose(
        sorted(zip(found.df, found.statistic, strict=True)), sorted(expected), rtol=1e-5
    )
    assert {"inertia.log1p", "psABBA"} < {*found.term}
    assert found.p_value.is_monotonic_increasing


def test_the_score_test_of_an_actor_model_takes_a_formula_for_each_part():
    fit = remflow.fit_rem(
        EVENTS, model="actor", sender_effects="~ indegreeSender()", receiver_effects="~ otp()"
    )
    found = remflow.score_test(fit, {"sender": "~ outdegreeSender()", "receiver": EFFECTS})
    assert {*found.term} == {
        "sender::outdegreeSender",
        "receiver::inertia.log1p",
        "receiver::reciprocity.log1p",
    }
    with refused("dict"):
        remflow.score_test(fit, EFFECTS)


def later_rates(fit):
    """Later events by senders by receivers."""
    counts = np.zeros((6, 6))
    for at, event in enumerate(EVENTS.itertuples()):
        if at >= 320:
            rates = np.exp(fit.coef[1] * np.log1p(counts) + fit.coef[2] * np.log1p(counts.T))
            yield event, rates * (1 - np.eye(6))
        counts[event.sender, event.receiver] += 1


def standing(own, rivals):
    rank = (rivals > own * (1 + 1e-12)).sum() + (np.isclose(rivals, own, rtol=1e-12).sum() + 1) / 2
    return np.log(own / rivals.sum()), rank


def test_scores_given_the_sender():
    fit = fitted(events=EVENTS[:320])[0]
    found = fit.score(EVENTS[320:], given="sender")
    expected = [
        standing(rates[it.sender, it.receiver], rates[it.sender]) for it, rates in later_rates(fit)
    ]
    np.testing.assert_allclose(found[["log_prob", "rank"]], expected)
    table = remflow.evaluate(remflow.remify(EVENTS), EFFECTS, given="sender", k=1).set_index(
        "model"
    )
    assert table.log_score.iloc[0] == pytest.approx(found.log_prob.mean())
    assert table.log_score["uniform"] == pytest.approx(-np.log(5))


def test_scores_among_candidates():
    fit, rng = fitted(events=EVENTS[:320])[0], np.random.default_rng(0)
    candidates = rng.integers(6, size=(80, 3))
    expected = [
        standing(rates[it.sender, it.receiver], rates[it.sender, list({it.receiver, *own})])
        for (it, rates), own in zip(later_rates(fit), candidates, strict=True)
    ]
    for given in (candidates, candidates.tolist(), pd.DataFrame(candidates)):
        np.testing.assert_allclose(
            fit.score(EVENTS[320:], candidates=given)[["log_prob", "rank"]], expected
        )
    with refused("candidates"):
        fit.score(EVENTS[320:], candidates=candidates[1:])

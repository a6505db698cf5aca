"""Estimates and criteria in closed form.

Two actors give two rows, and `send('x')` is 1 on AB and 0 on BA. AB happens a times, BA b times.
"""

from math import comb, erfc, exp, log, sqrt

import numpy as np
import pytest
from helpers.events import table_of

import remflow

A, B = 30, 18
N = A + B
SPAN = N / 2
X = {"name": ["A", "B"], "x": [1, 0]}
Z_975, Z_95 = 1.959963984540054, 1.6448536269514722


def fitted(formula="send('x')", **options):
    events = table_of("AB " * A + "BA " * B, times=np.arange(1, N + 1) / 2)
    return remflow.fit_rem(events, formula, first=1, attr_actors=X, **options)


def test_ordinal_time_estimates_the_log_odds():
    # A binomial with p = a/n: the information n p (1 - p) is a b / n, whose inverse is 1/a + 1/b.
    fit = fitted()
    assert fit.coef == pytest.approx([log(A / B)])
    assert fit.se == pytest.approx([sqrt(1 / A + 1 / B)])
    assert fit.hessian == pytest.approx(A * B / N)
    assert fit.log_likelihood == pytest.approx(A * log(A / N) + B * log(B / N))
    assert fit.null_deviance == pytest.approx(2 * N * log(2))


def test_exact_time_estimates_two_poisson_rates():
    # The rates are a/T and b/T, and their logs are independent with variances 1/a and 1/b.
    fit = fitted(ordinal=False)
    assert fit.coef == pytest.approx([log(B / SPAN), log(A / B)])
    np.testing.assert_allclose(fit.covariance, [[1 / B, -1 / B], [-1 / B, 1 / A + 1 / B]], 1e-6)
    assert fit.log_likelihood == pytest.approx(A * log(A / SPAN) + B * log(B / SPAN) - N)


@pytest.mark.parametrize("formula", ["1", "send('x')", "-1 + send('x')"])
def test_the_exact_time_null_model_is_one_constant_rate(formula):
    # n events in the exposure 2 T.
    null = -2 * N * (log(N / (2 * SPAN)) - 1)
    assert fitted(formula, ordinal=False).null_deviance == pytest.approx(null)


def test_the_baseline_alone_is_the_null_model():
    fit = fitted("1", ordinal=False)
    assert fit.coef == pytest.approx([log(N / (2 * SPAN))], abs=1e-9)
    assert fit.se == pytest.approx([1 / sqrt(N)])
    assert fit.model_deviance == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(("ordinal", "size"), [(True, 1), (False, 2)])
def test_criteria(ordinal, size):
    fit = fitted(ordinal=ordinal)
    deviance = -2 * fit.log_likelihood
    assert (fit.df_null, fit.df_model, fit.df_residual) == (N, size, N - size)
    assert fit.residual_deviance == pytest.approx(deviance)
    assert fit.model_deviance == pytest.approx(fit.null_deviance - deviance)
    aic, correction = deviance + 2 * size, 2 * size * (size + 1)
    expected = [aic, aic + correction / (N - size - 1), deviance + size * log(N)]
    assert expected == pytest.approx([fit.AIC, fit.AICC, fit.BIC])
    assert expected == pytest.approx([remflow.AIC(fit), remflow.AICC(fit), remflow.BIC(fit)])
    assert remflow.BIC(fit, n=1000) == pytest.approx(deviance + size * log(1000))
    assert remflow.AICC(fit, n=size) == pytest.approx(aic + correction)
    # The baseline is in the null model too, so chi-square has 1 degree of freedom.
    tail = erfc(sqrt(fit.model_deviance / 2))
    assert fit.model_p_value == pytest.approx(tail)


def test_the_table_of_coefficients():
    fit, beta, se = fitted(), log(A / B), sqrt(1 / A + 1 / B)
    z = beta / se
    odds = sqrt(N) * exp(-(z**2) / 2)
    assert fit.tidy().drop(columns="term").iloc[0].to_dict() == pytest.approx(
        {
            "estimate": beta,
            "std_error": se,
            "statistic": z,
            "p_value": erfc(z / sqrt(2)),
            "conf_low": beta - Z_975 * se,
            "conf_high": beta + Z_975 * se,
            "prob_zero": odds / (1 + odds),
        }
    )
    ratios = fit.tidy(conf_level=0.9, exponentiate=True).iloc[0]
    assert ratios[["estimate", "conf_low", "conf_high"]].tolist() == pytest.approx(
        [A / B, exp(beta - Z_95 * se), exp(beta + Z_95 * se)]
    )


@pytest.mark.parametrize(
    ("ties", "denominators"),
    [
        # Among six rows, the time points have 2, 1 and 3 events. At beta = 0 each weight is 1.
        ("exact", comb(6, 2) * 6 * comb(6, 3)),
        ("breslow", 6**6),
        ("efron", (6 * 5) * 6 * (6 * 5 * 4)),
    ],
)
def test_with_ties_the_null_model_follows_the_rule_and_bic_counts_time_points(ties, denominators):
    events = table_of("AB AB BC CA AB BA CB", times=[1, 2, 2, 3, 4, 4, 4])
    fit = remflow.fit_rem(events, "inertia", ties=ties)
    assert fit.null_deviance == pytest.approx(2 * log(denominators))
    assert pytest.approx(fit.residual_deviance + log(3)) == fit.BIC
    assert (fit.metadata["n_events"], fit.metadata["n_observations"]) == (6, 3)


@pytest.mark.parametrize("ordinal", [True, False])
def test_waic_within_monte_carlo_error(ordinal):
    # Every AB has the same term, and so has every BA. With 4,000 draws, the two variances
    # (together about P) are good to about 3%, so WAIC to about 0.06 P.
    fit = fitted(ordinal=ordinal, WAIC=True, nsimWAIC=4000, seed=1)
    draws = np.random.default_rng(0).multivariate_normal(fit.coef, fit.covariance, 200_000)
    slope = draws[:, -1]
    shared = -np.log1p(np.exp(slope))
    if not ordinal:
        shared = draws[:, 0] - np.exp(draws[:, 0]) * (1 + np.exp(slope)) / 2
    expected = -2 * sum(
        count * (log(np.exp(terms).mean()) - terms.var(ddof=1))
        for count, terms in [(A, shared + slope), (B, shared)]
    )
    assert remflow.WAIC(fit) == pytest.approx(expected, abs=0.2)

"""Samplers against posteriors that are integrated on a grid."""

import numpy as np
import pytest
from helpers.events import table_of
from helpers.messages import refused, warned
from helpers.simulated import simulated, statistics_of

import remflow

STATS = statistics_of(simulated(6, 150, -2, 0.4, 0.15))


def moments(grid, logs):
    weights = np.exp(logs - logs.max())
    mean = np.average(grid, weights=weights)
    return mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5


@pytest.mark.parametrize("steps", [{}, {"L": 5, "epsilon": 0.2}], ids=["NUTS", "fixed"])
def test_a_skewed_posterior_of_a_rate(steps):
    # Three events in four units of time on two rows.
    stats = remflow.remstats(remflow.remify(table_of("AB BA AB AB", [1, 2, 3, 5])), "~ 1")
    prior, grid = {"mean": 0.5, "vcov": 4}, np.linspace(-8, 4, 4001)
    fit = remflow.remstimate(stats.history, stats, method="HMC", prior=prior, seed=1, **steps)

    def log_posterior(beta):
        return 3 * beta - 8 * np.exp(beta) - (beta - 0.5) ** 2 / 8

    expected = moments(grid, log_posterior(grid))
    np.testing.assert_allclose([fit.posterior_mean[0], fit.se[0]], expected, atol=0.04)
    np.testing.assert_allclose(fit.log_posterior, -log_posterior(fit.draws[:, 0]), rtol=1e-10)
    assert fit.coef == fit.draws[fit.log_posterior.argmin()]
    assert fit.r_hat < 1.01
    assert fit.ess_bulk > 800


def test_waic_is_that_of_the_draws():
    fit = remflow.remstimate(STATS.history, STATS, method="HMC", nsim=300, WAIC=True, seed=2)
    waits, terms = np.diff(STATS.history.events.time), []
    for x, row, wait in zip(STATS.stats, STATS.observed_indices, waits, strict=True):
        eta = x @ fit.draws.T
        terms.append(eta[row] - wait * np.exp(eta).sum(axis=0))
    expected = -2 * (np.log(np.exp(terms).mean(axis=1)) - np.var(terms, axis=1, ddof=1)).sum()
    assert remflow.WAIC(fit) == pytest.approx(expected, rel=1e-10)
    with refused("Bayesian", "WAIC"):
        remflow.AIC(fit)
    assert len(fit.plot_trace()[1]) == len(fit.plot_density()[1]) == 3


def test_chains_that_do_not_mix_say_so():
    options = {"L": 1, "epsilon": 1e-4, "nsim": 50, "burnin": 0, "init": [[-2, 0, 0], [-3, 1, 0]]}
    with warned("R-hat", "baseline"):
        fit = remflow.remstimate(STATS.history, STATS, method="HMC", seed=1, **options)
    assert not fit.converged


def test_arviz_finds_the_same_mixing():
    arviz = pytest.importorskip("arviz")
    fit = remflow.remstimate(STATS.history, STATS, method="HMC", nsim=500, seed=1)
    draws = fit.to_arviz()
    np.testing.assert_allclose(arviz.rhat(draws).coef, fit.r_hat, rtol=1e-6)
    np.testing.assert_allclose(arviz.ess(draws).coef, fit.ess_bulk, rtol=0.02)


@pytest.mark.parametrize("prior", ["ridge", "lasso", "horseshoe"])
def test_shrinkage_of_one_coefficient(prior):
    plain, rng = remflow.remstimate(STATS.history, STATS), np.random.default_rng(0)
    penalty = {"unpenalized": "inertia.log1p"}
    fit = remflow.rempenalty(
        STATS.history, STATS, approach="Bayesian", prior=prior, penalty=penalty, nsim=40_000, seed=1
    )
    # Given its prior variance, the coefficient is normal. The variances are drawn from their prior.
    cauchy = rng.standard_cauchy((2, 10**6)) ** 2
    local = {"ridge": 1, "lasso": rng.exponential(2, 10**6), "horseshoe": cauchy[1]}[prior]
    variances, estimate, noise = cauchy[0] * local, plain.coef[2], plain.se[2] ** 2
    weights = np.exp(-(estimate**2) / (2 * (variances + noise))) / np.sqrt(variances + noise)
    gains = variances / (variances + noise)
    mean = np.average(gains * estimate, weights=weights)
    square = np.average(gains * noise + (gains * estimate) ** 2, weights=weights)
    assert fit.draws[:, 2].mean() == pytest.approx(mean, abs=0.04 * plain.se[2])
    assert fit.posterior_sd[2] == pytest.approx(np.sqrt(square - mean**2), rel=0.03)
    moved = plain.coef + plain.covariance[2] / noise * (mean - estimate)
    assert (np.abs(fit.draws.mean(axis=0) - moved) < 0.05 * plain.se).all()


@pytest.mark.parametrize("prior", ["ridge", "lasso", "horseshoe"])
def test_shrinkage_selects_the_true_effects(prior):
    effects = "~ inertia(transform='log1p') + reciprocity(transform='log1p') + rrankSend() + osp()"
    stats = statistics_of(simulated(15, 2000, -3, 0.5, 0.3), effects)
    fit = remflow.rempenalty(stats.history, stats, approach="Bayesian", prior=prior, seed=1)
    assert fit.selected.tolist() == [True, True, True, False, False]
    assert (np.abs(fit.coef - [-3, 0.5, 0.3, 0, 0]) < 3 * fit.estimates["input.sd"]).all()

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
    assert fit.coef == fit.posterior_mean == fit.tidy().estimate.item()
    assert fit.log_likelihood == pytest.approx(log_posterior(fit.coef[0]))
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


@pytest.mark.parametrize(("convention", "precision"), [("continuous", 0), ("remstats", 0.01)])
def test_the_default_prior_of_a_baseline(convention, precision):
    history = remflow.remify(simulated(6, 60, -2, 0.4, 0.15), convention=convention)
    stats = remflow.remstats(history, "psABBA")
    fit = remflow.remstimate(history, stats, method="HMC", nsim=400, burnin=100, seed=1)
    for beta, found in zip(fit.draws[:5], fit.log_posterior, strict=False):
        log_prior = -(beta**2) @ [precision, 0.01] / 2
        assert -found == pytest.approx(remflow.loglik(stats, beta).value + log_prior, rel=1e-10)


@pytest.mark.parametrize("part", ["tie", "sender", "start"])
@pytest.mark.parametrize("penalty", [None, {"prior": "ridge"}])
def test_no_slope_depends_on_where_a_covariate_has_its_zero(part, penalty):
    events = simulated(6, 150, -2, 0.4, 0.15)
    people = {"name": range(6), "centred": range(-10, 14, 4), "born": range(1970, 1994, 4)}
    options = {"model": "actor" if part == "sender" else "tie", "duration": part == "start"}
    options |= {"attr_actors": people, "method": "HMC", "nsim": 500, "burnin": 200, "seed": 1}
    centred, born = (
        remflow.fit_rem(
            events.assign(end=events.time + 1e-7),
            ordinal=False,
            penalty=penalty,
            **{f"{part}_effects": f"send('{it}')"},
            **options,
        )
        for it in ("centred", "born")
    )
    assert born.coef[1] == pytest.approx(centred.coef[1], abs=0.2 * centred.se[1])
    assert born.se[1] == pytest.approx(centred.se[1], rel=0.15)


def test_a_flat_baseline_needs_an_event():
    events = table_of("AB BC CA AC", end=np.nan)
    options = {"start_effects": "~ 1", "end_effects": "~ 1", "duration": True, "ordinal": False}
    with refused("baseline.end", "give a prior"):
        remflow.fit_rem(events, method="HMC", **options)


@pytest.mark.filterwarnings("ignore:the chains did not converge")
def test_init_has_a_row_for_each_chain():
    options = {"method": "HMC", "L": 1, "epsilon": 1e-9, "nsim": 4, "burnin": 0, "seed": 1}
    init = np.array([[-2, 0.1, 0.2], [-3, 0.3, 0.4], [-4, 0.5, 0.6]])
    fit = remflow.remstimate(STATS.history, STATS, init=init, nchains=3, **options)
    np.testing.assert_allclose(fit.draws[::4], init, atol=1e-6)
    with refused("one row for each chain"):
        remflow.remstimate(STATS.history, STATS, init=init[:, :2], **options)


def test_a_nearly_normal_posterior_takes_one_pass_for_a_draw():
    stats = statistics_of(simulated(12, 3000, -3, 0.3, 0.3))
    plain = remflow.remstimate(stats.history, stats)
    fit = remflow.remstimate(stats.history, stats, method="HMC", nsim=1000, burnin=100, seed=1)
    assert fit.metadata["passes"] < 1.2 * 2200
    assert min(fit.ess_bulk.min(), fit.ess_tail.min()) > 1200
    np.testing.assert_allclose((fit.coef - plain.coef) / plain.se, 0, atol=0.12)
    np.testing.assert_allclose(fit.draws.std(axis=0), plain.se, rtol=0.06)

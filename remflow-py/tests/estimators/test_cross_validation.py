"""The path and the folds of the elastic net, against the stacked table."""

import numpy as np
import pytest
from brute_force.stacked import Stack, elastic_net
from helpers.messages import refused
from helpers.simulated import EFFECTS, simulated, statistics_of

import remflow

EVENTS = simulated(5, 120, -2, 0.5, 0.1)


@pytest.mark.parametrize(
    ("ordinal", "by_row", "alpha"), [(False, False, 1), (False, True, 0.5), (True, False, 0.8)]
)
def test_losses_and_choices(ordinal, by_row, alpha):
    stats = statistics_of(EVENTS, EFFECTS + " + psABBA()", ordinal=ordinal)
    stack, rng = Stack.of(stats), np.random.default_rng(0)
    labels = rng.integers(4, size=len(stack.y) if by_row else len(stats.stats))
    fit = remflow.rempenalty(stats.history, stats, alpha=alpha, penalty={"foldid": labels})
    folds, penalised = labels if by_row else labels[stack.step], np.char.endswith(fit.names, "1p")
    for at in (0, 15, 60):
        weight, start = fit.cv["lambda"][at], fit.path.iloc[at].to_numpy()
        whole = elastic_net(stack, weight, alpha, penalised, start)
        np.testing.assert_allclose(start, whole, atol=1e-3)
        losses = []
        for fold in range(4):
            beta = elastic_net(stack.where(folds != fold), weight, alpha, penalised, whole)
            losses.append(stack.where(folds == fold).deviance(beta) / (folds == fold).sum())
        assert fit.cv.loss[at] == pytest.approx(np.mean(losses), rel=1e-4)
        assert fit.cv.std_error[at] == pytest.approx(np.std(losses, ddof=1) / 2, rel=1e-2)
    assert not fit.path.iloc[0][penalised].any()
    assert fit.path.iloc[1][penalised].any()
    best = fit.cv.loc[fit.cv.loss.idxmin()]
    assert fit.lambda_min == best["lambda"]
    assert fit.lambda_value == fit.cv["lambda"][fit.cv.loss <= best.loss + best.std_error].max()
    expected = elastic_net(stack, fit.lambda_value, alpha, penalised, fit.coef)
    np.testing.assert_allclose(fit.coef, expected, atol=1e-6)
    assert fit.se is None
    assert fit.plot_path()[1].lines
    assert fit.plot_cv()[1].lines


def test_an_ordinal_risk_set_cannot_be_split():
    stats = statistics_of(EVENTS, ordinal=True)
    with refused("foldid", "ordinal"):
        remflow.rempenalty(stats.history, stats, penalty={"foldid": np.arange(119 * 20) % 3})


def test_the_lasso_keeps_the_true_effects_and_drops_the_others():
    stats = statistics_of(
        simulated(15, 2000, -3, 0.5, 0.3), EFFECTS + " + rrankSend()", ordinal=True
    )
    fit, other = (remflow.rempenalty(stats.history, stats, seed=seed) for seed in (1, 2))
    assert (fit.coef > 0).tolist() == [True, True, False]
    np.testing.assert_allclose(fit.path.loc[fit.lambda_min], [0.5, 0.3, 0], atol=0.15)
    assert not fit.cv.equals(other.cv)

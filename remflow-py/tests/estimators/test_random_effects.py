"""The Laplace approximation against dense matrices, and against simulated truth."""

import itertools

import numpy as np
import pytest
from brute_force.stacked import Stack, laplace
from helpers.simulated import EFFECTS, simulated, statistics_of, varied_events

import remflow

SLOPE = "inertia.log1p"
# Each formula with its terms: the group and the effects.
FORMULAS = {
    "crossed": ("~ (1 | actor1) + (1 | actor2)", [("actor1", [None]), ("actor2", [None])]),
    "slopes": (f"~ (1 + {SLOPE} | actor1)", [("actor1", [None, SLOPE])]),
    "independent": (f"~ (1 + {SLOPE} || actor1)", [("actor1", [None]), ("actor1", [SLOPE])]),
    "nested": ("~ (1 | actor1) + (1 | dyad)", [("actor1", [None]), ("dyad", [None])]),
}


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize(
    ("name", "extra"), [*((name, "") for name in FORMULAS), ("crossed", " + recencyContinue()")]
)
@pytest.mark.filterwarnings("ignore:the fit is singular")
def test_value_modes_maximum_and_covariance(name, extra, ordinal):
    stats = statistics_of(varied_events(6, 200, seed=0), EFFECTS + extra, ordinal=ordinal)
    (formula, terms), stack = FORMULAS[name], Stack.of(stats)
    fit = remflow.remstimate(stats.history, stats, random=formula)
    count, root = (
        len(fit.coef),
        np.linalg.cholesky(
            fit.random_covariance * (1 + 1e-13 * np.eye(len(fit.random_covariance)))
        ),
    )
    bounds = np.cumsum([0, *(len(effects) for _, effects in terms)])
    owner = np.repeat(range(len(terms)), np.diff(bounds))
    is_free = np.tril(owner[:, None] == owner)

    def at(position):
        root = np.zeros(is_free.shape)
        root[is_free] = position[count:]
        blocks = [
            (
                group,
                [1 + stats.names.index(it) if it else 0 for it in effects],
                root[a:b, a:b],
            )
            for (group, effects), a, b in zip(terms, bounds, bounds[1:], strict=False)
        ]
        return laplace(stack, position[:count], blocks)

    position = np.r_[fit.coef, root[is_free]]
    value, modes = at(position)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(value, abs=1e-6)
    effects = list(fit.random_effects.values())
    found = [np.column_stack(effects[a:b]).ravel() for a, b in itertools.pairwise(bounds)]
    np.testing.assert_allclose(np.concatenate(found), modes, atol=1e-5)
    assert pytest.approx(2 * len(position) - 2 * value) == fit.AIC

    steps = 2e-4 * np.eye(len(position))
    up, down = (np.array([at(position + sign * it)[0] for it in steps]) for sign in (1, -1))
    np.testing.assert_allclose((up - down) / 4e-4, 0, atol=2e-3)
    if name in ("crossed", "slopes"):
        curvature = np.diag(up + down - 2 * value)
        for k, m in zip(*np.tril_indices(len(position), -1), strict=True):
            both = sum(at(position + sign * (steps[k] + steps[m]))[0] - value for sign in (1, -1))
            curvature[k, m] = curvature[m, k] = (both - curvature[k, k] - curvature[m, m]) / 2
        errors = np.sqrt(np.diag(np.linalg.inv(-curvature / 4e-8)))[:count]
        np.testing.assert_allclose(fit.se, errors, rtol=0.01)


@pytest.mark.parametrize("ordinal", [False, True])
def test_recovery_of_intercepts_and_slopes(ordinal):
    rng = np.random.default_rng(1)
    intercepts, slopes = rng.multivariate_normal([0, 0], [[0.25, -0.06], [-0.06, 0.06]], 30).T
    events = simulated(30, 5000, -4 + intercepts[:, None], 0.1 + slopes[:, None], 0.3)
    stats = statistics_of(events, ordinal=ordinal)
    fit = remflow.remstimate(stats.history, stats, random=FORMULAS["slopes"][0])
    assert (np.abs(fit.coef[-2:] - [0.1 + slopes.mean(), 0.3]) < 3 * fit.se[-2:]).all()
    np.testing.assert_allclose(fit.random_covariance, np.cov(intercepts, slopes), rtol=0.3)
    for modes, truth in zip(fit.random_effects.values(), (intercepts, slopes), strict=True):
        assert np.corrcoef(modes, truth)[0, 1] > 0.8


def test_diagnostics_use_the_modes():
    stats = statistics_of(varied_events())
    fit, stack = remflow.remfrailty(stats.history, stats), Stack.of(stats)
    offsets = sum(
        fit.random_effects[f"{group}::(Intercept)"].to_numpy()[stack.groups[group]]
        for group in ("actor1", "actor2")
    )
    rates = np.exp(stack.x @ fit.coef + offsets)
    expected = (rates / np.bincount(stack.step, rates)[stack.step])[stack.y > 0]
    np.testing.assert_allclose(remflow.diagnostics(fit).observed_probabilities, expected)

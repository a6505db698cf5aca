"""Every evaluator and backend gives the likelihood of the brute-force array."""

import random

import numpy as np
import pytest
from brute_force.design import term
from brute_force.histories import KINDS, history_of_kind, random_history
from helpers.compare import (
    assert_likelihoods_match,
    check_model,
    checked_statistics,
    moderate_coefficients,
    routes,
    tie_rules,
)
from helpers.models import statistics
from helpers.terms import MEMORIES, effects_and_kinds, random_model, scaled_terms

import remflow

ONE_OF_EACH_SHAPE = [
    *(kind for kind in KINDS if kind.startswith("sparse")),
    *("crowded signed", "crowded undirected extended", "active"),
]
STEADY = [
    term(effect)
    for effect in (
        *("inertia", "reciprocity", "outdegreeSender", "indegreeReceiver", "otp", "isp"),
        *("psABBA", "psABAY", "psABXY", "rrankSend", "totaldegreeReceiver", "psABXB"),
    )
]


@pytest.mark.parametrize(("effect", "kind"), effects_and_kinds(kinds=ONE_OF_EACH_SHAPE))
def test_each_effect_under_each_scaling(effect, kind):
    """One term at a time, since a second one could force every row to be explicit."""
    history = history_of_kind(kind)
    for each in scaled_terms(effect, history):
        check_model(history, [each])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", KINDS)
def test_random_formulas_with_interactions(kind, seed):
    rng, history = random.Random(f"{kind} {seed}"), history_of_kind(kind, seed)
    memory, length = rng.choice(MEMORIES)
    model = random_model(rng, history, rng.choice([2, 3, 3, 7]))
    check_model(history, *model, memory=memory, memory_value=length)


@pytest.mark.parametrize("size", range(1, len(STEADY) + 1))
def test_any_number_of_statistics(size):
    history = random_history(size, actors=18, events=20, ordinal=size % 2 == 0)
    check_model(history, STEADY[:size])


@pytest.mark.parametrize(("memory", "length"), MEMORIES)
@pytest.mark.parametrize("ordinal", [False, True])
def test_a_background_of_many_actors(ordinal, memory, length):
    history = random_history(1, actors=22, idle=3, events=40, ordinal=ordinal, weights="positive")
    terms = [*STEADY[:4], term("psABBY"), term("receive", variable="age")]
    check_model(history, terms, [(0, 2), (3, 5)], memory=memory, memory_value=length)
    plan = remflow.plan(statistics(history, terms), evaluator="sweep")
    assert 0 < plan.cells < plan.rows / 2


@pytest.mark.parametrize(("actors", "most_tied"), [(4, 5), (10, 3)])
def test_large_groups_of_simultaneous_events(actors, most_tied):
    history = random_history(2, actors=actors, events=16, most_tied=most_tied, ordinal=True)
    assert max(map(len, history.observed)) >= 3
    check_model(history, STEADY[:4])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("reach", [60, 3000])
@pytest.mark.parametrize("kind", ["sparse tied ordinal", "crowded typed ordinal", "saturated"])
@pytest.mark.parametrize("scaling", ["none", "std"])
def test_ordinal_values_stay_right_at_huge_coefficients(scaling, kind, reach, seed):
    history = history_of_kind(kind, seed)
    terms = [term(each.effect, scaling=scaling) for each in STEADY[:4]] + [term("psABBY")]
    stats, x = checked_statistics(history, terms)
    beta = moderate_coefficients(x, seed, reach)
    assert_likelihoods_match(history, stats, x, beta, routes(terms))


@pytest.mark.parametrize("kind", ["sparse", "crowded signed"])
def test_exact_time_stays_right_when_huge_terms_cancel(kind):
    """The baseline alone would underflow, and the other terms alone would overflow."""
    history = history_of_kind(kind)
    stats, x = checked_statistics(history, STEADY[:4])
    for seed in range(6):
        beta = moderate_coefficients(x, seed, reach=2000)
        beta[0] -= (x @ beta).max() - 5
        assert_likelihoods_match(history, stats, x, beta, routes(STEADY))


@pytest.mark.parametrize("slopes", [(900, 0, 0, 0), (0, 0, 900, -900), (-1e6, 1e6, 1e6, 1e6)])
@pytest.mark.parametrize("kind", ["sparse", "crowded signed", "manual"])
def test_exact_time_overflow_is_minus_infinity(kind, slopes):
    stats = statistics(history_of_kind(kind), STEADY[:4])
    for route in routes(STEADY):
        assert remflow.loglik(stats, [0, *slopes], **route).value == -np.inf, route


@pytest.mark.parametrize("kind", KINDS)
def test_derivatives_equal_finite_differences(kind):
    history = history_of_kind(kind, seed=9)
    terms, products = random_model(random.Random(kind), history, 2)
    stats = statistics(history, terms, products)
    beta, step = moderate_coefficients(stats.to_numpy(), reach=1), 1e-6
    for ties in tie_rules(history):
        at = remflow.loglik(stats, beta, ties=ties)
        for column, shift in enumerate(step * np.eye(len(beta))):
            up, down = (remflow.loglik(stats, beta + sign * shift, ties=ties) for sign in (1, -1))
            slack = 1e-6 * (1 + np.abs(at.information).max())
            slope = (up.value - down.value) / (2 * step)
            curvature = (down.gradient - up.gradient) / (2 * step)
            assert slope == pytest.approx(at.gradient[column], abs=slack)
            np.testing.assert_allclose(curvature, at.information[column], atol=slack)

"""The sweep on a GPU against brute force, and on larger histories against the CPU."""

import random

import numpy as np
import pandas as pd
import pytest
from brute_force.design import term
from brute_force.histories import KINDS, history_of_kind, random_history
from helpers.compare import (
    assert_likelihoods_match,
    assert_same_likelihood,
    checked_statistics,
    moderate_coefficients,
)
from helpers.events import hub_events, uniform_events
from helpers.terms import MEMORIES, random_model

import remflow

pytestmark = pytest.mark.usefixtures("either_order")

SWEEP = [{"backend": "cuda"}]
FOUR = [term(name) for name in ("outdegreeSender", "indegreeReceiver", "inertia", "reciprocity")]
THREE = "~ outdegreeSender() + indegreeReceiver() + inertia()"


def assert_matches_cpu(stats, betas, **options):
    on_gpu = remflow.Likelihood(stats, backend="cuda", **options)
    assert on_gpu.plan.evaluator == "sweep"
    for beta, actual in zip(betas, on_gpu.each(betas), strict=True):
        expected = remflow.loglik(stats, beta, backend="cpu", **options)
        assert_same_likelihood(actual, expected, context=beta)
    return on_gpu


@pytest.mark.parametrize("kind", KINDS)
def test_random_formulas_with_interactions(kind):
    rng, history = random.Random(f"gpu {kind}"), history_of_kind(kind)
    memory, length = rng.choice(MEMORIES)
    model = random_model(rng, history, 3)
    stats, x = checked_statistics(history, *model, memory=memory, memory_value=length)
    assert_likelihoods_match(history, stats, x, moderate_coefficients(x), SWEEP)


SPARSE_MODELS = {
    "no features": [],
    "senders alone": [term("outdegreeSender", scaling="prop")],
    "receivers alone": [term("recencyReceiveReceiver"), term("receive", variable="age")],
    "cells alone": [term("inertia", transform="sqrt"), term("otp", transform="binary")],
    "parts of one statistic": [term("totaldegreeDyad"), term("psABXY"), term("psABBY")],
    "standardised": [term(each.effect, scaling="std") for each in FOUR],
    "proportions": [term("inertia", scaling="prop"), term("reciprocity", scaling="prop")],
    "two tiles": [*FOUR, term("psABXY"), term("indegreeSender"), term("rrankSend")],
    "many tiles": [
        term(each.effect, memory="window", memory_value=length, name=f"{each.effect} {length}")
        for each in FOUR
        for length in range(2, 9)
    ],
}


@pytest.mark.parametrize("name", SPARSE_MODELS)
def test_each_shape_with_a_background(name):
    history = random_history(1, actors=22, idle=3, events=40, most_tied=2, weights="positive")
    stats, x = checked_statistics(history, SPARSE_MODELS[name])
    plan = remflow.plan(stats, backend="cuda")
    assert plan.cells < plan.rows / 2
    assert_likelihoods_match(history, stats, x, moderate_coefficients(x), SWEEP)


def test_undirected_rows_and_types_with_a_background():
    history = history_of_kind("sparse undirected", types=2, extended=True, ordinal=True)
    terms = [term("inertia", consider_type="interact"), term("totaldegreeDyad"), term("FEtype")]
    stats, x = checked_statistics(history, terms)
    assert_likelihoods_match(history, stats, x, moderate_coefficients(x), SWEEP)


def test_effects_that_visit_every_dyad():
    history = history_of_kind("sparse")
    effects = ("difference", "minimum", "maximum", "same")
    terms = [term(effect, variable="party" if effect == "same" else "age") for effect in effects]
    stats, x = checked_statistics(history, [*terms, *FOUR[:2]], [(4, 5)])
    assert_likelihoods_match(history, stats, x, moderate_coefficients(x), SWEEP)


@pytest.mark.parametrize("reach", [60, 3000])
@pytest.mark.parametrize("terms", [FOUR, SPARSE_MODELS["two tiles"]], ids=["fused", "tiled"])
@pytest.mark.parametrize("kind", ["sparse tied ordinal", "saturated"])
def test_huge_coefficients(kind, terms, reach):
    history = history_of_kind(kind)
    stats, x = checked_statistics(history, terms)
    for seed in range(4):
        assert_likelihoods_match(history, stats, x, moderate_coefficients(x, seed, reach), SWEEP)


@pytest.mark.parametrize("slopes", [(900, 0, 0), (-1e6, 1e6, 1e6), (1e308, 1e308, -1e308)])
def test_overflow_is_minus_infinity(slopes):
    stats = remflow.remstats(remflow.remify(uniform_events(20, 60)), THREE)
    assert remflow.loglik(stats, [0, *slopes], backend="cuda").value == -np.inf


@pytest.mark.parametrize("memory", [{}, {"memory": "window", "memory_value": 300}], ids=str)
def test_a_hub_costs_no_digits(memory):
    stats = remflow.remstats(remflow.remify(hub_events(), ordinal=True), THREE, **memory)
    assert_matches_cpu(stats, [[0.1, 0.1, 0.1], [0.1, 0.1, -3], [-0.2, 0.3, 0.5], [1, 1, -20]])


@pytest.mark.parametrize("riskset", ["full", "active"])
def test_many_parts_and_blocks(riskset):
    """Cells come and go, within blocks of time points and between them."""
    history = remflow.remify(uniform_events(90, 700), riskset=riskset)
    formula = f"{THREE} + otp(transform='log1p')"
    stats = remflow.remstats(history, formula, memory="window", memory_value=200)
    assert_matches_cpu(stats, [[-9, 0.1, -0.1, 0.3, 0.5], [-200, 9, 9, 9, 9]])


def test_more_time_points_than_one_launch_takes():
    stats = remflow.remstats(remflow.remify(uniform_events(4, 70_000), ordinal=True), THREE)
    on_gpu = assert_matches_cpu(stats, [[0.001, -0.002, 0.001]])
    assert on_gpu.usage["launches"] > 7


@pytest.mark.parametrize("ordinal", [False, True])
def test_a_covariate_near_a_million(ordinal):
    ages = pd.DataFrame({"name": range(12), "age": 1e6 + np.arange(12) % 5 / 4})
    on_gpu, on_cpu = (
        remflow.fit_rem(
            uniform_events(12, 60),
            "~ average('age') + inertia()",
            **{"attr_actors": ages, "ordinal": ordinal, "backend": backend},
        )
        for backend in ("cuda", "cpu")
    )
    np.testing.assert_allclose(on_gpu.coef, on_cpu.coef, rtol=1e-6)
    np.testing.assert_allclose(on_gpu.se, on_cpu.se, rtol=1e-6)

"""The fast sweep on a GPU: its classes, its two lists of cells, and the steps that it hands on."""

import numpy as np
import pandas as pd
import pytest
from helpers.arrays import assert_identical
from helpers.compare import assert_same_likelihood
from helpers.events import hub_events, uniform_events

import remflow

pytestmark = pytest.mark.usefixtures("either_order")

ACTORS = 70
PEOPLE = pd.DataFrame({"name": range(ACTORS)}).eval(
    "sex = name % 2\nage = name % 5\nscore = name ** 0.5"
)
MOVERS = pd.concat([PEOPLE.assign(time=0), PEOPLE[::3].assign(time=170, age=7)])
LOG = "transform='log1p'"
FOUR = "outdegreeSender({0}) + indegreeReceiver({0}) + inertia({0}) + reciprocity({0})"
BASE, STANDARDISED = FOUR.format(LOG), FOUR.format("scaling='std'")
SHIFTS = "psABBA + psABBY + psABXA + psABAY + psABXB"


def windows(*lengths):
    return " + ".join(FOUR.format(f"memory='window', memory_value='{it} events'") for it in lengths)


MODELS = {
    "classes": f"{BASE} + same('sex') + difference('age')",
    "a class for each actor": f"{BASE} + difference('score')",
    "an extreme diagonal": f"{BASE} + I(0.1 / (difference('score') + 1e-13))",
    "classes that change": f"{BASE} + outdegreeSender({LOG}):indegreeReceiver({LOG})",
    "cells that read actors": f"{BASE} + inertia(scaling='prop') + inertia:same('age')",
    "rare cells": f"{STANDARDISED} + otp(scaling='std') + {SHIFTS} + difference('age')",
    "recency": f"{BASE} + recencyContinue + recencySendSender + recencySendReceiver",
    "slices in several blocks": windows(20, 50, 90, 140, 200, 300),
}


def statistics_of(effects, **options):
    history = remflow.remify(uniform_events(ACTORS, 330), actors=range(ACTORS), **options)
    return remflow.remstats(history, f"~ {effects}", attr_actors=MOVERS)


def coefficients(stats, reach):
    return np.random.default_rng(1).uniform(-reach, reach, len(stats.names))


def uses_the_general_sweep(on_gpu, beta):
    """That one goes to the device when it is first needed."""
    before = on_gpu.usage["uploaded_bytes"]
    on_gpu(beta)
    return on_gpu.usage["uploaded_bytes"] - before > 8 * len(beta)


@pytest.mark.parametrize("name", MODELS)
def test_it_does_ordinary_coefficients_alone_and_hands_on_huge_ones(name):
    stats = statistics_of(MODELS[name], ordinal=True)
    on_gpu = remflow.Likelihood(stats, backend="cuda")
    assert on_gpu.plan.cells < on_gpu.plan.rows / 2
    for reach, is_handed_on in [(0.1, False), (80, True)]:
        beta = coefficients(stats, reach)
        assert uses_the_general_sweep(on_gpu, beta) == is_handed_on
        assert_same_likelihood(on_gpu(beta), remflow.loglik(stats, beta, backend="ndarray"))


@pytest.mark.parametrize("options", [{"presence": "first_event"}, {"riskset": "active"}], ids=str)
def test_other_risk_sets_in_exact_time(options):
    stats = statistics_of(MODELS["classes"], **options)
    on_gpu, beta = remflow.Likelihood(stats, backend="cuda"), coefficients(stats, 0.3)
    assert not uses_the_general_sweep(on_gpu, beta)
    assert_same_likelihood(on_gpu(beta), remflow.loglik(stats, beta, backend="ndarray"))


def test_only_some_steps_of_some_vectors_are_done_again():
    history = remflow.remify(hub_events(), ordinal=True)
    stats = remflow.remstats(history, "~ outdegreeSender + indegreeReceiver + inertia")
    betas = [[0.001, 0.001, 0.001], [0.1, 0.1, -3], [0, 0, 0], [1, 1, -20]]
    alone = [remflow.Likelihood(stats, backend="cuda") for _ in betas]
    assert list(map(uses_the_general_sweep, alone, betas)) == [False, True, False, True]
    together = remflow.Likelihood(stats, backend="cuda").each(betas)
    for beta, actual, own in zip(betas, together, alone, strict=True):
        assert_identical(actual, own(beta))
        assert_same_likelihood(actual, remflow.loglik(stats, beta, backend="ndarray"))


def test_a_model_too_wide_for_shared_memory():
    stats = statistics_of(windows(*range(20, 260, 20)), ordinal=True)
    beta = coefficients(stats, 0.1)
    on_gpu, plain = (remflow.loglik(stats, beta, backend=it) for it in ("cuda", "ndarray"))
    assert_same_likelihood(on_gpu, plain)


def test_an_actor_with_more_values_than_shared_memory_holds():
    terms = [f"outdegreeSender(memory='decay', memory_value={it})" for it in range(200, 300)]
    stats = statistics_of(f"inertia + I(log1p({' + '.join(terms)}))", ordinal=True)
    on_gpu, plain = (remflow.loglik(stats, [0.1, 0.2], backend=it) for it in ("cuda", "ndarray"))
    assert_same_likelihood(on_gpu, plain)


@pytest.mark.filterwarnings("ignore:the chains did not converge", "ignore:.*diverged")
@pytest.mark.parametrize("name", ["classes", "rare cells"])
def test_passes_for_the_score_alone_lead_a_chain_as_on_the_cpu(name):
    stats = statistics_of(MODELS[name], ordinal=True)
    chain = {"L": 2, "epsilon": 0.01, "nsim": 5, "burnin": 1, "nchains": 1, "seed": 1}
    on_gpu, on_cpu = (
        remflow.remstimate(stats.history, stats, method="HMC", backend=it, **chain)
        for it in ("cuda", "cpu")
    )
    assert np.ptp(np.asarray(on_cpu.draws), axis=-2).min() > 0
    np.testing.assert_allclose(on_gpu.draws, on_cpu.draws, atol=1e-8)


@pytest.mark.parametrize(
    "effects", [BASE, MODELS["classes"], f"{STANDARDISED} + difference('age')"]
)
def test_attributes_far_from_zero_lose_no_digits_in_weights_that_stand_still(effects):
    history = remflow.remify(uniform_events(ACTORS, 330), actors=range(ACTORS), ordinal=True)
    far = MOVERS.assign(score=1e6 + MOVERS.score)
    stats = remflow.remstats(history, f"~ {effects} + maximum('score')", attr_actors=far)
    on_gpu, beta = remflow.Likelihood(stats, backend="cuda"), coefficients(stats, 0.3)
    assert not uses_the_general_sweep(on_gpu, beta)
    assert_same_likelihood(on_gpu(beta), remflow.loglik(stats, beta, backend="ndarray"))

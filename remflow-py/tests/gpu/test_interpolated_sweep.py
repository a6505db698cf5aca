"""The GPU's sweep on histories that are long and sparse enough for it to interpolate in time."""

import numpy as np
import pandas as pd
import pytest
from helpers.arrays import assert_identical
from helpers.compare import assert_same_likelihood
from helpers.events import conversation_events, uniform_events

import remflow

LOG = "transform='log1p'"
FOUR = "outdegreeSender({0}) + indegreeReceiver({0}) + inertia({0}) + reciprocity({0})"
BASE = FOUR.format(LOG)
RECENCY = f"{BASE} + recencyContinue + recencySendSender + recencySendReceiver"


def decayed(*half_lives):
    return " + ".join(FOUR.format(f"{LOG}, memory='decay', memory_value={it}") for it in half_lives)


def people(actors):
    """Some change for so short a time that no node may see it: many their mood, a few their age."""
    usual = pd.DataFrame({"name": range(actors), "time": 0.0, "mood": 0})
    usual = usual.eval("age = name % 3\nscore = 1e6 + name % 4")
    brief = usual[:120].eval("time = 100.0 + 4 * name")
    changed = brief.eval("mood = name > 5\nage = age + (name <= 5)").astype({"mood": int})
    return pd.concat([usual, changed, brief.eval("time = time + 3")])


def in_exact_time(effects, **options):
    events = conversation_events(250, 220)
    events["time"] = np.random.default_rng(1).exponential(3, len(events)).cumsum()
    history = remflow.remify(events, actors=range(250), **options)
    return remflow.remstats(history, f"~ {effects}", attr_actors=people(250))


def in_ordinal_time(effects):
    events = uniform_events(2000, 1030)
    history = remflow.remify(events, actors=range(2000), ordinal=True)
    return remflow.remstats(history, f"~ {effects}", attr_actors=people(2000))


@pytest.fixture
def interpolated(tmp_path, monkeypatch):
    """Makes a likelihood on the GPU, and sees in the kernels' source that it interpolates."""
    monkeypatch.setenv("REMFLOW_CACHE_DIR", str(tmp_path))

    def likelihood(stats):
        on_gpu = remflow.Likelihood(stats, backend="cuda")
        assert any("AT_NODES = 1" in source.read_text() for source in tmp_path.glob("*.cu"))
        return on_gpu

    return likelihood


CASES = {
    "classes and rare cells": lambda: in_exact_time(
        f"{RECENCY} + difference('age') + send('score') + psABBA + psABBY"
    ),
    "slices": lambda: in_exact_time(decayed(3, 60, 3000)),
    "listed dyads": lambda: in_exact_time(f"{BASE} + recencyContinue", riskset="active"),
    "nothing moves": lambda: in_ordinal_time(
        "I(inertia * send('mood')) + reciprocity + same('age') + receive('mood') + psABBA"
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_gives_the_sums_of_all_steps(name, interpolated, monkeypatch):
    stats = CASES[name]()
    on_gpu = interpolated(stats)
    direction = np.random.default_rng(1).uniform(-1, 1, len(on_gpu.names))
    direction[["score" in name for name in on_gpu.names]] = 1e-7
    betas = [0.3 * direction, -8 * direction]
    results = on_gpu.each(betas)
    for beta, actual in zip(betas, results, strict=True):
        assert_same_likelihood(actual, remflow.loglik(stats, beta, backend="cpu"))
    monkeypatch.setenv("STAND_IN_ORDER", "reverse")
    assert_identical(on_gpu(betas[1]), results[1])


def test_steps_with_extreme_weights_are_done_again_around_the_same_anchors(interpolated):
    stats = CASES["listed dyads"]()
    on_gpu, beta = interpolated(stats), [0, 150, -150, 90, 20, -40]
    before = on_gpu.usage["uploaded_bytes"]
    assert_same_likelihood(on_gpu(beta), remflow.loglik(stats, beta, backend="cpu"))
    assert on_gpu.usage["uploaded_bytes"] - before > 8 * len(beta)


@pytest.mark.filterwarnings("ignore:the chains did not converge")
def test_passes_for_the_score_alone_lead_a_chain_as_on_the_cpu(interpolated):
    stats = in_exact_time(f"inertia({LOG}) + recencyContinue + recencySendSender")
    interpolated(stats)
    chain = {"L": 1, "epsilon": 0.01, "nsim": 4, "burnin": 0, "nchains": 1, "seed": 1}
    on_gpu, on_cpu = (
        remflow.remstimate(stats.history, stats, method="HMC", backend=it, **chain)
        for it in ("cuda", "cpu")
    )
    assert np.ptp(np.asarray(on_cpu.draws), axis=-2).min() > 0
    np.testing.assert_allclose(on_gpu.draws, on_cpu.draws, atol=1e-8)


def test_it_spares_most_rows(longest_launch):
    stats = in_ordinal_time("recencyContinue + recencySendSender")
    on_gpu = remflow.Likelihood(stats, backend="cuda")
    longest_launch()
    assert_same_likelihood(on_gpu([1, 1]), remflow.loglik(stats, [1, 1], backend="cpu"))
    # Without it, the kernel of the senders alone takes an exp for each actor at each step.
    assert longest_launch() < 0.6 * 2000 * 1030

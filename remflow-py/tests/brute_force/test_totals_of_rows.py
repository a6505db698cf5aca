"""Where values move, intercepts and clustered errors come from totals of rows, or from strips."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import conversation_events

import remflow

ACTORS = 32
EVENTS = conversation_events(ACTORS, 330).assign(kind=lambda it: it.time % 3 // 2)
PEOPLE = pd.DataFrame({"name": range(ACTORS)}).eval("sex = name % 2\nyear = 1e6 + name % 7")
DECAY, STD = "transform='log1p', memory='decay', memory_value=200", "scaling='std'"
INERTIA = f"inertia({DECAY})"
BOTH_SIDES = f"indegreeSender({DECAY}) + outdegreeReceiver({DECAY}) + {INERTIA}"
MODELS = {
    "cells alone": (f"{INERTIA} + reciprocity({STD})", {}),
    "senders": (f"indegreeSender({STD}) + inertia({STD})", {}),
    "receivers": (f"outdegreeReceiver({DECAY}) + recencyContinue", {}),
    "both sides": (f"{BOTH_SIDES} + psABXA", {}),
    "pairs": (f"{BOTH_SIDES} + same('sex') + maximum('year')", {}),
    "an offset": (f"{INERTIA} + offset(indegreeSender({DECAY}))", {}),
    "newcomers": (BOTH_SIDES, {"presence": "first_event"}),
    "one event for a dyad": (f"reciprocity({DECAY}) + indegreeSender({STD})", {"repeats": False}),
    "listed dyads": (BOTH_SIDES, {"riskset": "active"}),
    "types": (BOTH_SIDES, {"event_type": "kind", "extend_riskset_by_type": True}),
    "undirected": (
        f"totaldegreeDyad(memory='decay', memory_value=50) + {INERTIA} + same('sex')",
        {"directed": False},
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fit(name, ordinal=False, sample=None, last=None, **estimator):
    effects, options = MODELS[name]
    events = EVENTS.drop_duplicates(["sender", "receiver"]) if "repeats" in options else EVENTS
    history = remflow.remify(events, actors=range(ACTORS), ordinal=ordinal, **options)
    stats = remflow.remstats(history, effects, attr_actors=PEOPLE, last=last, **sample or {})
    return remflow.remstimate(history, stats, **estimator)


def assert_same(fast, plain, rtol):
    np.testing.assert_allclose(fast.coef, plain.coef, rtol)
    np.testing.assert_allclose(fast.se, plain.se, rtol)


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_fixed_effects(name, ordinal):
    groups = "actor" if name == "undirected" else "sender + receiver"
    assert_same(*(fit(name, ordinal, fixed=groups, evaluator=it) for it in ("auto", "dense")), 1e-6)


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("model", ["senders", "durations"])
def test_fixed_effects_of_other_models(model, ordinal):
    if model == "senders":
        history = remflow.remify(EVENTS, model="actor", ordinal=ordinal)
        stats = remflow.remstats(
            history, sender_effects=f"indegreeSender({DECAY}) + recencySendSender"
        )
    else:
        events = EVENTS[:150].assign(end=lambda it: it.time + 1.5 + it.index % 7)
        history = remflow.remify(events, duration=True, dur_directed_end=True, ordinal=ordinal)
        stats = remflow.remstats(history, start_effects=BOTH_SIDES, end_effects="inertia()")
    fixed = "actor" if model == "senders" else "sender"
    fits = (
        remflow.remstimate(history, stats, fixed=fixed, evaluator=it) for it in ("auto", "dense")
    )
    assert_same(*(getattr(it, "sender_model", it) for it in fits), 1e-6)


def test_fixed_effects_of_dyads():
    fast, plain = (fit("cells alone", fixed="dyad", evaluator=it) for it in ("auto", "dense"))
    assert_same(fast, plain, 1e-6)


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("name", ["an offset", "undirected"])
def test_random_intercepts(name, ordinal):
    options = {"random": "~ (1 | actor)", "last": 70, "ordinal": ordinal}
    fast, plain = (fit(name, evaluator=it, **options) for it in ("auto", "dense"))
    assert fast.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-7)
    assert_same(fast, plain, 1e-4)


@pytest.mark.parametrize("ordinal", [False, True])
def test_a_long_history_takes_probes_and_finds_the_spread_of_its_senders(ordinal):
    """It has 31 million rows, beyond which no matrix is formed."""
    people = pd.DataFrame(
        {"name": range(1, 151), "pace": np.random.default_rng(1).normal(size=150)}
    )
    effects = "inertia(memory='decay', memory_value=0.05)"
    events = remflow.simulate(
        f"{effects} + send('pace')",
        [-3, 1.0, 0.7],
        n_events=1400,
        actors=150,
        attr_actors=people,
        seed=1,
    )
    history = remflow.remify(events, actors=people.name, ordinal=ordinal)
    found = remflow.remstimate(history, remflow.remstats(history, effects), random="~ (1 | sender)")
    assert found.sampling_se is not None
    assert abs(found.coef[-1] - 1.0) < 3 * found.se[-1]
    assert np.sqrt(found.variance_components.iloc[0]) == pytest.approx(
        0.7 * people.pace.std(), abs=0.12
    )


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_clustered_errors(name, ordinal):
    every_row = {"sampling": True, "samp_num": 9999, "seed": 1}
    for cluster in ["dyad", "actor" if name == "undirected" else "sender"]:
        fast, plain = (fit(name, ordinal, it, cluster=cluster) for it in (None, every_row))
        assert_same(fast, plain, 1e-6)
        assert fast.metadata["n_clusters"] == plain.metadata["n_clusters"]


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"dur_directed_end": True, "presence": "first_event"},
        {"event_type": "kind", "extend_riskset_by_type": True},
        {"riskset": "active"},
    ],
)
@pytest.mark.parametrize("overlap", [False, True])
def test_clustered_errors_of_durations(overlap, options, ordinal):
    again = EVENTS.groupby(["sender", "receiver"]).time.shift(-1) + 99 * overlap
    events = EVENTS.assign(end=np.fmin(EVENTS.time + 1 + EVENTS.index % 7, again - 0.5))[:150]
    history = remflow.remify(events, duration=True, ordinal=ordinal, **options)
    effects = {"start_effects": f"{BOTH_SIDES} + same('sex')", "end_effects": "recencyContinue"}
    fast, plain = (
        remflow.remstimate(
            history, remflow.remstats(history, **effects, attr_actors=PEOPLE, **it), cluster="dyad"
        )
        for it in ({}, {"sampling": True, "samp_num": 9999, "seed": 1})
    )
    assert_same(fast, plain, 1e-6)
    assert fast.metadata["n_clusters"] == plain.metadata["n_clusters"]


def test_a_plan_counts_the_work_for_clusters():
    history = remflow.remify(EVENTS)
    stats = remflow.remstats(history, BOTH_SIDES)
    kinds = [None, "time", "dyad", ["sender", "receiver"]]
    seconds = [remflow.plan(stats, backend="cpu", cluster=it).seconds for it in kinds]
    assert (np.diff(seconds) > 0).all()
    with pytest.raises(remflow.InputError, match="sequence="):
        remflow.plan(stats, cluster="sequence")

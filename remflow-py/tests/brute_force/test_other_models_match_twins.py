"""The statistics and likelihoods of actor and duration models equal those of brute force."""

import numpy as np
import pytest
from brute_force.design import term
from brute_force.histories import KINDS, history_of_kind, random_history
from brute_force.twins import TWINS
from helpers.compare import assert_same_likelihood, routes
from helpers.events import uniform_events
from helpers.other_models import (
    ACTIVE,
    ACTOR_KINDS,
    OF_RECEIVERS,
    OF_SENDERS,
    actor_part,
    assert_likelihood_of,
    durations,
    random_actor_part,
    random_durations,
)
from helpers.terms import MEMORIES, scaled_terms

import remflow


def check(stats, design):
    if isinstance(stats, remflow.AomStats):
        stacks = remflow.stack_stats(stats, add_actors=True)
        table = stacks.receiver_stack if stacks.sender_stack is None else stacks.sender_stack
        actors = stats.history.actors.actor.to_numpy()
        labels = list(actors[table.actor - 1])
        assert stats.sender_names + stats.receiver_names == design.names
    else:
        table = remflow.stack_stats(stats, add_actors=True).remstats_stack
        actors, kinds = (
            stats.history.actors.actor.to_numpy(),
            table.get("type", [None] * len(table)),
        )
        rows = zip(actors[table.actor1 - 1], actors[table.actor2 - 1], kinds, strict=True)
        labels = list(zip(table.process, rows, strict=True))
        assert stats.names == design.names
    assert labels == [label for labels in design.labels for label in labels]
    counts = [
        np.bincount(rows, minlength=len(x))
        for x, rows in zip(design.matrices, design.observed, strict=True)
    ]
    assert list(table.obs) == list(np.concatenate(counts))
    values = table.loc[:, table.columns.isin(design.names)]
    np.testing.assert_allclose(values, np.concatenate(design.matrices), rtol=1e-10, atol=1e-11)
    assert_likelihood_of(design, stats, design.routes)


@pytest.mark.parametrize(
    ("part", "effect"),
    [("sender", it) for it in OF_SENDERS] + [("receiver", it) for it in OF_RECEIVERS],
)
def test_each_effect_of_an_actor_model(part, effect):
    history = random_history(1, actors=6, idle=2, events=24, most_tied=3, weights="positive")
    for memory in [*MEMORIES, ("window", 0.5)]:
        stats, design = actor_part(part, history, scaled_terms(effect, history), memory=memory)
        check(stats, design)
        assert memory[0] != "full" or np.ptp(np.concatenate(design.matrices)[:, -1]) > 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ACTOR_KINDS)
@pytest.mark.parametrize("part", ["sender", "receiver"])
def test_random_actor_models(part, kind, seed):
    check(*random_actor_part(part, kind, seed))


@pytest.mark.parametrize("effect", ACTIVE)
def test_each_active_effect_in_both_processes(effect):
    directed = TWINS[effect].histories != "undirected"
    history = random_history(2, events=30, most_tied=3, weights="signed", directed=directed)
    model = (scaled_terms(effect, history), ())
    stats, design = durations(history, [model, model], directed_end=directed, memory=MEMORIES[1])
    check(stats, design)
    assert np.ptp(np.concatenate(design.matrices)[:, 1]) > 0


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_random_duration_models(kind, seed):
    check(*random_durations(kind, seed))


def test_attributes_in_a_duration_model():
    starts = [term("send", variable="age", scaling="std"), term("dyad", variable="liking")]
    ends = [term("same", variable="party"), term("difference", variable="age")]
    check(*durations(history_of_kind("sparse"), [(starts, [(0, 1)]), (ends, ())]))


@pytest.mark.parametrize("evaluator", ["sweep", "incremental"])
def test_sparse_models_do_not_visit_every_row(evaluator):
    history = random_history(3, actors=30, events=40)
    terms = [term("indegreeReceiver"), term("inertia"), term("otp")]
    for stats, design in (
        actor_part("receiver", history, terms),
        durations(history, [(terms, ()), ([term("inertia")], ())]),
    ):
        assert remflow.plan(stats, backend="cpu").evaluator != "dense"
        assert_likelihood_of(design, stats, [{"backend": "cpu", "evaluator": evaluator}])


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("longest", [3, 600])
def test_few_and_many_active_events_sum_as_their_rows_do(longest, ordinal):
    # In the gap between the two halves, nothing is active.
    events = uniform_events(50, 1200)
    events["time"] += 1000 * (events.index >= 600)
    events["duration"] = np.random.default_rng(0).integers(longest, size=1200)
    history = remflow.remify(events, duration=True, ordinal=ordinal)
    effects = "~ inertia() + totaldegreeDyad() + activeDegreeMax()"
    stats = remflow.remstats(
        history, start_effects="~ inertia()", end_effects=effects, first=40, psi_start=0, psi_end=0
    )
    for size in (0.01, 0.5):
        beta = size * np.array([-9, 1, -5, 2, -0.5, 1])[ordinal:]
        expected, *others = (remflow.loglik(stats, beta, ties="breslow", **it) for it in routes([]))
        for actual in others:
            assert_same_likelihood(actual, expected)

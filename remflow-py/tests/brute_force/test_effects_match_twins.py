"""Every statistic equals its twin on random histories."""

import random
import re

import numpy as np
import pytest
from brute_force import sets
from brute_force.design import dense_design, term
from brute_force.histories import KINDS, history_of_kind, random_history
from brute_force.network_twins import OF_ACTIVE_EVENTS, OFFSET, twins_for
from brute_force.twins import TIE_TWINS, TWINS
from helpers.compare import checked_statistics
from helpers.models import statistics
from helpers.terms import (
    COUNTING,
    MEMORIES,
    effects_and_kinds,
    plain_term,
    random_model,
    scaled_terms,
)

import remflow

ENDOGENOUS = [
    name for name, twin in TIE_TWINS.items() if twin.family in ("count", "triad", "order")
]
SMALL = [kind for kind in KINDS if not kind.startswith("sparse")]
TYPED = [kind for kind in SMALL if KINDS[kind].get("types", 1) > 1]


def test_every_registered_effect_has_a_twin():
    terms = [*twins_for("tie"), OFFSET, *OF_ACTIVE_EVENTS]
    named = set(re.findall(r"(\w+)\(", " ".join(terms)))
    # Their twins are the splines of test_smooths.py.
    named |= {"s", "tv"}
    named |= set(re.findall(r"(\w+)\(", " ".join(sets.terms(True) | sets.terms(False))))
    assert set(TWINS) <= set(remflow.effects.__all__) <= set(TWINS) | named


@pytest.mark.parametrize("effect", TIE_TWINS)
def test_the_random_histories_make_every_twin_vary(effect):
    _, kind = effects_and_kinds([effect], SMALL)[0]
    _, x = dense_design(history_of_kind(kind), [plain_term(effect)])
    assert np.ptp(x[..., -1]) > 0


@pytest.mark.parametrize(("memory", "length"), MEMORIES[1:])
@pytest.mark.parametrize("kind", SMALL)
def test_the_memory_of_remstats_reaches_the_counting_effects_only(kind, memory, length):
    history = history_of_kind(kind, seed=1, events=20)
    effects = [
        effect for effect, _ in effects_and_kinds(ENDOGENOUS, [kind]) if effect != "spUnique"
    ]
    terms = [each for effect in effects for each in scaled_terms(effect, history)]
    checked_statistics(history, terms, memory=memory, memory_value=length)


@pytest.mark.parametrize(("effect", "kind"), effects_and_kinds(ENDOGENOUS, TYPED))
def test_splits_by_type(effect, kind):
    history = history_of_kind(kind, seed=2, events=20)
    split = "interact" if history.extended else "separate"
    terms = [
        term(effect, **each.options, consider_type=split) for each in scaled_terms(effect, history)
    ]
    checked_statistics(history, terms, memory="window", memory_value=6)


@pytest.mark.parametrize("effect", COUNTING)
def test_transforms_come_after_memory_and_before_standardising(effect):
    directed = TWINS[effect].histories != "undirected"
    history = random_history(3, events=20, most_tied=2, weights="some zero", directed=directed)
    terms = [
        term(effect, transform=transform, scaling=scaling)
        for transform in ("log1p", "sqrt", "binary")
        for scaling in ("none", "std")
    ]
    for memory, length in MEMORIES:
        checked_statistics(history, terms, memory=memory, memory_value=length)


@pytest.mark.parametrize("effect", COUNTING)
def test_an_effects_own_memory_replaces_that_of_remstats(effect):
    directed = TWINS[effect].histories != "undirected"
    history = random_history(4, events=20, most_tied=2, weights="positive", directed=directed)
    terms = [term(effect), term(effect, memory="full")]
    terms += [term(effect, memory=memory, memory_value=length) for memory, length in MEMORIES[1:]]
    checked_statistics(history, terms, memory="window", memory_value=2)


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("riskset", ["full", "active", "active_saturated", "manual"])
def test_risk_sets_list_their_rows_in_order(riskset, directed, extended):
    history = random_history(
        5,
        **{"actors": 7, "idle": 2, "events": 15, "most_tied": 3, "types": 2},
        **{"riskset": riskset, "directed": directed, "extended": extended},
    )
    stats, _ = checked_statistics(history, [term("inertia", scaling="std")])
    table = stats.history.risksets[0]
    types = table["event_type"] if extended else [None] * len(table)
    assert list(zip(table["sender"], table["receiver"], types, strict=True)) == history.rows
    assert list(stats.history.actors["actor"]) == history.actors
    assert stats.observed_index_groups == history.observed


@pytest.mark.parametrize("kind", KINDS)
def test_matrices_read_in_any_order_between_first_and_last(kind):
    rng, history = random.Random(kind), history_of_kind(kind, seed=6)
    model = random_model(rng, history, 4)
    _, expected = dense_design(history, *model)
    stats = statistics(history, *model, first=4, last=11)
    assert len(stats.stats) == 8
    for step in rng.choices(range(8), k=20):
        np.testing.assert_allclose(stats.stats[step], expected[3 + step], rtol=1e-10, atol=1e-11)
    np.testing.assert_allclose(stats.to_numpy(), expected[3:11], rtol=1e-10, atol=1e-11)

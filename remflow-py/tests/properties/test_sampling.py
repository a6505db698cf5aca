"""Uniform sampling keeps rows as they are, and weights them only in exact time."""

import random

import numpy as np
import pytest
from brute_force.design import dense_design, term
from brute_force.histories import KINDS, history_of_kind
from brute_force.likelihoods import log_likelihood
from helpers.compare import DENSE_ROUTES, assert_same_likelihood, moderate_coefficients, tie_rules
from helpers.events import table_of, uniform_events
from helpers.messages import refused, warned
from helpers.models import statistics
from helpers.terms import MEMORIES, random_model

import remflow

SIZE = 6


@pytest.mark.parametrize(("memory", "length"), MEMORIES[2:])
@pytest.mark.parametrize("kind", KINDS)
def test_sampled_rows_keep_their_values_and_give_the_sampled_likelihood(kind, memory, length):
    history = history_of_kind(kind, seed=5)
    terms, products = random_model(random.Random(f"{kind} {memory}"), history, 3)
    terms.append(term("inertia", scaling="std", name="standardised"))
    options = {"memory": memory, "memory_value": length}
    _, x = dense_design(history, terms, products, **options)
    stats = statistics(
        history, terms, products, sampling="uniform", samp_num=SIZE, seed=1, **options
    )
    matrices, observed, exposures = [], [], []
    for m, cases in enumerate(history.observed):
        kept, count = list(stats.sample_map[m] - 1), len(set(cases))
        weights = [1 if row in cases else (x.shape[1] - count) / (SIZE - count) for row in kept]
        assert len(set(kept)) == len(kept) == SIZE
        assert [kept[row] for row in stats.observed_index_groups[m]] == cases
        np.testing.assert_allclose(stats.sampling_weights[m], weights, rtol=1e-14)
        np.testing.assert_allclose(stats.stats[m], x[m, kept], rtol=1e-10, atol=1e-11)
        matrices.append(x[m, kept])
        observed.append([kept.index(row) for row in cases])
        exposures.append(history.waiting_times[m] * np.array(weights))
    beta = moderate_coefficients(x)
    for ties in tie_rules(history):
        expected = log_likelihood(
            matrices, observed, beta, exposures=None if history.ordinal else exposures, ties=ties
        )
        for route in DENSE_ROUTES:
            assert_same_likelihood(remflow.loglik(stats, beta, ties=ties, **route), expected)


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("size", [20, 1000])
def test_a_sample_of_every_row_is_the_full_fit(size, ordinal):
    events = uniform_events(5, 80)
    full = remflow.fit_rem(events, ordinal=ordinal)
    sampled = remflow.fit_rem(events, ordinal=ordinal, sampling="uniform", samp_num=size)
    np.testing.assert_allclose(sampled.coef, full.coef, atol=1e-8)
    assert sampled.log_likelihood == pytest.approx(full.log_likelihood, rel=1e-11)
    assert sampled.null_deviance == pytest.approx(full.null_deviance, rel=1e-11)


def drawn_rows(seed):
    history = remflow.remify(table_of("AB " * 2001), actors=list("ABCD"))
    stats = remflow.remstats(history, "inertia", sampling="uniform", samp_num=4, seed=seed)
    return np.array(list(stats.sample_map))


def test_controls_are_drawn_uniformly():
    counts = np.bincount(drawn_rows(1).ravel())[2:]
    share = 3 / 11
    assert len(counts) == 11
    assert np.abs(counts - 2000 * share).max() < 4.5 * np.sqrt(2000 * share * (1 - share))


def test_the_seed_fixes_the_draw():
    assert np.array_equal(drawn_rows(1), drawn_rows(1))
    assert not np.array_equal(drawn_rows(1), drawn_rows(2))
    assert not np.array_equal(drawn_rows(None), drawn_rows(None))


def test_a_sample_must_hold_the_observed_rows():
    history = remflow.remify(table_of("AB AC BC CA", times=[1, 2, 2, 2]))
    with refused("samp_num"):
        remflow.remstats(history, "inertia", sampling="uniform", samp_num=2)


def test_a_sample_with_room_for_the_observed_rows_alone():
    history = remflow.remify(table_of("AB BC CA AC", times=[1, 2, 2, 3]))
    with warned("samp_num", "time point 2", "no other row"):
        stats = remflow.remstats(history, "inertia", sampling="uniform", samp_num=2, seed=1)
    assert [weights.sum() for weights in stats.sampling_weights] == [2, 6]


@pytest.mark.filterwarnings("ignore:kept .* duplicate")
@pytest.mark.parametrize(("memory", "length"), MEMORIES)
@pytest.mark.parametrize(
    ("options", "effects"),
    [
        ({}, "otp + itp(unique=TRUE) + osp(transform='log1p') + isp:inertia + rrankSend"),
        ({"event_type": "kind"}, "otp(consider_type='separate') + rrankReceive"),
        ({"event_weight": "size"}, "otp + itp + osp + isp(unique=TRUE)"),
        ({"directed": False, "event_weight": "size"}, "sp + sp(unique=TRUE)"),
        ({"two_mode": True}, "fourCycle + fourCycle(transform='sqrt')"),
    ],
)
def test_values_read_from_the_past_are_those_of_the_full_design(options, effects, memory, length):
    events = uniform_events(7, 90).eval("kind = sender % 2 * (time > 9)").eval("size = time % 3")
    history = remflow.remify(events, aggregate_time=2, **options)
    full, sampled = (
        remflow.remstats(history, effects, memory=memory, memory_value=length, first=3, **own)
        for own in ({}, {"sampling": True, "samp_num": 12, "seed": 1})
    )
    for whole, kept, rows in zip(full.stats, sampled.stats, sampled.sample_map, strict=True):
        np.testing.assert_allclose(kept, whole[rows - 1], rtol=1e-11, atol=1e-12)


def test_the_triads_of_a_hub_can_be_sampled_where_they_cannot_be_followed():
    leaves = np.arange(1, 200_001)
    star = {"time": leaves, "sender": leaves * (leaves % 2), "receiver": leaves * (1 - leaves % 2)}
    history = remflow.remify(star)
    with refused("sampling=True"):
        remflow.remstats(history, "otp")
    stats = remflow.remstats(history, "otp", sampling="uniform", samp_num=50, seed=1, first=199_990)
    rows = remflow.stack_stats(stats, add_actors=True).remstats_stack
    sender, receiver = (
        history.actors.actor[rows[it] - 1].to_numpy() for it in ("actor1", "actor2")
    )
    has_path = (sender % 2 == 1) & (receiver % 2 == 0) & (receiver > 0)
    assert list(rows.otp) == list(has_path & (np.maximum(sender, receiver) < rows.time_index))
    assert rows.otp.sum() > 50


def test_a_plan_points_to_sampling_only_where_the_fit_is_out_of_reach():
    history = remflow.remify(uniform_events(100_000, 500_000))
    assert remflow.plan(remflow.remstats(history, "inertia")).advice is None
    effects = "inertia(scaling='std') + outdegreeSender(scaling='std') + indegreeReceiver"
    larger = remflow.remstats(history, effects + " + reciprocity(scaling='std')")
    assert "sampling=True" in remflow.plan(larger, backend="cpu", ncores=1).advice

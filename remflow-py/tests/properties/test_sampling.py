"""Case-control sampling keeps rows as they are, and weights them only in exact time."""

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
    stats = statistics(history, terms, products, sampling=True, samp_num=SIZE, seed=1, **options)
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
    sampled = remflow.fit_rem(events, ordinal=ordinal, sampling=True, samp_num=size)
    np.testing.assert_allclose(sampled.coef, full.coef, atol=1e-8)
    assert sampled.log_likelihood == pytest.approx(full.log_likelihood, rel=1e-11)
    assert sampled.null_deviance == pytest.approx(full.null_deviance, rel=1e-11)


def drawn_rows(seed):
    history = remflow.remify(table_of("AB " * 2001), actors=list("ABCD"))
    stats = remflow.remstats(history, "inertia", sampling=True, samp_num=4, seed=seed)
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
        remflow.remstats(history, "inertia", sampling=True, samp_num=2)


def test_a_sample_with_room_for_the_observed_rows_alone():
    history = remflow.remify(table_of("AB BC CA AC", times=[1, 2, 2, 3]))
    with warned("samp_num", "time point 2", "no other row"):
        stats = remflow.remstats(history, "inertia", sampling=True, samp_num=2, seed=1)
    assert [weights.sum() for weights in stats.sampling_weights] == [2, 6]

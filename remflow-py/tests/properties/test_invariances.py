"""Changes to the input that must change nothing."""

import dataclasses
import random

import numpy as np
import pytest
from brute_force.design import term
from brute_force.histories import KINDS, history_of_kind, random_history
from helpers.compare import DENSE_ROUTES, assert_same_likelihood, moderate_coefficients, routes
from helpers.events import uniform_events
from helpers.models import statistics
from helpers.terms import MEMORIES, effects_and_kinds, plain_term, random_model

import remflow

FORMULA = "~ inertia() + reciprocity() + otp() + outdegreeSender() + psABBA() + rrankSend()"
STANDARDISED = "~ inertia(scaling='std') + recencyContinue() + indegreeReceiver(scaling='prop')"


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("riskset", ["full", "active"])
@pytest.mark.parametrize("formula", [FORMULA, STANDARDISED])
def test_relabelling_actors_changes_no_estimate(formula, riskset, ordinal):
    events = uniform_events(7, 300)
    events["time"] = np.ceil(events["time"])
    events = events.drop_duplicates()
    labels = np.array(["Zoe", "é", "10", "2", "ann", "b b", "007"])
    renamed = events.assign(sender=labels[events["sender"]], receiver=labels[events["receiver"]])
    before, after = (
        remflow.fit_rem(table, formula, ordinal=ordinal, riskset=riskset)
        for table in (events, renamed)
    )
    np.testing.assert_allclose(after.coef, before.coef, atol=1e-8)
    np.testing.assert_allclose(after.se, before.se, rtol=1e-8)
    assert after.log_likelihood == pytest.approx(before.log_likelihood, rel=1e-11)


def test_the_order_within_an_undirected_pair_changes_no_estimate():
    events = uniform_events(7, 150)
    swapped = events.assign(sender=events["receiver"], receiver=events["sender"])
    before, after = (
        remflow.fit_rem(table, "~ inertia() + sp() + degreeMin()", directed=False)
        for table in (events, swapped)
    )
    np.testing.assert_array_equal(after.coef, before.coef)


@pytest.mark.parametrize(
    "memory", [{}, *({"memory": m, "memory_value": v} for m, v in MEMORIES[1:])]
)
def test_moving_the_clock_changes_no_estimate(memory):
    events = uniform_events(5, 200)
    before, after = (
        remflow.fit_rem(table, FORMULA + " + recencyContinue()", ordinal=False, **memory)
        for table in (events, events.assign(time=events["time"] + 1.6e9))
    )
    np.testing.assert_allclose(after.coef, before.coef, atol=1e-8)


@pytest.mark.parametrize(("memory", "length"), MEMORIES)
@pytest.mark.parametrize("directed", [True, False])
def test_later_events_change_no_earlier_statistic(directed, memory, length):
    history = random_history(1, actors=8, most_tied=2, weights="positive", directed=directed)
    kind = "sparse" if directed else "sparse undirected"
    terms = [plain_term(effect) for effect, _ in effects_and_kinds(kinds=[kind])]
    terms += [term("inertia", scaling="std"), term("totaldegreeDyad", scaling="prop")]
    cut, rng = 12, random.Random(1)

    def rewritten(event):
        if event.time < history.times[cut]:
            return event
        sender, receiver = rng.sample(history.actors, 2)
        return event._replace(sender=sender, receiver=receiver, weight=7.0)

    other = dataclasses.replace(history, events=list(map(rewritten, history.events)))
    before, after = (
        statistics(each, terms, memory=memory, memory_value=length).to_numpy()
        for each in (history, other)
    )
    # The events at the cut are not in their own past.
    np.testing.assert_allclose(after[: cut + 1], before[: cut + 1], rtol=1e-12, atol=1e-13)
    assert not np.allclose(after[cut + 1 :], before[cut + 1 :])


@pytest.mark.parametrize(("memory", "length"), MEMORIES)
@pytest.mark.parametrize("kind", KINDS)
def test_first_and_last_only_select_time_points(kind, memory, length):
    history = history_of_kind(kind, seed=3)
    terms, products = random_model(random.Random(f"{kind} {memory}"), history, 6)

    def between(first, last):
        return statistics(
            history, terms, products, first=first, last=last, memory=memory, memory_value=length
        )

    whole, parts = between(1, 10**6), [between(1, 1), between(2, 7), between(8, None)]
    x = whole.to_numpy()
    joined = np.concatenate([part.to_numpy() for part in parts])
    np.testing.assert_allclose(joined, x, rtol=1e-11, atol=1e-12)
    beta = moderate_coefficients(x)
    for route in routes(terms, products, memory):
        total = sum(remflow.loglik(part, beta, **route).value for part in parts)
        assert total == pytest.approx(remflow.loglik(whole, beta, **route).value, rel=1e-11)


@pytest.mark.parametrize("kind", KINDS)
def test_exported_arrays_give_the_same_likelihood(kind):
    history = history_of_kind(kind, seed=4)
    stats = statistics(history, *random_model(random.Random(kind), history, 3), first=3, last=12)
    x = stats.to_numpy()
    own = remflow.RemStats(
        stats.history,
        x,
        stats.names,
        None,
        stats.observed_indices,
        event_indices=stats.event_indices,
        observed_index_groups=stats.observed_index_groups,
    )
    beta = moderate_coefficients(x)
    for route in DENSE_ROUTES:
        assert_same_likelihood(remflow.loglik(own, beta, **route), remflow.loglik(stats, beta))

"""Value, score and information in closed form. Three actors give six rows; r is exp(beta)."""

from math import exp, log

import numpy as np
import pytest
from helpers.compare import routes
from helpers.events import table_of
from helpers.messages import warned

import remflow

pytestmark = [
    pytest.mark.parametrize("beta", [0.0, 0.7, -2.0]),
    pytest.mark.parametrize("route", routes([]), ids=lambda route: "-".join(route.values())),
]


def inertia_of(events, *, ordinal, first):
    history = remflow.remify(events, ordinal=ordinal, actors=list("ABC"))
    return remflow.remstats(history, "inertia", first=first)


def assert_equals(result, value, score, information):
    assert result.value == pytest.approx(value, rel=1e-12)
    np.testing.assert_allclose(result.gradient, np.atleast_1d(score), atol=1e-12)
    np.testing.assert_allclose(result.information, np.atleast_2d(information), atol=1e-12)


def test_ordinal_time(route, beta):
    # AB has inertia 0, 1 and 2, and the rest 0. The probabilities of AB, AB, BA are 1/6,
    # r/(r + 5) and 1/(r^2 + 5). A statistic that is k with chance p has variance k^2 p (1 - p).
    stats, r = inertia_of(table_of("AB AB BA"), ordinal=True, first=1), exp(beta)
    p, q = r / (r + 5), r**2 / (r**2 + 5)
    assert_equals(
        remflow.loglik(stats, [beta], **route),
        beta - log(6 * (r + 5) * (r**2 + 5)),
        1 - p - 2 * q,
        p * (1 - p) + 4 * q * (1 - q),
    )


def test_exact_time(route, beta):
    # The same events after waits of 1, 2 and 0.5, with the base rate c: the expected count is
    # c (6 + 2 (r + 5) + 0.5 (r^2 + 5)). Each derivative in beta multiplies r^k by k.
    stats = inertia_of(table_of("AB AB BA", times=[1, 3, 3.5]), ordinal=False, first=1)
    c, r = 0.25, exp(beta)
    total, slope, bend = c * (18.5 + 2 * r + r**2 / 2), c * (2 * r + r**2), c * (2 * r + 2 * r**2)
    assert_equals(
        remflow.loglik(stats, [log(c), beta], **route),
        3 * log(c) + beta - total,
        [3 - total, 1 - slope],
        [[total, slope], [slope, bend]],
    )


def test_simultaneous_events_share_one_waiting_time(route, beta):
    # Only the wait from 1 to 3 is scored, once, with the events AB (inertia 1) and BC (0).
    stats, r = inertia_of(table_of("AB AB BC", times=[1, 3, 3]), ordinal=False, first=2), exp(beta)
    assert_equals(
        remflow.loglik(stats, [0, beta], **route),
        beta - 2 * (r + 5),
        [2 - 2 * (r + 5), 1 - 2 * r],
        [[2 * (r + 5), 2 * r], [2 * r, 2 * r]],
    )


@pytest.mark.parametrize("ties", ["exact", "auto", "breslow", "efron"])
def test_rules_for_ties(route, beta, ties):
    # AB (weight r) and BC (weight 1) happen together. Each denominator has the form a r + b:
    #   exact: of the 15 pairs of rows, 5 hold AB, so 5 r + 10;
    #   Breslow: r + 5, twice;
    #   Efron: r + 5, and then r + 5 - (r + 1)/2.
    # Each takes p = a r / (a r + b) from the score and adds p (1 - p) to the information.
    stats, r = inertia_of(table_of("AB AB BC", times=[1, 2, 2]), ordinal=True, first=2), exp(beta)
    forms = {"exact": [(5, 10)], "efron": [(1, 5), (0.5, 4.5)]}.get(ties, [(1, 5), (1, 5)])
    shares = [a * r / (a * r + b) for a, b in forms]
    assert_equals(
        remflow.loglik(stats, [beta], ties=ties, **route),
        beta - sum(log(a * r + b) for a, b in forms),
        1 - sum(shares),
        sum(p * (1 - p) for p in shares),
    )


@pytest.mark.parametrize("ties", ["exact", "breslow", "efron"])
def test_a_repeated_row_is_multinomial_under_every_rule(route, beta, ties):
    # AB twice and BC once are three draws in which AB has the chance p = r / (r + 5).
    with warned("duplicate"):
        stats = inertia_of(table_of("AB AB AB BC", times=[1, 2, 2, 2]), ordinal=True, first=2)
    p = exp(beta) / (exp(beta) + 5)
    assert_equals(
        remflow.loglik(stats, [beta], ties=ties, **route),
        2 * beta - 3 * log(exp(beta) + 5),
        2 - 3 * p,
        3 * p * (1 - p),
    )


def test_when_every_row_happens_at_once_the_exact_rule_learns_nothing(route, beta):
    # There is one subset of six rows, so only the first time point, with 1/6, counts.
    events = table_of("AB AB AC BA BC CA CB", times=[1] + [2] * 6)
    stats = inertia_of(events, ordinal=True, first=1)
    assert_equals(remflow.loglik(stats, [beta], ties="exact", **route), -log(6), 0, 0)


def test_weights_enter_the_statistics_only(route, beta):
    # The first AB, of weight 3, makes inertia 3. The second counts as one event, not as 5.
    stats = inertia_of(table_of("AB AB", weight=[3, 5]), ordinal=True, first=2)
    p = exp(3 * beta) / (exp(3 * beta) + 5)
    assert_equals(remflow.loglik(stats, [beta], **route), log(p), 3 - 3 * p, 9 * p * (1 - p))

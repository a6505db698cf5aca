"""Histories on which running sums cancel, floats underflow or moments lose their digits."""

import dataclasses
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from brute_force.design import term
from brute_force.histories import history_of_kind
from brute_force.likelihoods import log_likelihood
from helpers.compare import assert_same_likelihood, check_model, routes
from helpers.events import HUB_ACTORS, hub_events, uniform_events
from helpers.models import statistics

import remflow


def hub_design(events, window):
    """The two degrees and inertia, recounted for each event by whole matrices for speed."""
    senders, receivers = np.nonzero(1 - np.eye(HUB_ACTORS))
    cells = (events["sender"] * HUB_ACTORS + events["receiver"]).to_numpy()
    matrices = []
    for m in range(len(cells)):
        counts = np.bincount(cells[max(m - window, 0) : m], minlength=HUB_ACTORS**2)
        counts = counts.reshape(HUB_ACTORS, HUB_ACTORS)
        columns = [counts.sum(1)[senders], counts.sum(0)[receivers], counts[senders, receivers]]
        matrices.append(np.column_stack(columns).astype(float))
    return matrices, np.searchsorted(senders * HUB_ACTORS + receivers, cells)[:, None].tolist()


@pytest.mark.parametrize("window", [1500, 300])
def test_a_hub_that_falls_silent(window):
    hub = hub_events()
    history = remflow.remify(hub, ordinal=True, actors=list(range(HUB_ACTORS)))
    formula = "~ outdegreeSender() + indegreeReceiver() + inertia()"
    memory = {"memory": "window", "memory_value": f"{window} events"} if window < 1500 else {}
    stats = remflow.remstats(history, formula, first=1, **memory)
    matrices, observed = hub_design(hub, window)
    for beta in ([0.1, 0.1, 0.1], [0.1, 0.1, -3], [-0.2, 0.3, 0.5], [1, 1, -20]):
        expected = log_likelihood(matrices, observed, beta)
        for evaluator in ("incremental", "sweep", "dense"):
            actual = remflow.loglik(stats, beta, evaluator=evaluator)
            assert_same_likelihood(actual, expected, context=(beta, evaluator))


UNDERFLOWING = [
    term("inertia"),
    term("inertia", transform="binary"),
    term("inertia", scaling="prop"),
    term("inertia", scaling="std"),
    term("inertia", transform="log1p", scaling="std"),
    term("inertia", transform="sqrt", scaling="std"),
    term("reciprocity", scaling="prop"),
    term("outdegreeSender", transform="binary"),
    term("outdegreeSender", scaling="prop"),
    term("indegreeReceiver", scaling="std"),
    term("totaldegreeDyad", transform="binary"),
    term("otp", unique=True),
    term("otp", transform="binary"),
    term("otp", scaling="std"),
    term("isp", transform="sqrt", scaling="std"),
    term("osp", unique=True, scaling="std"),
]


@pytest.mark.parametrize("each", UNDERFLOWING, ids=repr)
@pytest.mark.parametrize("half_life", [0.02, 0.0003])
@pytest.mark.parametrize("weights", ["positive", "some zero"])
def test_half_lives_so_short_that_floats_underflow(weights, half_life, each):
    """At the shorter half-life one gap is enough to fall below the smallest float."""
    history = history_of_kind("sparse", actors=7, idle=1, weights=weights)
    check_model(history, [each], memory="decay", memory_value=half_life, number=Decimal)


@pytest.mark.parametrize(
    "each",
    [
        term("inertia", scaling="prop"),
        term("inertia", scaling="std"),
        term("outdegreeSender", scaling="prop"),
        term("outdegreeSender", transform="binary"),
        term("otp", unique=True),
    ],
    ids=repr,
)
@pytest.mark.parametrize("weights", [(0.1, 0.7, 0.3), (1e6, 0.1, 1e-6)])
def test_events_that_leave_a_window_leave_no_residue(weights, each):
    history = history_of_kind("sparse", actors=4, idle=4, events=60)
    events = [e._replace(weight=weights[at % 3]) for at, e in enumerate(history.events)]
    history = dataclasses.replace(history, events=events)
    check_model(history, [each], memory="interval", memory_value=(0.5, 3))


@pytest.mark.parametrize("evaluator", ["incremental", "sweep", "dense"])
@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("effect", ["send", "receive", "average", "maximum"])
def test_a_covariate_near_a_million_moves_only_the_baseline(effect, ordinal, evaluator):
    ages = pd.DataFrame({"name": range(12), "age": np.arange(12) % 5 / 4})
    near, far = (
        remflow.fit_rem(
            uniform_events(12, 150),
            f"~ {effect}('age') + inertia()",
            **{"attr_actors": table, "ordinal": ordinal, "evaluator": evaluator},
        )
        for table in (ages, ages.assign(age=ages["age"] + 1e6))
    )
    assert far.converged
    np.testing.assert_allclose(far.coef[-2:], near.coef[-2:], atol=1e-6)
    np.testing.assert_allclose(far.se[-2:], near.se[-2:], rtol=1e-6)
    assert far.log_likelihood == pytest.approx(near.log_likelihood, rel=1e-9)
    if not ordinal:
        assert far.coef[0] + 1e6 * far.coef[1] == pytest.approx(near.coef[0], abs=1e-6)


@pytest.mark.parametrize("kind", ["sparse tied ordinal", "saturated"])
@pytest.mark.parametrize("scaling", ["none", "std"])
@pytest.mark.parametrize("effect", ["send", "average", "minimum"])
def test_ordinal_moments_of_a_covariate_near_a_million(effect, scaling, kind):
    history = history_of_kind(kind)
    shifted = [record._replace(age=record.age + 1e6) for record in history.actor_records]
    terms = [term(effect, variable="age", scaling=scaling), term("inertia")]
    near = statistics(history, terms)
    far = statistics(dataclasses.replace(history, actor_records=shifted), terms)
    for route in routes(terms):
        actual, expected = (remflow.loglik(each, [0.5, 0.25], **route) for each in (far, near))
        assert_same_likelihood(actual, expected, context=route)


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("weight", [1e6, 1e-6, -1.0])
def test_rescaling_the_weights_rescales_the_coefficients(weight, ordinal):
    events, formula = uniform_events(8, 200), "~ inertia() + outdegreeSender() + psABBA()"
    plain, scaled = (
        remflow.fit_rem(events.assign(weight=each), formula, ordinal=ordinal)
        for each in (1, weight)
    )
    factors = np.array([1, weight, weight, 1])[ordinal:]
    assert scaled.converged
    np.testing.assert_allclose(scaled.coef * factors, plain.coef, atol=1e-6)
    np.testing.assert_allclose(scaled.se * np.abs(factors), plain.se, rtol=1e-6)

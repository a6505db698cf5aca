"""Effects of both actors' attributes keep the background, and give the plain path's sums."""

import numpy as np
import pandas as pd
import pytest
from helpers.compare import assert_same_likelihood
from helpers.events import conversation_events

import remflow

ACTORS, LOG = 40, "(transform='log1p')"
EVENTS = conversation_events(ACTORS, 260).assign(time=lambda it: it.time * 4 // 5 + 1)
EVENTS = EVENTS.drop_duplicates()
PEOPLE = (
    pd.DataFrame({"name": range(ACTORS), "time": 0})
    .eval("sex = name % 2")
    .eval("half = name // 20")
    .eval("year = 1990 + name % 3")
)
PEOPLE["score"] = np.random.default_rng(1).normal(size=ACTORS)
MOVERS = pd.concat([PEOPLE, PEOPLE[:5].assign(time=90, sex=1, year=1991)])
BASE = f"inertia{LOG} + outdegreeSender{LOG} + indegreeReceiver{LOG}"
DECAYED = BASE.replace("'log1p'", "'log1p', memory='decay', memory_value=40")
FADING = "(transform='log1p', memory='decay', memory_value=400)"
DRIFTING = f"inertia{LOG} + outdegreeSender{FADING} * indegreeReceiver{FADING}"
MODELS = {
    "plain": (BASE, {}, PEOPLE),
    "homophily": (f"{BASE} + same('sex') + difference('year') + send('sex')", {}, PEOPLE),
    "continuous": (f"{BASE} + difference('score') + psABAY", {}, PEOPLE),
    "changing": (f"{BASE} + same('sex') + maximum('year')", {}, MOVERS),
    "assortative": (f"{BASE} + outdegreeSender{LOG}:indegreeReceiver{LOG}", {}, PEOPLE),
    "distant": (f"{DECAYED} + difference('score') + same('sex')", {}, PEOPLE),
    "newcomers": (f"{BASE} + same('sex')", {"presence": "first_event"}, PEOPLE),
    "undirected": (f"inertia{LOG} + totaldegreeDyad + same('sex')", {"directed": False}, PEOPLE),
    "standardised": (
        "inertia(scaling='std') + psABXA + difference('year', scaling='std')",
        {},
        PEOPLE,
    ),
    "decayed": (f"{DECAYED} + same('sex')", {}, MOVERS),
    "drifting": (f"{DRIFTING} + psABAY", {}, PEOPLE),
    "drifting newcomers": (DRIFTING, {"presence": "first_event"}, PEOPLE),
    "drifting with homophily": (f"{DRIFTING} + same('half')", {}, PEOPLE),
    "drifting and undirected": (f"inertia + totaldegreeDyad{FADING}", {"directed": False}, PEOPLE),
    "standardised groups": (
        f"inertia{LOG} + degreeDiff(scaling='std') + same('sex') + difference('year')",
        {"directed": False},
        PEOPLE,
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def statistics(name, ordinal):
    effects, options, people = MODELS[name]
    history = remflow.remify(EVENTS, actors=range(ACTORS), ordinal=ordinal, **options)
    return remflow.remstats(history, effects, attr_actors=people)


def as_stored_rows(name, ordinal):
    """A sample of every row is read by the plain path of each consumer."""
    effects, _, people = MODELS[name]
    history = statistics(name, ordinal).history
    return remflow.remstats(history, effects, attr_actors=people, sampling="uniform", samp_num=9999)


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_likelihood(name, ordinal):
    stats = statistics(name, ordinal)
    assert remflow.plan(stats, backend="cpu").cells < ACTORS**2 / 4
    fit = remflow.remstimate(stats.history, stats)
    size = np.abs(remflow.loglik(stats, 0 * fit.coef).gradient).max() if ordinal else len(EVENTS)
    for beta in (0.5 * fit.coef, fit.coef + ordinal * 9 * np.cos(np.arange(len(fit.coef)))):
        expected = remflow.loglik(stats, beta, backend="ndarray")
        for evaluator in ("auto", "sweep"):
            actual = remflow.loglik(stats, beta, backend="cpu", evaluator=evaluator)
            assert_same_likelihood(actual, expected, observed_size=size)


def assert_same_ranks(fast, plain, beta, atol=0):
    actual, expected = (
        remflow._native.diagnose(it._parts["tie"], list(beta), None) for it in (fast, plain)
    )
    assert list(actual["predicted"]) == list(expected["predicted"])
    for key, values in expected["standings"].items():
        np.testing.assert_allclose(actual["standings"][key], values, 1e-9, atol, err_msg=key)


@pytest.mark.parametrize("name", MODELS)
def test_the_ranks(name):
    fast, plain = statistics(name, True), as_stored_rows(name, True)
    beta = remflow.remstimate(fast.history, fast).coef
    # At 60 some log probabilities are within rounding of 0, where no relative bound holds.
    for size, atol in ((1, 0), (-1, 0), (0, 0), (6, 0), (60, 1e-11)):
        assert_same_ranks(fast, plain, size * beta, atol)


@pytest.mark.parametrize("cluster", ["dyad", "sender", "receiver"])
@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize(
    "name", ["plain", "homophily", "continuous", "newcomers", "undirected", "drifting"]
)
def test_clustered_errors(name, ordinal, cluster):
    cluster = "dyad" if name == "undirected" else cluster
    fast, plain = (
        remflow.remstimate(it.history, it, cluster=cluster)
        for it in (statistics(name, ordinal), as_stored_rows(name, ordinal))
    )
    np.testing.assert_allclose(fast.se, plain.se, rtol=1e-7)
    assert fast.metadata["n_clusters"] == plain.metadata["n_clusters"]


@pytest.mark.parametrize(
    "effects",
    [
        f"{BASE} + same('sex') + difference('score')",
        f"{BASE} + outdegreeSender{LOG}:indegreeReceiver{LOG}",
        DRIFTING,
    ],
)
def test_two_modes(effects):
    events = EVENTS.assign(receiver=EVENTS.receiver + ACTORS)
    people = pd.concat([PEOPLE, PEOPLE.assign(name=PEOPLE.name + ACTORS)])
    history = remflow.remify(events, ordinal=True, two_mode=True)
    fast, plain = (
        remflow.remstats(history, effects, attr_actors=people, **sample)
        for sample in ({}, {"sampling": "uniform", "samp_num": 9999})
    )
    plan = remflow.plan(fast, backend="cpu")
    assert plan.cells < 0.6 * plan.rows
    fits = [remflow.remstimate(history, it) for it in (fast, plain)]
    np.testing.assert_allclose(fits[0].coef, fits[1].coef, 1e-7)
    np.testing.assert_allclose(fits[0].covariance, fits[1].covariance, 1e-6)
    assert_same_ranks(fast, plain, fits[0].coef)

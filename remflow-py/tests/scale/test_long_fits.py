"""A long fit starts from a guided sample and spares passes, which changes no estimate."""

import numpy as np
import pytest
from helpers.events import conversation_events

import remflow

LOG = "transform='log1p'"
FOUR = ["outdegreeSender", "indegreeReceiver", "inertia", "reciprocity"]
EVENTS = conversation_events(2500, 30_000)
PEOPLE = {"name": range(2500), "score": np.random.default_rng(0).normal(size=2500)}


def terms(options=""):
    return " + ".join(f"{name}({LOG}{options})" for name in FOUR)


@pytest.mark.parametrize(
    ("effects", "ordinal"),
    [
        (terms() + " + difference('score')", True),
        (
            " + ".join(terms(f", memory='window', memory_value={4**it}") for it in range(1, 7)),
            False,
        ),
    ],
    ids=["newton", "quasi-newton"],
)
def test_the_estimate_is_the_maximum(effects, ordinal):
    history = remflow.remify(EVENTS, actors=range(2500), ordinal=ordinal)
    stats = remflow.remstats(history, effects, attr_actors=PEOPLE)
    assert remflow.plan(stats, backend="cpu", ncores=1).seconds_per_pass > 0.45
    fit = remflow.remstimate(history, stats, backend="cpu")
    there = remflow.loglik(stats, fit.coef, backend="cpu")
    assert fit.log_likelihood == pytest.approx(there.value, rel=1e-12)
    np.testing.assert_allclose(fit.covariance @ there.gradient, 0, atol=1e-8)
    np.testing.assert_allclose(fit.se**2, np.diag(np.linalg.inv(there.information)), rtol=1e-6)


@pytest.mark.parametrize(
    ("term", "name", "advice"),
    [
        ("difference('score')", "difference_score", "round"),
        ("otp(scaling='std')", "otp", "log1p"),
        (f"otp({LOG})", "otp.log1p", "window"),
    ],
)
def test_the_plan_names_the_costliest_term(term, name, advice):
    history = remflow.remify(conversation_events(2500, 60_000), actors=range(2500))
    stats = remflow.remstats(history, f"{terms()} + {term}", attr_actors=PEOPLE)
    plan = remflow.plan(stats, backend="cpu", ncores=1)
    assert (plan.costliest, advice in plan.cheaper) == (name, True)
    assert f"{name} costs most" in str(plan)
    assert plan.seconds > 3 * plan.seconds_per_pass

"""`ncores` changes no bit of any result."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import uniform_events

import remflow

STEADY = "~ inertia() + reciprocity() + outdegreeSender() + indegreeReceiver()"
MOVING = "~ inertia(scaling='std') + recencyContinue() + indegreeReceiver(scaling='prop')"


def bits(*values):
    return [np.asarray(value).tobytes() for value in values]


def tied_events(actors, count):
    events = uniform_events(actors, count)
    return events.assign(time=np.ceil(events["time"] * 2)).drop_duplicates()


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize(
    ("formula", "route", "riskset", "count"),
    [
        (STEADY, {"evaluator": "incremental"}, "full", 6000),
        (STEADY, {"evaluator": "incremental"}, "active", 6000),
        (MOVING, {"evaluator": "sweep"}, "full", 2000),
        (MOVING, {"evaluator": "sweep"}, "active", 2000),
        (STEADY, {"evaluator": "dense"}, "full", 400),
    ],
)
def test_likelihoods(formula, route, riskset, count, ordinal):
    history = remflow.remify(tied_events(60, count), ordinal=ordinal, riskset=riskset)
    stats = remflow.remstats(history, formula)
    options = {"ties": "breslow", **route}
    assert remflow.plan(stats, ncores=2, **options).threads == 2
    beta = np.linspace(-0.02, 0.03, len(stats.names))
    results = [remflow.loglik(stats, beta, ncores=ncores, **options) for ncores in (1, 2, 3)]
    one, *others = (bits(each.value, each.gradient, each.information) for each in results)
    assert others == [one, one]


@pytest.mark.parametrize("ties", ["exact", "efron"])
def test_fits_with_their_waic(ties):
    history = remflow.remify(tied_events(40, 1000), ordinal=True)
    stats = remflow.remstats(history, MOVING)
    assert remflow.plan(stats, ncores=2, ties=ties).threads == 2
    one, two = (
        remflow.remstimate(history, stats, ties=ties, ncores=ncores, WAIC=True, nsimWAIC=3, seed=1)
        for ncores in (1, 2)
    )
    assert bits(one.coef, one.covariance, one.WAIC) == bits(two.coef, two.covariance, two.WAIC)


@pytest.mark.parametrize("sampling", [{}, {"sampling": "uniform", "seed": 1}])
def test_statistics(sampling):
    one, two = (
        remflow.remstats(
            remflow.remify(tied_events(30, 600), ncores=ncores),
            MOVING + " + otp()",
            **{"memory": "decay", "memory_value": 3, **sampling},
        ).to_numpy()
        for ncores in (1, 2)
    )
    assert one.tobytes() == two.tobytes()


@pytest.mark.parametrize("riskset", ["full", "active", "active_saturated"])
def test_rows_of_risk_sets(riskset):
    events = uniform_events(300, 40_000)
    one, two = (remflow.remify(events, riskset=riskset, ncores=ncores) for ncores in (1, 2))
    pd.testing.assert_frame_equal(one.risksets[0], two.risksets[0])
    pd.testing.assert_frame_equal(one.events, two.events)
    assert one.risksets[0]["dyad_id"].is_monotonic_increasing

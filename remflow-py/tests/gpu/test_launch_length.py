"""No launch is long, on a stand-in that claims to be slow and counts the work that it does."""

import numpy as np
import pandas as pd
import pytest
from helpers.arrays import assert_identical, own_arrays
from helpers.compare import assert_same_likelihood
from helpers.events import uniform_events

import remflow

THREE = "~ outdegreeSender() + indegreeReceiver() + inertia()"
ACTORS = 150

# At a clock of 1 kHz: half of the rate of its 8,448 float64 lanes, at 30 operations for an exp.
EXPS_A_SECOND = 8448 * 1000 / 2 / 30


@pytest.fixture
def assert_is_cut(pretend, longest_launch):
    def check(stats, betas, clock):
        allowed = EXPS_A_SECOND * clock / 4
        longest_launch()
        remflow.loglik(stats, betas[0], backend="cuda")
        assert longest_launch() > allowed

        pretend("CLOCK", clock)
        on_gpu = remflow.Likelihood(stats, backend="cuda")
        results = on_gpu.each(betas)
        assert 0 < longest_launch() <= allowed
        pretend("ORDER", "reverse")
        for beta, actual in zip(betas, results, strict=True):
            assert_same_likelihood(actual, remflow.loglik(stats, beta, backend="cpu"))
            assert_identical(actual, on_gpu(beta))

    return check


@pytest.fixture(scope="module")
def around_a_hub():
    """All have written to the hub, so with the right coefficients every background cancels."""
    first = pd.DataFrame({"sender": range(1, ACTORS), "receiver": 0})
    events = pd.concat([first, uniform_events(ACTORS, 200)], ignore_index=True)
    history = remflow.remify(events.assign(time=np.arange(len(events))), ordinal=True)
    return remflow.remstats(history, THREE)


@pytest.mark.parametrize("clock", [20, 45])
def test_backgrounds_that_are_added_one_by_one(around_a_hub, assert_is_cut, clock):
    assert_is_cut(around_a_hub, [[0, 0.5, -200], [0.1, -0.1, 0.3]], clock)


@pytest.mark.parametrize("more", ["", " + psABXY() + otp() + itp() + osp() + isp() + rrankSend()"])
def test_listed_dyads(assert_is_cut, more):
    history = remflow.remify(uniform_events(100, 1200), ordinal=True, riskset="active")
    # The work is counted in calls of exp, and only a cell that moves needs one at each step.
    stats = remflow.remstats(history, THREE.replace("inertia()", "inertia(scaling='std')") + more)
    count = len(remflow.Likelihood(stats).names)
    assert_is_cut(stats, [np.linspace(-0.2, 0.3, count), np.linspace(30, -20, count)], 20)


def test_one_time_point_of_a_dense_array(assert_is_cut):
    stats, beta = own_arrays([100_000, 7, 50_000], 4)
    assert_is_cut(stats, [beta, -beta], 1)

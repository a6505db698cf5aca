"""Actor and duration models on a GPU, against brute force and the CPU."""

import numpy as np
import pytest
from brute_force.design import term
from brute_force.histories import random_history
from helpers.events import uniform_events
from helpers.other_models import (
    actor_part,
    assert_likelihood_of,
    durations,
    random_actor_part,
    random_durations,
)

import remflow

pytestmark = pytest.mark.usefixtures("either_order")

ROUTES = [{"backend": "cuda"}, {"backend": "cuda", "evaluator": "dense"}]


@pytest.mark.parametrize("kind", ["sparse", "crowded typed ordinal", "manual"])
@pytest.mark.parametrize("part", ["sender", "receiver"])
def test_random_actor_models(part, kind):
    stats, design = random_actor_part(part, kind, 0)
    assert_likelihood_of(design, stats, ROUTES)


@pytest.mark.parametrize("kind", ["sparse extended", "sparse undirected", "saturated"])
def test_random_duration_models(kind):
    stats, design = random_durations(kind, 0)
    assert_likelihood_of(design, stats, ROUTES)


@pytest.mark.parametrize("ordinal", [False, True])
def test_sweeps_with_a_background(ordinal):
    history = random_history(3, actors=25, events=40, most_tied=2, ordinal=ordinal)
    terms = [term("indegreeReceiver"), term("inertia"), term("otp", scaling="std")]
    for stats, design in (
        actor_part("receiver", history, terms),
        actor_part("receiver", history, [*terms, term("difference", variable="age")]),
        durations(history, [(terms, ()), ([term("inertia")], ())]),
        durations(history, [None, ([term("inertia")], ())]),
    ):
        assert_likelihood_of(design, stats, [{"backend": "cuda", "evaluator": "sweep"}])


@pytest.mark.parametrize(
    "model",
    [
        {
            "model": "actor",
            "sender_effects": "~ outdegreeSender()",
            "receiver_effects": "~ inertia()",
        },
        {"duration": True, "start_effects": "~ inertia()", "end_effects": "~ activeDegreeMax()"},
    ],
)
def test_whole_fits_equal_those_of_the_cpu(model):
    events = uniform_events(15, 150).eval("end = time + sender % 4 + 1")
    on_gpu, on_cpu = (
        remflow.fit_rem(events, ordinal=False, backend=it, **model) for it in ("cuda", "cpu")
    )
    assert on_gpu.metadata["backend"] == "cuda"
    np.testing.assert_allclose(on_gpu.coef, on_cpu.coef, rtol=1e-8)
    np.testing.assert_allclose(on_gpu.se, on_cpu.se, rtol=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        {"presence": "first_event", "effects": "~ inertia() + indegreeReceiver(scaling='std')"},
        {"two_mode": True, "effects": "~ fourCycle(transform='log1p') + indegreeReceiver()"},
        {"effects": "~ inertia() + clock('late')", "attr_clock": {"time": [0, 70], "late": [0, 1]}},
        {"sequence": "room", "effects": "~ inertia() + otp(scaling='std')"},
    ],
)
def test_risk_sets_that_change_and_sequences(model):
    events = uniform_events(9, 150).eval("room = sender % 2")
    on_gpu, on_cpu = (
        remflow.fit_rem(events, ordinal=False, backend=it, **model) for it in ("cuda", "cpu")
    )
    assert on_gpu.metadata["backend"] == "cuda"
    np.testing.assert_allclose(on_gpu.coef, on_cpu.coef, rtol=1e-8)

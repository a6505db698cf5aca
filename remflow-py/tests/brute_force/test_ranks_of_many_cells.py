"""Where values move and cells are many, events are ranked 16 steps at a time."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import conversation_events

import remflow

ACTORS = 45
EVENTS = conversation_events(ACTORS, 420).assign(time=lambda it: it.time * 3 // 5 + 1)
EVENTS = EVENTS.drop_duplicates()
PEOPLE = pd.DataFrame({"name": range(ACTORS), "time": 0}).eval("sex = name % 2\nage = name % 7")
PEOPLE = pd.concat([PEOPLE, PEOPLE[:5].assign(time=150, age=9)]).eval("far = 1e9 + age")
DECAY, STD = "transform='log1p', memory='decay', memory_value=60", "scaling='std'"
DECAYED = f"outdegreeSender({DECAY}) + inertia({DECAY}) + otp({DECAY})"
MODELS = {
    "decayed": (DECAYED, {}),
    "classes that change": (f"{DECAYED} + same('sex') + difference('age')", {}),
    "standardised": (f"indegreeReceiver({STD}) + inertia({STD}) + itp({STD}) + psABXA", {}),
    "recency": ("recencyContinue + recencySendSender + reciprocity + osp", {}),
    "cells that read actors": (f"{DECAYED} + reciprocity(scaling='prop')", {}),
    "a product of degrees": ("inertia + otp + outdegreeSender:indegreeReceiver", {}),
    "newcomers": (DECAYED, {"presence": "first_event"}),
    "one event for a dyad": (f"outdegreeSender({DECAY}) + otp({DECAY})", {"repeats": False}),
    "undirected": (f"totaldegreeDyad + inertia({DECAY})", {"directed": False}),
    "types": (DECAYED, {"event_type": "kind", "extend_riskset_by_type": True}),
    "terms that round coarsely": (f"{DECAYED} + maximum('far')", {}),
}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("name", MODELS)
def test_they_are_those_of_all_rows(name):
    effects, options = MODELS[name]
    events = EVENTS.assign(kind=EVENTS.sender % 2)
    events = events.drop_duplicates(["sender", "receiver"]) if "repeats" in options else events
    history = remflow.remify(events, actors=range(ACTORS), ordinal=True, **options)
    fast, plain = (
        remflow.remstats(history, effects, attr_actors=PEOPLE, **sample)
        for sample in ({}, {"sampling": True, "samp_num": 9999, "seed": 1})
    )
    plan = remflow.plan(fast, backend="cpu")
    assert 3 * ACTORS < plan.cells < 0.8 * plan.rows
    beta = remflow.remstimate(history, fast).coef
    for size in (1, -1, 0, 5, np.arange(len(beta)) == 1):
        actual, expected = (
            remflow._native.diagnose(it._parts["tie"], list(size * beta), None)
            for it in (fast, plain)
        )
        assert list(actual["predicted"]) == list(expected["predicted"])
        for key, values in expected["standings"].items():
            # A log probability may be within rounding of 0.
            np.testing.assert_allclose(actual["standings"][key], values, 1e-9, 1e-13, err_msg=key)

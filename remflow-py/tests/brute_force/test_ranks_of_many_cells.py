"""Events are ranked in intervals, 16 steps at a time, or from running counts, as among all rows."""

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
PEOPLE["half"] = PEOPLE.name // 23
PEOPLE["score"] = np.sin(PEOPLE.name + PEOPLE.time)
DECAY, STD = "transform='log1p', memory='decay', memory_value=60", "scaling='std'"
DECAYED = f"outdegreeSender({DECAY}) + inertia({DECAY}) + otp({DECAY})"
COUNTS = "outdegreeSender(transform='log1p') + inertia + otp + same('sex')"
PRODUCT = "inertia + otp + outdegreeSender:indegreeReceiver"
DRIFTING = f"{DECAYED} + outdegreeSender({DECAY}):indegreeReceiver({DECAY})"
COMPARED = f"degreeMin({DECAY}) + degreeMax({DECAY}) + inertia({DECAY})"
UNDIRECTED = {"directed": False}
TYPES, ACTIVE = {"event_type": "kind", "extend_riskset_by_type": True}, {"riskset": "active"}
DURATIONS = {"duration": True, "overlap": False}
MODELS = {
    "decayed": (DECAYED, {}),
    "classes that change": (f"{DECAYED} + same('sex') + difference('age')", {}),
    "standardised": (f"indegreeReceiver({STD}) + inertia({STD}) + itp({STD}) + psABXA", {}),
    "standardised with homophily": (f"otp({STD}) + inertia({STD}) + same('sex') + psABBA", {}),
    "no term of actors": (f"inertia({DECAY}) + otp({DECAY}) + same('sex')", {}),
    "recency": ("recencyContinue + recencySendSender + reciprocity + osp", {}),
    "cells that read actors": (f"{DECAYED} + reciprocity(scaling='prop')", {}),
    "a product of degrees": (PRODUCT, {}),
    "newcomers": (DECAYED, {"presence": "first_event"}),
    "one event for a dyad": (f"outdegreeSender({DECAY}) + otp({DECAY})", {"repeats": False}),
    "undirected": (f"totaldegreeDyad + inertia({DECAY})", UNDIRECTED),
    "types": (DECAYED, TYPES),
    "homophily beside changing classes": (f"{PRODUCT} + same('sex') + psABXA", {}),
    "newcomers in changing classes": (PRODUCT, {"presence": "first_event"}),
    "undirected classes": (
        "degreeMin + totaldegreeDyad(transform='log1p') + inertia + difference('age') + psABAY",
        UNDIRECTED,
    ),
    "types with counts": (COUNTS, TYPES),
    "types with changing classes": (PRODUCT, TYPES),
    "active rows": (COUNTS, ACTIVE),
    "active rows that move": (DECAYED, ACTIVE),
    "active rows that read actors": (PRODUCT, ACTIVE),
    "active undirected rows": ("degreeMin + inertia + sp", ACTIVE | UNDIRECTED),
    "durations": (COUNTS, DURATIONS),
    "durations that move": (DECAYED, DURATIONS),
    "durations with changing classes": (PRODUCT, DURATIONS),
    "durations with types": (COUNTS, DURATIONS | TYPES),
    "durations with types that move": (DECAYED, DURATIONS | TYPES),
    "durations on active rows": (COUNTS, DURATIONS | ACTIVE),
    "terms that round coarsely": (f"{DECAYED} + maximum('far')", {}),
    "a product that drifts": (f"{DRIFTING} + psABXA", {}),
    "a product that drifts, with homophily": (f"{DRIFTING} + same('half')", {}),
    "newcomers in a product that drifts": (DRIFTING, {"presence": "first_event"}),
    "types with a product that drifts": (DRIFTING, TYPES),
    "durations with a product that drifts": (DRIFTING, DURATIONS),
    "recency times a degree": ("inertia + otp + recencySendSender:indegreeReceiver", {}),
    "undirected degrees that drift": (f"totaldegreeDyad({DECAY}) + inertia", UNDIRECTED),
    "compared degrees that drift": (f"{COMPARED} + same('sex') + psABAY", UNDIRECTED),
    "newcomers with compared degrees": (COMPARED, UNDIRECTED | {"presence": "first_event"}),
    "types with compared degrees": (COMPARED, UNDIRECTED | TYPES),
    "a standardised gap of degrees": (f"degreeDiff({STD}) + inertia + same('half')", UNDIRECTED),
    "a compared attribute that changes": (
        f"difference('score', {STD}) + minimum('score') + indegreeReceiver({STD}) + inertia",
        {},
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def model_of(effects, options):
    """The events, the name of the model's part, and its formulas."""
    events = EVENTS.assign(kind=EVENTS.sender % 2)
    events = events.drop_duplicates(["sender", "receiver"]) if "repeats" in options else events
    if "model" in options:
        return events, None, {"sender_effects": "outdegreeSender", "receiver_effects": effects}
    if "duration" not in options:
        return events, "tie", {"tie_effects": effects}
    again = events.groupby(["sender", "receiver"]).time.shift(-1)
    events = events.assign(end=np.fmin(events.time + 1 + events.receiver % 9, again - 0.5))
    return events, "duration", {"start_effects": effects, "end_effects": "inertia"}


@pytest.mark.parametrize("name", MODELS)
def test_they_are_those_of_all_rows(name):
    effects, options = MODELS[name]
    events, part, formulas = model_of(effects, options)
    history = remflow.remify(events, actors=range(ACTORS), ordinal=True, **options)
    fast, plain = (
        remflow.remstats(history, **formulas, attr_actors=PEOPLE, **sample)
        for sample in ({}, {"sampling": True, "samp_num": 9999, "seed": 1})
    )
    plan = remflow.plan(fast, backend="cpu")
    assert plan.cells > 3 * ACTORS
    if options.get("riskset") == "active":  # There, every row is a cell.
        assert plan.cells >= plan.rows
    else:
        assert plan.cells < 0.8 * plan.rows
    beta = remflow.remstimate(history, fast).coef
    for size in (1, -1, 0, 5, np.arange(len(beta)) == 1):
        actual, expected = (
            remflow._native.diagnose(it._parts[part], list(size * beta), None)
            for it in (fast, plain)
        )
        assert list(actual["predicted"]) == list(expected["predicted"])
        for among in (it for it in expected if isinstance(expected[it], dict)):
            for key, values in expected[among].items():
                # A log probability may be within rounding of 0.
                np.testing.assert_allclose(actual[among][key], values, 1e-9, 1e-13, err_msg=key)


CHOICES, ACTOR = "indegreeReceiver(transform='log1p') + inertia + otp", {"model": "actor"}
SCORED = {
    "ties": (f"{COUNTS} + indegreeReceiver + psABXA", {}),
    "windows": ("indegreeReceiver + otp + inertia(memory='window', memory_value=20)", {}),
    "newcomers": (COUNTS, {"presence": "first_event"}),
    "one event for a dyad": ("indegreeReceiver + otp", {"repeats": False}),
    "undirected": ("totaldegreeDyad + inertia + same('sex')", UNDIRECTED),
    "types": (COUNTS, TYPES),
    # A prediction would show the two ends of a pair as one row.
    "durations": (f"{COUNTS} + indegreeReceiver", DURATIONS | {"dur_directed_end": True}),
    "choices": (CHOICES, ACTOR),
    "choices with homophily": (f"{CHOICES} + same('sex') + psABBA", ACTOR),
    "choices that are standardised": (f"inertia({STD}) + otp({STD})", ACTOR),
    "choices of newcomers": (CHOICES, ACTOR | {"presence": "first_event"}),
}


@pytest.mark.parametrize("offset", ["", " + offset(I(-4 * otp))", " + offset(I(40 * itp))"])
@pytest.mark.parametrize("name", SCORED)
def test_later_events_are_scored_as_a_list_of_all_rows_has_them(name, offset):
    """A score follows the cells from event to event, and a prediction lists them afresh."""
    effects, options = SCORED[name]
    offset = offset.replace("otp", "sp").replace("itp", "sp") if "directed" in options else offset
    events, _, formulas = model_of(effects + offset, options)
    cut = events.time.iloc[-40]
    earlier, later = events[events.time < cut], events[events.time >= cut]
    if "duration" in options:
        earlier = earlier.assign(end=np.fmin(earlier.end, cut - 0.25))
    history = remflow.remify(earlier, actors=range(ACTORS), ordinal=True, **options)
    stats = remflow.remstats(history, **formulas, attr_actors=PEOPLE[:ACTORS])
    fit = remflow.remstimate(history, stats)
    scores = fit.score(later).dropna(subset="rank")
    scores = scores[scores.process == "start"] if "duration" in options else scores
    assert len(scores) > 30
    for score in scores[2:].itertuples():
        known = later[later.time < score.time]
        if "duration" in options:
            known = known.assign(end=known.end.where(known.end < score.time))
        rows = fit.predict(known if len(known) else None, top_k=None, at=score.time)
        ends = [score.sender, score.receiver]
        is_own = (rows.sender == ends[0]) & (rows.receiver == ends[1])
        is_own &= rows.event_type == score.event_type if "event_type" in options else True
        is_own &= rows.process == "start" if "duration" in options else True
        (own,) = rows.probability[is_own]
        assert np.exp(score.log_prob) == pytest.approx(own, rel=1e-9, abs=1e-300)
        if own > 1e-250:
            likelier = [(rows.probability > own * it).sum() for it in (1 + 1e-11, 1 - 1e-11)]
            assert score.rank == (sum(likelier) + 1) / 2

"""`evaluate` reads most scores off the diagnostics, and they equal those of a forecast."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import conversation_events

import remflow

ACTORS = 14
EVENTS = conversation_events(ACTORS, 320).assign(time=lambda it: it.time * 3 // 4 + 1)
EVENTS = EVENTS.drop_duplicates().reset_index(drop=True).eval("kind = (sender + time) % 2")
PEOPLE = pd.DataFrame({"name": range(ACTORS)}).eval("team = name % 2")
DECAY = "transform='log1p', memory='decay', memory_value=30"
MODELS = [
    f"inertia({DECAY}) + totaldegreeDyad({DECAY}) + same('team')",
    "totaldegreeDyad(scaling='std') + difference('team')",
]
TYPES = {"event_type": "kind", "extend_riskset_by_type": True}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_as_by_a_forecast(history, models, **options):
    """A sample has no diagnostics of all rows, even if it holds them all."""
    fast, plain = (
        remflow.evaluate(history, dict(enumerate(models)), attr_actors=PEOPLE, **options, **sample)
        for sample in ({}, {"sampling": True, "samp_num": 9999, "seed": 1})
    )
    assert fast.events.nunique() == 1
    pd.testing.assert_frame_equal(fast, plain, rtol=1e-6)


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize(
    "options", [TYPES, TYPES | {"presence": "first_event"}, {"repeats": False}, {"directed": False}]
)
def test_of_tie_models(options, ordinal):
    events = EVENTS.drop_duplicates(["sender", "receiver"]) if "repeats" in options else EVENTS
    history = remflow.remify(events, ordinal=ordinal, **options)
    assert_as_by_a_forecast(history, MODELS["repeats" in options :], folds=2)


@pytest.mark.parametrize("shortest", [0, 1])
@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"overlap": False},
        {"dur_directed_end": True},
        {"directed": False},
        {"presence": "first_event"},
        {"riskset": "active"},
        TYPES,
    ],
)
def test_of_duration_models(options, ordinal, shortest):
    # Events of length 0 grow rarer, so the held-out ones have another share of them.
    events = EVENTS.eval(f"end = time + {shortest} + index % (3 + index // 40)")
    if "overlap" in options:
        again = events.groupby(["sender", "receiver"]).time.shift(-1)
        events["end"] = np.fmin(events.end, again - 0.5)
    history = remflow.remify(events, duration=True, ordinal=ordinal, **options)
    assert_as_by_a_forecast(history, [{"start": it, "end": "same('team')"} for it in MODELS])


@pytest.mark.parametrize("process", ["start", "end"])
def test_of_one_process(process):
    history = remflow.remify(EVENTS.eval("end = time + index % 9"), duration=True)
    assert_as_by_a_forecast(history, [{process: MODELS[0]}], folds=2)


def test_the_end_of_an_event_of_length_0_has_no_score_beside_an_active_event():
    history = remflow.remify(EVENTS.eval("end = time + 1 + index % 9"), duration=True)
    stats = remflow.remstats(history, start_effects="inertia", end_effects="1")
    later = pd.DataFrame({"time": [900, 901], "sender": 1, "receiver": 2, "end": [905, 901]})
    with pytest.warns(UserWarning, match="1 event had no row at risk"):
        scores = remflow.remstimate(history, stats).score(later)
    assert scores[scores.process == "end"].log_prob.isna().tolist() == [True, False]

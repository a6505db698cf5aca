"""Duration models as a user meets them."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import table_of
from helpers.messages import refused

import remflow

START = pd.Timestamp("2024-05-01 09:00")
HOURS = pd.to_timedelta([1, 2, 4], "h")
LENGTHS = pd.to_timedelta([0.5, 3, None], "h")


@pytest.mark.parametrize(
    "ends",
    [
        {"end": START + HOURS + LENGTHS},
        {"End Time": (START + HOURS + LENGTHS).strftime("%Y-%m-%d %H:%M")},
        {"duration": LENGTHS},
        {"duration": [0.5, 3, None]},
    ],
    ids=["date-times", "text", "spans", "numbers"],
)
def test_starts_and_ends_share_one_clock(ends):
    events = table_of("AB BC CA", START + HOURS, **ends)
    history = remflow.remify(events, duration=True, time_units="hours")
    np.testing.assert_allclose(history.events.end - history.events.time, [0.5, 3, np.nan])
    assert remflow.is_remify_durem(history)
    assert (history.M, history.model, history.durem["n_censored"]) == (5, "tie", 1)


def test_who_ended_follows_the_actor():
    events = table_of("AB BA BA", end=[4, 5, 6], who_ended=["actor1", "actor1", None])
    for directed, second in [(True, "actor1"), (False, "actor2")]:
        history = remflow.remify(events, duration=True, directed=directed)
        assert list(history.events.who_ended.fillna("")) == ["actor1", second, ""]
        assert history.durem["has_who_ended"]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({}, ["end", "duration"]),
        ({"end": [3, 1]}, ["row 2", "before"]),
        ({"duration": [1, -1]}, ["row 2", "before"]),
        ({"end": [3, np.inf]}, ["row 2", "infinite"]),
        ({"end": [START, START]}, ["numbers", "date-times"]),
        ({"duration": HOURS[:2]}, ["time spans"]),
        ({"end": [3, 4], "who_ended": ["actor1", "B"]}, ["row 2", "who_ended"]),
    ],
)
def test_bad_ends_are_refused(columns, words):
    with refused(*words):
        remflow.remify(table_of("AB BA", **columns), duration=True)


def test_options_of_durations_need_durations(events, history):
    for option in ("dur_directed_end", "dur_type_exclusive"):
        with refused(option):
            remflow.remify(events, **{option: True})
    with refused("activeTie", "duration"):
        remflow.remstats(history, "activeTie")
    with refused("start_effects"):
        remflow.remstats(history, start_effects="inertia")


def test_constant_rates_by_hand():
    # 2 starts in 2 + 1 + 0 units of time at risk, and 1 end in 0 + 1 + 2.
    events = table_of("AB BA", end=[3, None])
    history = remflow.remify(events, duration=True, dur_directed_end=True)
    stats = remflow.remstats(history, start_effects="~ 1", end_effects="~ 1", first=1)
    fit = remflow.remstimate(history, stats)
    table = fit.summary()["coefsTab"]
    assert table["Estimate"].to_dict() == pytest.approx(
        {"baseline.start": np.log(2 / 3), "baseline.end": np.log(1 / 3)}
    )
    assert list(table["Std. Error"]) == pytest.approx([0.5**0.5, 1])
    assert list(fit.fitted_values) == pytest.approx([2 / 3] * 3 + [1 / 3] * 3)
    assert remflow.is_remstats_durem(stats)
    assert "3 starts and ends at 3 time points" in str(fit)
    assert remflow.diagnostic_table(remflow.diagnostics(fit)).notna().all(axis=None)


@pytest.mark.parametrize("process", ["start", "end"])
@pytest.mark.parametrize("ordinal", [False, True])
def test_one_process_alone(events, process, ordinal):
    events["duration"] = 1 + events.index % 7
    fit = remflow.fit_rem(
        events,
        duration=True,
        ordinal=ordinal,
        WAIC=True,
        seed=0,
        **{f"{process}_effects": "inertia"},
    )
    found = remflow.diagnostics(fit)
    assert fit.converged
    assert abs(fit.WAIC - fit.AIC) < 4
    assert (found.recall_start is None, found.recall_end is None) == (
        process == "end",
        process == "start",
    )
    assert len(fit.fitted_values) == len(fit.stacked_data.remstats_stack)
    assert (found.deviance_residuals is None) == ordinal


def test_the_long_form_is_built_only_on_request():
    events = table_of("AB BC CA AB", end=[5, 6, 7, 8])
    history = remflow.remify(events, duration=True, actors=[*"ABC", *range(100_000)])
    stats = remflow.remstats(history, start_effects="~ 1", end_effects="~ 1")
    fit = remflow.remstimate(history, stats)
    assert remflow.diagnostics(fit).recall_start["per_event"].D_t.max() > 1e10
    with refused("memory"):
        _ = fit.stacked_data.remstats_stack
    with refused("memory"):
        _ = fit.fitted_values

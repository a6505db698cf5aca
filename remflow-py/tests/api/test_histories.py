"""The members of a history, and the options of `remify`."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import table_of
from helpers.messages import refused, warned

import remflow


@pytest.fixture
def typed():
    return table_of(
        "BA AC CA BA", times=[1, 2, 2, 5], type=list("yxyx"), weight=[1, 2, 3, 4], note=list("pqrs")
    )


def test_events_hold_labels_and_ids_from_one(typed):
    history = remflow.remify(typed, actors=list("CAB"), event_attributes="note")
    assert list(history.events.to_dict("list").items()) == [
        ("event_id", [1, 2, 3, 4]),
        ("time", [1, 2, 2, 5]),
        ("sender", list("BACB")),
        ("receiver", list("ACAA")),
        ("event_type", list("yxyx")),
        ("event_weight", [1, 2, 3, 4]),
        ("note", list("pqrs")),
        ("sender_id", [3, 2, 1, 3]),
        ("receiver_id", [2, 1, 2, 2]),
        ("dyad_id", [6, 3, 1, 6]),
        ("type_id", [2, 1, 2, 1]),
    ]
    assert history.actors.to_dict("list") == {"actor_id": [1, 2, 3], "actor": list("CAB")}
    assert history.event_types == ["x", "y"]


def test_sizes_settings_and_summary(typed):
    history = remflow.remify(typed, riskset="active")
    assert (history.E, history.M, history.N, history.C, history.D) == (4, 3, 3, 2, 3)
    assert (history.activeD, history.dim) == (3, (4, 3, 3, 2, 3, 3))
    assert (history.model, history.duration, history["riskset_mode"]) == ("tie", False, "active")
    assert history.summary() == {
        **{"events": 4, "time_points": 3, "actors": 3, "event_types": 2, "included_dyads": 3},
        **{"directed": True, "ordinal": False, "model": "tie", "riskset": "active"},
        **{"weighted": True, "extend_riskset_by_type": False},
    }
    assert history.to_dict()["events"] is history.events
    assert isinstance(history, remflow.Remify)
    assert "4 events" in repr(history)


def test_one_type_is_untyped():
    history = remflow.remify(table_of("AB BC", type="x"))
    assert (history.event_types, history.C, history.activeD, history.dim) == ([], 1, 0, (2, 3, 6))


def test_a_small_risk_set_keeps_the_dyad_ids_of_the_full_one(typed):
    history = remflow.remify(typed, riskset="active", extend_riskset_by_type=True)
    assert len(history.risksets) == 4
    assert list(history.risksets[3].to_dict("list").items()) == [
        ("risk_id", [1, 2, 3, 4]),
        ("sender_id", [1, 2, 2, 3]),
        ("receiver_id", [3, 1, 1, 1]),
        ("sender", list("ABBC")),
        ("receiver", list("CAAA")),
        ("dyad_id", [2, 3, 9, 11]),
        ("event_type", list("xxyy")),
        ("type_id", [1, 1, 2, 2]),
    ]
    assert [remflow.observed_risk_index(history, event) for event in range(4)] == [2, 0, 3, 1]
    with refused("event_index"):
        remflow.observed_risk_index(history, 4)


@pytest.mark.parametrize(
    ("decode", "columns"),
    [("labels", ["dyadID", "actor1", "actor2"]), ("ids", ["dyadID", "actor1ID", "actor2ID"])],
)
def test_riskset_info(typed, decode, columns):
    info = remflow.remify(typed, riskset="active", riskset_decode=decode).riskset_info
    assert (info["mode"], info["decode"], info["with_type"]) == ("active", decode, False)
    assert list(info["riskset_idx"]) == [2, 3, 5]
    assert list(info["included"]) == columns
    assert remflow.remify(typed, riskset_decode="none").riskset_info["included"] is None


def test_ids_follow_byte_order_and_labels_keep_their_type():
    texts = pd.DataFrame({"time": [1, 2], "sender": ["a2", "B"], "receiver": ["a10", "a2"]})
    numbers = texts.assign(sender=[2, 10], receiver=[10, 3])
    assert list(remflow.remify(texts).actors["actor"]) == ["B", "a10", "a2"]
    assert list(remflow.remify(numbers).actors["actor"]) == [10, 2, 3]
    assert list(remflow.remify(numbers, actors=[3]).actors["actor"]) == [3, 10, 2]


def test_undirected_events_put_the_smaller_id_first(typed):
    history = remflow.remify(typed, directed=False)
    assert list(history.events["sender"] + history.events["receiver"]) == ["AB", "AC", "AC", "AB"]
    assert history.D == 3


@pytest.mark.parametrize(
    ("options", "times"),
    [
        ({"origin": 1}, [1, 2, 4, 7, 12]),
        ({"ordinal": True}, [1, 2, 3, 4, 5]),
        ({"aggregate_time": 2}, [3, 3, 8, 8, 8]),
        ({"aggregate_time": 2.9, "ordinal": True}, [1, 1, 2, 2, 2]),
        ({"aggregate_time": 9}, [13] * 5),
    ],
)
def test_the_clock(options, times):
    history = remflow.remify(table_of("AB BA AC CA BC", times=[2, 3, 5, 8, 13]), **options)
    assert list(history.events["time"]) == times


def test_where_date_times_start():
    events = table_of("AB BA AC", times=pd.to_datetime(["2021-03-01", "2021-03-02", "2021-03-05"]))
    for convention, days in (("continuous", [0, 1, 4]), ("remstats", [2, 3, 6])):
        history = remflow.remify(events, time_units="days", convention=convention)
        assert list(history.events["time"]) == days
    hours = remflow.remify(events, time_units="hours", origin="2021-02-28").events["time"]
    assert list(hours) == [24, 48, 120]


def test_types_and_weights_as_values_or_column_names(typed):
    history = remflow.remify(typed, event_type="note", event_weight=np.array([4, 3, 2, 1]))
    assert history.event_types == list("pqrs")
    assert list(history.events["event_weight"]) == [4, 3, 2, 1]
    with refused("event_weight"):
        remflow.remify(typed, event_weight=[1, 2])


def test_a_manual_risk_set_gains_the_observed_dyads(typed):
    manual = {"actor1": ["A", "A", "D"], "actor2": ["C", "C", "A"]}
    with warned("manual"):
        rows = remflow.remify(typed, riskset="manual", manual_riskset=manual).risksets[0]
    assert list(rows["sender"] + rows["receiver"]) == ["AC", "BA", "CA", "DA"]


def test_unsorted_rows_move_with_their_types_and_weights(typed):
    with warned("sorted"):
        shuffled = remflow.remify(typed.iloc[[3, 1, 0, 2]], event_attributes="note")
    expected = remflow.remify(typed, event_attributes="note")
    pd.testing.assert_frame_equal(shuffled.events, expected.events)


def test_an_actor_seen_only_in_a_self_loop_stays():
    with warned("self-loop"):
        history = remflow.remify(table_of("AB CC BA"))
    assert (history.E, history.N) == (2, 3)


def test_plot_returns_tables(typed):
    tables = remflow.remify(typed).plot(actors=["B", "A"])
    assert list(tables["events"]["event_id"]) == [1, 4]
    assert tables["actors"].to_dict("list") == {
        "actor": ["B", "A"],
        "sent": [2, 0],
        "received": [0, 2],
    }
    assert tables["dyads"].to_dict("list") == {"sender": ["B"], "receiver": ["A"], "events": [2]}
    np.testing.assert_array_equal(tables["waiting_times"]["waiting_time"], [np.nan, 4])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"riskset": "activ"}, ["activ", "active"]),
        ({"time_units": "hour"}, ["hours"]),
        ({"riskset": "manual"}, ["manual_riskset"]),
        ({"manual_riskset": {"actor1": ["A"], "actor2": ["B"]}}, ["manual_riskset"]),
        (
            {"riskset": "manual", "manual_riskset": {"actor1": ["A"], "actor2": ["A"]}},
            ["self-loop"],
        ),
        ({"actors": ["A", "Kim", "Kim"]}, ["Kim"]),
        ({"aggregate_time": 0}, ["aggregate_time"]),
        ({"ncores": 0}, ["ncores"]),
        ({"event_type": "sort"}, ["sort"]),
    ],
)
def test_bad_options(typed, options, words):
    with refused(*words):
        remflow.remify(typed, **options)


def test_the_events_of_a_history_give_that_history(history):
    assert remflow.remify(history.events).events.equals(history.events)


def test_text_that_is_not_unicode_is_refused():
    events, broken = {"time": [1, 2], "sender": ["a", "b"], "receiver": ["b", "é"]}, "caf\udce9"
    for call in (
        lambda: remflow.remify(events | {"sender": [broken, "b"]}),
        lambda: remflow.remify(events, actors=[broken]),
        lambda: remflow.remify(events, riskset=broken),
        lambda: remflow.fit_rem(events, f"inertia(name='{broken}')"),
        lambda: remflow.inertia(name=broken),
    ):
        with refused("Unicode", "caf"):
            call()

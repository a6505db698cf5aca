"""The audit of a history."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers.events import table_of, uniform_events

import remflow
from remflow._cli import main


@pytest.mark.filterwarnings("ignore::remflow.RemflowWarning")
def test_every_figure_by_hand():
    events = table_of("AB AB CA CC BA AC DA DB DA", [1, 1, 4, 4, 2, None, 5, 15, 15])
    found = remflow.audit(remflow.remify(events, actors=["E"]))
    assert found.to_dict() == {
        **{"events": 7, "dropped_missing": 1, "dropped_self_loops": 1, "out_of_order": 1},
        **{"duplicates": 1, "simultaneous_share": 4 / 7, "most_simultaneous": 2, "actors": 5},
        **{"idle_actors": 1, "late_joiners": 1, "early_leavers": 0, "busiest_actor_share": 6 / 7},
        **{"long_gaps": 0, "median_gap": 1.5, "longest_gap": 10, "longest_gap_start": 5},
        **{"riskset_rows": 20, "observed_rows": 5, "censored": None, "has_presence": False},
        **{"resolution": 1, "unit": "units of the times"},
        **{"seen_once": 1, "list_like_ids": [], "period": [1, 15], "longest_gap_from": 5},
        **{"night": None, "pauses": None},
    }
    assert all(
        word in str(found)
        for word in ("57.1%", "coarse clock", "logging errors", "at risk throughout")
    )


def test_a_hole_in_the_log_is_a_long_gap():
    events = uniform_events(5, 500).assign(
        time=np.random.default_rng(0).exponential(size=500).cumsum()
    )
    assert "\n- " not in str(remflow.audit(remflow.remify(events)))
    events.loc[300:, "time"] += 50
    found = remflow.audit(remflow.remify(events))
    assert (found.long_gaps, found.longest_gap_start) == (1, events.time[299])
    assert "ordinal=True" in str(found)
    assert remflow.audit(remflow.remify(events, ordinal=True)).long_gaps is None


def test_durations_and_the_smallest_history():
    found = remflow.audit(remflow.remify(table_of("AB BC CD", end=[9, None, 3.5]), duration=True))
    assert (found.censored, found.longest_gap, found.early_leavers, found.late_joiners) == (
        1,
        1,
        1,
        1,
    )
    assert "1 among 2 actors" in str(remflow.audit(remflow.remify(table_of("AB"))))


def test_the_command(events, tmp_path, capsys):
    events.to_csv(path := tmp_path / "events.csv", index=False)
    found = remflow.audit(remflow.remify(events, directed=False))
    assert main(["audit", str(path), "--undirected"]) == 0
    assert capsys.readouterr().out == f"{found}\n"
    assert main(["audit", str(path), "--undirected", "--format=json"]) == 0
    assert json.loads(capsys.readouterr().out) == found.to_dict()


def office_hours(seed, from_hour, to_hour, days=10):
    draw = np.random.default_rng(seed)
    hours = np.sort(24 * draw.integers(days, size=600) + draw.uniform(from_hour, to_hour, 600))
    times = pd.Timestamp("2021-03-01") + pd.to_timedelta(hours, "h")
    return uniform_events(6, 600, seed).assign(time=times)


def test_nights_come_with_the_pauses_that_remove_them():
    events = office_hours(1, 9, 17)
    found = remflow.audit(remflow.remify(events, time_units="hours"))
    assert (found.night, len(found.pauses)) == (["17:00", "09:00"], 9)
    assert found.pauses[0] == {"start": "2021-03-01 17:00:00", "end": "2021-03-02 09:00:00"}
    assert found.period[0].startswith("2021-03-01 09:")
    assert "pauses=" in str(found)
    paused = remflow.remify(events, time_units="hours", pauses=found.pauses)
    assert remflow.audit(paused).pauses is None
    rate = np.exp(remflow.remstimate(paused, remflow.remstats(paused, "~ 1")).coef[0])
    assert rate == pytest.approx(600 / 80 / 30, rel=0.02)


def test_events_around_the_clock_have_no_night():
    found = [remflow.audit(remflow.remify(office_hours(seed, 0, 24))) for seed in range(20)]
    assert [it.night for it in found] == [None] * 20


def test_a_long_gap_in_numeric_times_becomes_a_pause():
    events = uniform_events(6, 200, 1)
    events.loc[100:, "time"] += 1000
    (pause,) = remflow.audit(remflow.remify(events)).pauses
    assert events.time[99] < pause["start"] < pause["end"] < events.time[100]
    assert remflow.audit(remflow.remify(events, pauses=[pause])).pauses is None


def test_actors_seen_once_and_ids_like_lists():
    found = remflow.audit(remflow.remify([(1, "a", "b"), (2, "b", "a"), (3, "a", "x; y")]))
    assert (found.seen_once, found.list_like_ids) == (1, ["x; y"])
    assert "conditions on the future" in " ".join(str(found).split())

"""Exposures and statistics in continuous time, on histories small enough to count."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import table_of

import remflow


def estimates(events, effects="~ 1", **options):
    return remflow.fit_rem(events, effects, **{"ordinal": False} | options).coef


def test_a_wait_is_cut_where_a_window_expires():
    # Windows are open for 12 of the 2 x 31 units at risk, and hold 2 of the 5 scored events.
    events = table_of("AB AB AB BA AB AB", [0, 2, 10, 20, 30, 31])
    window = "inertia(transform='binary', memory='window', memory_value=3)"
    exposed = (2 + 3) + 3 + 3 + 1
    without, within = 3 / (62 - exposed), 2 / exposed
    expected = [np.log(without), np.log(within / without)]
    np.testing.assert_allclose(estimates(events, window, resolution=0), expected)


def test_decay_is_aged_to_the_event_and_integrated():
    history = remflow.remify(table_of("AB AB", [1, 4]), resolution=0)
    stats = remflow.remstats(history, "inertia", memory="decay", memory_value=1.5)
    assert stats.to_numpy()[0, 0, 1] == pytest.approx(0.25)
    # The integral of exp(2 x) as x falls from 1 to 1/4, from the series of Ei.
    powers = np.arange(1, 30)
    series = ((2.0**powers - 0.5**powers) / powers / powers.cumprod(dtype=float)).sum()
    integral = 1.5 / np.log(2) * (np.log(4) + series)
    assert remflow.loglik(stats, [0, 2]).value == pytest.approx(0.5 - integral - 3, rel=1e-8)


def test_on_a_grid_each_step_stands_as_at_its_end():
    stats = remflow.remstats(
        remflow.remify(table_of("AB AB", [2, 8]), resolution=2), "recencyContinue"
    )
    total = 2 * np.exp(3 / np.array([3, 5, 7])).sum() + 6
    assert remflow.loglik(stats, [0, 3]).value == pytest.approx(3 / 7 - total, rel=1e-12)


@pytest.mark.parametrize(
    ("options", "events", "exposure"),
    [
        ({}, 3, 9),
        ({"first": 1}, 4, 10),
        ({"first": 1, "origin": 1}, 4, 9),
        ({"first": 1, "origin": -5}, 4, 15),
        ({"end": 12.5}, 3, 11.5),
        ({"end": 12.5, "last": 3}, 2, 3),
        ({"pauses": {"start": [4], "end": [9]}}, 3, 4),
        ({"pauses": {"start": [6, 4, 11], "end": [9, 7, 20]}, "end": 15}, 3, 5),
        ({"presence": {"name": ["A", "A"], "enter": [0, 8.5], "exit": [5, 10]}}, 3, 5.5),
    ],
)
def test_the_exposure_of_the_observed_period(options, events, exposure):
    found = estimates(table_of("AB BA AB BA", [1, 2, 4, 10]), resolution=0, **options)
    assert found == pytest.approx([np.log(events / (2 * exposure))])


def test_a_stay_on_a_grid_covers_the_step_in_which_it_begins():
    stays = {"name": ["A", "A"], "enter": [0, 9], "exit": [5, 10]}
    found = estimates(table_of("AB BA AB BA", [1, 2, 4, 10]), presence=stays)
    assert found == pytest.approx([np.log(3 / (2 * (4 + 2)))])


@pytest.mark.parametrize("origin", [None, -40])
def test_a_covariate_changes_at_its_own_time_whatever_the_origin(origin):
    clock = {"time": [-50, 7], "late": [0, 1]}
    events = table_of("AB BA AB BA", [1, 2, 4, 10])
    found = estimates(events, "clock('late')", attr_clock=clock, origin=origin, resolution=0)
    np.testing.assert_allclose(found, [np.log(2 / 12), np.log((1 / 6) / (2 / 12))])


@pytest.mark.parametrize(
    ("length", "expected"), [(2, [1, 0]), ("2 hours", [1, 0]), (6, [1, 2]), ("1 events", [1, 1])]
)
@pytest.mark.parametrize("ordinal", [False, True])
def test_lengths_are_on_the_real_clock_in_either_likelihood(length, expected, ordinal):
    times = pd.Timestamp("2024-05-01") + pd.to_timedelta([0, 1, 5], "h")
    history = remflow.remify(table_of("AB AB AB", times), ordinal=ordinal, time_units="hours")
    stats = remflow.remstats(history, "inertia", memory="window", memory_value=length)
    assert list(stats.to_numpy()[:, 0, -1]) == expected


def rates_of_calls(ends, **options):
    events = table_of("AB AB BA", [1, 2, 8], end=ends)
    options |= {"start_effects": "~ 1", "end_effects": "~ 1", "first": 1, "resolution": 0}
    return np.exp(remflow.fit_rem(events, duration=True, **{"ordinal": False} | options).coef)


def test_overlapping_events_each_end_and_their_dyad_stays_at_risk():
    assert rates_of_calls([5, 6, 10]) == pytest.approx([3 / 20, 3 / 10])


def test_without_overlap_an_active_dyad_is_not_at_risk():
    assert rates_of_calls([1.5, 6, 10]) == pytest.approx([3 / (20 - 6.5), 3 / 6.5])
    assert rates_of_calls([1.5, 6, 10], overlap=True) == pytest.approx([3 / 20, 3 / 6.5])


def test_an_event_of_length_0_counts_among_the_ends():
    assert rates_of_calls([1, 6, 10])[1] == pytest.approx(3 / 6)

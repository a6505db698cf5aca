"""The members of `TomStats`, and the options of `remstats`."""

import numpy as np
import pytest
from helpers.events import table_of
from helpers.messages import refused

import remflow


def test_members():
    history = remflow.remify(table_of("AB CA BC AB BA", times=[1, 2, 2, 3, 4]))
    stats = remflow.remstats(history, "inertia", last=3)
    assert isinstance(stats, remflow.TomStats)
    assert isinstance(stats, remflow.RemStats)
    assert stats.history is history
    assert stats.formula == remflow.formula("inertia")
    assert (stats.event_indices, stats.observed_indices) == ([1, 3], [4, 0])
    assert stats.observed_index_groups == stats["observed_index_groups"] == [[4, 3], [0]]
    assert stats.summary() == {"events": 2, "terms": stats.names, "riskset_sizes": [6, 6]}
    assert stats.to_dict()["names"] == ["baseline", "inertia"]
    assert len(stats.sample_map) == len(stats.sampling_weights) == 0
    assert "inertia" in repr(stats)


def test_the_matrices_behave_as_a_list(stats):
    x = stats.to_numpy()
    assert (x.shape, x.dtype) == ((79, 20, 3), np.float64)
    np.testing.assert_array_equal(list(stats.stats), x)
    np.testing.assert_array_equal(list(stats.stats[::-7]), x[::-7])
    np.testing.assert_array_equal(stats.stats[-1], x[-1])
    with pytest.raises(IndexError):
        stats.stats[79]


def test_editing_a_matrix_does_not_reach_the_statistics(stats):
    before = stats.stats[5].copy()
    with pytest.raises(ValueError, match="read-only"):
        stats.stats[5][:] = 99
    np.testing.assert_array_equal(stats.stats[5], before)


def test_tomstats_takes_the_history_first_or_by_name(history):
    expected = remflow.remstats(history, "otp", first=5).to_numpy()
    for stats in (
        remflow.tomstats("otp", reh=history, first=5),
        remflow.tomstats(history, "otp", first=5),
    ):
        np.testing.assert_array_equal(stats.to_numpy(), expected)
    with refused("history", kind=TypeError):
        remflow.tomstats("otp")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"memory": "windw", "memory_value": 3}, ["windw", "window"]),
        ({"memory_value": 3}, ["memory_value"]),
        *(
            ({"memory": memory, "memory_value": length}, ["memory_value"])
            for memory in ("window", "decay")
            for length in (None, 0, -1, np.inf, np.nan, (1, 2))
        ),
        *(
            ({"memory": "interval", "memory_value": ages}, ["memory_value"])
            for ages in (3, (2, 2), (3, 1), (-1, 2), (1, 3, 2), (np.nan, 2))
        ),
        ({"first": 0}, ["first"]),
        ({"first": 2.5}, ["first"]),
        ({"first": 5, "last": 4}, ["first", "last"]),
        ({"first": 81}, ["time point"]),
        ({"samp_num": 5}, ["samp_num", "sampling"]),
        ({"sampling": True, "samp_num": 0}, ["samp_num"]),
        ({"sampling": True, "samp_num": 1}, ["samp_num", "2 or more"]),
        ({"sampling": "yes"}, ["guided", "uniform"]),
        ({"sender_effects": "inertia"}, ["sender_effects"]),
        ({"end_effects": "inertia"}, ["end_effects"]),
        ({"psi_start": 2}, ["psi_start"]),
    ],
    ids=str,
)
def test_bad_options(history, options, words):
    with refused(*words):
        remflow.remstats(history, "inertia", **options)


@pytest.mark.parametrize("options", [{"first": "2"}, {"sampling": 1.5}, {"memory": 3}])
def test_options_of_the_wrong_type(history, options):
    with refused(*options, kind=TypeError):
        remflow.remstats(history, "inertia", **options)


def test_a_table_in_place_of_a_history(events):
    with refused("remify", kind=TypeError):
        remflow.remstats(events, "inertia")


@pytest.mark.parametrize("events", [table_of("AB"), table_of("AB BC CA", times=[1, 1, 1])])
def test_nothing_to_score(events):
    history = remflow.remify(events)
    with refused("time point"):
        remflow.remstimate(history, remflow.remstats(history, "inertia"))

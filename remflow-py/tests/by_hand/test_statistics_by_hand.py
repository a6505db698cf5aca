"""Conventions that a twin could get wrong in the same way as the library."""

from math import sqrt

import pytest
from helpers.events import table_of
from helpers.messages import refused

import remflow


def last_column(events, formula, **options):
    """The rows are AB, AC, BA, BC, CA and CB."""
    history = remflow.remify(events, actors=list("ABC"))
    return remflow.remstats(history, formula, first=1, **options).to_numpy()[..., -1]


@pytest.mark.parametrize(
    ("memory", "length", "expected"),
    [
        # At time 9 the four AB are 8, 6, 4 and 2 old, and weigh 1000, 100, 10 and 1.
        ("full", None, 1111),
        ("window", 6, 111),
        ("interval", (2, 6), 110),
        ("decay", 2, 1000 / 16 + 100 / 8 + 10 / 4 + 1 / 2),
    ],
)
def test_memory(memory, length, expected):
    events = table_of("AB AB AB AB BC", times=[1, 3, 5, 7, 9], weight=[1000, 100, 10, 1, 1])
    values = last_column(events, "inertia", memory=memory, memory_value=length)
    assert values[-1, 0] == pytest.approx(expected)


@pytest.mark.parametrize("effect", ["otp", "itp", "osp", "isp"])
def test_paths_take_negative_weights_until_a_sum_falls_below_0(effect):
    events = table_of("AB BC AB CA BA", weight=[3, 5, -1, 4, 1])
    assert last_column(events, effect)[-1].max() == (4 if effect in ("otp", "itp") else 0)
    with refused("negative", "'A'", "'B'"):
        last_column(events.assign(weight=[3, 5, -4, 4, 1]), effect)


def test_a_cycle_is_advised_only_its_own_arguments():
    with refused("negative", "combine='product'") as error:
        remflow.remstats(
            remflow.remify(table_of("AB CD AB CB", weight=[3, 5, -4, 1]), two_mode=True),
            "fourCycle",
        )
    assert "unique" not in str(error.value)


@pytest.mark.parametrize(
    ("formula", "at_first", "at_last"),
    [
        # The past at time 6 is AB at 1, AB at 2, AC at 3 and BC at 4.
        ("inertia('prop')", 1 / 2, [2 / 3, 1 / 3, 0, 1, 1 / 2, 1 / 2]),
        ("reciprocity('prop')", 1 / 2, [1 / 2, 1 / 2, 1, 0, 1 / 2, 1 / 2]),
        # The degrees are 3, 3 and 2, and 2 W is 8.
        ("totaldegreeDyad('prop')", 1 / 3, [6 / 8, 5 / 8, 6 / 8, 5 / 8, 5 / 8, 5 / 8]),
        # The counts 2, 1, 0, 1, 0, 0 have mean 2/3 and variance (6 - 8/3)/5 = 2/3.
        ("inertia('std')", 0, [(k - 2 / 3) / sqrt(2 / 3) for k in (2, 1, 0, 1, 0, 0)]),
        ("otp", 0, [0, 1, 0, 0, 0, 0]),
        ("itp", 0, [0, 0, 0, 0, 1, 0]),
        ("osp", 0, [1, 0, 1, 0, 0, 0]),
        ("isp", 0, [0, 0, 0, 1, 0, 1]),
        ("psABXA", 0, [1, 0, 0, 0, 0, 0]),
        ("recencyContinue", 0, [1 / 5, 1 / 4, 0, 1 / 3, 0, 0]),
        ("rrankSend", 0, [1 / 2, 1, 0, 1, 0, 0]),
        ("rrankReceive", 0, [0, 0, 1, 0, 1 / 2, 1]),
    ],
)
def test_effects_with_no_past_and_after_four_events(formula, at_first, at_last):
    values = last_column(table_of("AB AB AC BC CA", times=[1, 2, 3, 4, 6]), formula)
    assert values[0] == pytest.approx([at_first] * 6)
    assert values[-1] == pytest.approx(at_last)


def test_a_proportional_degree_is_zero_once_the_window_is_empty():
    events = table_of("AB BC", times=[1, 9])
    values = last_column(events, "outdegreeSender('prop')", memory="window", memory_value=2)
    assert values[:, 0] == pytest.approx([1 / 3, 0])


def test_the_smaller_degree_is_chosen_before_dividing_by_a_negative_total():
    # The degrees are -1, -1 and 0, so each of AB, AC and BC has the minimum -1, and W is -1.
    history = remflow.remify(table_of("AB BC", weight=[-1, 1]), directed=False)
    assert remflow.remstats(history, "degreeMin('prop')").stats[0][:, 1].tolist() == [1, 1, 1]


def test_a_covariate_dated_at_an_event_already_applies_to_it():
    ages = {"name": list("AABC"), "time": [0, 2, 0, 0], "age": [1, 5, 0, 0]}
    values = last_column(table_of("AB BC CA"), "send('age')", attr_actors=ages)
    assert values[:, 0].tolist() == [1, 5, 5]

"""Attributes of actors, dyads and events are joined by id, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers.events import table_of
from helpers.messages import refused, warned

import remflow

AGES = pd.DataFrame({"name": ["Ann", "Bob", "Cyd"], "age": [30.0, 40.0, 50.0]})
SENDERS_AGES = [30, 30, 40, 40, 50, 50]
EVENTS = pd.DataFrame(
    {"time": [1, 2, 3], "sender": ["Ann", "Bob", "Cyd"], "receiver": ["Bob", "Cyd", "Ann"]}
)


def values(effect, events=EVENTS, **options):
    """The last column at the last time point."""
    return remflow.remstats(remflow.remify(events), effect, **options).stats[-1][:, -1].tolist()


@pytest.mark.parametrize(
    "table",
    [
        AGES[::-1],
        AGES.assign(time=0),
        pd.concat([AGES, AGES]),
        AGES.assign(unused=[np.nan, np.inf, 1], notes=[None, "", "x"]),
        AGES.assign(name=[" Ann", "Bob ", "Cyd"], age=["30", "40", "50"]),
        *(AGES.rename(columns={"name": column}) for column in ("actor", "id", "actor_id")),
        AGES.to_dict("list"),
        AGES.to_dict("records"),
        pl.DataFrame(AGES.to_dict("list")),
    ],
)
def test_forms_of_one_table(table):
    assert values("send('age')", attr_actors=table) == SENDERS_AGES
    assert values(remflow.send("age", table)) == SENDERS_AGES


def test_a_table_in_a_file(tmp_path):
    AGES.to_csv(tmp_path / "ages.csv", index=False)
    assert values("send(age)", attr_actors=tmp_path / "ages.csv") == SENDERS_AGES


def test_an_effects_own_table_wins():
    assert values(remflow.send("age", AGES), attr_actors=AGES.assign(age=0)) == SENDERS_AGES


def test_two_tables_give_two_columns_of_one_name():
    model = remflow.send("age", AGES) + remflow.send("age", AGES.assign(age=[1, 2, 3]))
    assert remflow.remstats(remflow.remify(EVENTS), model).stats[0][0].tolist() == [1, 30, 1]


@pytest.mark.parametrize("ids", [[7.0, 8.0, 9.0], ["7", "8", "9"]])
def test_an_id_matches_however_it_is_typed(ids):
    events = EVENTS.assign(sender=[7, 8, 9], receiver=[8, 9, 7])
    assert values("send('age')", events, attr_actors=AGES.assign(name=ids)) == SENDERS_AGES


def test_booleans_count_as_numbers_and_same_takes_text():
    table = AGES.assign(boss=[True, False, False], team=["x", "y", "x"])
    assert values("send('boss')", attr_actors=table) == [1, 1, 0, 0, 0, 0]
    assert values("same('team')", attr_actors=table) == [0, 1, 0, 0, 1, 0]


def test_unknown_actors_are_ignored_with_a_warning():
    table = pd.concat([AGES, pd.DataFrame({"name": ["Dee"], "age": [1.0]})])
    with warned("actors="):
        assert values("receive('age') + send('age')", attr_actors=table) == SENDERS_AGES


def test_a_value_is_needed_only_from_the_first_scored_time_point():
    assert values("send('age')", attr_actors=AGES.assign(time=[0, 2, 0])) == SENDERS_AGES


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (AGES.drop(index=1), ["missing", "Bob"]),
        (AGES.assign(time=[0, 2.5, 0]), ["missing", "Bob"]),
        (AGES.assign(age=[1, np.nan, 3]), ["missing", "Bob", "age"]),
        (AGES.assign(age=[1, np.inf, 3]), ["missing", "Bob", "age"]),
        (pd.concat([AGES, AGES[1:2].assign(age=41)]), ["duplicate", "Bob"]),
        (AGES.rename(columns={"age": "years"}), ["age", "years"]),
        (AGES.assign(age=["old", "young", "old"]), ["age"]),
        (AGES.rename(columns={"name": "who"}), ["name"]),
    ],
)
def test_bad_tables(table, words):
    with refused(*words):
        values("send('age')", attr_actors=table)


def test_matrices_of_dyads():
    matrix, names = np.arange(9.0).reshape(3, 3), list(AGES["name"])
    labelled = pd.DataFrame(matrix, index=names, columns=names).iloc[[2, 0, 1], [1, 2, 0]]
    assert values(remflow.dyad("near", labelled)) == [1, 2, 3, 5, 6, 7]
    with warned("actors="):
        assert values(remflow.dyad("near", matrix)) == [1, 2, 3, 5, 6, 7]
    history = remflow.remify(EVENTS, actors=names)
    assert remflow.remstats(history, remflow.dyad(x=matrix)).stats[0][:, 1].tolist() == [
        1,
        2,
        3,
        5,
        6,
        7,
    ]
    with refused("3"):
        remflow.remstats(history, remflow.dyad("near", np.ones((4, 4))))


@pytest.mark.parametrize(
    ("near", "words"), [([1, 2], ["duplicate", "Ann"]), ([np.nan, np.nan], ["missing", "near"])]
)
def test_bad_tables_of_dyads(near, words):
    with refused(*words):
        values(
            "dyad('near')", attr_dyads={"actor1": ["Ann"] * 2, "actor2": ["Bob"] * 2, "near": near}
        )


def over_time(history, effect):
    return remflow.remstats(history, effect, first=1).to_numpy()[:, 0, -1].tolist()


def test_event_attributes_move_with_their_rows():
    events = table_of("AB BC CA BA", times=[3, 1, 2, 2], mood=[9, 1, 2, 5])
    with warned("sorted"):
        history = remflow.remify(events, event_attributes="mood")
    for source in (None, events, events["mood"], history.events):
        assert over_time(history, remflow.event("mood", source)) == [1, 3.5, 9]


def test_values_per_time_point():
    history = remflow.remify(table_of("AB BC CA BA", times=[1, 2, 2, 3]))
    assert over_time(history, remflow.event("day", ["wed", "fri", "sat"])) == [2, 0, 1]
    assert over_time(history, remflow.userStat([4, 5, 6])) == [4, 5, 6]
    assert remflow.userStat([4, 5, 6], "heat").statistic_name == "userStat_heat"


@pytest.mark.parametrize(
    "effect",
    [
        remflow.event("mood", [1, 2]),
        remflow.event("mood", [1, np.nan, 2]),
        remflow.userStat(np.ones((3, 5))),
        remflow.userStat(np.ones((2, 6))),
        remflow.userStat(np.full((3, 6), np.nan)),
    ],
)
def test_values_of_the_wrong_shape_or_missing(effect):
    with refused(effect.name):
        values(effect)

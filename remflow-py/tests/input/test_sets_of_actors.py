"""The ways in which a table gives events with sets of actors."""

import pandas as pd
import pytest
from helpers.messages import refused, warned

import remflow

SETS = [["bo", "cy"], ["al"], ["al", "bo", "di"], ["bo", "cy"]]
LISTS = pd.DataFrame({"time": [1, 2, 2, 5], "sender": ["al", "bo", "cy", "al"], "receiver": SETS})
ROWS = LISTS.assign(message=["m1", "m2", "m3", "m4"]).explode("receiver", ignore_index=True)
CELLS = LISTS.assign(receiver=LISTS.receiver.str.join("; "))
MEETINGS = pd.DataFrame({"time": [1, 2, 3], "actor": [["al", "bo"], ["al", "bo", "cy"], ["di"]]})


def sets_of(history):
    events = history.events
    return list(zip(events.time, events.sender, events.receivers, strict=True))


WANTED = list(zip(LISTS.time, LISTS.sender, SETS, strict=True))


@pytest.mark.parametrize(
    ("table", "options", "suffixes"),
    [
        (ROWS, {"event": "message"}, ["csv", "xlsx", "parquet"]),
        (CELLS, {"receiver_sep": ";"}, ["csv", "xlsx", "parquet"]),
        (LISTS, {"model": "hyper"}, ["parquet", "jsonl"]),
        # pandas writes a list as ['bo', 'cy'].
        (LISTS, {"receiver_sep": ","}, ["csv"]),
    ],
    ids=["rows", "cells", "lists", "printed lists"],
)
def test_each_form_gives_the_same_history(table, options, suffixes, tmp_path):
    writers = {
        "csv": lambda path: table.to_csv(path, index=False),
        "xlsx": lambda path: table.to_excel(path, index=False),
        "parquet": table.to_parquet,
        "jsonl": lambda path: table.to_json(path, orient="records", lines=True),
    }
    for suffix in suffixes:
        writers[suffix](tmp_path / f"mail.{suffix}")
    for source in (table, *tmp_path.iterdir()):
        history = remflow.remify(source, **options)
        assert (history.model, history.E, history.M, history.N) == ("hyper", 4, 3, 4)
        assert sets_of(history) == WANTED


def test_the_rows_of_an_event_need_not_be_neighbours_nor_repeat_its_sender():
    rows = ROWS.iloc[[0, 2, 1, 3, 4, 5, 6, 7]].astype({"time": float})
    rows.loc[rows.message.duplicated(), ["sender", "time"]] = None
    assert sets_of(remflow.remify(rows, event="message")) == WANTED


@pytest.mark.parametrize("column", ["actor", "participant", "member", "who"])
def test_members_in_rows_in_cells_and_in_lists(column):
    lists = MEETINGS.rename(columns={"actor": column})
    options = {"directed": False} | ({"columns": {"actor": "who"}} if column == "who" else {})
    for history in (
        remflow.remify(lists, model="hyper", **options),
        remflow.remify(lists.assign(meeting=[7, 8, 9]).explode(column), event="meeting", **options),
        remflow.remify(
            lists.assign(**{column: lists[column].str.join("|")}), receiver_sep="|", **options
        ),
    ):
        assert history.events.members.tolist() == MEETINGS.actor.tolist()
        assert history.ordinal


def test_a_member_counts_once_and_a_sender_is_not_its_own_receiver():
    cells = CELLS.assign(receiver=["bo; cy; bo;", "al", "al; bo; cy; di", "cy;bo"])
    with warned("sender"):
        assert sets_of(remflow.remify(cells, receiver_sep=";")) == WANTED


@pytest.mark.parametrize("model", ["tie", "actor"])
def test_other_models_split_a_set_into_simultaneous_dyads(model):
    by_hand = remflow.remify(ROWS, model=model).events
    for table, options in ((ROWS, {"event": "message"}), (CELLS, {"receiver_sep": ";"})):
        assert remflow.remify(table, model=model, **options).events.equals(by_hand)


def test_meetings_are_split_into_all_pairs():
    rows = MEETINGS.assign(meeting=[7, 8, 9]).explode("actor")
    events = remflow.remify(rows, event="meeting", directed=False, model="tie").events
    assert (events.sender + events.receiver).tolist() == ["albo", "albo", "alcy", "bocy"]


@pytest.mark.parametrize(
    ("table", "options", "words"),
    [
        (LISTS, {}, ["model='hyper'"]),
        (CELLS, {}, ["receiver_sep"]),
        (ROWS, {"event": "mail"}, ["mail"]),
        (ROWS, {"event": "sender"}, ["event", "actors"]),
        (ROWS.assign(message=["m1"] * 3 + ["m3"] * 5), {"event": "message"}, ["m1"]),
        (ROWS.assign(message=[None, *ROWS.message[1:]]), {"event": "message"}, ["row 1", "empty"]),
        (
            ROWS.assign(message=["NA", "NA", *ROWS.message[2:]]),
            {"event": "message"},
            ["row 1", "empty"],
        ),
        (CELLS, {"receiver_sep": ""}, ["empty"]),
        (CELLS, {"receiver_sep": ";", "riskset": "active"}, ["risk"]),
        (CELLS, {"receiver_sep": ";", "repeats": False}, ["repeats"]),
        (MEETINGS.explode("actor"), {"model": "hyper", "directed": False}, ["event="]),
    ],
)
def test_what_cannot_be_read_as_sets_is_refused(table, options, words):
    with refused(*words):
        remflow.remify(table, **options)


def test_an_event_above_the_limit_is_refused():
    table = pd.DataFrame({"time": [1], "sender": [0], "receivers": [list(range(1, 50_002))]})
    with refused("50000"):
        remflow.remify(table, model="hyper")

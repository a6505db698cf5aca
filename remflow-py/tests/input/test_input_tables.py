"""Tables and sequences in memory: sources, headers, ids and attributes."""

import os
import subprocess
import sys
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from remflow._io import ReadOptions, attribute_of, labels_of, read_table
from remflow.errors import InputError, InputTypeError, RemflowError, RemflowWarning

COLUMNS = {"time": [1, 2, 4], "sender": ["a", "b", "a"], "receiver": ["b", "c", "c"]}
TUPLES = list(zip(*COLUMNS.values(), strict=True))
Reversed = namedtuple("Reversed", ["receiver", "sender", "time"])
LONG_ID = 2**62 + 1


def read(source, kind="events", **options):
    return read_table(source, argument="edgelist", kind=kind, options=ReadOptions(**options))


def cells(labels):
    return [None if code < 0 else labels.values[code] for code in labels.codes]


@pytest.mark.parametrize(
    "source",
    [
        COLUMNS,
        {name: np.array(values) for name, values in COLUMNS.items()},
        TUPLES,
        [Reversed(*row[::-1]) for row in TUPLES],
        pd.DataFrame(COLUMNS).to_dict("records"),
        pd.DataFrame(COLUMNS, index=[9, 9, 3]).assign(extra=[[1], [2], []]),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        pd.DataFrame(COLUMNS).convert_dtypes(dtype_backend="pyarrow"),
        pd.DataFrame(COLUMNS).astype("category"),
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"sender": pl.Categorical, "time": pl.Int128}),
        pa.concat_tables([pa.table(COLUMNS)[:1], pa.table(COLUMNS)[1:]]),
        pa.record_batch(COLUMNS),
    ],
)
def test_sources_give_the_same_columns(source):
    table = read(source)
    assert (table.source, len(table), table.rows.tolist()) == ("edgelist", 3, [1, 2, 3])
    assert table.times("time").dtype == np.int64
    assert table.times("time").tolist() == table.numbers("time").tolist() == COLUMNS["time"]
    for name in ("sender", "receiver"):
        assert cells(table.labels(name)) == table.carried(name).tolist() == COLUMNS[name]


def test_tables_in_memory_import_no_file_reader():
    code = (
        "import sys, pandas; from remflow._io import read_table\n"
        "frame = pandas.DataFrame({'time': ['14/3/2021'], 'from': ['a'], 'to': ['b']})\n"
        "read_table(frame, argument='edgelist', kind='events').times('time')\n"
        "print(sorted({'polars', 'python_calamine', 'pyarrow.dataset'} & set(sys.modules)))"
    )
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment).strip() == b"[]"


def test_results_do_not_share_memory_with_the_source():
    frame = pd.DataFrame(COLUMNS).assign(weight=0.5)
    table = read(frame)
    for result in (table.times("time"), table.numbers("weight"), table.carried("weight")):
        result[:] = 0
    pd.testing.assert_frame_equal(frame, pd.DataFrame(COLUMNS).assign(weight=0.5))


def test_first_alias_present_wins():
    names = ["From", " Actor 1", "ACTOR2", "date", "Start-Time", "event_type", "Event Weight"]
    table = read({name: [1] for name in names})
    roles = ["sender", "receiver", "time", "type", "weight", "name"]
    expected = [" Actor 1", "ACTOR2", "Start-Time", "event_type", "Event Weight", None]
    assert [table.role(role) for role in roles] == expected
    assert read({"id": [1], "date": [1]}, "actors").role("time") is None
    assert read([("a", "b", "call")], "dyads").names == ["actor1", "actor2", "type"]


def test_columns_option_overrides_aliases():
    table = read(COLUMNS, columns={"sender": "receiver", "receiver": "Sender"})
    assert (table.role("sender"), table.role("receiver")) == ("receiver", "sender")
    table = read([("a", "b", 5)], columns={"sender": 1, "receiver": 0, "time": 2})
    assert cells(table.labels(table.role("sender"))) == ["b"]


def test_find_prefers_an_exact_match():
    table = read(pd.DataFrame([[1, 2, 3, 4, 5]], columns=["Age", "age", "A B", "x", "x"]), "plain")
    assert [table.find(name) for name in ("age", "Age", "a_b")] == ["age", "Age", "A B"]
    assert [table.numbers(name)[0] for name in table.names] == [1, 2, 3, 4, 5]
    for name, message in [("AGE", "more than one"), ("x", "more than one"), ("y", "'y'.*'A B'")]:
        with pytest.raises(InputError, match=message):
            table.find(name)


def test_empty_rows_are_skipped_and_keep_their_number():
    table = read({"time": [1, None, 3], "from": ["a", None, None], "to": ["b", np.nan, "a"]})
    assert (table.rows.tolist(), cells(table.labels("from"))) == ([1, 3], ["a", None])
    assert len(read({"x": [1, None]}, "plain")) == 2


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([], {}, "no events"),
        (pd.DataFrame(), {}, "no events"),
        ({"from": [None], "to": [None]}, {}, "no events"),
        ({"who": [1], "to": [2]}, {}, "'who'.*columns="),
        ({"from": [1], "to": [2, 3]}, {}, "differ in length"),
        ([(1, "a", "b"), (2, "a")], {}, "row 2"),
        ([("a", "b")], {}, "time, sender, receiver"),
        (COLUMNS, {"columns": {"sendr": "time"}}, "sendr"),
        (COLUMNS, {"columns": {"weight": "size"}}, "no column 'size'"),
        (COLUMNS, {"columns": {"sender": 0, "receiver": "time"}}, "either"),
        (COLUMNS, {"columns": {"sender": 1, "receiver": 1}}, "two roles"),
        (COLUMNS, {"encoding": "utf-8"}, "encoding= does not apply"),
        (COLUMNS, {"decimal": ";"}, "decimal="),
        (COLUMNS, {"sep": "::"}, "sep="),
        (COLUMNS, {"na_values": "NA"}, "na_values="),
        (COLUMNS, {"dayfirst": True, "time_format": "%d"}, "dayfirst="),
    ],
)
def test_refused_tables_and_options(source, options, message):
    with pytest.raises(RemflowError, match=message):
        read(source, **options)


@pytest.mark.parametrize("source", [None, 3, [1, 2], np.eye(3), {"from": "a", "to": "b"}])
def test_objects_that_are_no_table(source):
    with pytest.raises(InputTypeError, match="edgelist"):
        read(source)


@pytest.mark.parametrize("make", [list, pl.Series, pa.array, pd.array])
def test_long_ids_beside_a_gap_stay_exact(make):
    values = make([LONG_ID, None, 7])
    assert cells(labels_of(values, argument="actors")) == [LONG_ID, None, 7]
    assert read({"x": values}, "plain").carried("x")[0] == LONG_ID


def test_labels_keep_their_python_type():
    labels = labels_of([7.0, "7", 1.5, np.int8(3), Decimal("4.0"), np.nan, 7], argument="actors")
    assert labels.codes.tolist() == [0, 1, 2, 3, 4, -1, 0]
    assert labels.texts == ["7", "7", "1.5", "3", "4"]
    assert list(map(type, labels.values)) == [int, str, float, int, int]


@pytest.mark.parametrize("ids", [[1.0, 2.0**53], [1, np.inf], np.float32([1, 2**24])])
def test_float_ids_that_lost_digits(ids):
    with pytest.raises(InputError, match=r"row 2, column 'from'.*float.*as text"):
        read({"from": ids, "to": [3, 4]}).labels("from")


@pytest.mark.parametrize("values", ["abc", {"a", "b"}, 3, np.eye(2)])
def test_objects_that_are_no_sequence(values):
    with pytest.raises(InputTypeError, match="actors must be a list"):
        labels_of(values, argument="actors")


def test_id_spelled_as_missing_warns_once_at_the_callers_line():
    source = {"from": ["ZA", "NA", "BW"], "to": ["NA", "ZA", "ZA"]}
    table = read(source)
    with pytest.warns(RemflowWarning, match=r"row 1, column 'to'.*2 row.*na_values=") as caught:
        table.check_actors([])
    assert [cells(table.labels(name)) for name in source] == list(source.values())
    assert [warning.filename for warning in caught] == [__file__]
    assert cells(read(source, na_values=[]).labels("from")) == ["ZA", "NA", "BW"]
    assert cells(read(source, na_values=["NA"]).labels("from")) == ["ZA", None, "BW"]


def test_na_values_apply_to_stored_numbers():
    table = read({"x": [1.5, -99.0]}, "plain", na_values=["-99"])
    for values in (table.numbers("x"), table.times("x"), table.attribute("x")):
        np.testing.assert_array_equal(values, [1.5, np.nan])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([True, None, False], [1, np.nan, 0]),
        (pd.array([True, None]), [1, np.nan]),
        (np.array([1, np.inf]), [1, np.inf]),
        (["1", "NA", "-Inf", 2.5], [1, np.nan, -np.inf, 2.5]),
        ([None, None], [np.nan, np.nan]),
    ],
)
def test_numeric_attributes(values, expected):
    np.testing.assert_array_equal(attribute_of(values, argument="x"), expected)


def test_other_attributes_are_labels():
    assert cells(attribute_of(["NA", "7", " ", "ZA"], argument="x")) == [None, "7", None, "ZA"]
    assert cells(attribute_of(pa.array([[1], None]), argument="x")) == ["[1]", None]
    with pytest.raises(InputError, match="decimal="):
        attribute_of(["1,234"], argument="x")

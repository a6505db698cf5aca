"""Numbers and times, however they are spelled."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from remflow._io import ReadOptions, instant_of, numbers_of, read_table
from remflow.errors import InputError, InputTypeError

MOMENT = dt.datetime(2021, 3, 14, 15, 9)
ZONED = pd.Timestamp(MOMENT, tz="UTC").tz_convert("Asia/Tokyo")


def table_of(columns, **options):
    size = len(next(iter(columns.values())))
    source = {"from": ["a"] * size, "to": ["b"] * size, **columns}
    return read_table(source, argument="edgelist", kind="events", options=ReadOptions(**options))


def times(values, **options):
    return table_of({"time": values}, **options).times("time")


def assert_instants(got, *expected):
    assert got.dtype == "datetime64[ns]"
    np.testing.assert_array_equal(got, np.array(expected, dtype="datetime64[ns]"))


@pytest.mark.parametrize(
    ("values", "decimal", "expected"),
    [
        (["1", " 2.5 ", "1e-3", "+.5", "\u22122"], None, [1, 2.5, 0.001, 0.5, -2]),
        (["1.234", "2.500"], None, [1.234, 2.5]),
        (["1,234", "3,25"], None, [1.234, 3.25]),
        (["0,125"], None, [0.125]),
        (["1.234", "1.234,5"], None, [1234, 1234.5]),
        (["1,234", "1,234.5"], None, [1234, 1234.5]),
        (["1\u202f234,5", "1'000"], None, [1234.5, 1000]),
        (["1,234"], ",", [1.234]),
        (["1,234"], ".", [1234]),
        ([1.234, "3,25", Decimal("0.5")], None, [1.234, 3.25, 0.5]),
        (["", "NA", None, "2"], None, [np.nan, np.nan, np.nan, 2]),
        (["1" + "0" * 30], None, [1e30]),
    ],
)
def test_numbers(values, decimal, expected):
    got = table_of({"weight": values}, decimal=decimal).numbers("weight")
    assert got.dtype == np.float64
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["5", "1,234"], "'1,234' is ambiguous.*decimal="),
        (["1.5", "2,5"], "'2,5'.*decimal="),
        (["1", "heavy"], "'heavy' is not a number"),
        (["1", "1_000"], "'1_000' is not a number"),
        (["1", "2\n3"], "is not a number"),
        (["1", "1,2,3"], "is not a number"),
        ([1, MOMENT], "is not a number"),
        (["1", "x" * 500], "'x{77}...' is not"),
        (["1", "1e999"], "'1e999' is infinite"),
        (np.array([1, -np.inf]), "'-inf' is infinite"),
    ],
)
def test_refused_numbers(values, message):
    with pytest.raises(InputError, match=f"edgelist, row 2, column 'weight': .*{message}"):
        table_of({"weight": values}).numbers("weight")
    with pytest.raises(InputError, match=f"sizes, row 2: .*{message}"):
        numbers_of(values, argument="sizes")


@pytest.mark.parametrize("convert", [int, str, np.uint64])
def test_epoch_nanoseconds_stay_exact(convert):
    epoch = [1_700_000_000_000_000_001, 1_700_000_000_000_000_002]
    assert times([convert(value) for value in epoch]).tolist() == epoch


def test_times_are_integers_only_if_all_are_whole():
    assert times([1.0, 2.0]).dtype == np.int64
    assert times([1, 2.5]).tolist() == [1, 2.5]
    np.testing.assert_array_equal(times(["NA", "2"]), [np.nan, 2])


@pytest.mark.parametrize(
    "text",
    [
        "2021-03-14T15:09",
        "2021-03-14 15:09:00.000",
        "2021-03-14T15:09:00Z",
        "2021-03-14 16:09:00+01:00",
        "2021-03-14 15:09:00 UTC",
        "2021-03-14 3:09 PM",
        "2021/03/14 15:09",
        "14 Mar 2021 15:09",
        "March 14, 2021, 3:09:00 p.m.",
        "14-Mar-21 15:09",
        "14/03/2021 15:09",
        "14.03.2021  15:09:00,0",
        "3/14/21 3:09PM",
        "3/14/2021 10:09 -0500",
    ],
)
def test_date_spellings(text):
    assert_instants(times([text, "NA", text]), MOMENT, "NaT", MOMENT)


@pytest.mark.parametrize(
    "values",
    [
        [MOMENT, None],
        [ZONED, pd.NaT],
        np.array([MOMENT, None], dtype="datetime64[m]"),
        pd.Series([ZONED, None]),
        pd.Series([MOMENT, None]).astype("category"),
        pd.Series([ZONED, None]).convert_dtypes(dtype_backend="pyarrow"),
        pl.Series([MOMENT, None]).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        pa.array([ZONED, None]),
    ],
)
def test_date_time_types(values):
    assert_instants(times(values), MOMENT, "NaT")


@pytest.mark.parametrize("make", [list, pl.Series, pa.array])
def test_date_types(make):
    assert_instants(times(make([MOMENT.date(), None])), "2021-03-14", "NaT")


def test_one_row_settles_day_and_month_for_all():
    assert_instants(times(["01/02/2021", "13/02/2021"]), "2021-02-01", "2021-02-13")
    assert_instants(times(["01/02/2021", "02/13/2021"]), "2021-01-02", "2021-02-13")
    assert_instants(times(["01/02/03 12:05 AM"], dayfirst=True), "2003-02-01T00:05")
    assert_instants(times(["01/02/03 12:05 PM"], dayfirst=False), "2003-01-02T12:05")


def test_summer_time():
    got = times(["2021-03-28T01:59+01:00", "2021-03-28T03:00+02:00"])
    assert_instants(got, "2021-03-28T00:59", "2021-03-28T01:00")


@pytest.mark.parametrize("time_format", ["%m/%d/%y %I:%M %p", "%d %B %Y %H:%M:%S", "%Hh%M %j %Y"])
def test_time_format_reads_back_what_it_wrote(time_format):
    minutes = np.random.default_rng(1).integers(0, 10**6, 300)
    instants = pd.Timestamp(MOMENT) + pd.to_timedelta(minutes, unit="min")
    assert_instants(times(instants.strftime(time_format), time_format=time_format), *instants)


@pytest.mark.parametrize(
    ("days", "clocks", "options"),
    [
        (["14/03/2021", None], ["3:09 PM", "9:00 AM"], {}),
        ([MOMENT.date()] * 2, [MOMENT.time(), None], {}),
        (pd.to_datetime(["2021-03-14", None]), ["15:09", "09:00"], {}),
        ([20210314, 20210315], ["15:09", "NA"], {"time_format": "%Y%m%d %H:%M"}),
    ],
)
def test_date_column_joins_clock_times(days, clocks, options):
    got = table_of({"Date": days, "Time": clocks}, **options).times("Time")
    assert_instants(got, MOMENT, "NaT")


def test_date_column_is_never_dropped_from_clock_times():
    table = table_of({"date": ["2021-03-14"], "time": ["1509"]}, time_format="%H%M")
    with pytest.raises(InputError, match=r"'date \+ time'.*time_format="):
        table.times("time")


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["01/02/2021", "02/02/2021"], {}, "row 1.*dayfirst="),
        (["13/02/2021", "02/13/2021"], {}, "row 2.*dayfirst=.*13/02/2021"),
        (["13/02/2021"], {"dayfirst": False}, "row 1.*dayfirst=False"),
        (["2021-03-14 10:00Z", "2021-03-14 11:00"], {}, "row 2.*no offset"),
        ([MOMENT, ZONED], {}, "row 2.*an offset"),
        (["1", "unknown"], {}, "row 2, column 'time': 'unknown'"),
        (["unknown", "1"], {}, "row 1, column 'time': 'unknown'"),
        (["2021-03-14", "now"], {}, "row 2.*'now'"),
        (["2021-03-14", "2021-03"], {}, "row 2.*'2021-03'"),
        (["2021-03-14", "2021-02-30"], {}, "row 2.*'2021-02-30'"),
        (["2021-03-14", "14/03/2021 25:00"], {}, "row 2"),
        (["2021-03-14", "2021-03-14 10:00 CET"], {}, "row 2"),
        (["2021-03-14", "1521-03-14"], {}, "row 2.*1678"),
        (np.array(["2021", "1521"], dtype="datetime64[s]"), {}, "row 2.*1678"),
        (["31/12/68", "01/01/69"], {}, "row 1.*century"),
        (["15:09"], {}, "without a date"),
        ([True], {}, "row 1"),
        ([1, np.inf], {}, "row 2.*infinite"),
        (pd.to_timedelta([1], unit="s"), {}, "durations"),
        ([dt.timedelta(hours=1)], {}, "durations"),
        (pl.Series([dt.timedelta(hours=1)]), {}, "durations"),
        (["2021", "today"], {"time_format": "%Y"}, "row 2.*time_format="),
        (["2021"], {"time_format": "%Q"}, "time_format='%Q' is not valid"),
        (pd.to_datetime([MOMENT]), {"time_format": "%Y"}, "time_format= does not apply"),
        ([1], {"dayfirst": True}, "dayfirst= does not apply"),
    ],
)
def test_refused_times(values, options, message):
    with pytest.raises(InputError, match=message):
        times(values, **options)


@pytest.mark.parametrize(
    "value", [MOMENT, ZONED, np.datetime64(MOMENT, "m"), "2021-03-14 15:09", "15h09 14.03.21"]
)
def test_instants(value):
    got = instant_of(value, argument="origin", options=ReadOptions(time_format="%Hh%M %d.%m.%y"))
    assert_instants(np.array([got]), MOMENT)


def test_refused_instants():
    for value in ("01/02/2021", "soon", "", pd.NaT):
        with pytest.raises(InputError, match="origin"):
            instant_of(value, argument="origin", options=ReadOptions())
    with pytest.raises(InputTypeError, match="origin"):
        instant_of(3, argument="origin", options=ReadOptions())

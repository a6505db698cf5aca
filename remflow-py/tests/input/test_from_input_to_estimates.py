"""Each form of input gives the clean estimates, or a warning or an error that names the cause."""

import datetime as dt
import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from helpers.events import uniform_events
from helpers.messages import refused, warned

import remflow
from remflow._cli import main

NAMES = np.array(["ann", "bo", "cy", "zoë", "李"], dtype=object)
_RAW = uniform_events(5, 60)
EVENTS = pd.DataFrame(
    {
        "time": _RAW.time * 4,
        "sender": NAMES[_RAW.sender],
        "receiver": NAMES[_RAW.receiver],
        "weight": np.tile([0.5, 1234.5, 2.25], 20),
    }
)
DATES = pd.Timestamp("2021-03-10 08:00") + pd.to_timedelta(EVENTS.time * 97, "min")
PEOPLE = pd.DataFrame({"name": NAMES, "age": [3.5, 1, 4, 1.5, 9], "team": list("xyxyx")})
TEXT = EVENTS.to_csv(index=False)


def estimates(source, *, effects="inertia + outdegreeSender", people=None, **options):
    history = remflow.remify(source, **options)
    fit = remflow.remstimate(history, remflow.remstats(history, effects, attr_actors=people))
    return [history.M, history.N, *fit.coef]


def assert_clean(source, clean=EVENTS, **options):
    kept = {key: options[key] for key in ("ordinal",) if key in options}
    assert estimates(source, **options) == pytest.approx(estimates(clean, **kept), rel=1e-7)


def with_cell(row, column, value, table=EVENTS):
    table = table.astype({column: object})
    table.loc[row, column] = value
    return table


def with_ids(*ids):
    mapping = dict(zip(NAMES, ids, strict=True))
    return EVENTS.assign(
        **{side: [mapping[it] for it in EVENTS[side]] for side in ("sender", "receiver")}
    )


@pytest.fixture
def saved(tmp_path):
    def write(content, name="log.csv"):
        content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


TABLES = {
    "polars": pl.DataFrame(EVENTS.to_dict("list")),
    "chunked arrow": pa.concat_tables(map(pa.Table.from_pandas, (EVENTS[:9], EVENTS[9:]))),
    "mapping": EVENTS.to_dict("list"),
    "dicts": EVENTS.to_dict("records"),
    "categorical and nullable": EVENTS.astype({"sender": "category", "time": "Int64"}),
    "index, extra column, order": EVENTS.set_axis([7] * 60).assign(note="x").iloc[:, ::-1],
    "other names": EVENTS.set_axis(["Event Time", " Actor 1", "TO", "Weight"], axis=1),
    "numbers as text": EVENTS.astype(str),
    "epoch seconds": EVENTS.assign(time=EVENTS.time + 1.7e9),
    "spaces around ids": EVENTS.assign(sender=" " + EVENTS.sender),
    "ids of three types": with_ids(*range(5)).astype({"sender": float, "receiver": str}),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(name):
    before = repr(TABLES[name])
    assert_clean(TABLES[name])
    assert repr(TABLES[name]) == before


TEXTS = {
    "BOM, CRLF, no final newline": "\ufeff" + TEXT.replace("\n", "\r\n").rstrip(),
    "CR": TEXT.replace("\n", "\r"),
    "quoted cells": EVENTS.assign(note='a, "b"\nc').to_csv(index=False),
    "title and tabs": "Calls, 2021\n\n" + TEXT.replace(",", "\t"),
    "sep line and decimal commas": "sep=;\n" + EVENTS.to_csv(index=False, sep=";", decimal=","),
    "bars and grouped digits": TEXT.replace(",", "|").replace(".", ",").replace("1234", "1.234"),
    "empty rows and columns": TEXT.replace("\n", ",,\n,,,,,\n\n"),
    "ids are text": with_ids("007", "7", "1e5", "TRUE", "9223372036854775809"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_files(saved, name):
    assert_clean(saved(TEXTS[name]))


def test_other_files(saved, tmp_path):
    EVENTS.to_parquet(tmp_path / "log.parquet")
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "simulated")
        sheet = book.add_worksheet("Log")
        for at, row in enumerate([list(EVENTS), *EVENTS.to_numpy().tolist()]):
            sheet.write_row(at + 2, 0, row)
    for path in (saved(gzip.compress(TEXT.encode()), "log.txt.gz"), *tmp_path.glob("log.[px]*")):
        assert_clean(path)
        with refused(path.name):
            remflow.remify(saved(path.read_bytes()[:-30], path.name))


@pytest.mark.parametrize(
    ("content", "words", "options"),
    [
        (
            TEXT.replace("sender", "caller"),
            ["columns=", "caller"],
            {"columns": {"sender": "caller"}},
        ),
        (
            TEXT.partition("\n")[2],
            ["columns="],
            {"columns": {name: at for at, name in enumerate(EVENTS)}},
        ),
        (
            EVENTS.assign(weight=["1,250", "2,500"] * 30),
            ["decimal="],
            None,
        ),
        (TEXT.encode("utf-16"), ["encoding="], {"encoding": "utf-16"}),
        (TEXT.replace("weight", "sender"), ["columns="], None),
        (TEXT + "999,ann,bo,1,2\n", ["row 62"], None),
        (TEXT + '999,"ann,bo,1\n', ["row 62"], None),
        (with_cell(4, "time", "soon"), ["log.csv", "row 6", "time", "soon"], None),
        (with_cell(4, "weight", "inf"), ["row 6", "weight", "inf"], None),
        (EVENTS.drop(columns="time"), ["ordinal", "columns="], {"ordinal": True}),
        ("", ["no events"], None),
        (EVENTS[:0], ["no events"], None),
        (EVENTS.assign(sender=""), ["no events", "missing", "sender"], None),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_files_that_need_an_option_or_a_repair(saved, capsys, content, words, options):
    with refused(*words):
        remflow.remify(path := saved(content))
    assert main(["audit", str(path)]) == 2
    assert capsys.readouterr().err.count("\n") == 1
    if options:
        assert_clean(path, **options)


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%dT%H:%M:%S.%f", "%Y/%m/%d %H:%M", "%d %b %Y %I:%M %p", "%B %d, %Y %H:%M"),
        *("%d-%b-%y %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M %p", "%d.%m.%Y %H:%M"),
    ],
)
def test_dates(saved, spelling):
    assert_clean(saved(EVENTS.assign(time=DATES.dt.strftime(spelling))), EVENTS.assign(time=DATES))


def test_dates_beside_clocks_and_across_summer_time(saved):
    clean = EVENTS.assign(time=DATES)
    assert_clean(saved(EVENTS.assign(date=DATES.dt.date, time=DATES.dt.time)), clean)
    zoned = EVENTS.assign(time=DATES.dt.tz_localize("UTC").dt.tz_convert("America/New_York"))
    assert len({time.utcoffset() for time in zoned.time}) == 2
    for source in (zoned, saved(zoned)):
        assert_clean(source, clean)


def test_day_and_month_are_never_guessed():
    early = EVENTS.assign(time=DATES - dt.timedelta(days=15)).query(
        "time.dt.month == 3 and time.dt.day < 13"
    )
    texts = early.assign(time=early.time.dt.strftime("%d/%m/%Y %H:%M"))
    with refused("dayfirst="):
        remflow.remify(texts)
    assert_clean(texts, early, dayfirst=True)


@pytest.mark.parametrize("unit", [10**3, 10**9])
def test_epoch_times_under_decay(unit):
    epoch = EVENTS.assign(time=(EVENTS.time.astype(int) + 1_700_000_000) * unit)
    found, clean = (
        estimates(table, effects=f"inertia(memory='decay', memory_value={9 * scale})")
        for table, scale in ((epoch, unit), (EVENTS, 1))
    )
    assert found[3] == pytest.approx(clean[3], rel=1e-7)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (
            with_cell(2, "time", "2021-03-10T14:00Z", EVENTS.assign(time=DATES.astype(str))),
            ["offset", "row 3"],
        ),
        (EVENTS[:2].assign(time=["13/01/2021", "01/14/2021"]), ["dayfirst="]),
        (with_ids(1.0, 2.0, 3.0, 4.0, 2.0**53), ["float", "sender"]),
        (with_cell(6, "receiver", " "), ["empty", "row 7", "receiver"]),
        (EVENTS[:1], ["time point"]),
        (EVENTS[:1].merge(EVENTS[:2].assign(type=["a", "b"]).type, how="cross"), ["time point"]),
    ],
)
def test_tables_that_are_refused(table, words):
    with refused(*words):
        estimates(table)


@pytest.mark.parametrize(
    ("table", "words", "clean"),
    [
        (EVENTS[::-1], ["sorted", "59 rows", "row 2"], EVENTS),
        (with_ids("ann", "NA", "cy", "dee", "ed"), ["na_values=", "row"], EVENTS),
        (with_ids("ann", "Ann", "cy", "dee", "ed"), ["case", "'ann'", "'Ann'", "row"], EVENTS),
        (with_ids("zo\u00eb", "zoe\u0308", "cy", "dee", "ed"), ["accents"], EVENTS),
        (EVENTS.assign(type=["call", "Call."] * 30), ["types", "case", "row 2"], EVENTS),
        (with_cell(6, "receiver", EVENTS.sender[6]), ["1 self-loop", "row 7"], EVENTS.drop(6)),
        (with_cell(6, "weight", "NA"), ["missing", "row 7", "weight"], EVENTS.drop(6)),
        *((with_cell(6, it, None), ["missing", "row 7", it], EVENTS.drop(6)) for it in EVENTS),
        (with_cell(6, "type", None, EVENTS.assign(type="a")), ["missing", "type"], EVENTS.drop(6)),
    ],
)
@pytest.mark.parametrize("ordinal", [False, True])
def test_tables_that_warn_once(table, words, clean, ordinal):
    with warned(*words):
        assert_clean(table, clean, ordinal=ordinal)


def test_times_below_the_origin_matter_only_to_the_first_event():
    early = EVENTS.assign(time=EVENTS.time - 50)
    assert_clean(early, EVENTS, ordinal=False)
    with refused("origin"):
        remflow.fit_rem(early, "inertia", ordinal=False, first=1)
    with warned("origin", "row 1"):
        remflow.remify(early, convention="remstats")


def test_duplicates_and_a_long_first_wait_are_kept():
    with warned("duplicate", "row 61"):
        history = remflow.remify(pd.concat([EVENTS, EVENTS[-1:]]))
    assert (history.E, history.M) == (61, 60)
    with warned("origin"):
        remflow.remstats(remflow.remify(TABLES["epoch seconds"]), "inertia", first=1)


def test_other_refusals(tmp_path):
    with refused("edgelist", kind=TypeError):
        remflow.remify(3)
    with refused("absent.csv", kind=FileNotFoundError):
        remflow.remify(tmp_path / "absent.csv")
    with refused("'bo'"):
        remflow.remify(EVENTS, actors=["bo", "cy", "bo"])
    with refused("row 3", "before"):
        remflow.remify(with_cell(2, "end", 0, EVENTS.assign(end=999)), duration=True)


ATTRIBUTES = "send('age') + same('team')"


@pytest.mark.parametrize(
    "content",
    [
        PEOPLE[::-1].assign(unused=[None, 1, "x", None, 2]),
        pd.concat([PEOPLE, PEOPLE]).assign(time=0),
        "Staff\r\n"
        + PEOPLE.set_axis(["Actor ID", " AGE ", "Team"], axis=1).to_csv(
            index=False, sep=";", decimal=","
        ),
    ],
)
def test_attribute_files(saved, content):
    found, clean = (
        estimates(EVENTS, effects=ATTRIBUTES, people=it) for it in (saved(content), PEOPLE)
    )
    assert found == clean


@pytest.mark.parametrize(
    ("people", "outcome", "words"),
    [
        (pd.concat([PEOPLE, PEOPLE[:1].assign(name="dee")]), warned, ["actors=", "dee", "row 7"]),
        (with_cell(0, "team", "X", PEOPLE), warned, ["case", "'X'", "'x'", "team", "row 2"]),
        (PEOPLE.drop(1), refused, ["missing", "bo"]),
        (PEOPLE.assign(time=[0, 99, 0, 0, 0]), refused, ["missing", "bo"]),
        (with_cell(1, "age", None, PEOPLE), refused, ["missing", "bo", "age"]),
        (with_cell(1, "age", np.inf, PEOPLE), refused, ["missing", "bo", "age"]),
        (pd.concat([PEOPLE, PEOPLE[1:2].assign(age=7)]), refused, ["duplicate", "bo"]),
        (PEOPLE.rename(columns={"age": "years"}), refused, ["age", "years"]),
        (with_cell(1, "age", "old", PEOPLE), refused, ["age", "old"]),
        (pd.concat([PEOPLE, PEOPLE.age * 2], axis=1), refused, ["more than one", "age"]),
    ],
)
def test_doubtful_attribute_files(saved, people, outcome, words):
    with outcome(*words):
        estimates(EVENTS, effects=ATTRIBUTES, people=saved(people))


def test_other_tables_take_their_own_reading_options(saved, capsys):
    events, people = saved(EVENTS), saved(PEOPLE.to_csv(index=False).encode("utf-16"), "people.csv")
    dyads = saved(EVENTS[["sender", "receiver"]].to_csv(index=False, header=False), "dyads.csv")
    with refused("encoding=", "attr_actors=remflow.TableSource"):
        estimates(events, effects=ATTRIBUTES, people=people)
    with refused("columns=", "--manual-riskset-option"):
        remflow.remify(events, riskset="manual", manual_riskset=dyads)
    found = estimates(
        events,
        effects=ATTRIBUTES,
        people=remflow.TableSource(people, encoding="utf-16"),
        riskset="manual",
        manual_riskset=remflow.TableSource(dyads, columns={"sender": 0, "receiver": 1}),
    )
    assert found == estimates(EVENTS, effects=ATTRIBUTES, people=PEOPLE, riskset="active")
    flags = [f"--attr-actors={people}", "--attr-actors-option=encoding=utf-16", "--riskset=manual"]
    flags += [f"--manual-riskset={dyads}", "--manual-riskset-option=columns=sender=0,receiver=1"]
    assert main(["fit", str(events), "--effects", ATTRIBUTES, "--format=csv", *flags]) == 0
    assert repr(float(found[-1])) in capsys.readouterr().out
    assert main(["audit", str(events), "--actors-option=sep=;"]) == 2


def test_a_bound_of_presence_under_another_name_is_not_passed_over():
    events = {"time": [1, 2, 3], "sender": ["a", "b", "a"], "receiver": ["b", "c", "b"]}
    remflow.remify(events, presence={"name": ["c"], "enter": [2]})
    with pytest.warns(remflow.RemflowWarning, match="no column exit.*'leave'"):
        remflow.remify(events, presence={"name": ["c"], "enter": [2], "leave": [2]})


def test_later_events_take_reading_options_of_their_own():
    days = [f"2025-01-0{day}" for day in (1, 2, 3)]
    events = {"time": days, "sender": ["a", "b", "a"], "receiver": ["b", "a", "b"]}
    fit = remflow.fit_rem(events, "~ 1", ordinal=False)
    later = {"time": ["04/02/2025"], "sender": ["a"], "receiver": ["b"]}
    with pytest.raises(remflow.InputError, match=r"events=remflow\.TableSource"):
        fit.score(later)
    scores = fit.score(remflow.TableSource(later, dayfirst=True))
    assert str(scores.time[0].date()) == "2025-02-04"

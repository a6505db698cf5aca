"""Text files, workbooks and Parquet files, as people save them."""

import csv
import datetime as dt
import gzip
import io
import random

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from remflow._io import ReadOptions, read_table
from remflow.errors import InputError, MissingFileError

CLEAN = "time,sender,receiver\n1,ann,bo\n2.5,bo,cy\n4,cy,ann\n"
EVENTS = [(1, "ann", "bo"), (2.5, "bo", "cy"), (4, "cy", "ann")]
HEADER = ["time", "sender", "receiver"]


def read(path, kind="events", **options):
    return read_table(path, argument="edgelist", kind=kind, options=ReadOptions(**options))


def cells(table, column):
    labels = table.labels(column)
    return [None if code < 0 else labels.values[code] for code in labels.codes]


def events(table):
    times = table.times(table.role("time")).tolist()
    actors = (cells(table, table.role(role)) for role in ("sender", "receiver"))
    return list(zip(times, *actors, strict=True))


@pytest.fixture
def save(tmp_path):
    def write(text, name="log.csv", encoding="utf-8"):
        data = text.encode(encoding)
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(sheets, **options):
        with xlsxwriter.Workbook(tmp_path / "log.xlsx", options) as book:
            formats = {
                dt.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm"}),
                dt.date: book.add_format({"num_format": "dd/mm/yyyy"}),
                dt.time: book.add_format({"num_format": "hh:mm"}),
            }
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for i, row in enumerate(rows):
                    for j, value in enumerate(row):
                        if isinstance(value, dict):
                            sheet.write_formula(i, j, value["formula"], None, value["cached"])
                        else:
                            sheet.write(i, j, value, formats.get(type(value)))
        return tmp_path / "log.xlsx"

    return write


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        '"Radio log, spring\nnotes; more notes\n\n' + CLEAN,
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("cy\n", "cy,,\n"),
        CLEAN.replace("\n", "\n\n,,\n , ,\n"),
        CLEAN.replace("ann", '"ann"').replace(",", ", "),
        CLEAN.replace("time,sender,receiver", '"Event Time", Actor 1,"ACTOR\n2"'),
        ',to,note,from,time\n0,bo,"a, ""b""\nc",ann,1\n1,cy,5" disk,bo,2.5\n2,ann,,cy,4\n',
    ],
)
def test_text_layouts_give_the_same_events(save, text):
    assert events(read(save(text))) == EVENTS


@pytest.mark.parametrize("name", ["a.csv", "a.TSV", "a.txt", "a.csv.gz", "a[1].txt.gz"])
def test_extensions(save, name):
    table = read(str(save(CLEAN, name)))
    assert (table.source, table.names, events(table)) == (name, HEADER, EVENTS)


def test_rows_are_the_lines_of_an_editor(save):
    text = "Title\n\ntime,from,to,note\n1,a,b,x\n\n,,,\n2,b,a,{}\n3,a,b,\n"
    assert read(save(text.format("y"))).rows.tolist() == [4, 7, 8]
    assert read(save(text.format('"y\ny"'))).rows.tolist() == [4, 7, 9]


@pytest.mark.parametrize("sep", [",", ";", "\t", "|"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_a_csv_writer_wrote_is_read_back(save, sep, quoting):
    draw, text = random.Random(1), io.StringIO()
    pieces = ["a", "é", sep, '"', " ", "\n"]
    notes = ["x" + "".join(draw.choices(pieces, k=draw.randrange(6))) + "y" for _ in range(300)]
    writer = csv.writer(text, delimiter=sep, quoting=quoting)
    writer.writerows([[*HEADER, "note"], *([at, "a", "b", it] for at, it in enumerate(notes))])
    assert cells(read(save(text.getvalue())), "note") == notes


def test_long_file_with_few_distinct_values(save):
    table = read(save("time,from,to,note\n" + '"2,5",b,a,\n1,a,,\n' * 50))
    assert events(table) == [(2.5, "b", "a"), (1, "a", None)] * 50
    assert table.carried("from").tolist() == ["b", "a"] * 50
    assert cells(table, "note") == [None] * 100


def test_ids_stay_text_and_empty_cells_are_missing(save):
    table = read(save('from,to\n007,7\n1e5,\nTRUE,""\n1234567890123456789\n'))
    assert cells(table, "from") == ["007", "1e5", "TRUE", "1234567890123456789"]
    assert cells(table, "to") == ["7", None, None, None]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_encoding_is_named_never_detected(save, encoding):
    path = save(CLEAN.replace("ann", "Zoë"), encoding=encoding)
    assert cells(read(path, encoding=encoding), "sender") == ["Zoë", "bo", "cy"]
    with pytest.raises(InputError, match=r"log\.csv.*encoding="):
        read(path)


def test_named_and_numbered_columns(save):
    path = save("Calls\n" + CLEAN.replace("sender,receiver", "Caller,callee"))
    assert events(read(path, columns={"sender": "caller", "receiver": "callee"})) == EVENTS
    path = save("\nann bo 1\nbo  cy 2.5\ncy ann 4\n")
    table = read(path, sep=" ", columns={"sender": 0, "receiver": 1, "time": 2})
    assert (events(table), table.rows.tolist()) == (EVENTS, [2, 3, 4])


def test_attribute_files(save):
    table = read(save("Staff\nID;age;zip;lead\n1;30,5;01234;TRUE\n2;NA;1234;false\n"), "actors")
    assert table.role("name") == "ID"
    np.testing.assert_array_equal(table.attribute("age"), [30.5, np.nan])
    assert table.attribute("zip").values == table.carried("zip").tolist() == ["01234", "1234"]
    assert table.attribute("lead").tolist() == [1, 0]
    assert table.carried("ID").tolist() == [1, 2]
    assert read(save("a;b\n1,5;2\n"), "plain").numbers("a").tolist() == [1.5]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no events"),
        ("time,sender,receiver", {}, "no events"),
        ("time,sender,receiver\n,,\n\n", {}, "no events"),
        ("when,who,whom\n1,a,b\n", {}, "when,who,whom.*columns="),
        ("\n" * 50 + CLEAN, {}, "columns="),
        ("from,to,To\na,b,c\n", {}, "more than one.*columns="),
        (CLEAN + "5,5,ann,bo\n", {}, "row 5 has more filled cells"),
        (CLEAN + "5,ann,bo,,x\n", {}, "row 5 has more filled cells"),
        (CLEAN.replace("bo\n", "bo,x\n"), {}, "row 2 has more filled cells"),
        ("from,to,\na,b,\nb,a,x\n", {}, "row 3 has more filled cells"),
        (CLEAN.replace("2.5,", '2.5,"'), {}, "row 3 has an unclosed"),
        (CLEAN + '5,ann,"bo', {}, "row 5 has an unclosed"),
        ('from,to\na,"b\nb,"a"\n', {}, "row 2 has an unclosed"),
        ('from,to\na,"b"c"\n', {}, "row 2 has an unclosed or misplaced"),
        (CLEAN, {"columns": {"sender": 1, "receiver": 2}}, "no header"),
        ("a,b\n", {"columns": {"sender": 0, "receiver": 2}}, "position 2"),
        (CLEAN, {"sep": ";"}, "sep="),
        (CLEAN, {"sheet": 0}, "sheet= does not apply"),
        (CLEAN, {"encoding": "utf-9"}, "encoding='utf-9'"),
    ],
)
def test_refused_text(save, text, options, message):
    with pytest.raises(InputError, match=message):
        read(save(text), **options)


def test_parquet(tmp_path):
    path = tmp_path / "log[1].parquet"
    pl.DataFrame(EVENTS, schema=HEADER, orient="row", infer_schema_length=None).write_parquet(path)
    assert events(read(path)) == EVENTS
    with pytest.raises(InputError, match="sep= does not apply"):
        read(path, sep=",")


def test_unusable_files_are_named(tmp_path, save, workbook):
    parquet = tmp_path / "log.parquet"
    pl.DataFrame({"from": ["a"], "to": ["b"]}).write_parquet(parquet)
    damaged = [parquet, save(CLEAN, "log.csv.gz"), workbook({"log": [HEADER, *EVENTS]})]
    for path in damaged:
        path.write_bytes(path.read_bytes()[:-30])
    (tmp_path / "folder.csv").mkdir()
    for path in [*damaged, save(CLEAN, "log.json"), tmp_path / "folder.csv"]:
        with pytest.raises(InputError, match=path.name):
            read(path)
    with pytest.raises(MissingFileError, match=r"absent\.csv"):
        read(tmp_path / "absent.csv")


def test_workbook_finds_the_sheet_and_the_header(workbook):
    rows = [[], ["Radio log"], HEADER, EVENTS[0], [], EVENTS[1]]
    rows.append([{"formula": "=2+2", "cached": 4}, "cy", "ann"])
    table = read(workbook({"notes": [["About"]], "empty": [], "log": rows}))
    assert (events(table), table.rows.tolist()) == (EVENTS, [4, 6, 7])


def test_workbook_with_two_tables_needs_a_sheet(workbook):
    path = workbook({"old": [HEADER, EVENTS[0]], "new": [HEADER, *EVENTS]})
    assert events(read(path, sheet="new")) == events(read(path, sheet=1)) == EVENTS
    for options in ({}, {"sheet": "other"}):
        with pytest.raises(InputError, match="sheet="):
            read(path, **options)


@pytest.mark.parametrize("date_1904", [False, True])
def test_workbook_dates_and_clocks(workbook, date_1904):
    moment = dt.datetime(2021, 3, 4, 9, 30)
    rows = [["from", "to", "stamp", "date", "time"]]
    rows.append(["a", "b", moment, moment.date(), moment.time()])
    table = read(workbook({"log": rows}, date_1904=date_1904))
    assert table.times("stamp")[0] == table.times("time")[0] == np.datetime64(moment)


def test_workbook_cells_keep_their_type_and_digits(workbook):
    rows = [["from", "to", "weight"], ["007", 7, 1.234], [7, "7", "3,25"], [True, 8, 1e-12]]
    table = read(workbook({"log": rows}))
    assert cells(table, "from") == ["007", 7, True]
    assert table.numbers("weight").tolist() == [1.234, 3.25, 1e-12]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no events"),
        ([HEADER], "no events"),
        ([["who", "whom"]], "'who whom'.*columns="),
        ([HEADER, EVENTS[0], [2, "a", "b", "stray"]], "row 3 has more filled cells"),
    ],
)
def test_refused_workbooks(workbook, rows, message):
    with pytest.raises(InputError, match=message):
        read(workbook({"log": rows}))


def test_a_table_without_ids_whose_header_comes_too_late(save):
    with pytest.raises(InputError, match="first row"):
        read(save("\n" * 60 + "mood\n1\n"), kind="plain")

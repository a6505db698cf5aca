"""Files as archives and other programs publish them: the clean result, or the cause."""

import bz2
import datetime as dt
import gzip
import lzma
import multiprocessing
import os
import subprocess
import sys
import zipfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import remflow
from remflow.errors import InputError

ROWS = [(1, "ann", "bo"), (2, "bo", "cy"), (4, "cy", "ann"), (7, "ann", "cy"), (9, "bo", "ann")]
FRAME = pd.DataFrame(ROWS, columns=["time", "sender", "receiver"])
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
BODY = CLEAN.partition("\n")[2]
POSITIONS = {"time": 0, "sender": 1, "receiver": 2}
DAYS = pd.Timestamp("2021-03-14") + pd.to_timedelta(FRAME.time, "D")


def events(source, **options):
    table = remflow.remify(source, **options).events
    return list(zip(table.time, table.sender, table.receiver, strict=True))


@pytest.fixture
def save(tmp_path):
    def write(content, name="log.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("name", ["log.dat", "log.edges", "out.contact", "log"])
@pytest.mark.parametrize("sep", [",", " ", "   ", "\t", " \t"])
def test_any_extension_is_text(save, name, sep):
    assert events(save(CLEAN.replace(",", sep), name)) == ROWS
    assert events(save(BODY.replace(",", sep), name), columns=POSITIONS) == ROWS


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_packed_files(save, suffix, packer):
    packed = packer.compress(CLEAN.encode())
    assert events(save(packed, f"log.dat.{suffix}")) == ROWS
    with pytest.raises(InputError, match=f"log.{suffix} is damaged"):
        events(save(packed[:-10], f"log.{suffix}"))


def test_a_zip_of_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "log.zip", "w") as archive:
        for name in ("data/log.edges", "readme.html", "__MACOSX/._log.edges"):
            archive.writestr(name, CLEAN)
    assert events(path) == ROWS
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("people.csv", "name\nann\n")
    with pytest.raises(InputError, match=r"one table.*people\.csv"):
        events(path)


def test_other_formats(tmp_path):
    FRAME.to_feather(tmp_path / "log.feather")
    FRAME.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    FRAME.to_json(tmp_path / "log.jsonl.gz", orient="records", lines=True)
    FRAME.to_stata(tmp_path / "log.dta", write_index=False)
    for path in tmp_path.iterdir():
        assert events(path) == ROWS, path.name


def test_parquet_parts_are_read_in_the_order_of_their_numbers(tmp_path):
    for number, row in zip([0, 1, 2, 10, 11], range(5), strict=True):
        FRAME[row : row + 1].drop(columns="time").to_parquet(tmp_path / f"part.{number}.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert [row[1:] for row in events(tmp_path, ordinal=True)] == [row[1:] for row in ROWS]


@pytest.mark.parametrize(
    "comments",
    ["# Directed graph\n# Nodes: 3 Edges: 5\n", "% asym positive\n% 5 3 3\n", "#a,b,c\n"],
)
@pytest.mark.parametrize("sep", [",", " ", "\t"])
def test_comments_above_the_data(save, comments, sep):
    assert events(save(comments + CLEAN.replace(",", sep))) == ROWS
    assert events(save(comments + BODY.replace(",", sep)), columns=POSITIONS) == ROWS


def test_an_id_may_begin_with_the_mark_of_a_comment(save):
    text = "sender,receiver,time\n#tag,bo,1\nbo,#tag,2\n#tag,bo,3\n"
    assert [row[1] for row in events(save(text))] == ["#tag", "bo", "#tag"]


@pytest.mark.parametrize("sep", [",", " ", "\t"])
@pytest.mark.parametrize("header", ["time,sender,receiver\n", ""])
@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!"])
def test_an_error_of_a_spreadsheet_in_the_first_cell_is_no_comment(save, sep, header, cell):
    options = {} if header else {"columns": {"time": 0, "sender": 1, "receiver": 2}}
    with pytest.raises(InputError, match=f"row {2 if header else 1}, .*'{cell}' is neither"):
        events(save(f"{header}{cell},a,b\n1,b,a\n2,a,b\n".replace(",", sep)), **options)


def test_a_repeated_header(save):
    header, first, *others = CLEAN.splitlines(keepends=True)
    joined = "".join([header, first, "\ufeff" + header, *others])
    assert events(save(joined)) == ROWS
    assert events(pd.read_csv(save(joined.replace("\ufeff", "")))) == ROWS


def test_a_repeated_header_in_another_case_or_order(save):
    assert len(events(save("from,to\na,b\nFrom,To\nb,a\n"), ordinal=True)) == 2
    with pytest.raises(InputError, match="row 3 repeats the header"):
        events(save("from,to\na,b\nto,from\nb,a\n"), ordinal=True)


def test_the_size_of_a_matrix_is_no_event(save):
    text = "%%MatrixMarket matrix coordinate\n% note\n3 4 5\n" + BODY.replace(",", " ")
    assert events(save(text, "log.mtx"), columns=POSITIONS) == ROWS


def test_an_attribute_row_under_another_spelling_is_pointed_out():
    people = pd.DataFrame({"name": ["Ann", "bo", "cy"], "age": [1, 2, 3]})
    with pytest.raises(InputError, match=r"missing for 'ann'.*letter case.*'Ann'"):
        remflow.remstats(remflow.remify(FRAME), "~ send('age')", attr_actors=people)


def test_stray_quotes_do_not_swallow_rows(save):
    notes = ["a", '"so', "b", 'it ends"', "c"]
    lines = [f"{line},{note}\n" for line, note in zip(BODY.split(), notes, strict=True)]
    path = save("time,sender,receiver,note\n" + "".join(lines))
    with pytest.raises(InputError, match=r"row 3.*quote=None"):
        events(path)
    assert events(path, quote=None) == ROWS
    assert events(save(CLEAN.replace("bo", "'bo'")), quote="'") == ROWS


def test_columns_go_together_in_pairs():
    pair = FRAME.rename(columns={"sender": "from", "receiver": "to"})
    assert events(pair.assign(source="web")) == events(pair.assign(target="all")) == ROWS
    assert events(FRAME.rename(columns={"sender": "src", "receiver": "dst"})) == ROWS
    with pytest.raises(InputError, match="columns="):
        events(both := pair.assign(source="web", target="app"))
    assert events(both, columns={"sender": "from", "receiver": "to"}) == ROWS


@pytest.mark.parametrize("cell", ["bo; cy", "bo,cy", "bo|cy", "a@x.org, b@x.org", ["bo", "cy"]])
def test_a_cell_with_several_ids(cell):
    with pytest.raises(InputError, match=r"row 6.*several"):
        events([*ROWS, (10, "ann", cell)])


def test_ids_that_only_look_like_several():
    assert events([*ROWS, (10, "ann", "Smith, J")])[-1] == (10, "ann", "Smith, J")
    assert events([*ROWS, (10, "ann", "bo; cy")], actors=["bo; cy"])[-1][2] == "bo; cy"


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize(
    "dates",
    [DAYS, ["unknown", *DAYS[1:]], *map(DAYS.dt.strftime, ["%d/%m/%Y", "%Y%m%d", "%Y-%m", "%c"])],
)
def test_unused_dates_are_not_passed_over(ordinal, dates):
    untimed = FRAME.drop(columns="time").assign(EventDate=dates)
    for source in (untimed, untimed.set_index("EventDate")):
        with pytest.raises(InputError, match=r"EventDate.*columns="):
            events(source, ordinal=ordinal)
    assert len(events(untimed, ordinal=True, columns={"time": None})) == 5


@pytest.mark.parametrize(
    ("clocks", "time_format"),
    [
        (["16.45", "9.15", "10.40", "8.05", "12.00"], "%H.%M"),
        (["1645", "0915", "1040", "0805", "1200"], "%H%M"),
    ],
)
def test_a_numeric_time_of_day_beside_a_date(save, clocks, time_format):
    table = FRAME.assign(date=DAYS, time=clocks)
    expected = DAYS + pd.to_timedelta([1005, 555, 640, 485, 720], "min")
    for source in (path := save(table.to_csv(index=False)), pd.read_csv(path)):
        with pytest.raises(InputError, match="date"):
            events(source)
        joined = {
            "columns": {"date": "date", "time": "time"},
            "time_format": f"%Y-%m-%d {time_format}",
        }
        assert events(source, **joined) == events(FRAME.assign(time=expected))
    assert events(FRAME.assign(date=DAYS)) == ROWS


@pytest.mark.parametrize("time_format", ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_dates_written_as_one_number(time_format):
    packed = FRAME.assign(time=DAYS.dt.strftime(time_format).astype("int64"))
    with pytest.raises(InputError, match=f'time_format="{time_format}"'):
        events(packed)
    assert events(packed, time_format=time_format) == events(FRAME.assign(time=DAYS))
    assert [row[0] for row in events(packed, time_format="number")] == list(packed.time)


@pytest.mark.parametrize(("zone", "hours"), [("-0800 (PST)", 8), ("GMT", 0), ("EDT", 4)])
def test_mail_dates(zone, hours):
    written = DAYS.dt.strftime(f"%a, %d %b %Y %H:%M:%S {zone}")
    expected = FRAME.assign(time=DAYS + pd.Timedelta(hours=hours))
    assert events(FRAME.assign(time=written)) == events(expected)


def test_durations_written_as_clock_times():
    dated = FRAME.assign(time=DAYS)
    written = remflow.remify(dated.assign(duration="00:02:30"), duration=True)
    ended = remflow.remify(dated.assign(end=DAYS + pd.Timedelta(seconds=150)), duration=True)
    assert list(written.events.end) == list(ended.events.end)


def test_times_that_differ_only_by_rounding():
    assert remflow.remify(FRAME.assign(time=[0.1, 0.3, 0.1 + 0.2, 0.3000001, 1])).M == 4


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float32[pyarrow]"])
def test_float32_times_that_have_merged(dtype):
    with pytest.raises(InputError, match="float32"):
        events(FRAME.assign(time=(FRAME.time + 1.6e9).astype(dtype)))
    assert events(FRAME.astype({"time": "float32"})) == ROWS


def test_date_cells_among_date_text(tmp_path):
    with xlsxwriter.Workbook(
        path := tmp_path / "log.xlsx", {"default_date_format": "d/m/yy"}
    ) as book:
        sheet = book.add_worksheet()
        rows = [list(FRAME), [dt.datetime(2021, 12, 3), "a", "b"], ["13/03/2021", "b", "a"]]
        for at, row in enumerate(rows):
            sheet.write_row(at, 0, row)
    with pytest.raises(InputError, match=r"row 3.*text"):
        events(path)


def test_invisible_marks_in_ids(save):
    assert (
        events(save(CLEAN.replace("1,ann", "1,\u200eann\u202c").replace("9,bo", "9,b\u200bo")))
        == ROWS
    )


def test_ids_in_exponent_form(save):
    text = "time,from,to\n1,200000,7\n2,7,{}\n"
    assert remflow.remify(save(text.format("2e+05"))).N == 2
    with pytest.raises(InputError, match=r"8\.41235E\+17"):
        events(save(text.format("8.41235E+17")))


@pytest.mark.parametrize("cell", ["NA", ""])
def test_a_missing_text_attribute_is_no_level(save, cell):
    people = save(f"name,team\nann,red\nbo,{cell}\ncy,red\n", "people.csv")
    with pytest.raises(InputError, match=r"missing"):
        remflow.remstats(remflow.remify(FRAME), "~ same('team')", attr_actors=people)


def test_ids_that_were_protected_in_a_csv_are_read_back(save):
    assert events(save(CLEAN.replace("ann", "'@ann").replace("cy", "'cy")))[2] == (4, "'cy", "@ann")


def test_a_manual_risk_set_has_no_times():
    with pytest.raises(InputError, match=r"manual_riskset.*time"):
        remflow.remify(FRAME, riskset="manual", manual_riskset=FRAME)


LEVELS = ["low", "mid", "high"]


@pytest.mark.parametrize(
    "people",
    [
        pd.DataFrame({"name": ["ann", "bo", "cy"], "rank": pd.Categorical(LEVELS[::-1], LEVELS)}),
        pl.DataFrame(
            {"name": ["ann", "bo", "cy"], "rank": pl.Series(LEVELS[::-1], dtype=pl.Enum(LEVELS))}
        ),
        pa.table(
            {
                "name": ["ann", "bo", "cy"],
                "rank": pa.DictionaryArray.from_arrays([2, 1, 0], LEVELS, ordered=True),
            }
        ),
    ],
)
def test_a_declared_order_sets_the_reference_level(people):
    stats = remflow.remstats(
        remflow.remify(FRAME), "~ send('rank', categorical=TRUE)", attr_actors=people
    )
    assert [name.rpartition(".")[2] for name in stats.names[1:]] == ["mid", "high"]


def test_a_declared_order_of_an_event_attribute():
    ranked = FRAME.assign(rank=pd.Categorical([*LEVELS, "low", "high"], LEVELS))
    history = remflow.remify(ranked, event_attributes=["rank"])
    for source in (ranked, history.events, None):
        stats = remflow.remstats(history, remflow.effects.event("rank", source, categorical=True))
        assert [name.rpartition(".")[2] for name in stats.names[1:]] == ["mid", "high"]
        coded = remflow.remstats(history, remflow.effects.event("rank", source))
        assert list(coded.to_numpy()[:, 0, 1]) == [1, 2, 0, 2]


def test_numbers_that_pandas_sorted_as_text_stay_numbers():
    people = pd.DataFrame({"name": ["ann", "bo", "cy"], "age": ["9", "10", "8"]}, dtype="category")
    stats = remflow.remstats(remflow.remify(FRAME), "~ send('age')", attr_actors=people)
    assert set(stats.to_numpy()[0, :, 1]) == {8, 9, 10}


@pytest.mark.parametrize("levels", [["talk ", "mail"], ["7.0", "3"]])
def test_declared_types_are_spelled_as_in_the_history(levels):
    typed = FRAME.assign(type=pd.Categorical([*levels, *levels, levels[0]], levels))
    history = remflow.remify(typed)
    effect = remflow.effects.event("event_type", history.events, categorical=True)
    assert remflow.remstats(history, effect).names[1:] == [f"event_event_type.{levels[1]}"]


def test_later_times_that_differ_only_by_rounding():
    history = remflow.remify(FRAME)
    fit = remflow.remstimate(history, remflow.remstats(history, "~ reciprocity()"))
    later = FRAME[:2].assign(sender=["ann", "bo"], receiver=["bo", "ann"])
    assert 10.1 + 0.2 != 10.3
    merged, equal = (fit.score(later.assign(time=[10.1 + 0.2, it])) for it in (10.3, 10.1 + 0.2))
    assert list(merged.log_prob) == list(equal.log_prob)


def test_a_declared_order_of_types():
    typed = FRAME.assign(type=pd.Categorical(["talk", "mail"] * 2 + ["talk"], ["talk", "mail"]))
    assert list(remflow.remify(typed).event_types) == ["talk", "mail"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a safe fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_reads_files(save, tmp_path):
    FRAME.to_parquet(tmp_path / "log.parquet")
    paths = [save(CLEAN), tmp_path / "log.parquet"]
    assert list(map(events, paths)) == [ROWS] * 2
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(events, paths).get(60) == [ROWS] * 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_file_that_unpacks_beyond_the_memory_is_refused_early(save):
    block = gzip.compress(b"1,a,b\n" * 2**22)
    path = save(gzip.compress(CLEAN.encode()) + block * 200, "log.csv.gz")  # 5 GB unpacked
    code = f"""
import remflow
try:
    remflow.remify({str(path)!r})
except remflow.InputError as error:
    print(error, open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""
    environment = {**os.environ, "REMFLOW_MEMORY_LIMIT": str(2**29)}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert "log.csv.gz" in printed
    assert "limit" in printed
    assert int(printed.split()[-1]) * 1024 < 2**29

"""`remflow fit`: its formats, its flags and its errors."""

import csv
import io
import json
import re
import subprocess
import sys

import pytest

import remflow
from remflow._cli import main

MODEL = "~ inertia() + reciprocity()"


@pytest.fixture
def file(events, tmp_path):
    events.to_csv(tmp_path / "events.csv", index=False)
    return tmp_path / "events.csv"


@pytest.fixture
def run(file, capsys):
    def run(*flags, effects=MODEL, path=file):
        status = main(["fit", str(path), "--effects", effects, *map(str, flags)])
        return status, *capsys.readouterr()

    return run


def estimates(output):
    return {row["term"]: row["estimate"] for row in json.loads(output)["coefficients"]}


def test_text_is_the_printed_fit_in_exact_time(run, fit):
    assert run() == (0, f"{fit}\n", "")


def test_json_and_csv_keep_every_digit(run, fit):
    assert estimates(run("--format", "json")[1]) == fit["coefficients"]
    rows = list(csv.DictReader(io.StringIO(run("--format", "csv")[1])))
    assert {row["term"]: float(row["estimate"]) for row in rows} == fit["coefficients"]


@pytest.mark.parametrize(("form", "separator"), [("markdown", "|"), ("latex", "&")])
def test_tables_for_documents(run, fit, form, separator):
    lines = [line.strip("| ") for line in run("--format", form)[1].replace("$", "").splitlines()]
    rows = {cells[0].strip(): cells for cells in (line.split(separator) for line in lines)}
    assert [float(rows[name][1]) for name in fit.names] == pytest.approx(fit.coef, abs=1e-4)


@pytest.mark.parametrize("label", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", 'a,"b"'])
def test_no_csv_cell_is_a_spreadsheet_formula(run, label):
    output = run("--format", "csv", effects=f"inertia(name={label!r})")[1]
    cell = list(csv.reader(io.StringIO(output)))[2][0]
    assert cell.endswith(label)
    assert cell.lstrip()[0] not in "=+-@"


@pytest.mark.parametrize(
    ("form", "label", "escaped"),
    [
        ("latex", "R&D_50%#1$", r"R\&D\_50\%\#1\$"),
        ("latex", r"\bf{x}", r"\textbackslash{}bf\{x\}"),
        ("markdown", "a|b*<i>_", r"a\|b\*\<i\>\_"),
        ("json", 'a"b', r'"a\"b"'),
    ],
)
def test_labels_stay_text(run, form, label, escaped):
    assert escaped in run("--format", form, effects=f"inertia(name={label!r})")[1]


@pytest.mark.parametrize("form", ["text", "markdown", "latex"])
def test_a_line_break_in_a_label_breaks_no_table(run, events, file, form):
    events.assign(type=["a", "two\nlines"] * 40).to_csv(file, index=False)
    assert "inertia.two lines" in run("--format", form, effects="inertia(consider_type=TRUE)")[1]


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--ordinal --ties efron", {"ordinal": True, "ties": "efron"}),
        ("--undirected", {"directed": False}),
        ("--memory decay --memory-value 7", {"memory": "decay", "memory_value": 7}),
        ("--memory interval --memory-value 1 9", {"memory": "interval", "memory_value": (1, 9)}),
        ("--first 1 --last 50 --origin -1", {"first": 1, "last": 50, "origin": -1}),
        ("--riskset active --last 30", {"riskset": "active", "last": 30}),
        ("--sampling --samp-num 5 --seed 3", {"sampling": True, "samp_num": 5, "seed": 3}),
        ("--uniform-sampling --seed 3", {"sampling": "uniform", "seed": 3}),
        ("--backend ndarray --ncores 1", {"backend": "ndarray"}),
        ("--event-weight time", {"event_weight": "time"}),
    ],
)
def test_flags_mean_what_the_arguments_do(run, events, flags, options):
    expected = remflow.fit_rem(events, "inertia", **{"ordinal": False, **options})
    status, output, _ = run("--format", "json", *flags.split(), effects="inertia")
    assert (status, estimates(output)) == (0, expected["coefficients"])
    assert json.loads(output)["metadata"]["backend"] == expected.metadata["backend"]


def test_attributes_and_actors_from_a_file(run, events, people, tmp_path):
    people.loc[5] = [9, 60.0, "z"]
    people.to_csv(path := tmp_path / "people.csv", index=False)
    expected = remflow.fit_rem(
        events, "send(age)", ordinal=False, attr_actors=people, actors=people["name"]
    )
    output = run("--attr-actors", path, "--actors", path, "--format", "json", effects="send(age)")[
        1
    ]
    assert estimates(output) == expected["coefficients"]


def test_warnings_go_to_standard_error_and_json_stays_valid(run, file):
    file.write_text("time,sender,receiver\n2,b,a\n1,a,b\n3,a,b\n4,b,a\n")
    status, output, errors = run("--format", "json", "--ordinal", effects="psABBA")
    assert status == 0
    assert re.fullmatch(
        r"remflow: warning: .*sorted.*\nremflow: warning: .*separation.*\n", errors, re.I
    )
    assert json.loads(output, parse_constant=pytest.fail)["converged"] is False


@pytest.mark.parametrize(
    ("flags", "changes", "word"),
    [
        ([], {"path": "nowhere.csv"}, "nowhere.csv"),
        ([], {"path": "."}, "error"),
        ([], {"effects": "inertai"}, "inertia"),
        ([], {"effects": "inertia +\n+"}, "position"),
        ([], {"effects": "otp + otp(name='again')"}, "collinear"),
        (["--format", "yaml"], {}, "yaml"),
        (["--first", "two"], {}, "--first"),
        (["--frist", "2"], {}, "--frist"),
        (["--memory", "decay"], {}, "memory"),
        (["--backend", "cuda:99"], {}, "cuda"),
        (["--model", "actor"], {}, "actor"),
        (["--encoding", "klingon"], {}, "klingon"),
        (["--columns", "sender"], {}, "sender=caller"),
        (["--attr-actors", "nobody.csv"], {}, "nobody.csv"),
    ],
)
def test_an_input_error_is_one_line_and_status_two(run, flags, changes, word):
    status, output, errors = run(*flags, **changes)
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert word in errors


def test_the_module_runs_as_a_program():
    command = [sys.executable, "-m", "remflow", "fit", "events.csv"]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert re.fullmatch("remflow: error: .*--effects.*\n", finished.stderr)

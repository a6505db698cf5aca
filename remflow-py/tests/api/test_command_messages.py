"""The command line's messages name flags, and leave the user's own text as it is."""

import shlex
from pathlib import Path

import pytest

from remflow._cli import main
from remflow._cli.flag_messages import Wording
from remflow._cli.flags import parsers

FILES = {
    "e.csv": b"time,from,to\n1,a,b\n2,b,c\n3,c,a\n4,a,b\n6,b,a\n",
    "bouts.csv": b"time,winner,loser\n1,a,b\n",
    "dates.csv": b"time,from,to\n03/04/2021,a,b\n03/05/2021,b,a\n",
    "na.csv": b"time,from,to\n1,a,NA\n2,NA,a\n",
    "latin.csv": b"name,age\n\xe9,1\n",
    "who.csv": b"who,age\na,1\n",
    "people.csv": b"name,age\na,1\nb,2\nc,3\n",
    "all.csv": b"name\na\nb\nc\nidle\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        Path(name).write_bytes(content)


@pytest.fixture
def told(capsys):
    def told(command):
        main(shlex.split(command))
        return capsys.readouterr().err

    return told


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("audit bouts.csv", "--columns sender="),
        ("audit dates.csv", "--dayfirst or --no-dayfirst"),
        ("audit na.csv", "--na-values NA "),
        ("audit e.csv --sep ab", "--sep must be"),
        ("audit e.csv --actors latin.csv", "--actors-option encoding=cp1252"),
        ("fit e.csv --effects send(age) --attr-actors who.csv", "--attr-actors-option columns="),
        ("fit e.csv --effects 1 --samp-num 3", "--samp-num applies only with --sampling"),
        ("fit e.csv --effects 1 --nsim-waic 3", "--nsim-waic applies only with --waic"),
        ("fit e.csv --effects inertia --memory interval", "--memory-value, such as 7 30"),
        ("fit e.csv --effects 1 --model actor", "--effects does not apply"),
        ("fit e.csv --effects event(x)", "in --event-attributes"),
        ("fit e.csv --effects 1 --cluster sequence", "not split with --sequence"),
        ("predict e.csv --effects 1 --sender z", "--actors of 'remflow fit'"),
        ("predict fit.json --waic", "--waic does not apply to a saved fit"),
        ("simulate e.csv --effects 1", "--n-events or --until"),
        ("simulate --effects 1 --coef baseline=1 --n-actors 3 --waic", "--waic does not apply"),
    ],
)
def test_advice_names_flags(told, command, advice):
    assert advice in told(command)


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (
            "--effects \"inertia(memory='decay')\"",
            "memory='decay' needs one number in memory_value",
        ),
        ("--effects inertia --mixture k=2", "random='~ (1 | dyad)'"),
        ("--effects 1 --actors all.csv --actors-option x=1", "time_format, na_values"),
    ],
)
def test_what_belongs_in_a_value_is_no_flag(told, flags, advice):
    assert advice in told(f"fit e.csv {flags}")


@pytest.mark.parametrize(
    "label", ["top_k", "sep=", "it's ordinal=True", "the boys' samp_num list", "one of remify"]
)
def test_labels_stay(told, label):
    Path("own.csv").write_text(f"time,from,to\n1,a,{label}\n2,{label},a\n")
    assert label in told("predict own.csv --effects send(age) --attr-actors people.csv")


@pytest.mark.parametrize(
    "name", ["a top_k b.csv", "a sep= b.csv", "seed=1.csv", "one of remify.csv"]
)
def test_file_names_stay(told, name):
    Path(name).write_bytes(FILES["bouts.csv"])
    message = told(f"fit {shlex.quote(name)} --effects 1")
    assert name in message
    assert "--columns" in message


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("event_weight feeds on itself", "event_weight feeds on itself"),
        ("inertia.top_k is constant", "inertia.top_k is constant"),
        ("pass columns={'time': None}", "pass --columns time="),
        ("pass quote=None", "pass --quote none"),
        ("pass sep='\\t' or origin='-1 day'", "pass --sep $'\\t' or --origin='-1 day'"),
        ("pass na_values=['n a', \"it's\"]", "pass --na-values 'n a' 'it'\"'\"'s'"),
    ],
)
def test_values_are_written_for_a_shell(message, expected):
    assert Wording(parsers()[1]["predict"], {})(message) == expected


def test_the_audit_and_the_report_advise_in_flags(capsys):
    assert main(["audit", "e.csv", "--actors", "all.csv"]) == 0
    assert "--presence" in capsys.readouterr().out
    assert main(shlex.split("report na.csv --effects 1 -o page.html")) == 0
    assert "--na-values NA" in capsys.readouterr().err
    assert "--na-values NA" in Path("page.html").read_text("utf-8")


def test_none_and_an_empty_column_mean_none():
    def parsed(flags):
        return parsers()[0].parse_args(["audit", "e.csv", *flags.split()])

    options = parsed("--quote none --columns time= sender=0")
    assert (options.quote, options.columns) == (None, [("time", None), ("sender", 0)])
    options = parsed("--actors-option quote=none --actors-option columns=time=")
    assert options.actors_option == [("quote", None), ("columns", {"time": None})]
    assert parsed("--quote '").quote == "'"
    assert "quote" not in parsed("")

"""Formulas, builders and the names of columns."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from helpers.events import table_of
from helpers.messages import refused, warned

import remflow
from remflow import inertia, otp, reciprocity


@pytest.mark.parametrize(
    "formula",
    [
        "inertia+otp(unique=True,scaling='std')",
        '~\n inertia ( )\n\t+ otp( unique = TRUE , scaling = "std" )',
        "~ 1 + remflow::inertia() + remstats::otp(TRUE, std)",
        "~ inertia() + otp(True, 'std') + inertia(scaling='none') + inertia",
        "~ (inertia(consider_type=FALSE, transform=NULL) + (otp(True, 'std')))",
        inertia() + otp(unique=True, scaling="std"),
        inertia(scaling=["none"]) + "otp(True, 'std')",
    ],
)
def test_spellings_of_one_model(history, formula):
    expected = remflow.remstats(history, "~ inertia() + otp(unique=True, scaling='std')")
    stats = remflow.remstats(history, formula)
    assert stats.names == ["baseline", "inertia", "otp.unique"]
    np.testing.assert_array_equal(stats.to_numpy(), expected.to_numpy())


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("~ 1", "baseline"),
        ("~ -1 + otp", "otp"),
        ("~ 0 + otp", "otp"),
        ("~ otp() - 1", "otp"),
        ("otp:itp + isp", "baseline otp itp isp otp:itp"),
        ("itp + otp*itp + itp:otp", "baseline itp otp itp:otp"),
        ("(otp + itp):isp", "baseline otp itp isp otp:isp itp:isp"),
        ("otp:itp:isp", "baseline otp itp isp otp:itp:isp"),
        ("otp*itp*isp", "baseline otp itp isp otp:itp otp:isp itp:isp otp:itp:isp"),
        (otp() * inertia() + reciprocity(), "baseline otp inertia reciprocity otp:inertia"),
        ("otp + otp(scaling='std')", "baseline otp otp#2"),
        ("otp(name='closure'):itp", "baseline closure itp closure:itp"),
        (
            "otp(unique=True, transform='sqrt', memory='interval', memory_value=(7, 30))",
            "baseline otp.unique.sqrt.interval_7_30",
        ),
        ("inertia(memory='decay', memory_value=0.5)", "baseline inertia.decay_0.5"),
    ],
)
def test_names_and_order(history, formula, names):
    assert remflow.remstats(history, formula).names == names.split()


@pytest.mark.parametrize("label", ['it\'s "so"', "back\\slash", "tab\there", "no\xa0break"])
def test_text_is_read_as_a_python_literal(history, label):
    assert remflow.remstats(history, f"inertia(name={label!r})").names[1] == label


def test_the_product_of_an_effect_with_itself_is_its_square(history):
    stats = remflow.remstats(history, "inertia:inertia")
    x = stats.to_numpy()
    assert stats.names == ["baseline", "inertia", "inertia:inertia"]
    np.testing.assert_array_equal(x[..., 2], x[..., 1] ** 2)


def test_effects_and_formulas_as_objects():
    model = remflow.formula("~ -1 + inertia(scaling='std') * send('age')")
    assert model.intercept is False
    assert [term.statistic_name for term in model.terms] == [
        "inertia",
        "send_age",
        "inertia:send_age",
    ]
    assert set(model.canonical()) == {"intercept", "terms"}
    assert remflow.formula(str(model)).canonical() == model.canonical()
    assert remflow.tie_effects(inertia()) == remflow.Formula((inertia(),))
    assert remflow.Effect("my own").statistic_name == "my own"


@pytest.mark.parametrize("length", ["36h", dt.timedelta(hours=36), np.timedelta64(36, "h")])
def test_lengths_of_memory_with_date_times(events, length):
    events["time"] = pd.Timestamp("2021-03-14") + pd.to_timedelta(events["time"] * 6, unit="h")
    history = remflow.remify(events, time_units="days")
    expected = remflow.remstats(history, "inertia", memory="decay", memory_value=1.5).to_numpy()
    shared = remflow.remstats(history, "inertia", memory="decay", memory_value=length)
    own = remflow.remstats(history, inertia(memory="decay", memory_value=length))
    assert own.names[1] == "inertia.decay_1.5"
    np.testing.assert_allclose([shared.to_numpy(), own.to_numpy()], [expected] * 2)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("~ inertai()", ["inertai", "inertia"]),
        ("~ inertia(scalng='std')", ["scalng", "scaling"]),
        ("~ inertia(scaling='stdd')", ["stdd", "'std'"]),
        ("~ inertia(transform='log')", ["log1p"]),
        ("~ inertia(consider_type='seperate')", ["seperate", "separate"]),
        ("~ inertia(", ["position"]),
        ("~ inertia())", ["position 12"]),
        ("~ inertia() otp()", ["position 13"]),
        ("~ inertia() +", ["position"]),
        ("~ inertia() * * otp()", ["position 15"]),
        ("~ send('âge') otp()", ["position 15"]),
        ("~ send('age)", ["position"]),
        ("~ inertia() - otp()", ["position"]),
        ("~ inertia(scaling='std', scaling='prop')", ["scaling"]),
        ("~ sp()", ["sp", "undirected"]),
        ("~ degreeMin()", ["degreeMin"]),
        ("~ FEtype()", ["FEtype"]),
        ("~ otp(scaling='prop')", ["prop"]),
        ("~ psABBA(scaling='std')", ["scaling"]),
        ("~ psABBA(memory='window', memory_value=2)", ["memory"]),
        ("~ recencyContinue(transform='sqrt')", ["transform"]),
        ("~ inertia(unique=True)", ["unique"]),
        ("~ inertia(scaling='prop', transform='log1p')", ["transform", "prop"]),
        ("~ inertia(memory_value=3)", ["memory_value"]),
        ("~ inertia(memory='decay')", ["memory_value"]),
        ("~ inertia(memory='window', memory_value=Inf)", ["memory_value"]),
        ("~ inertia(memory='window', memory_value='36h')", ["memory_value"]),
        ("~ send('age')", ["attr_actors"]),
        ("~ dyad()", ["dyad"]),
        ("~ activeTie()", ["activeTie"]),
    ],
)
def test_bad_formulas(history, formula, words):
    with refused(*words):
        remflow.remstats(history, formula)


@pytest.mark.parametrize("formula", ["", "~"])
def test_an_empty_formula_is_refused(history, formula):
    with refused("formula"):
        remflow.remstats(history, formula)


@pytest.mark.parametrize("formula", ["reciprocity", "otp", "psABBA", "inertia(scaling='prop')"])
def test_directed_effects_are_refused_in_undirected_histories(events, formula):
    with refused(formula.partition("(")[0], "directed"):
        remflow.remstats(remflow.remify(events, directed=False), formula)


@pytest.mark.parametrize("transform", ["log1p", "sqrt"])
def test_a_transform_refuses_negative_values(transform):
    history = remflow.remify(table_of("AB BA AB", weight=[-0.5, 1, 1]))
    with refused("negative", "inertia"):
        remflow.remstats(history, inertia(transform=transform))


def test_a_formula_is_not_run_as_code(history, tmp_path):
    marker = tmp_path / "ran"
    with refused("position"):
        remflow.remstats(history, f"~ inertia(name=open({str(marker)!r}, 'w').name)")
    assert not marker.exists()


def test_a_builder_fails_on_the_line_of_the_mistake():
    with refused("sdt", "std"):
        inertia(scaling="sdt")
    with refused("name", kind=TypeError):
        inertia(name=object())
    with refused("list", kind=TypeError):
        remflow.formula(["inertia"])


@pytest.mark.parametrize(
    ("old", "new", "word", "category"),
    [
        ("spUnique()", "sp(unique=True)", "spUnique", DeprecationWarning),
        ("tie('near')", "dyad('near')", "dyad", DeprecationWarning),
        ("send()", "outdegreeSender()", "outdegreeSender", FutureWarning),
        ("receive()", "indegreeReceiver()", "indegreeReceiver", FutureWarning),
    ],
)
def test_old_spellings_warn_and_work(events, old, new, word, category):
    history = remflow.remify(events, directed=category is FutureWarning)
    options = {"attr_dyads": {"actor1": [0], "actor2": [1], "near": [2]}} if "near" in old else {}
    with warned(word, kind=category):
        stats = remflow.remstats(history, old, **options)
    np.testing.assert_array_equal(
        stats.to_numpy(), remflow.remstats(history, new, **options).to_numpy()
    )


def test_splits_by_type_fall_back_with_a_warning(events, history):
    with warned("type"):
        assert remflow.remstats(history, inertia(consider_type=True)).names[1:] == ["inertia"]
    typed = remflow.remify(events.assign(type=["x", "y"] * 40))
    with warned("interact", "separate"):
        stats = remflow.remstats(typed, inertia(consider_type="interact"))
    assert stats.names[1:] == ["inertia.x", "inertia.y"]

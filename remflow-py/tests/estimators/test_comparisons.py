"""Tests and tables of several fits go by what the columns and the likelihoods are."""

import math

import numpy as np
import pandas as pd
import pytest
from helpers.events import uniform_events
from helpers.messages import refused, warned

import remflow

EVENTS = uniform_events(6, 200)
CALLS = EVENTS.assign(end=EVENTS.time + 0.1)
PEOPLE = pd.DataFrame({"name": range(6), "x": [3.0, 1, 4, 1, 5, 9], "y": [2.0, 7, 1, 8, 2, 8]})
HABITS = remflow.simulate(
    "inertia(memory='decay', memory_value=2)", [-3, 0.6], actors=8, n_events=400, seed=1
)


def fit(effects=None, events=EVENTS, **options):
    return remflow.fit_rem(events, effects, **{"ordinal": False, **options})


@pytest.mark.parametrize("convention", ["continuous", "remstats"])
@pytest.mark.parametrize(
    ("options", "parts", "df"),
    [
        ({}, ["tie"], 1),
        ({"ordinal": True}, ["tie"], 1),
        ({"sequence": "room"}, ["tie"], 1),
        ({"model": "actor"}, ["sender", "receiver"], 2),
        ({"duration": True}, ["start", "end"], 2),
        ({"duration": True}, ["start"], 1),
    ],
)
def test_the_model_is_tested_against_its_baselines(options, parts, df, convention):
    # Long events overlap, so that ends have rows to choose from.
    events = CALLS.assign(room=CALLS.index % 2, end=CALLS.time + 1.1)
    events = events[~events.duplicated(["sender", "receiver"]) | (events.index % 3 == 0)]
    effects = {"sender": "send('x')", "end": "average('x')"}
    null, whole = (
        fit(events=events, attr_actors=PEOPLE, convention=convention, **options, **formulas)
        for formulas in (
            {f"{part}_effects": "~ 1" for part in parts},
            {f"{part}_effects": effects.get(part, "receive('y')") for part in parts},
        )
    )
    expected = remflow.lr_test(null, whole)
    assert whole.model_test.df == expected.df == df
    assert whole.model_test.statistic == pytest.approx(expected.statistic, abs=1e-8)
    assert whole.model_p_value == pytest.approx(expected.p_value)
    assert f"on {1 if 'sender' in parts else df} df" in str(whole)
    assert math.isnan(null.model_p_value)


def test_a_model_without_a_rate_has_no_test():
    assert math.isnan(fit("~ -1 + inertia()").model_p_value)


@pytest.mark.parametrize(
    ("effects", "options"),
    [
        ("inertia(scaling='std')", {}),
        ("inertia()", {"memory": "window", "memory_value": 9}),
        ("reciprocity(name='inertia')", {}),
        ("send('x')", {"attr_actors": PEOPLE.assign(x=PEOPLE.y)}),
        ("inertia(scaling='std'):send('x')", {"attr_actors": PEOPLE}),
    ],
)
def test_an_equal_name_does_not_make_a_model_nested(effects, options):
    large = fit("inertia() * send('x') + psABBA() + psABAB()", attr_actors=PEOPLE)
    with refused("not nested", "other arguments"):
        remflow.lr_test(fit(effects, **options), large)


def test_psi_belongs_to_a_column():
    small, large = (
        fit(events=CALLS, duration=True, start_effects=effects, psi_start=psi)
        for effects, psi in [("inertia", 0), ("inertia + psABBA", 1)]
    )
    with refused("not nested"):
        remflow.lr_test(small, large)


@pytest.mark.parametrize(
    ("effects", "options"),
    [
        ("inertia(name='habit')", {"memory": "window", "memory_value": 9}),
        ("psABBA()", {"memory": "decay", "memory_value": 2}),
        ("send('x')", {"attr_actors": PEOPLE[["x", "name"]]}),
        ("send('x')", {"attr_actors": PEOPLE[::-1]}),
        (remflow.send("x", PEOPLE) * remflow.psABBA(), {}),
    ],
)
def test_another_spelling_of_a_column_is_nested(effects, options):
    effects_of_large = "inertia(memory='window', memory_value=9) + psABBA() * send('x')"
    small, large = fit(effects, **options), fit(effects_of_large, attr_actors=PEOPLE)
    assert remflow.lr_test(small, large).df == len(large.names) - len(small.names)


def test_an_estimated_half_life_includes_a_given_one_and_no_window():
    large = fit("inertia", HABITS, memory="decay", memory_value="estimate")
    assert remflow.lr_test(fit("inertia", HABITS, memory="decay", memory_value=9), large).df == 1
    with refused("not nested"):
        remflow.lr_test(fit("inertia", HABITS, memory="window", memory_value=9), large)


def test_a_shared_half_life_does_not_include_two():
    own = "{}(memory='decay', memory_value={})".format
    small = fit(f"{own('inertia', 20)} + {own('reciprocity', 50)}", HABITS)
    large = fit("inertia + reciprocity", HABITS, memory="decay", memory_value="estimate")
    with refused("not nested", "share a half-life"):
        remflow.lr_test(small, large)


@pytest.mark.filterwarnings("ignore:the fit is singular")
def test_random_effects_must_be_nested_too():
    small = fit("~ 1", random="~ (1 | actor1)")
    assert remflow.lr_test(small, fit("psABBA", random="~ (1 | sender)")).df == 1
    with refused("not nested", "actor1"):
        remflow.lr_test(small, fit("psABBA", random="~ (1 | actor2)"))


def test_own_matrices_are_compared_by_their_values():
    large = fit("inertia + psABBA", ordinal=True)
    stats = remflow.remstats(remflow.remify(EVENTS, ordinal=True), "inertia")

    def own(values):
        given = remflow.RemStats(stats.history, values, ["inertia"], None, stats.observed_indices)
        return remflow.remstimate(stats.history, given)

    values = stats.to_numpy()
    assert remflow.lr_test(own(values), large).df == 1
    values[50, stats.observed_indices[50] - 1] += 1
    with refused("not nested"):
        remflow.lr_test(own(values), large)


def test_columns_that_differ_get_names_that_differ():
    found = fit("inertia() + inertia(scaling='std'):psABBA() + psABAB(name='baseline')")
    names = ["baseline", "inertia", "inertia#2", "psABBA", "baseline#2", "inertia#2:psABBA"]
    assert found.names == names == remflow.RemEstimate.from_json(found.to_json()).names
    assert found.wald_test("inertia").df == 1
    assert fit("inertia(name='baseline')", ordinal=True).names == ["baseline#2"]


@pytest.mark.parametrize("options", [{}, {"sequence": "room"}])
@pytest.mark.parametrize("sample", [{}, {"sampling": "uniform", "seed": 1}])
def test_binding_keeps_each_distinct_column_once(options, sample):
    history = remflow.remify(EVENTS.assign(room=EVENTS.index // 100), **options)
    plain = remflow.remstats(history, "inertia + psABBA", **sample)
    other = remflow.remstats(
        history, "inertia + psABBA(name='reply')", memory="decay", memory_value=5, **sample
    )
    with warned("kept once", "baseline, reply"):
        both = remflow.bind_remstats(plain, other)
    assert both.names == ["baseline", "inertia", "psABBA", "inertia#2"]
    np.testing.assert_array_equal(both.stats[40][:, 3], other.stats[40][:, 1])
    found = remflow.remstimate(history, remflow.select_stats(both, ["baseline", "inertia#2"]))
    again = remflow.RemEstimate.from_json(found.to_json())
    assert found.names == again.names == ["baseline", "inertia#2"]


def test_a_name_changes_no_result():
    people = PEOPLE.assign(year=PEOPLE.x + 1990)
    options = {"actors": range(6), "attr_actors": people, "n_events": 30, "seed": 1}
    plain = remflow.simulate("send('year')", [0.5], **options)
    for name in ("cohort", "baseline", "baseline.end", "a::baseline"):
        assert remflow.simulate(remflow.send("year", name=name), [0.5], **options).equals(plain)
    calls = [
        fit(events=CALLS, duration=True, start_effects=remflow.inertia(name=it), end_effects="~ 1")
        for it in ("habit", "baseline.end", "\0offset")
    ]
    assert calls[0].coef.tolist() == calls[1].coef.tolist() == calls[2].coef.tolist()
    last = remflow.diagnostics(fit(remflow.inertia(name="\0offset"))).effect_processes
    assert last.residual.equals(remflow.diagnostics(fit("inertia")).effect_processes.residual)


TIED = EVENTS.assign(time=np.ceil(EVENTS.time / 2)).drop_duplicates()


@pytest.mark.parametrize(
    ("one", "other", "difference"),
    [
        ({}, {"ordinal": True}, "ordinal"),
        ({}, {"first": 5}, "time points"),
        ({}, {"actors": range(7)}, "risk set"),
        ({"sampling": "uniform", "seed": 1}, {"sampling": "uniform", "seed": 2}, "sample"),
        ({"ordinal": True, "ties": "efron"}, {"ordinal": True, "ties": "breslow"}, "ties"),
        ({}, {"effects": None, "model": "actor", "receiver_effects": "inertia"}, "kind of model"),
    ],
)
def test_criteria_of_other_likelihoods_are_marked(one, other, difference):
    fits = [fit(events=TIED, **{"effects": "inertia", **it}) for it in (one, other, one)]
    table = remflow.model_table(fits)
    assert "not comparable" in table
    assert difference in table
    assert ["Likelihood", "(1)", "(2)", "(1)"] in map(str.split, table.splitlines())
    with warned("not comparable", difference):
        rows = remflow.bic_table(fits)
    assert [(it["comparable"], it["likelihood"]) for it in rows] == [(False, n) for n in (1, 2, 1)]


def test_a_table_says_where_one_name_has_two_meanings():
    fits = [fit(it) for it in ("inertia", "inertia + psABBA", "inertia(scaling='std')")]
    assert "differ" not in remflow.model_table(fits[:2])
    assert remflow.model_table(fits).endswith("differ by model: inertia.")
    assert list(remflow.bic_table(fits)[0]) == ["model", "BIC"]


@pytest.mark.parametrize("riskset", ["active", "active_saturated"])
def test_effects_of_the_past_on_an_active_risk_set_warn(riskset, recwarn):
    fit("send('x')", riskset=riskset, attr_actors=PEOPLE)
    assert not recwarn
    with warned("future", "habit"):
        fit("send('x') + inertia(name='habit')", riskset=riskset, attr_actors=PEOPLE)
    with warned("future"):
        fit(model="actor", receiver_effects="psABBA", riskset=riskset)
    history = remflow.remify(EVENTS, riskset=riskset)
    with warned("future"):
        remflow.remwindow(history, remflow.remstats(history, "inertia"), n_windows=2)

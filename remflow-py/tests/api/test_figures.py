"""The options that all plots share, and the plots that describe a history."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from helpers.events import table_of, uniform_events
from helpers.messages import refused
from matplotlib.dates import num2date
from matplotlib.text import Text

import remflow

START = pd.Timestamp("2024-03-20", tz="Europe/Paris")
EVENTS = uniform_events(5, 300)
DATED = EVENTS.assign(time=START + pd.to_timedelta(2 * EVENTS.index, unit="h"))
TEAMS = pd.DataFrame({"name": list("ABCD"), "team": ["y", "y", "x", None]})


def texts_of(figure):
    figure.canvas.draw()
    return {it.get_text() for it in figure.findobj(Text)}


def ticks(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


@pytest.fixture(scope="module")
def plots():
    """Each plot with the name of a term, that of another, and its number of panels for one."""
    history = remflow.remify(EVENTS.assign(type=["call", "mail", "visit"] * 100))
    stats = remflow.remstats(history, "~ inertia() + reciprocity()")
    fit, windows = (
        remflow.remstimate(history, stats),
        remflow.remwindow(history, stats, n_windows=2),
    )
    drawn = remflow.remstimate(history, stats, approach="Bayesian", nsim=200, burnin=50, seed=1)
    parts = remflow.fit_rem(EVENTS, model="actor", sender_effects="psABB", receiver_effects="otp")
    found, terms = remflow.diagnostics(fit), ("reciprocity", "inertia", 1)
    people = pd.DataFrame({"name": range(5), "team": list("xyxyz")})
    return [
        (fit.plot, *terms),
        (fit.plot_effects, *terms),
        (windows.plot, *terms),
        (drawn.plot_trace, *terms),
        (drawn.plot_density, *terms),
        (remflow.rempenalty(history, stats, nfolds=3, seed=1).plot_path, *terms),
        (lambda **it: found.plot(which=2, **it), *terms),
        (
            lambda **it: remflow.diagnostics(parts).plot(which=2, **it),
            "receiver::otp",
            "sender: psABB",
            1,
        ),
        (
            lambda **it: remflow.plot_diagnostics(remflow.diagnostics(parts), **it),
            "sender",
            "receiver",
            2,
        ),
        (remflow.gof(fit, nsim=19, seed=1).plot, "repeats", "in_degree", 1),
        (lambda **it: remflow.plot_degrees(history, **it), "sent", "received", 1),
        (lambda **it: remflow.plot_events_over_time(history, **it), "mail", "call", 1),
        (lambda **it: remflow.plot_mixing(history, "team", people, **it), "y", "z", 1),
    ]


def test_every_plot_takes_axes_terms_and_labels(plots):
    for plot, term, other, count in plots:
        assert other in texts_of(plot()[0])
        figure, axes = plt.subplots(1, count)
        assert plot(terms=[term], labels={term: "Mine"}, ax=axes)[0] is figure
        assert texts_of(figure) & {"Mine", term, other} == {"Mine"}
        with refused("unknown term"):
            plot(terms="nothing")
        with refused("panel"):
            plot(terms=term, ax=plt.subplots(1, 3)[1])
        with refused("figsize"):
            plot(terms=term, ax=axes, figsize=(3, 3))
        plt.close("all")


def test_only_plot_coefficients_draws_the_baseline_by_default(events, fit):
    assert (
        ticks(remflow.plot_coefficients(fit)[1]) == ticks(fit.plot(baselines=True)[1]) == fit.names
    )
    assert ticks(fit.plot()[1]) == fit.names[1:]
    assert ticks(remflow.fit_rem(events, "~ 1", ordinal=False).plot()[1]) == ["baseline"]
    formulas = {"start_effects": "inertia", "end_effects": "~ 1", "ordinal": False}
    lasting = remflow.fit_rem(events.assign(end=events.time + 0.1), duration=True, **formulas)
    assert ticks(lasting.plot()[1]) == ["inertia.start"]


def test_several_models_are_drawn_as_rate_ratios(events, fit):
    other = remflow.fit_rem(events, "otp + reciprocity")
    figure, axes = remflow.plot_coefficients(
        {"A": fit, "B": other}, baselines=False, exponentiate=True
    )
    assert ticks(axes) == ["inertia", "reciprocity", "otp"]
    assert {"A", "B"} <= texts_of(figure)
    drawn = np.array([it.lines[0].get_xdata() for it in axes.containers], dtype=float)
    wanted = [[*fit.coef[1:], np.nan], [np.nan, *other.coef[::-1]]]
    np.testing.assert_allclose(drawn, np.exp(wanted))


@pytest.mark.parametrize("ordinal", [False, True])
def test_dates_are_drawn_as_dates(ordinal):
    history = remflow.remify(
        DATED, ordinal=ordinal, time_units="days", origin=START - pd.Timedelta("90D")
    )
    stats = remflow.remstats(history, "~ tv(reciprocity(), k=3, sp=1)")
    windows = remflow.remwindow(history, remflow.remstats(history, "~ psABBA()"), n_windows=3)
    for (figure, axes), margin in (
        (remflow.plot_event_history(history), 2),
        (remflow.plot_events_over_time(history), 2),
        (remflow.remstimate(history, stats).plot_effects(), 2),
        (windows.plot(), 5),
    ):
        limits = pd.DatetimeIndex(num2date(np.ravel(axes)[0].get_xlim()))
        assert (abs(limits - DATED.time.iloc[[0, -1]].array) < pd.Timedelta(days=margin)).all()
        assert any(it.endswith("Apr") for it in texts_of(figure))


def heights(axes):
    """Of the bars of the events over time."""
    corners = pd.DataFrame(axes.collections[0].get_paths()[0].vertices, columns=["x", "y"])
    tops = corners[(corners.x.diff() < 0) & (corners.y > 0)]
    return tops.sort_values("x").y.tolist()


def test_days_are_those_of_the_clock_on_the_wall():
    _, axes = remflow.plot_events_over_time(remflow.remify(DATED, time_units="years"))
    assert axes.get_ylabel() == "events per day"
    assert heights(axes) == DATED.groupby(DATED.time.dt.date).size().tolist()


def test_each_bar_has_as_many_steps_of_a_grid():
    _, axes = remflow.plot_events_over_time(remflow.remify(EVENTS[:120].assign(time=range(1, 121))))
    assert heights(axes) == [3] * 40


def test_degrees():
    history = remflow.remify(table_of("AB AB AC BA"), actors=list("ABCD"))
    sent, received = (it.get_xydata().tolist() for it in remflow.plot_degrees(history)[1].lines)
    assert (sent, received) == ([[0, 1], [1, 0.5], [3, 0.25]], [[0, 1], [1, 0.75], [2, 0.25]])
    partners = remflow.plot_degrees(history, unique=True, terms="sent")[1].lines[0]
    assert list(partners.get_xdata()) == [0, 1, 2]


def test_the_mixing_table():
    events = table_of("AB BA AC CB CA DA")
    table = remflow.mixing_table(remflow.remify(events), "Team", TEAMS)
    assert table.index.tolist() == ["x", "y", "(missing)"]
    assert table.to_numpy().tolist() == [[0, 2, 0], [1, 2, 0], [0, 1, 0]]
    shares = remflow.mixing_table(remflow.remify(events), "team", TEAMS, shares=True)
    assert shares.loc["y"].tolist() == pytest.approx([1 / 3, 2 / 3, 0])
    undirected = remflow.mixing_table(remflow.remify(events, directed=False), "team", TEAMS)
    assert undirected.to_numpy().tolist() == [[0, 3, 0], [3, 2, 1], [0, 1, 0]]
    with refused("several values", "A"):
        remflow.mixing_table(
            remflow.remify(events), "team", pd.concat([TEAMS, TEAMS[:1].assign(team="x")])
        )


def test_sets_mix_as_their_dyads_do():
    table = pd.DataFrame({"time": [1, 2], "sender": ["A", "C"], "to": ["B;C", "A;B;D"]})
    meetings = pd.DataFrame({"time": [1, 2], "member": ["A;B;C", "A;B;C;D"]})
    for events, directed in ((table, True), (meetings, False)):
        of_sets, of_dyads = (
            remflow.mixing_table(
                remflow.remify(events, directed, model=it, receiver_sep=";"), "team", TEAMS
            )
            for it in ("hyper", "tie")
        )
        assert of_sets.equals(of_dyads)

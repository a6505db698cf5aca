"""Plots, the plain tables, and what diagnostics refuse."""

import subprocess
import sys

import numpy as np
import pytest
from helpers.events import table_of, uniform_events
from helpers.messages import refused, warned

import remflow


@pytest.fixture
def actor_fit(events):
    effects = {"sender_effects": "outdegreeSender", "receiver_effects": "inertia + otp"}
    return remflow.fit_rem(events, model="actor", ordinal=False, **effects)


def ticks(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def test_matplotlib_is_imported_on_first_use():
    code = "import remflow, sys; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_history_has_an_arrow_per_event():
    _, axes = remflow.plot_event_history(remflow.remify(table_of("AB CA DA")), actors=list("CAB"))
    arrows = axes.collections[0]
    assert ticks(axes) == list("CAB")
    assert (list(arrows.X), list(arrows.Y), list(arrows.V)) == ([1, 2], [1, 0], [1, 1])


def test_the_two_modes_of_a_history_may_share_labels():
    _, axes = remflow.plot_event_history(remflow.remify(table_of("AB BA"), two_mode=True))
    arrows = axes.collections[0]
    assert ticks(axes) == list("ABAB")
    assert (list(arrows.Y), list(arrows.V)) == ([0, 1], [3, 1])


def test_labels_are_never_read_as_formulas():
    events = {"time": [1, 2, 3], "sender": [r"$\x{$", "b", "b"], "receiver": ["b", r"$\x{$", "c"]}
    history = remflow.remify(events)
    stats = remflow.remstats(history, remflow.indegreeSender(name=r"$\y{$"))
    for figure, _ in (remflow.plot_event_history(history), remflow.plot_statistic(stats, 1)):
        figure.canvas.draw()
    assert ticks(remflow.plot_event_history(history)[1])[0] == r"\$\x{\$"


def test_a_statistic_has_a_line_per_risk_id(stats):
    _, axes = remflow.plot_statistic(stats, "inertia", subset=[2, 9])
    assert [list(line.get_ydata()) for line in axes.lines] == stats.to_numpy()[
        :, [1, 8], 1
    ].T.tolist()


def test_coefficients_have_their_intervals(actor_fit):
    _, axes = remflow.plot_coefficients(actor_fit, confidence=0.9)
    assert ticks(axes) == [name.replace("::", ": ") for name in actor_fit.names]
    limits = [segment[:, 0] for segment in axes.collections[0].get_segments()]
    np.testing.assert_allclose(limits, actor_fit.tidy(0.9)[["conf_low", "conf_high"]])


@pytest.mark.parametrize("count", [50, 1000])
def test_diagnostics_show_every_event(count):
    found = remflow.diagnostics(remflow.fit_rem(uniform_events(4, count)))
    figure, axes = remflow.plot_diagnostics(found)
    figure.canvas.draw()
    assert list(axes[0, 0].lines[0].get_ydata()) == list(found.observed_probabilities)
    assert list(axes[0, 1].lines[0].get_ydata()) == list(found.recall["per_event"].rel_rank)


def test_the_panels_of_diagnostics(actor_fit):
    found = remflow.diagnostics(actor_fit)
    assert remflow.plot_diagnostics(found)[1].shape == (2, 2)
    _, axes = actor_fit.plot(diagnostics=found, receiver_effects="otp")
    assert [each.get_title() for each in axes] == [
        *("sender: ranks", "sender: waiting times", "sender: outdegreeSender"),
        *("receiver: ranks", "receiver: otp"),
    ]
    assert list(found.plot_data(2)) == ["sender.panel2", "receiver.panel2"]
    assert set(found.receiver_model.plot_data(effects="otp")["panel2"].effect) == {"otp"}
    for options in ({"which": 3}, {"sender_effects": "otp"}, {"object": actor_fit.sender_model}):
        with refused():
            found.plot(**options)


def test_smoothed_residuals_follow_an_effect_that_changes():
    # Of two rows, the one with x = 1 is chosen with odds of 3, and later of 1/3.
    history = remflow.remify(uniform_events(2, 800), ordinal=True)
    rows = [0, 1, 1, 1] * 100 + [1, 0, 0, 0] * 100
    stats = remflow.RemStats(history, [[[0.0], [1.0]]] * 800, ["x"], None, rows)
    _, (axes,) = remflow.remstimate(history, stats).plot(reh=history, stats=stats, which=2)
    curve = axes.lines[0].get_ydata()
    assert (curve[25], curve[75]) == pytest.approx((1, -1), abs=0.01)


def test_tables(fit):
    found = remflow.diagnostics(fit, top_pct=0.5)
    assert list(remflow.coefficient_table(fit, digits=None).std_error) == list(fit.se)
    assert list(remflow.coefficient_table(fit, digits=1).estimate) == list(fit.coef.round(1))
    row = ["tie", 79, 3, fit.log_likelihood, fit.AIC, fit.BIC, True, "cpu"]
    assert remflow.fit_table(fit, digits=None).to_numpy().tolist() == [row]
    relative = (found.ranks - 1) / 19
    assert list(remflow.diagnostic_table(found, digits=None).iloc[0, 3:]) == pytest.approx(
        [relative.mean(), np.median(relative), 0.5, np.mean(relative <= 0.5)]
    )


def test_bic_of_unlike_fits_warns(events, fit):
    other = remflow.fit_rem(events, "otp", ordinal=False)
    expected = [{"model": 1, "BIC": fit.BIC}, {"model": 2, "BIC": other.BIC}]
    assert remflow.bic_table(fit, other) == remflow.bic_table({"a": fit, "b": other}) == expected
    for options in ({"ordinal": True}, {"ordinal": False, "first": 9}):
        with warned("compare"):
            remflow.bic_table([fit, remflow.fit_rem(events, **options)])


def test_diagnostics_describe_only_the_fitted_data(events, history, fit):
    with refused("another history"):
        remflow.diagnostics(fit, remflow.remify(uniform_events(5, 80, seed=1)))
    with refused("other statistics"):
        remflow.diagnostics(
            fit,
            history,
            remflow.remstats(history, "inertia + reciprocity", memory="window", memory_value=5),
        )
    for options in ({"top_pct": 10}, {"surprise_threshold": 0}, {"k": 3}):
        with refused(*options):
            remflow.diagnostics(fit, **options)

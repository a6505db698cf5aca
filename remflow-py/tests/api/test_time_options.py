"""The observed period, the grid of the times, numbers that are dates, and the convention."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers.events import table_of
from helpers.messages import refused

import remflow
from remflow._cli import main

START = pd.Timestamp("2024-03-01")


def on_times(times):
    return table_of(" ".join(["AB", "BC", "CA"][at % 3] for at in range(len(times))), times)


def steps(count=200):
    return np.random.default_rng(1).integers(1, 30, count).cumsum()


@pytest.mark.parametrize(
    ("times", "options", "step"),
    [
        (steps(), {}, 1),
        (steps() * 20 + 1_700_000_007, {}, 20),
        (steps() / 10, {}, 0.1),
        (np.r_[steps() * 60, 10**6 + 17], {}, 60),
        (np.random.default_rng(1).exponential(size=200).cumsum(), {}, 0),
        (START + pd.to_timedelta(steps(), "min"), {"time_units": "hours"}, 1 / 60),
        (pd.date_range(START, periods=400, tz="Europe/Berlin"), {"time_units": "days"}, 1),
        (steps(), {"resolution": 0}, 0),
        (START + pd.to_timedelta(steps(), "D"), {"resolution": "1 hour"}, 3600),
        (START + pd.to_timedelta(steps(), "D"), {"resolution": datetime.timedelta(1)}, 86400),
    ],
)
def test_the_grid(times, options, step):
    assert remflow.remify(on_times(times), **options).resolution == pytest.approx(step)


def test_calendar_months_are_a_grid():
    months = pd.date_range("2000-01-01", periods=100, freq="MS")
    history = remflow.remify(on_times(months), time_units="days")
    assert history.resolution == pytest.approx(30.4, abs=0.1)


def test_the_history_the_audit_and_the_fit_print_the_grid():
    history = remflow.remify(on_times(steps() * 20))
    fit = remflow.remstimate(history, remflow.remstats(history, "~ 1"))
    for shown in (history, remflow.audit(history), fit):
        assert any(
            "20" in it for it in str(shown).splitlines() if "step" in it or "Resolution" in it
        )


@pytest.mark.parametrize(
    ("time_format", "per_day", "at_start"),
    [
        ("epoch_s", 86400, START.value // 10**9),
        ("epoch_ms", 86400 * 10**3, START.value // 10**6),
        ("epoch_us", 86400 * 10**6, START.value // 10**3),
        ("epoch_ns", 86400 * 10**9, START.value),
        ("excel", 1, 45352),
    ],
)
def test_numbers_that_are_dates_hold_in_every_table(time_format, per_day, at_start):
    def fitted(at, **options):
        options |= {"end": at([12])[0], "pauses": {"start": at([5]), "end": at([7])}}
        options["attr_clock"] = {"time": at([0, 9]), "late": [0, 1]}
        events = on_times(at([0, 1, 3, 4, 8, 10]))
        return remflow.fit_rem(events, "clock('late')", ordinal=False, time_units="days", **options)

    dated = fitted(lambda days: START + pd.to_timedelta(days, "D"))
    counted = fitted(lambda days: [at_start + per_day * it for it in days], time_format=time_format)
    np.testing.assert_allclose(counted.coef, dated.coef)
    np.testing.assert_allclose(dated.coef, [np.log(4 / 36), np.log((1 / 24) / (4 / 36))])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"end": 3}, ["end", "before"]),
        ({"end": "2024-01-01"}, ["end", "number"]),
        ({"pauses": {"start": [1.5], "end": [2]}}, ["row 2", "pause"]),
        ({"pauses": {"start": [3.5], "end": [3]}}, ["row 1", "before"]),
        ({"pauses": {"start": [2.5], "end": [np.nan]}}, ["row 1", "end"]),
        ({"pauses": {"start": [2.5]}}, ["pauses", "end"]),
        ({"resolution": -1}, ["resolution"]),
        ({"resolution": "1 day"}, ["resolution", "number"]),
        ({"overlap": True}, ["overlap", "duration"]),
        ({"time_units": "days"}, ["time_format"]),
        ({"convention": "R"}, ["convention", "remstats"]),
        ({"convention": "remstats", "end": 9}, ["end", "convention"]),
        ({"convention": "remstats", "resolution": 1}, ["resolution", "convention"]),
    ],
)
def test_what_is_refused(options, words):
    with refused(*words):
        remflow.remify(on_times([1, 2, 4]), **options)


def test_an_origin_after_the_first_scored_event_is_refused():
    with refused("origin"):
        remflow.fit_rem(on_times([1, 2, 4]), "~ 1", ordinal=False, origin=1.5, first=1)


def test_a_start_on_a_blocked_dyad_is_refused():
    with refused("overlap", "row 2"):
        remflow.remify(table_of("AB AB", end=[5, 6]), duration=True, overlap=False)


def test_numbers_in_a_table_beside_dates_are_refused_unless_all_are_0():
    history = remflow.remify(on_times(START + pd.to_timedelta([0, 1, 3], "D")))
    people = pd.DataFrame({"name": list("ABC"), "time": 0, "age": [30, 40, 50]})
    assert remflow.remstats(history, "send('age')", attr_actors=people).to_numpy().max() == 50
    with refused("date"):
        remflow.remstats(history, "send('age')", attr_actors=people.assign(time=2020))


def test_the_conventions_agree_where_nothing_moves(events):
    own, theirs = (
        remflow.fit_rem(events, "inertia + otp + psABBA", ordinal=False, convention=convention)
        for convention in ("continuous", "remstats")
    )
    np.testing.assert_allclose(own.coef, theirs.coef, rtol=1e-9)
    assert ["remstats" in str(it) for it in (own, theirs)] == [False, True]
    assert "biased" not in str(theirs)


def test_a_fit_under_remstats_says_where_it_is_biased(events):
    fit = remflow.fit_rem(events, "recencyContinue", ordinal=False, convention="remstats")
    assert "biased here: 'recencyContinue'" in str(fit)


@pytest.mark.parametrize("kind", [remflow.RelationalEventModel, remflow.MisinformationModel])
def test_a_facade_takes_the_convention(events, kind):
    fits = {}
    for convention in ("continuous", "remstats"):
        model = pickle.loads(pickle.dumps(kind(["recencyContinue"], convention=convention)))
        fits[convention] = model.fit(events).coef_
        plain = remflow.fit_rem(events, "recencyContinue", ordinal=False, convention=convention)
        np.testing.assert_allclose(fits[convention], plain.coef)
    assert not np.allclose(*fits.values())


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("dated", [False, True])
def test_a_stance_counts_from_just_after_it_is_sent(ordinal, dated):
    days = np.array([10, 12, 13, 17, 18, 21, 22, 25])
    log = table_of("AB BC CA AB BA CB AC BC", START + pd.to_timedelta(days, "D") if dated else days)
    log["stance"] = ["pro", "pro", "anti", "anti", "pro", "pro", "pro", "pro"]
    model = remflow.MisinformationModel(["stance_similarity"], ordinal=ordinal).fit(log)
    of_a_and_b = model.stats_.to_numpy()[:, 0, -1]
    assert list(of_a_and_b) == [0, 1, 1, 0, 0, 0, 1]


def test_the_flags(tmp_path, capsys):
    events, pauses, saved = (tmp_path / it for it in ("events.csv", "pauses.csv", "fit.json"))
    on_times([1, 2, 4, 10]).to_csv(events, index=False)
    pauses.write_text("start,end\n4,9\n")
    flags = ["--end=12", f"--pauses={pauses}", "--resolution=0", f"--save={saved}"]
    assert main(["fit", str(events), "--effects=~ 1", *flags]) == 0
    assert remflow.RemEstimate.from_json(saved).coef == pytest.approx([np.log(3 / 36)])
    assert main(["fit", str(events), "--effects=~ 1", "--convention=remstats"]) == 0
    assert "remstats" in capsys.readouterr().out

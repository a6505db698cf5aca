"""Several sequences are the sum of the same histories taken one by one."""

import json
import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.messages import refused, warned
from helpers.simulated import EFFECTS, ESTIMATORS, classrooms, options_of

import remflow
from remflow._cli import main

pytestmark = pytest.mark.filterwarnings("ignore:attr_actors.*not in the history")

STORED = Path(__file__).parents[1] / "stored"
EVENTS = classrooms()
PEOPLE = pd.DataFrame({"name": range(7), "age": [3, 1, 4, 1, 5, 9, 2]})
SHIFTS = {"time": [0, 20, 45], "night": [0, 1, 0]}
INERTIA = "~ inertia(transform='log1p')"
MODELS = {
    "exact": ({}, {"tie_effects": EFFECTS + " + otp + psABBA + outdegreeSender"}),
    "ordinal": ({"ordinal": True}, {"tie_effects": EFFECTS, "first": 5}),
    "ties": ({"ordinal": True, "aggregate_time": 2}, {"tie_effects": EFFECTS}),
    "undirected": ({"directed": False}, {"tie_effects": "~ sp(scaling='std') + inertia"}),
    "active": ({"riskset": "active"}, {"tie_effects": EFFECTS, "last": 50}),
    "decay": ({}, {"tie_effects": EFFECTS, "memory": "decay", "memory_value": 9}),
    "clock": ({}, {"tie_effects": INERTIA + " + clock('night')", "attr_clock": SHIFTS}),
    "presence": ({"presence": "first_event"}, {"tie_effects": EFFECTS}),
    "two modes": ({"two_mode": True}, {"tie_effects": INERTIA + " + fourCycle"}),
    "typed": (
        {"event_type": "kind", "extend_riskset_by_type": True},
        {"tie_effects": INERTIA + " + FEtype()"},
    ),
    "actor": (
        {"model": "actor", "riskset": "active"},
        {"sender_effects": "~ outdegreeSender", "receiver_effects": EFFECTS},
    ),
    "algebra": (
        {},
        {
            "tie_effects": "~ bins(since(inertia), c(0, 5)) + offset(log(send('age'))) + "
            "partnersReceiver('age', direction='in')",
            "attr_actors": PEOPLE,
        },
    ),
    "own network": (
        {"event_type": "kind"},
        {
            "tie_effects": "~ otp(network=c('odd', NULL), transform='log1p')",
            "networks": {"odd": remflow.network(event_type=1)},
        },
    ),
    "duration": ({"duration": True}, {"start_effects": EFFECTS, "end_effects": INERTIA}),
}


def statistics(model, events=EVENTS, **options):
    of_history, of_statistics = MODELS[model]
    return remflow.remstats(remflow.remify(events, **of_history, **options), **of_statistics)


def pooled(model="exact"):
    return statistics(model, sequence="room")


def apart(model):
    return [statistics(model, own) for _, own in EVENTS.groupby("room", sort=False)]


def fit_of(stats, **options):
    return remflow.remstimate(stats.history, stats, **options)


@pytest.mark.parametrize("model", MODELS)
def test_the_likelihood_is_the_sum(model):
    stats = pooled(model)
    beta = 0.1 * np.cos(np.arange(len(remflow.Likelihood(stats).names)))
    parts = [remflow.loglik(own, beta) for own in apart(model)]
    for route in [{}, {"evaluator": "sweep"}, {"evaluator": "dense"}, {"backend": "ndarray"}]:
        whole = remflow.loglik(stats, beta, **route)
        for name in ("value", "gradient", "information"):
            expected = sum(getattr(part, name) for part in parts)
            np.testing.assert_allclose(getattr(whole, name), expected, rtol=1e-10, atol=1e-9)


@pytest.mark.parametrize("model", MODELS)
def test_a_fit_is_the_maximum_and_saves_and_is_diagnosed(model):
    stats, parts = pooled(model), apart(model)
    fit = fit_of(stats, ncores=3)
    there = [remflow.loglik(own, fit.coef) for own in parts]
    assert fit.log_likelihood == pytest.approx(sum(it.value for it in there), rel=1e-11)
    np.testing.assert_allclose(sum(it.gradient for it in there), 0, atol=1e-4)
    assert "3 sequences" in str(fit)
    for other in (fit_of(stats, ncores=1), pickle.loads(pickle.dumps(fit))):
        assert other.tidy().equals(fit.tidy())
    again = type(fit).from_json(fit.to_json())
    assert again._stats.history.events.equals(stats.history.events)
    assert stats.history.to_dict()["sequences"].keys() == {30, 4, 100}
    assert sum(own.history.D for own in parts) == stats.history.D
    table = remflow.diagnostic_table(remflow.diagnostics(fit))
    assert ((table.mean_relative_rank > 0) & (table.mean_relative_rank < 0.6)).all()
    assert len(remflow.test_constant_effects(fit)) > 1
    assert remflow.audit(stats.history).events == len(EVENTS)


def test_each_sequence_is_the_history_of_its_rows():
    history = pooled().history
    assert list(history.sequences) == list(EVENTS.room.unique())
    for label, own in history.sequences.items():
        alone = remflow.remify(EVENTS[EVENTS.room == label])
        assert own.events.equals(alone.events)
        assert own.actors.equals(alone.actors)
        assert pickle.loads(pickle.dumps(own)).events.equals(alone.events)
        shown = history.events[history.events.sequence == label]
        assert list(shown.sender) == list(alone.events.sender)
        assert list(history.actors.sequence[shown.sender_id - 1].unique()) == [label]


@pytest.mark.parametrize("model", ["exact", "duration"])
def test_the_long_form_is_that_of_the_sequences(model):
    whole = remflow.stack_stats(pooled(model)).remstats_stack
    parts = pd.concat([remflow.stack_stats(own).remstats_stack for own in apart(model)])
    for name in parts.columns.drop(["time_index", "time", "dyad"], errors="ignore"):
        assert list(whole[name]) == list(parts[name]), name
    assert list(whole.sequence.unique()) == list(EVENTS.room.unique())


def test_errors_clustered_by_sequence():
    events = classrooms(rooms=range(31), events=12)
    stats = remflow.remstats(remflow.remify(events, sequence="room"), EFFECTS)
    fit = fit_of(stats, cluster="sequence")
    scores = np.array(
        [
            remflow.loglik(remflow.remstats(own, EFFECTS), fit.coef).gradient
            for own in stats.history.sequences.values()
        ]
    )
    bread = np.linalg.inv(fit.hessian)
    np.testing.assert_allclose(fit.covariance, bread @ scores.T @ scores @ bread, rtol=1e-8)


@pytest.mark.filterwarnings("ignore:the fit is singular")
@pytest.mark.parametrize(
    "model", ["exact", "ordinal", "undirected", "decay", "clock", "typed", "algebra", "duration"]
)
def test_slopes_of_sequences_are_those_of_a_fit_on_all_rows(model):
    stats = pooled(model)
    slope = next(it for it in remflow.Likelihood(stats).names if not it.startswith("baseline"))
    random = f"~ ({int(model != 'ordinal')} + {slope} {'||' if model == 'exact' else '|'} sequence)"
    fast, plain = (fit_of(stats, random=random, evaluator=it) for it in ("auto", "dense"))
    assert fast.converged
    assert fast.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-6)
    np.testing.assert_allclose([fast.coef, fast.se], [plain.coef, plain.se], rtol=2e-3, atol=1e-4)
    np.testing.assert_allclose(fast.random_covariance, plain.random_covariance, atol=1e-3)


def test_a_random_intercept_finds_the_pace_of_each_sequence():
    events = classrooms(rooms=range(12), events=60, actors=[5])
    pace = np.random.default_rng(1).normal(size=12)
    events["time"] /= np.exp(pace)[events.room]
    stats = remflow.remstats(remflow.remify(events, sequence="room"), EFFECTS)
    modes = fit_of(stats, random="~ (1 | sequence)").random_effects["sequence::(Intercept)"]
    found = modes.set_axis(list(stats.history.sequences)).sort_index()
    assert np.abs(found - (pace - pace.mean())).max() < 0.45


@pytest.mark.parametrize("model", ["exact", "ordinal", "duration"])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_one_sequence_is_the_plain_history_for_every_estimator(estimator, model):
    events = EVENTS[EVENTS.room == 30]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", remflow.RemflowWarning)
        one, plain = (
            fit_of(statistics(model, events, sequence=column), **options_of(estimator))
            for column in ("room", None)
        )
        several = fit_of(pooled(model), **options_of(estimator))
    np.testing.assert_allclose(one.coef, plain.coef, atol=1e-6)
    assert np.isfinite(several.coef).all()
    assert remflow.diagnostic_table(remflow.diagnostics(several)).mean_relative_rank.max() < 0.6


def test_a_sample_of_every_row_and_an_estimated_half_life():
    history = pooled().history
    full, sampled = (
        fit_of(remflow.remstats(history, EFFECTS, **options))
        for options in ({}, {"sampling": True, "samp_num": 99})
    )
    np.testing.assert_allclose(sampled.coef, full.coef, atol=1e-8)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", remflow.RemflowWarning)
        best = fit_of(remflow.remstats(history, INERTIA, memory="decay", memory_value="estimate"))
    for length in (3, 30, 300):
        fixed = fit_of(remflow.remstats(history, INERTIA, memory="decay", memory_value=length))
        assert best.log_likelihood >= fixed.log_likelihood


def test_attributes_hold_for_all_sequences_or_for_the_one_that_they_name():
    history = pooled().history
    by_room = pd.concat([PEOPLE.assign(room=it, age=PEOPLE.age * it) for it in history.sequences])
    actors = history.actors.set_index("actor_id")
    for table, factors in ((PEOPLE, 1), (by_room, actors.sequence)):
        stats = remflow.remstats(history, "send('age')", attr_actors=table)
        rows = remflow.stack_stats(stats, add_actors=True).remstats_stack
        ages = actors.actor.map(PEOPLE.age) * factors
        assert list(rows.send_age) == list(ages[rows.actor1])


def test_one_sequence_is_scored_as_the_whole_fit_would():
    fit, rows = fit_of(pooled()), EVENTS.room == 4
    own = fit.for_sequence(4)
    later = own.simulate(8, seed=1)
    assert later.time.min() > EVENTS.time[rows].max()
    longer = statistics("exact", pd.concat([EVENTS[rows], later], join="inner"))
    rates = [np.exp(matrix @ fit.coef) for matrix in longer.stats[-8:]]
    shares = [
        it[row] / it.sum() for it, row in zip(rates, longer.observed_indices[-8:], strict=True)
    ]
    np.testing.assert_allclose(own.score(later).log_prob, np.log(shares), rtol=1e-10)
    assert pickle.loads(pickle.dumps(own)).predict().equals(own.predict())
    assert len(remflow.gof(own, nsim=19, seed=1).table) > 0
    with refused("room", "'30'"):
        own.score(later.assign(room=30))


@pytest.mark.filterwarnings("ignore:the fit is singular")
def test_what_needs_one_history_is_refused():
    stats = pooled()
    history, fit = stats.history, fit_of(stats)
    for call, words in [
        (fit.predict, ["for_sequence"]),
        (lambda: fit.for_sequence(5), ["sequence", "'4'"]),
        (lambda: fit_of(stats, random="~ (1 | actor1)").for_sequence(4).predict(), ["random"]),
        (lambda: history.risksets[0], ["history.sequences"]),
        (lambda: remflow.evaluate(history, EFFECTS), ["history.sequences"]),
        (lambda: remflow.remwindow(history, stats), ["history.sequences"]),
        (lambda: fit_of(apart("exact")[0], cluster="sequence"), ["sequence="]),
        (lambda: remflow.remify(EVENTS, sequence="rom"), ["rom"]),
        (lambda: remflow.remify(EVENTS, sequence="sender"), ["sender"]),
        (lambda: remflow.remify(EVENTS.replace({"room": {4: None}}), sequence="room"), ["row"]),
    ]:
        with refused(*words):
            call()


def test_a_sequence_too_short_to_score_is_named():
    events = pd.concat([EVENTS, EVENTS[:1].assign(room=77)])
    with warned("77", "first"):
        stats = statistics("exact", events, sequence="room")
    assert fit_of(stats).log_likelihood == pytest.approx(fit_of(pooled()).log_likelihood)


def test_the_command_line(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    EVENTS.to_csv("rooms.csv", index=False)
    flags = ["--sequence=room", "--effects=inertia", "--save=fit.json"]
    assert main(["fit", "rooms.csv", *flags]) == 0
    assert "3 sequences" in capsys.readouterr().out
    assert main(["predict", "fit.json", "--for-sequence", "4"]) == 0
    assert main(["report", "fit.json", "-o", "page.html"]) == 0
    assert main(["predict", "fit.json"]) == 2


def test_the_stored_fit_of_sequences_opens():
    fit = remflow.load(STORED / "v2_sequences.json")
    stored = json.loads((STORED / "v2_sequences.json").read_text())
    assert list(fit._stats.history.sequences) == [1, 2]
    assert stored["events"]["sequences"][0] == "room"
    assert remflow.loglik(fit._stats, fit.coef).value == pytest.approx(fit.log_likelihood)

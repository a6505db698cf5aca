"""`missing=`: each choice equals what a user would get by mending the tables by hand."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers.messages import refused
from helpers.simulated import classrooms, varied_events

import remflow

EVENTS = varied_events()
PEOPLE = pd.DataFrame(
    {
        "name": range(7),
        "age": [3, 1, np.nan, 1, 5, np.nan, 2],
        "team": ["a", "b", None, "a", "b", None, "a"],
    }
)
KNOWN = [0, 1, 3, 4, 6]


def fit(effects, people=PEOPLE, events=EVENTS, **options):
    return remflow.fit_rem(events, effects, attr_actors=people, **{"ordinal": False} | options)


def assert_same(found, expected):
    np.testing.assert_allclose([found.coef, found.se], [expected.coef, expected.se], rtol=1e-8)
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-11)


@pytest.mark.parametrize("people", [PEOPLE, PEOPLE.dropna()], ids=["empty cells", "no rows"])
def test_the_error_counts_the_actors_and_names_the_choices(people):
    with refused("age", "2 actors", "missing='mean'", "missing='absent'"):
        fit("~ send('age')", people)


def test_a_column_that_the_model_does_not_read_may_have_gaps():
    people = PEOPLE.assign(age=PEOPLE.age.fillna(4))
    assert_same(fit("~ send('age')", people, missing="absent"), fit("~ send('age')", people))


@pytest.mark.parametrize("people", [PEOPLE, PEOPLE.dropna()], ids=["empty cells", "no rows"])
@pytest.mark.parametrize(
    "effects",
    ["send('age') + difference('age')", "partnersSender('age')", "I(log(receive('age')))"],
)
def test_a_number_is_the_mean_of_the_others(effects, people):
    found = fit(effects, people, missing="mean")
    assert_same(found, fit(effects, PEOPLE.fillna({"age": 2.4})))
    assert "For 2 actors, 'age' is missing" in str(found)


def test_the_mean_is_that_of_its_time():
    people = pd.concat([PEOPLE.assign(time=0), PEOPLE[:1].assign(time=12, age=13)])
    later = pd.DataFrame({"name": [2, 5], "time": 12, "age": 4.4})
    by_hand = pd.concat([people.fillna({"age": 2.4}), later])
    assert_same(fit("send('age')", people, missing="mean"), fit("send('age')", by_hand))


def test_text_has_a_level_of_its_own_and_matches_nobody():
    effects = "send('team', categorical=TRUE) + mixing('team', reference='a')"
    for effect in effects.split(" + "):
        found = fit(effect, missing="mean")
        assert_same(found, fit(effect, PEOPLE.fillna({"team": "z"})))
        assert "(missing)" in found.names[-1]
    apart = PEOPLE.assign(team=[*"abxabya"])
    assert_same(fit("same('team')", missing="mean"), fit("same('team')", apart))


@pytest.mark.parametrize("ordinal", [False, True])
def test_an_absent_actor_is_not_at_risk_and_its_events_still_count(ordinal):
    found = fit("send('age') + indegreeReceiver", missing="absent", ordinal=ordinal, first=1)
    counts, value, last = np.zeros(7), 0.0, 0.0
    at_risk = np.outer(*[np.isin(range(7), KNOWN)] * 2) & ~np.eye(7, dtype=bool)
    *baseline, of_age, of_degree = found.coef
    for time, i, j in EVENTS.itertuples(index=False):
        eta = sum(baseline) + of_age * PEOPLE.age.to_numpy()[:, None] + of_degree * counts
        total = np.exp(eta[at_risk]).sum()
        value += (eta[i, j] - ordinal * np.log(total)) if at_risk[i, j] else 0
        value -= 0 if ordinal else total * (time - last)
        counts[j], last = counts[j] + 1, time
    assert found.log_likelihood == pytest.approx(value, rel=1e-10)
    scored = (EVENTS.sender.isin(KNOWN) & EVENTS.receiver.isin(KNOWN)).sum()
    assert found.glance().events[0] == scored
    assert "2 actors" in str(found)


@pytest.mark.parametrize("missing", ["mean", "absent"])
@pytest.mark.parametrize("model", ["tie", "actor", "coordination"])
def test_it_is_saved_diagnosed_and_forecast(model, missing):
    effects = {"tie_effects": "receive('age') + inertia(transform='log1p')"}
    if model == "actor":
        effects = {"sender_effects": "send('age')", "receiver_effects": effects["tie_effects"]}
    options = {"model": model, "directed": model != "coordination", "missing": missing}
    found = fit(None, **options, **effects, ordinal=model == "coordination")
    for other in (pickle.loads(pickle.dumps(found)), type(found).from_json(found.to_json())):
        assert str(other) == str(found)
        assert other.predict().equals(found.predict())
    assert len(remflow.diagnostic_table(remflow.diagnostics(found)))
    for table in (found.predict(top_k=100), found.simulate(200, seed=1)):
        seen = {int(it) for it in (*table.sender, *table.receiver)}
        assert seen == set(KNOWN if missing == "absent" else range(7))


@pytest.mark.filterwarnings("ignore:.*not in the history")
@pytest.mark.parametrize("missing", ["mean", "absent"])
def test_sequences_are_the_sum_of_their_histories(missing):
    def statistics(events, **options):
        history = remflow.remify(events, **options)
        return remflow.remstats(history, "send('age')", attr_actors=PEOPLE, missing=missing)

    events, beta = classrooms(), [-3, 0.1]
    parts = [remflow.loglik(statistics(own), beta).value for _, own in events.groupby("room")]
    whole = statistics(events, sequence="room")
    assert remflow.loglik(whole, beta).value == pytest.approx(sum(parts), rel=1e-11)


def test_the_two_steps_equal_the_one():
    history = remflow.remify(EVENTS)
    stats = remflow.remstats(history, "send('age')", attr_actors=PEOPLE, missing="absent")
    assert_same(remflow.remstimate(history, stats), fit("send('age')", missing="absent"))
    options = {"attr_actors": PEOPLE, "missing": "absent"}
    assert len(remflow.evaluate(history, "send('age')", folds=2, **options))


def test_what_cannot_serve_is_refused():
    with refused("missing", "mean", "absent"):
        fit("send('age')", missing="drop")
    with refused("no actor has a value"):
        fit("send('age')", PEOPLE.assign(age=np.nan), missing="mean")
    with refused("no actor has a value of 'age'"):
        fit("send('age')", PEOPLE.assign(age=np.nan), missing="absent")

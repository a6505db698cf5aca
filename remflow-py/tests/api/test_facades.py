"""`RelationalEventModel` and `MisinformationModel`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers.events import uniform_events
from helpers.messages import refused

import remflow

LOG = [
    (1, "c", "d", "post", "pro"),
    (2, "a", "b", "post", "anti"),
    (3, "b", "c", "post", "pro"),
    (5, "a", "b", "post", "pro"),
    (6, "b", "a", "post"),
    (9, "c", "b", "post", "anti"),
]


@pytest.fixture
def rumour():
    return remflow.MisinformationModel(["inertia"]).fit(LOG)


def test_the_fit_is_that_of_the_three_calls(events):
    model = remflow.RelationalEventModel().fit(list(events.itertuples(index=False, name=None)))
    fit = remflow.fit_rem(
        events, "reciprocity + outdegreeSender + indegreeReceiver + otp", ordinal=False
    )
    assert list(model.coef_) == list(fit.coef)
    assert model.summary()["effects"][1] == "sender_activity"
    again = pickle.loads(pickle.dumps(model))
    assert again.predict_next_events().equals(model.predict_next_events())


@pytest.mark.parametrize("options", [{}, {"riskset": "active"}, {"ordinal": True}])
@pytest.mark.parametrize("has_dates", [False, True])
def test_prediction_equals_the_statistics_of_one_more_event(options, has_dates):
    events = uniform_events(7, 90).assign(type=[0, 1, 1] * 30, weight=[0.5, 2] * 45)
    gap = events.time.diff().median()
    if has_dates:
        events["time"], gap = (
            pd.Timestamp(0) + pd.to_timedelta(events.time, "s"),
            pd.Timedelta("1s"),
        )
    effects = [
        remflow.inertia(memory="window", memory_value=9),
        "rrankReceive",
        "recencySendSender",
    ]
    model = remflow.RelationalEventModel(effects, **options).fit(events)
    longer = pd.concat([events, events[:1].assign(time=events.time.max() + gap)])
    history = remflow.remify(longer, extend_riskset_by_type=True, **options)
    rates = np.exp(remflow.remstats(history, model.stats_.formula).stats[-1] @ model.coef_)
    expected = history.risksets[0].assign(p=rates / rates.sum())
    both = model.predict_next_events(None).merge(expected)
    assert len(both) == history.D
    assert both.probability.is_monotonic_decreasing
    np.testing.assert_allclose(both.probability, both.p, rtol=1e-9)
    assert model.predict_next_events(3).equals(model.predict_next_events(None)[:3])


def test_what_the_facade_refuses(events):
    with refused("fit", kind=RuntimeError):
        remflow.RelationalEventModel().predict_next_events()
    with refused("recent_exposure"):
        remflow.RelationalEventModel(["recent_exposure"])
    with refused("two events"):
        remflow.RelationalEventModel().fit(events[:1])
    with refused("row 2"):
        remflow.RelationalEventModel().fit([(1, "a", "b"), (2, "b")])
    with refused("stance"):
        remflow.MisinformationModel().fit(events).echo_chamber_metrics()
    for effect in (remflow.event("x", np.sin(events.time)), remflow.userStat(np.sin(events.time))):
        with refused(effect.name):
            remflow.RelationalEventModel([effect]).fit(events).predict_next_events()


@pytest.mark.parametrize("ordinal", [False, True])
def test_stance_similarity_knows_only_earlier_stances(ordinal):
    model = remflow.MisinformationModel(["stance_similarity"], directed=False, ordinal=ordinal)
    log = [*LOG, (10, "a", "c", "post")]
    stats = model.fit(log).stats_
    pairs = (stats.history.risksets[0].sender + stats.history.risksets[0].receiver).to_numpy()
    alike = ["".join(pairs[x[:, -1] == 1]) for x in stats.stats]
    assert (stats.names[-1], alike) == ("same_stance", ["", "", "bc", "abacbc", "abacbc", "ab"])


def test_roles(rumour):
    assert rumour.actor_roles().to_dict("list") == {
        "actor": list("cabd"),
        "source_score": [2 / 3, 2 / 3, 2 / 5, 0],
        "amplifier_score": [2, 2, 2 / 3, 0],
        "intermediary_score": [4 / 3, 4 / 3, 12 / 5, 0],
    }


@pytest.mark.parametrize("directed", [True, False])
def test_sources(directed):
    model = remflow.MisinformationModel(["inertia"], directed=directed).fit(LOG)
    assert model.detect_sources().fillna(-1).to_dict("list") == {
        **{"actor": list("cabd"), "first_send_time": [1, 2, 3, -1]},
        **{"first_receive_time": [3, 6, 2, 1], "downstream_reach": [3, 3, 3, 0]},
        **{"source_score": [1, 0.75, 0.5, 0], "temporal_reach": [2, 2, 2, 0]},
    }
    assert len(model.detect_sources(2)) == 2


def test_reach_among_many_actors():
    events = uniform_events(150, 260).assign(time=np.arange(260) // 2 + 1)
    found = remflow.MisinformationModel(["sender_activity"]).fit(events).detect_sources()
    for actor, reach, temporal in found[["actor", "downstream_reach", "temporal_reach"]].to_numpy():
        arrival, reached, count = {actor: 0}, {actor}, 0
        for time, sender, receiver in events.to_numpy():
            if arrival.get(sender, time) < time:
                arrival.setdefault(receiver, time)
        while count < (count := len(reached)):
            reached.update(events.receiver[events.sender.isin(reached)])
        assert (reach, temporal) == (len(reached) - 1, len(arrival) - 1)


def test_echo_chambers(rumour):
    final, current = (rumour.echo_chamber_metrics(stance) for stance in ("final", "current"))
    assert list(final["trajectory"].echo_chamber_score) == [0, 1, 0, 1 / 3, 1 / 2, 1 / 5]
    assert (final["within_stance_share"], final["comparable_events"]) == (3 / 5, 5)
    assert list(current["trajectory"].within_stance_events) == [0, 0, 1, 2, 3, 3]
    assert current["echo_chamber_score"] == 1 / 2


def test_interventions(rumour):
    before = rumour.predict_next_events(None)
    kept = before.query("sender != 'b' and receiver != 'b'").reset_index(drop=True)
    result = rumour.simulate_intervention(blocked_actors=["b"])
    assert result["probability_mass_removed"] == pytest.approx(1 - kept.probability.sum())
    kept["probability"] /= kept.probability.sum()
    pd.testing.assert_frame_equal(result["next_events"], kept)
    assert rumour.simulate_intervention(blocked_actors="a")["blocked_actors"] == ["a"]
    assert rumour.simulate_intervention(blocked_actors=set("abc"))["next_events"].empty
    assert rumour.simulate_intervention(blocked_actors=[])["probability_mass_removed"] == 0
    with refused("nobody"):
        rumour.simulate_intervention(blocked_actors=["nobody"])


def test_ids_in_a_file_stay_text(tmp_path):
    (path := tmp_path / "log.csv").write_text("time,from,to\n1,1e5,2\n2,2,1e5\n4,1e5,x\n5,2,x\n")
    model = remflow.RelationalEventModel([]).fit(path)
    assert list(model.history_.actors.actor) == ["1e5", "2", "x"]

"""JSON and pickles, and the files of each format version in `stored/`."""

import copy
import datetime
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.events import table_of, uniform_events
from helpers.messages import refused, warned

import remflow
from remflow.history._storable import Storable

STORED = Path(__file__).parents[1] / "stored"
ROUTES = {
    "json": lambda it: type(it).from_json(it.to_json()),
    "pickle": lambda it: pickle.loads(pickle.dumps(it)),
    "copy": copy.deepcopy,
}
MODELS = {
    "tie": ({}, {"tie_effects": "inertia(scaling='std') * send('age') + event('mood')"}),
    "manual": (
        {"riskset": "manual", "ordinal": True, "directed": False, "extend_riskset_by_type": True},
        {"tie_effects": "inertia + FEtype", "memory": "decay", "memory_value": 1 / 3},
    ),
    "sample": ({}, {"tie_effects": "inertia", "sampling": True, "samp_num": 5}),
    "actor": (
        {"model": "actor"},
        {"sender_effects": "send('age')", "receiver_effects": "same('team')"},
    ),
    "receivers": ({"model": "actor"}, {"receiver_effects": "inertia", "first": 9, "last": 60}),
    "duration": (
        {"duration": True},
        {"start_effects": "inertia", "end_effects": "~ 1", "psi_start": 0.1},
    ),
}


def long_form(stats):
    stack = remflow.stack_stats(stats).to_dict()
    return pd.concat([table for table in stack.values() if isinstance(table, pd.DataFrame)], axis=1)


@pytest.fixture(params=MODELS)
def model(request, events, people):
    prepare, follow = MODELS[request.param]
    events = events.assign(time=events.time / 3, type=events.index % 2, mood=np.sin(events.index))
    events["end"] = (events.time + 0.7).where(events.index < 78)
    if "riskset" in prepare:
        prepare = {**prepare, "manual_riskset": events[["sender", "receiver"]]}
    history = remflow.remify(events, event_attributes="mood", **prepare)
    return remflow.remstats(history, attr_actors=people, **follow)


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_a_round_trip_keeps_everything(model, route):
    fit = remflow.remstimate(model.history, model, WAIC=True, nsimWAIC=5)
    history, stats, again = map(route, (model.history, model, fit))
    assert list(map(type, (history, stats, again))) == list(map(type, (model.history, model, fit)))
    pd.testing.assert_frame_equal(history.events, model.history.events, check_exact=True)
    pd.testing.assert_frame_equal(long_form(stats), long_form(model), check_exact=True)
    assert (history.summary(), stats.summary()) == (model.history.summary(), model.summary())
    assert list(remflow.remstimate(history, stats).coef) == list(fit.coef) == list(again.coef)
    assert (str(again), again.metadata) == (str(fit), fit.metadata)
    assert str(remflow.diagnostics(again, history, stats)) == str(remflow.diagnostics(fit))


def test_diagnostics_and_parts_pickle(model):
    fit = remflow.remstimate(model.history, model)
    found = remflow.diagnostics(fit)
    assert str(ROUTES["pickle"](found)) == str(found)
    part = getattr(fit, "receiver_model", fit)
    assert [str(route(part)) for route in ROUTES.values()] == [str(part)] * 3
    assert {type(route(part)) for route in ROUTES.values()} == {type(part)}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_picked_and_own_statistics(events, route):
    history = remflow.remify(events, ordinal=True)
    x = [np.column_stack([np.ones(size), np.arange(size) / 7]) for size in (3, 4)]
    own = remflow.RemStats(history, x, ["baseline", "x"], None, [1, 0], [3, 5], [[2, 1], [0]])
    parts = [remflow.remstats(history, it) for it in ("otp + inertia", "reciprocity")]
    picked = remflow.select_stats(remflow.bind_remstats(*parts), ["reciprocity", "otp"])
    for stats in (own, picked):
        again = route(stats)
        assert type(again) is remflow.RemStats
        for key in (
            "names",
            "formula",
            "observed_indices",
            "event_indices",
            "observed_index_groups",
        ):
            assert again[key] == stats[key]
        assert all(map(np.array_equal, again.stats, stats.stats))


def test_labels_and_attributes_keep_their_types():
    events = table_of("AB BC CA", type=7).assign(
        sender=[10**30, 'a "b"\n', 1.5],
        receiver=[-2, 10**30, "007"],
        when=pd.to_datetime(["2024-01-01 00:00:00.000000001", None, "1999-01-01 00:00:00.0"]),
        size=[np.inf, np.nan, 0.1],
        note=["=1", None, 3],
        seen=[True, False, True],
    )
    history = remflow.remify(events, event_attributes=["when", "size", "note", "seen"])
    again = ROUTES["json"](history)
    pd.testing.assert_frame_equal(again.events, history.events, check_exact=True)
    assert list(map(type, again.actors.actor)) == list(map(type, history.actors.actor))


def test_other_labels_survive_only_in_a_pickle():
    days = [datetime.date(2024, 1, day) for day in (1, 2)]
    history = remflow.remify({"time": [1, 2], "sender": days, "receiver": days[::-1]})
    assert list(ROUTES["pickle"](history).actors.actor) == days
    with warned("text"):
        assert list(ROUTES["json"](history).actors.actor) == list(map(str, days))


def test_the_size_does_not_grow_with_the_risk_set():
    stats = remflow.remstats(remflow.remify(uniform_events(1000, 2000)), "inertia")
    assert len(stats.to_json()) < 40 * 2000


def test_files(stats, tmp_path):
    path = tmp_path / "stats.json"
    assert stats.to_json(path) == path.read_text("utf-8")
    path.write_text(
        json.dumps(json.loads(path.read_text("utf-8")), indent=1), "utf-8-sig", newline="\r\n"
    )
    assert remflow.RemStats.from_json(str(path)).names == stats.names
    with refused("TomStats"):
        remflow.EventHistory.from_json(path)
    with refused("missing.json", kind=FileNotFoundError):
        remflow.RemStats.from_json(tmp_path / "missing.json")
    with refused("written"):
        stats.to_json(tmp_path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("version", [0, 4])
def test_unknown_versions(history, version):
    with refused("schema_version"):
        remflow.EventHistory.from_json(
            json.dumps(json.loads(history.to_json()) | {"schema_version": version})
        )


def places(value):
    items = value.items() if isinstance(value, dict) else list(enumerate(value))[:1]
    for key, item in items:
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize(
    "name", ["v1_tie", "v1_actor", "v1_duration", "v2_fit", "v2_sample", "v2_duration"]
)
@pytest.mark.filterwarnings("ignore::remflow.RemflowWarning")
def test_damage_anywhere_is_a_clear_error_or_harmless(name):
    document = json.loads((STORED / f"{name}.json").read_text())
    for at, (owner, key) in enumerate(list(places(document))):
        kept, owner[key] = owner[key], [None, 10**6, "x", [], -1][at % 5]
        try:
            found = Storable.from_json(json.dumps(document))
        except remflow.RemflowError as error:
            message = str(error)
            assert 0 < len(message) < 1000, key
        else:
            assert owner is not document or key not in ("schema", "schema_version", "events"), key
            assert str(Storable.from_json(found.to_json())) == str(found), key
        owner[key] = kept


# REMFlow's own estimates on these files.
ESTIMATES = {
    "tie": (remflow.TomStats, [-1.650466, -0.498816]),
    "actor": (remflow.AomStats, [-0.85588, -0.297232, -0.216103]),
    "duration": (remflow.RemStatsDuration, [-1.545384, -0.192433, -1.098612]),
}


@pytest.mark.parametrize("version", [1, 2])
def test_stored_histories(version):
    history = remflow.EventHistory.from_json(STORED / f"v{version}_history.json")
    assert (list(history.actors.actor), history.event_types) == ([30, 1, 2], ["x", "y"])
    assert list(history.events.event_weight) == [1, 2, 1, 0.5, 1, 1, 3, 1]
    np.testing.assert_array_equal(history.events.mood, [1, np.nan, 3, 4, 5, 6, 7, 8])


@pytest.mark.parametrize("name", ESTIMATES)
def test_stored_statistics(name):
    kind, estimates = ESTIMATES[name]
    old, new = (kind.from_json(STORED / f"v{version}_{name}.json") for version in (1, 2))
    ranks = []
    for stats in (old, new, ROUTES["json"](old)):
        fit = remflow.remstimate(new.history, stats)
        np.testing.assert_allclose(fit.coef, estimates, atol=2e-6)
        ranks.append(remflow.diagnostic_table(remflow.diagnostics(fit)))
    assert ranks[0].equals(ranks[1])


@pytest.mark.parametrize("name", ["tie", "duration"])
def test_stored_fits_in_continuous_time(name):
    fit = remflow.load(STORED / f"v3_{name}.json")
    pickled, value = pickle.loads((STORED / "v3_fits.pickle").read_bytes())[name]
    assert str(fit) == str(pickled)
    assert fit.log_likelihood == value
    for stats in (it._stats for it in (fit, pickled)):
        assert (stats.history.convention, stats.history.resolution) == ("continuous", 0.25)
        assert remflow.loglik(stats, fit.coef).value == pytest.approx(value, rel=1e-8)


@pytest.mark.skipif(pd.__version__ < "3", reason="the file holds a table that pandas 3 pickled")
def test_a_stored_facade_keeps_its_convention():
    model = pickle.loads((STORED / "v2_facade.pickle").read_bytes())
    stored = model.coef_
    np.testing.assert_allclose(model.fit(model.events_).coef_, stored, rtol=1e-8)
    assert model.history_.convention == "remstats"


def test_stored_fits_samples_and_pickles():
    fit = remflow.ActorRemEstimate.from_json(STORED / "v2_fit.json")
    np.testing.assert_allclose(fit.coef, ESTIMATES["actor"][1], atol=2e-6)
    sample = remflow.TomStatsSampled.from_json(STORED / "v2_sample.json")
    np.testing.assert_allclose(
        remflow.remstimate(sample.history, sample).coef, ESTIMATES["tie"][1], atol=2e-6
    )
    for name, found in pickle.loads((STORED / "v2_diagnostics.pickle").read_bytes()).items():
        np.testing.assert_allclose(found.fit.coef, ESTIMATES[name][1], atol=2e-6)
        assert remflow.diagnostic_table(found).equals(
            remflow.diagnostic_table(remflow.diagnostics(found.fit))
        )


def test_a_stored_fit_with_a_smooth_and_fixed_effects():
    fit = remflow.load(STORED / "v3_smooth.json")
    assert list(fit.fixed_effects["sender.office"].index) == ["a", "b"]
    assert fit.fixed_effects["receiver"][4] == -np.inf
    shares = remflow.diagnostics(fit).observed_probabilities
    assert np.log(shares).sum() == pytest.approx(fit.log_likelihood)
    assert list(fit.smooths.term) == ["s(reciprocity)"]

"""What a saved fit holds, and what saving does to the files that are there."""

import os
import pickle

import numpy as np
import pytest
from helpers.messages import refused

import remflow
from remflow._cli import main

SECRET = "confidential"


def holds_a_secret(found):
    text = found.to_json() if hasattr(found, "to_json") else ""
    return SECRET in text or SECRET.encode() in pickle.dumps(found)


@pytest.fixture
def tables(events, people):
    dyads = {"sender": [0, 1, 2], "receiver": [1, 2, 3], "near": [1, 2, 1], "note": [SECRET] * 3}
    clock = {"time": [0, 30], "late": [0, 1], "note": [SECRET] * 2}
    return {"attr_actors": people.assign(note=SECRET), "attr_dyads": dyads, "attr_clock": clock}


@pytest.fixture
def log(events):
    return events.assign(note=SECRET, mood=np.sin(events.index), end=events.time + 0.1)


@pytest.mark.parametrize(
    "model",
    [
        {"tie_effects": "send('Age') + dyad('near') + clock('late') + event('mood')"},
        {"tie_effects": "inertia"},
        {"tie_effects": "same('team')", "sampling": True, "seed": 1},
        {"model": "actor", "sender_effects": "send('age')", "receiver_effects": "dyad('near')"},
        {"duration": True, "start_effects": "send('age')", "end_effects": "~ 1"},
    ],
)
def test_unused_columns_are_left_out(log, tables, model):
    found = remflow.fit_rem(
        log, ordinal=False, event_attributes=["note", "mood"], **model, **tables
    )
    assert not holds_a_secret(found)
    assert not holds_a_secret(remflow.diagnostics(found))
    for again in (type(found).from_json(found.to_json()), pickle.loads(pickle.dumps(found))):
        assert str(remflow.diagnostics(again)) == str(remflow.diagnostics(found))


def test_tables_inside_a_formula_and_other_kinds_of_fit(log, tables):
    history = remflow.remify(log, event_attributes="note")
    effects = remflow.send("age", tables["attr_actors"]) * remflow.event("mood", event_attr=log)
    stats = remflow.remstats(history, effects)
    assert not holds_a_secret(remflow.remstimate(history, stats))
    assert not holds_a_secret(
        remflow.remwindow(history, remflow.select_stats(stats, ["baseline"]), n_windows=1)
    )
    assert not holds_a_secret(remflow.RelationalEventModel(["reciprocity"]).fit(log))
    assert holds_a_secret(history)


def test_columns_that_were_not_selected_are_left_out(history, people):
    people["illness"] = [SECRET, "no", SECRET, "no", "no"]
    effects = "same('illness'):inertia + send('age'):psABBA + receive('illness', categorical=True)"
    stats = remflow.remstats(history, effects, attr_actors=people)
    kept = ["send_age:psABBA", "baseline", "inertia"]
    found = remflow.remstimate(history, remflow.select_stats(stats, kept))
    assert not holds_a_secret(found)
    again = remflow.RemEstimate.from_json(found.to_json())
    assert again.names == kept
    assert again.predict().equals(found.predict())


def test_the_column_of_the_sequences_stays(events, people):
    events["room"] = events.index // 40
    table = people.loc[[*range(5)] * 2].assign(room=[0] * 5 + [1] * 5, age=range(10), note=SECRET)
    found = remflow.fit_rem(events, "send('age')", sequence="room", attr_actors=table)
    again = remflow.RemEstimate.from_json(found.to_json())
    assert not holds_a_secret(found)
    assert again.for_sequence(1).predict().equals(found.for_sequence(1).predict())


@pytest.mark.parametrize("ordinal", [False, True])
def test_a_sample_of_sequences_with_newcomers_loads(events, ordinal):
    options = {"sampling": True, "seed": 1, "sequence": "room", "presence": "first_event"}
    found = remflow.fit_rem(
        events.assign(room=events.index // 40), "inertia", ordinal=ordinal, **options
    )
    again = remflow.RemEstimate.from_json(found.to_json())
    assert str(again) == str(found)
    assert str(remflow.diagnostics(again)) == str(remflow.diagnostics(found))


def test_a_fit_that_was_saved_with_equal_names_loads(events):
    found = remflow.fit_rem(events, "inertia() + inertia(scaling='std')")
    again = remflow.RemEstimate.from_json(found.to_json().replace("inertia#2", "inertia"))
    assert str(again) == str(found)


needs_unix = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")


@needs_unix
def test_saving_keeps_the_mode_and_follows_a_link(fit, tmp_path):
    (tmp_path / "private").mkdir()
    target, link = tmp_path / "private" / "fit.json", tmp_path / "link.json"
    target.touch(0o600)
    link.symlink_to(target)
    fit.save(link)
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == (fit.to_json(), 0o600)
    assert list(target.parent.iterdir()) == [target]


def test_a_failed_write_leaves_the_old_file(fit, tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "fit.json").write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with refused("No space"):
        fit.save(path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


@pytest.mark.parametrize("link", [None, pytest.param(os.symlink, marks=needs_unix), os.link])
@pytest.mark.parametrize(
    ("command", "source"),
    [
        ("fit events.csv --effects inertia --save", "events.csv"),
        ("fit events.csv --effects inertia --attr-actors people.csv --save", "people.csv"),
        ("report events.csv --effects inertia --actors people.csv -o", "people.csv"),
        ("report fit.json -o", "fit.json"),
    ],
)
def test_no_command_overwrites_its_input(
    events, people, fit, tmp_path, monkeypatch, capsys, command, source, link
):
    monkeypatch.chdir(tmp_path)
    events.to_csv("events.csv", index=False)
    people.to_csv("people.csv", index=False)
    fit.save("fit.json")
    before = (tmp_path / source).read_bytes()
    if link:
        link(source, "other")
    assert main([*command.split(), "other" if link else str(tmp_path / source)]) == 2
    assert "overwrite" in capsys.readouterr().err
    assert (tmp_path / source).read_bytes() == before


def test_a_report_holds_no_unused_column(log, people, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log.to_csv("events.csv", index=False)
    people.assign(note=SECRET).to_csv("people.csv", index=False)
    flags = "--effects send('age') --attr-actors people.csv --event-attributes note -o report.html"
    assert main(["report", "events.csv", *flags.split()]) == 0
    assert SECRET not in (tmp_path / "report.html").read_text("utf-8")

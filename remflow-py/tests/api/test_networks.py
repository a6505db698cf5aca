"""Networks, the algebra and closed dyads as users meet them: tables, files, flags and errors."""

import json

import numpy as np
import pandas as pd
import pytest
from brute_force.network_twins import OF_ACTIVE_EVENTS
from helpers.events import uniform_events
from helpers.messages import refused, warned
from helpers.simulated import classrooms, varied_events

import remflow
from remflow._cli import main

EVENTS = varied_events()
VISITS = varied_events(seed=1)[:60]
PEOPLE = pd.DataFrame({"name": range(7), "age": [3, 1, 4, 1, 5, 9, 2], "team": [*"abababa"]})
ONCE = uniform_events(20, 200).drop_duplicates(["sender", "receiver"])
MODEL = "~ inertia(network='visits') + reciprocity(transform='log1p')"


def statistics(effects, events=EVENTS, networks=None, **options):
    networks = {"visits": VISITS} if networks is None else networks
    history = remflow.remify(events, **options)
    return remflow.remstats(history, effects, networks=networks, attr_actors=PEOPLE)


def fit(effects=MODEL, events=EVENTS, visits=VISITS, **options):
    options = {"ordinal": False, "networks": {"visits": visits}} | options
    return remflow.fit_rem(events, effects, **options)


def test_builders_and_text_give_the_same_columns():
    built = (
        remflow.otp(network=["visits", None], combine="product")
        + remflow.I("inertia / (1 + outdegreeSender)", name="share")
        + remflow.bins(remflow.inertia(network="visits"), breaks=[0, 1, np.inf])
        + remflow.mixing("team")
        + remflow.offset("log(send('age'))")
    )
    text = (
        "otp(network=c('visits', NULL), combine='product') + I(inertia / (1 + outdegreeSender), "
        "name='share') + bins(inertia(network='visits'), c(0, 1, Inf)) + mixing('team') + "
        "offset(log(send('age')))"
    )
    first, second = statistics(built), statistics(text)
    assert first.names == second.names
    np.testing.assert_array_equal(first.to_numpy(), second.to_numpy())


@pytest.mark.parametrize(
    ("effects", "words"),
    [
        ("inertia(network='visit')", ["visit", "did you mean", "visits"]),
        ("inertia(network=c('visits', NULL))", ["network", "one value"]),
        ("psABBA(network='visits')", ["psABBA", "network"]),
        ("send('age', network='visits')", ["send", "network"]),
        ("since(inertia)", ["inside I"]),
        ("I(since(otp))", ["since", "degree"]),
        ("sinceStart()", ["sinceStart", "duration"]),
        ("I(inertai / 2)", ["inertai", "inertia"]),
        ("I(sin(inertia))", ["sin"]),
        ("log1p(inertia)", ["log1p", "inside I()"]),
        ("inertia / outdegreeSender", ["position 9", "inside I()"]),
        ("I(inertia +)", ["position"]),
        ("I(log(inertia))", ["log"]),
        ("I(sqrt(inertia - 1))", ["sqrt"]),
        ("I(mixing('team'))", ["mixing", "3 columns"]),
        ("bins(inertia, c(2, 1))", ["breaks", "rise"]),
        ("bins(inertia)", ["breaks"]),
        ("mixing('team', reference='c')", ["reference", "'c'"]),
        ("otp(combine='sum')", ["combine", "product"]),
        ("partnersSender('team')", ["team", "numbers"]),
    ],
)
def test_a_wrong_term_is_explained(effects, words):
    with refused(*words, kind=remflow.RemflowError):
        statistics(effects).to_numpy()


@pytest.mark.parametrize(
    ("network", "words"),
    [
        (VISITS.assign(sender=VISITS.sender + 100), ["visits", "actor"]),
        (VISITS.drop(columns="receiver"), ["visits", "receiver"]),
        (VISITS.assign(weight=np.nan), ["visits", "weight", "missing"]),
        (VISITS.assign(weight=1, value=1), ["weight", "value"]),
        (VISITS.assign(time=pd.Timestamp("2024-01-01")), ["visits", "date"]),
        (remflow.network(VISITS, event_type="call"), ["visits", "type"]),
        (remflow.network(weight="rating"), ["rating", "event_attributes"]),
        (remflow.network(VISITS.assign(value=1), memory="decay", memory_value=2), ["memory"]),
    ],
)
def test_a_network_that_cannot_serve_is_explained(network, words):
    with refused(*words, kind=remflow.RemflowError):
        statistics(MODEL, networks={"visits": network})


def test_a_table_of_set_values_is_a_statistic_of_ones_own():
    counts = EVENTS.assign(value=EVENTS.groupby(["sender", "receiver"]).cumcount() + 1)
    found = fit("inertia(network='visits', transform='log1p')", visits=counts)
    np.testing.assert_allclose(found.coef, fit("inertia(transform='log1p')").coef, rtol=1e-9)


def test_a_file_and_dates_give_the_result_of_the_table(tmp_path):
    def dated(table):
        return table.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.time, "h"))

    renamed = dated(VISITS).rename(columns={"sender": "From", "receiver": "To", "time": "Date"})
    renamed.to_csv(path := tmp_path / "visits.csv.gz", index=False)
    found = fit(events=dated(EVENTS), visits=path, time_units="hours")
    plain = fit(origin=0, first=2)
    np.testing.assert_allclose(found.coef, plain.coef, rtol=1e-6)


def test_a_saved_fit_holds_only_what_it_read():
    secret = VISITS.assign(note="confidential", weight=1)
    networks = {"visits": secret, "unread": VISITS.assign(weight=123456.5)}
    saved = fit(networks=networks).to_json()
    assert not any(it in saved for it in ("confidential", "unread"))
    assert len(saved) == len(fit(visits=secret).to_json())


def test_a_forecast_says_that_it_takes_later_rows_as_known():
    early = fit(events=EVENTS[EVENTS.time < VISITS.time.median()])
    with warned("later rows", "visits", "known"):
        early.simulate(50, seed=1)


def test_a_sequence_reads_its_own_rows_of_a_network():
    events = classrooms()
    back = events.assign(sender=events.receiver, receiver=events.sender)
    found = fit("inertia(network='visits')", events, back, sequence="room")
    np.testing.assert_allclose(found.coef, fit("reciprocity", events, sequence="room").coef)


def test_two_mode_products_and_partners():
    events = EVENTS.assign(receiver=EVENTS.receiver % 4)
    effects = "fourCycle(combine='product') + partnersSender('size')"
    sizes = pd.DataFrame({"name": [*"wxyz"], "size": [1, 2, 4, 8]})
    history = remflow.remify(
        events.assign(receiver=sizes.name[events.receiver].values), two_mode=True
    )
    found = remflow.remstats(history, effects, attr_actors=sizes).stats[-1]
    a = pd.crosstab(events.sender[:-1], events.receiver[:-1]).to_numpy()
    cycles = np.einsum("ik,hk,hj,ih,jk->ij", a, a, a, 1 - np.eye(7), 1 - np.eye(4))
    means = (a > 0) @ sizes["size"].to_numpy() / (a > 0).sum(axis=1)
    np.testing.assert_allclose(found[:, 1:], np.c_[cycles.ravel(), means.repeat(4)])


@pytest.mark.parametrize("term", OF_ACTIVE_EVENTS)
def test_the_age_of_an_active_event(term):
    calls = ONCE.assign(end=ONCE.time + np.random.default_rng(0).exponential(2, len(ONCE)))
    # Some start again just as they end.
    calls = pd.concat([calls, calls[:30].eval("time = end\nend = end + 1")]).sort_values("time")
    history = remflow.remify(calls, duration=True, dur_directed_end=True)
    stats = remflow.remstats(history, end_effects=term, first=1)
    lengths = (calls.end - calls.time).to_numpy()
    beta = np.array([-1, 0.2, -0.3])[: len(stats.names)]

    def eta(age):
        return beta[0] + sum(
            b * x for b, x in zip(beta[1:], OF_ACTIVE_EVENTS[term](age), strict=True)
        )

    ages = (np.arange(20_000)[:, None] + 0.5) / 20_000 * lengths
    expected = eta(lengths).sum() - np.exp(eta(ages)).mean(axis=0) @ lengths
    assert remflow.loglik(stats, beta).value == pytest.approx(expected, rel=1e-5)


def test_overlapping_events_have_no_one_age():
    calls = {"time": [1, 2, 3], "end": [4, 5, 3], "sender": [1, 2, 1], "receiver": [2, 3, 2]}
    with refused("sinceStart", "row 3", "merge"):
        remflow.remstats(remflow.remify(calls, duration=True), end_effects="sinceStart()")


def test_a_second_event_of_a_dyad_is_named():
    twice = pd.concat([ONCE, ONCE[3:4].assign(time=1000)], ignore_index=True)
    with refused("repeats=False", f"row {len(twice)}"):
        remflow.remify(twice, repeats=False)


def test_an_event_outside_its_dyads_stays_is_named():
    stays = ONCE[["sender", "receiver"]].assign(enter=0.0, exit=ONCE.time.iloc[-2])
    with refused("manual_riskset", f"row {len(ONCE)}"):
        remflow.remify(ONCE, riskset="manual", manual_riskset=stays)


def test_a_guided_sample_of_dyads_that_leave_finds_the_exact_estimate():
    effects, options = "outdegreeSender + otp(transform='log1p')", {"repeats": False}
    exact = fit(effects, ONCE, **options)
    sampled = fit(effects, ONCE, sampling=True, samp_num=40, seed=1, **options)
    assert np.abs((sampled.coef - exact.coef) / exact.se).max() < 1


def test_starts_that_happen_once_have_the_likelihood_of_instant_events():
    history = remflow.remify(ONCE.eval("end = time + 3"), duration=True, repeats=False)
    effects = "inertia(network='visits') + offset(0.1 * indegreeReceiver(network='visits'))"
    options = {"networks": {"visits": VISITS}, "first": 1}
    starts = remflow.remstats(history, start_effects=effects, **options)
    instants = remflow.remify(ONCE, repeats=False, end=ONCE.time.max() + 3)
    found, expected = (
        remflow.loglik(it, [-5, 0.1]).value
        for it in (starts, remflow.remstats(instants, effects, **options))
    )
    assert found == pytest.approx(expected, rel=1e-10)


def test_held_out_scores_and_the_fit_of_simulations():
    options = {"networks": {"visits": EVENTS}}
    history = remflow.remify(EVENTS)
    own = remflow.evaluate(history, "inertia", folds=2, **options)
    with warned("later rows"):
        copy = remflow.evaluate(history, "inertia(network='visits')", folds=2, **options)
    pd.testing.assert_frame_equal(copy, own, rtol=1e-8)
    once = fit("otp(transform='log1p')", ONCE, repeats=False)
    assert len(remflow.gof(once, nsim=19, seed=1).table)


@pytest.mark.parametrize(
    ("flags", "effects", "events", "options"),
    [
        (["--network", "visits", "visits.csv"], MODEL, EVENTS, {}),
        (
            ["--network", "visits", "visits.csv", "directed=false", "with_events=true"],
            MODEL,
            EVENTS,
            {"visits": remflow.network(VISITS, directed=False, with_events=True)},
        ),
        (
            ["--network", "visits", "memory=window", "memory_value=4"],
            MODEL,
            EVENTS,
            {"visits": remflow.network(memory="window", memory_value=4)},
        ),
        (["--no-repeats"], "otp", ONCE, {"repeats": False}),
        (
            ["--missing", "absent", "--attr-actors", "people.csv"],
            "send('age')",
            EVENTS,
            {"missing": "absent", "attr_actors": PEOPLE[1:]},
        ),
        (
            ["--model", "coordination", "--undirected"],
            "inertia",
            EVENTS,
            {"model": "coordination", "directed": False, "ordinal": True},
        ),
    ],
)
def test_the_command_line(flags, effects, events, options, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, table in {"events": events, "visits": VISITS, "people": PEOPLE[1:]}.items():
        table.to_csv(f"{name}.csv", index=False)
    assert main(["fit", "events.csv", "--effects", effects, "--format", "json", *flags]) == 0
    found = [row["estimate"] for row in json.loads(capsys.readouterr().out)["coefficients"]]
    np.testing.assert_allclose(found, fit(effects, events, **options).coef, rtol=1e-9)

"""Models of sets with the estimators, the tables, saving and the command line."""

import io
import pickle
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers.messages import refused
from numpy.testing import assert_allclose, assert_array_equal

import remflow
from remflow._cli import main

ROOT = Path(__file__).parents[3]
MAILBOX, PEOPLE = ROOT / "examples" / "mailbox.csv", ROOT / "examples" / "writers.csv"
ADDITIVE = "~ inertia(transform='log1p') + same('team')"
JOINT = (
    f"{ADDITIVE} + unorderedRepetition(transform='log1p') + subsetRepetition(2, transform='log1p')"
)
WAYS = {
    "polynomial": (ADDITIVE, {}),
    "listed": (JOINT, {}),
    "sampled": (JOINT, {"sampling": True, "samp_num": 40}),
}
PEOPLE_OF_TEN = pd.DataFrame({"name": range(1, 11), "team": list("abcabcabca")})
TRUTH = [0.4, 0.8, 0.7, 0.4]


@pytest.fixture(scope="module")
def mails():
    options = {"actors": 10, "attr_actors": PEOPLE_OF_TEN, "sizes": [1, 2, 2, 3], "seed": 1}
    return remflow.simulate(JOINT, TRUTH, n_events=400, **options)


@pytest.fixture(scope="module")
def mailbox(mails):
    return remflow.remify(mails, model="hyper")


def statistics(history, way, **more):
    effects, options = WAYS[way]
    return remflow.remstats(history, effects, attr_actors=PEOPLE_OF_TEN, **options, **more)


def test_the_shipped_mailbox_gives_back_its_coefficients():
    truth = runpy.run_path(str(ROOT / "tools" / "simulate_example.py"))
    fit = remflow.fit_rem(MAILBOX, JOINT, receiver_sep=";", attr_actors=PEOPLE)
    wanted = [truth[f"MAIL_{it}"] for it in ("INERTIA", "TEAM", "GROUP", "PAIRS")]
    assert np.all(np.abs(fit.coef - wanted) < 3 * fit.se)
    assert min(fit._stats.sums["listed"], fit._stats.sums["sampled"]) > 100
    assert f"sampled for {fit._stats.sums['sampled']} events" in str(fit)


def test_a_sample_estimates_the_listed_fit(mailbox):
    listed, sampled = (
        remflow.remstimate(mailbox, statistics(mailbox, it)) for it in ("listed", "sampled")
    )
    assert np.all(np.abs(listed.coef - TRUTH) < 3 * listed.se)
    assert np.all(np.abs(sampled.coef - listed.coef) < 3.5 * sampled.sampling_se)
    assert np.all(sampled.sampling_se < 0.4 * sampled.se)


def test_a_poor_guide_draws_more_sets_and_still_estimates_the_total():
    """The guide knows nothing of teams, and a set of one team has 400 times the rate."""
    people = pd.DataFrame({"name": range(1, 17), "team": list("abcd") * 4})
    effects, options = "~ spread('team')", {"attr_actors": people}
    meetings = remflow.simulate(
        effects, [-6], actors=16, sizes=4, directed=False, n_events=300, seed=1, **options
    )
    history = remflow.remify(meetings, model="hyper", directed=False)
    listed = remflow.remstats(history, effects, **options).rows(0)
    stats = remflow.remstats(history, effects, sampling=True, samp_num=30, **options)
    samples = [stats.rows(event) for event in range(299)]
    assert np.mean([len(it) for it in samples]) < 31
    # Which set is observed has no bearing on the others, so their weights add up to the rest.
    totals = [
        (rows.weight * np.exp(-6 * rows.spread_team))[rows.members.map(set) != set(own)].sum()
        + np.exp(-6 * value)
        for rows, own, value in zip(
            samples, meetings.members[1:], stats.observed.spread_team, strict=True
        )
    ]
    ratios = np.array(totals) / np.exp(-6 * listed.spread_team).sum()
    assert ratios.mean() == pytest.approx(1, abs=0.04)
    assert ratios.std() < 0.25


def test_the_guide_finds_a_group_that_only_others_have_written_to():
    times = np.arange(1, 42)
    rows = {
        "time": times,
        "sender": np.where(times < 41, 1, 2),
        "receivers": [[3, 4, 5]] * 40 + [[6, 7, 8]],
    }
    history = remflow.remify(pd.DataFrame(rows), model="hyper", actors=range(1, 300))
    last = remflow.remstats(history, "subsetRepetition(3)").rows(39)
    assert last.weight[last.subsetRepetition_3 == 40].tolist() == pytest.approx([1], abs=1e-3)


def test_with_one_receiver_each_it_is_the_actor_model(events):
    effects, of_senders = "~ inertia() + otp(transform='log1p')", "~ outdegreeSender() + psABB()"
    shared = {"sender_effects": of_senders, "ordinal": False}
    of_sets = remflow.fit_rem(events.assign(mail=events.index), effects, event="mail", **shared)
    of_dyads = remflow.fit_rem(events, model="actor", receiver_effects=effects, **shared)
    assert of_sets.names == of_dyads.names
    assert_allclose([of_sets.coef, of_sets.se], [of_dyads.coef, of_dyads.se], rtol=1e-7)
    assert of_sets.log_likelihood == pytest.approx(of_dyads.log_likelihood)


def test_a_message_counts_once_among_the_senders(mails):
    fit = remflow.fit_rem(mails, model="hyper", sender_effects="~ 1", ordinal=False)
    assert np.exp(fit.coef[0]) == pytest.approx(1 / 10)


@pytest.mark.parametrize("way", WAYS)
def test_threads_change_no_bit(mails, way):
    effects, options = WAYS[way]
    one, three = (
        remflow.fit_rem(
            mails, effects, model="hyper", attr_actors=PEOPLE_OF_TEN, ncores=it, **options
        )
        for it in (1, 3)
    )
    assert_array_equal([one.coef, one.se], [three.coef, three.se])


@pytest.mark.parametrize("way", WAYS)
def test_the_estimators_agree_with_maximum_likelihood(mailbox, way):
    stats = statistics(mailbox, way)
    plain = remflow.remstimate(mailbox, stats)
    for fit, within in (
        (remflow.remstimate(mailbox, stats, approach="Bayesian", nsim=200, burnin=50, seed=1), 0.4),
        (remflow.rempenalty(mailbox, stats, penalty={"lambda": 1e-12}), 1e-3),
        (remflow.remwindow(mailbox, stats, n_windows=1).fits[0], 1e-3),
        (remflow.remstimate(mailbox, stats, cluster="time"), 1e-3),
    ):
        assert np.all(np.abs(fit.coef - plain.coef) < within * plain.se)
    assert_allclose(fit.se, plain.se, rtol=0.25)
    assert "Likelihood" not in remflow.model_table([plain, fit])


@pytest.mark.parametrize("way", ["listed", "sampled"])
def test_nested_models_are_tested_on_the_same_sets(mailbox, way):
    stats = statistics(mailbox, way)
    large = remflow.remstimate(mailbox, stats)
    small = remflow.remstimate(mailbox, remflow.select_stats(stats, stats.names[:2]))
    test = remflow.lr_test(small, large)
    assert test.df == 2
    assert test.statistic == pytest.approx(large.wald_test(stats.names[2:]).statistic, rel=0.3)


def test_a_sample_does_not_compare_with_an_exact_fit(mailbox):
    fits = [remflow.remstimate(mailbox, statistics(mailbox, it)) for it in WAYS]
    assert remflow.lr_test(*fits[:2]).df == 2
    with refused("sample"):
        remflow.lr_test(fits[0], fits[2])


@pytest.mark.parametrize("way", WAYS)
def test_a_saved_fit_goes_on_as_it_would_have(mails, way, tmp_path):
    history = remflow.remify(mails[:380], model="hyper")
    fit = remflow.remstimate(history, statistics(history, way, sender_effects="~ psABB()"))
    fit.save(tmp_path / "fit.json")
    for again in (remflow.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert str(again) == str(fit)
        assert str(remflow.diagnostics(again)) == str(remflow.diagnostics(fit))
        assert again.score(mails[380:]).equals(fit.score(mails[380:]))
        assert again.simulate(5, seed=1).equals(fit.simulate(5, seed=1))


def test_the_stored_fit_draws_the_sets_that_it_was_fitted_on():
    fit = remflow.load(ROOT / "remflow-py" / "tests" / "stored" / "v3_sets.json")
    assert fit._stats.sums["sampled"] > 0
    assert remflow.loglik(fit._stats, fit.coef).value == pytest.approx(fit.log_likelihood, rel=1e-6)


def test_goodness_of_fit_shows_that_groups_recur():
    options = {"actors": 14, "sizes": 3, "directed": False, "n_events": 300, "seed": 1}
    meetings = remflow.simulate("~ exactRepetition(transform='binary')", [2.5], **options)
    inside = []
    for effects in ("~ subsetRepetition(1)", "~ exactRepetition(transform='binary')"):
        fit = remflow.fit_rem(meetings, effects, model="hyper", directed=False)
        table = remflow.gof(fit, nsim=40, seed=1).table
        inside.append(table.inside[table.statistic == "repeated_sets"].mean())
    assert inside[0] < 0.3 < 0.7 < inside[1]


@pytest.mark.parametrize(
    ("effects", "words"),
    [
        ("inertia(over='median')", ["over", "median"]),
        ("exactRepetition(over='max')", ["over"]),
        ("subsetRepetition(0)", ["order"]),
        ("closure()", ["undirected"]),
    ],
)
def test_effects_that_do_not_apply_are_refused(mailbox, effects, words):
    with refused(*words):
        remflow.remstats(mailbox, effects)


@pytest.mark.parametrize("effects", ["exactRepetition()", "inertia(over='max')"])
def test_effects_of_sets_need_a_history_of_sets(history, effects):
    with refused("set"):
        remflow.remstats(history, effects)


@pytest.mark.parametrize("terms", [1, 2], ids=["polynomial", "listed"])
@pytest.mark.parametrize("directed", [True, False])
def test_the_diagnostics_of_windows_follow_their_coefficients(mails, terms, directed):
    events = (
        mails if directed else pd.DataFrame({"time": mails.time // 2, "members": mails.receivers})
    )
    effects = ["indegreeReceiver(transform='log1p')", "subsetRepetition(2, transform='log1p')"]
    with warnings.catch_warnings(action="ignore", category=remflow.RemflowWarning):
        history = remflow.remify(events, model="hyper", directed=directed)
    stats, listed = (remflow.remstats(history, "+".join(it)) for it in (effects[:terms], effects))
    assert (stats.sums["polynomial"] > 0) == (terms == 1)
    windows = remflow.remwindow(history, stats, n_windows=2)
    found = np.exp(-remflow.diagnostics(windows).plot_data().log_loss.to_numpy())
    # Before the middle of the first window and after that of the last, their coefficients hold.
    for fit, event in zip(windows.fits, (40, len(found) - 20), strict=True):
        rates = np.exp(listed.rows(event)[fit.names] @ fit.coef)
        assert found[event] == pytest.approx(
            np.exp(stats.observed.iloc[event] @ fit.coef) / rates.sum()
        )


def test_an_attribute_is_regressed_on_the_statistics_of_the_sets(mails):
    random = np.random.default_rng(1)
    plain = statistics(remflow.remify(mails, model="hyper"), "listed", first=1).observed
    length = plain @ [1, 0, 2, 0] + random.normal(size=len(mails))
    history = remflow.remify(mails.assign(length=length), model="hyper", event_attributes="length")
    options = {"attribute": "length", "attribute_type": "numeric", "attr_actors": PEOPLE_OF_TEN}
    fit = remflow.remtribute(history, effects=JOINT, first=1, **options)
    wanted = np.linalg.lstsq(np.c_[np.ones(len(mails)), plain], length, rcond=None)[0]
    assert_allclose(fit.tidy().estimate, wanted)


def test_the_command_line(tmp_path, capsys):
    saved, flags = str(tmp_path / "fit.json"), ["--receiver-sep", ";", "--attr-actors", str(PEOPLE)]
    assert main(["fit", str(MAILBOX), *flags, "--effects", ADDITIVE, "--save", saved]) == 0
    fit = remflow.fit_rem(MAILBOX, ADDITIVE, receiver_sep=";", attr_actors=PEOPLE, ordinal=False)
    assert capsys.readouterr().out.strip() == str(fit)

    assert main(["predict", saved, "--sender", "p01", "--size", "2", "--format", "csv"]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_allclose(found.probability, fit.predict(sender="p01", size=2).probability)

    assert main(["simulate", saved, "--n-events", "30", "--seed", "1"]) == 0
    (tmp_path / "drawn.csv").write_text(capsys.readouterr().out)
    drawn = remflow.remify(tmp_path / "drawn.csv", receiver_sep=",").events.receivers
    assert drawn.tolist() == fit.simulate(30, seed=1).receivers.tolist()

    assert main(["report", saved, "-o", str(tmp_path / "report.html")]) == 0
    assert "hyperevent" in (tmp_path / "report.html").read_text("utf-8")

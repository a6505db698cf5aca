"""Fixed effects against dummies in the long form."""

import pickle

import numpy as np
import pandas as pd
import pytest
from brute_force.stacked import Stack
from helpers.messages import refused
from helpers.simulated import EFFECTS, classrooms, simulated, statistics_of, varied_events

import remflow

pytestmark = pytest.mark.filterwarnings("ignore::remflow.RemflowWarning")

PEOPLE = pd.DataFrame({"name": range(9), "office": list("abcabcabc"), "age": np.arange(9) ** 1.3})
# Actor 7 never sends, and actor 8 has no event at all.
EVENTS = varied_events(8, 400).query("sender != 7")
EVENTS = EVENTS.assign(type=np.where(EVENTS.index % 3, "call", "mail"))
SHORT = "memory='window', memory_value=2"


def statistics(effects=EFFECTS, **options):
    history = remflow.remify(EVENTS, actors=range(9), **options)
    return remflow.remstats(history, effects, attr_actors=PEOPLE)


def dummies(stack, group):
    """Rows by levels, in the order of the labels."""
    if group.startswith("actor") and not group[5:6].isdigit():
        return sum(dummies(stack, group.replace("actor", it)) for it in ("sender", "receiver"))
    if ":" in group:
        one, other = (dummies(stack, it) for it in group.split(":"))
        return (one[:, :, None] * other[:, None]).reshape(len(one), -1)
    role, _, attribute = group.partition(".")
    ids = stack.groups[{"sender": "actor1", "receiver": "actor2"}.get(role, role)]
    return np.eye(3)[ids % 3] if attribute else np.eye(72 if role == "dyad" else 9)[ids]


def assert_matches_dummies(fit, stats, groups):
    stack, count = Stack.of(stats), len(fit.coef)
    blocks = [dummies(stack, it) for it in groups]
    levels = np.column_stack(blocks)
    events = stack.y @ levels
    kept = levels[:, events == 0].sum(axis=1) == 0
    # Each group's mean over the events is 0, which makes the baseline and its error comparable.
    bases = [
        np.linalg.svd([(stack.y @ it)[stack.y @ it > 0]])[2][1:].T
        @ np.eye((stack.y @ it > 0).sum() - 1)
        for it in blocks
    ]
    free = [it[:, stack.y @ it > 0] @ basis for it, basis in zip(blocks, bases, strict=True)]
    design, stack = np.column_stack([stack.x, *free])[kept], stack.where(kept)
    position = np.r_[fit.coef * 0.9, np.zeros(design.shape[1] - count)]
    for _ in range(60):
        value, score, information = stack.derivatives(design, position)
        step = np.linalg.solve(information, score)
        position += step / max(1, np.abs(design @ step).max())
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(value, abs=1e-6)
    np.testing.assert_allclose(fit.coef, position[:count], atol=1e-6)
    np.testing.assert_allclose(
        fit.vcov, np.linalg.inv(information)[:count, :count], rtol=1e-4, atol=1e-9
    )
    assert pytest.approx(2 * len(position) - 2 * value) == fit.AIC
    parts = np.split(position[count:], np.cumsum([it.shape[1] for it in bases])[:-1])
    found = np.concatenate([fit.fixed_effects[it] for it in groups])
    expected = np.concatenate([basis @ part for basis, part in zip(bases, parts, strict=True)])
    np.testing.assert_allclose(found[np.isfinite(found)], expected, atol=1e-5)
    assert np.isneginf(found).sum() == (events == 0).sum()


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("evaluator", ["auto", "dense"])
@pytest.mark.parametrize(
    ("fixed", "effects", "options"),
    [
        ("sender + receiver", EFFECTS, {}),
        ("sender + receiver", EFFECTS + " + same('office') + difference('age') + otp()", {}),
        ("sender + receiver", "~ inertia(scaling='std') + reciprocity(scaling='prop')", {}),
        ("sender + receiver", "~ indegreeSender():outdegreeReceiver() + psABBA()", {}),
        ("sender + receiver", EFFECTS, {"riskset": "active"}),
        ("sender + receiver", EFFECTS, {"presence": "first_event"}),
        ("sender", "~ indegreeReceiver() + inertia()", {}),
        ("receiver + sender.office", EFFECTS + " + send('age')", {}),
        ("sender.office:receiver.office", EFFECTS, {}),
        ("dyad", "~ reciprocity(transform='log1p')", {}),
        ("actor", EFFECTS, {}),
        ("actor", "~ inertia(transform='log1p') + sp()", {"directed": False}),
        ("actor.office", "~ inertia(transform='log1p')", {"directed": False}),
    ],
)
def test_fixed_effects_equal_dummies(fixed, effects, options, evaluator, ordinal):
    stats = statistics(effects, ordinal=ordinal, **options)
    fit = remflow.remstimate(stats.history, stats, fixed=fixed, evaluator=evaluator)
    assert_matches_dummies(fit, stats, fixed.split(" + "))


def fit_of(events=EVENTS, **options):
    return remflow.fit_rem(events, **{"ordinal": False, "attr_actors": PEOPLE} | options)


ENDING = EVENTS.assign(end=EVENTS.time + np.random.default_rng(0).exponential(0.3, len(EVENTS)))
OTHER_MODELS = {
    "windows": {"tie_effects": f"~ outdegreeSender({SHORT}) + inertia({SHORT})"},
    "decay": {"tie_effects": "~ inertia(memory='decay', memory_value=3) + recencyContinue()"},
    "offset": {"tie_effects": "~ reciprocity() + offset(log1p(inertia) / 3)"},
    "types": {"extend_riskset_by_type": True, "fixed": "sender:type + receiver"},
    "two modes": {"two_mode": True, "tie_effects": "~ inertia(transform='log1p')"},
    "durations": {
        "events": ENDING,
        "duration": True,
        "dur_directed_end": True,
        "start_effects": EFFECTS,
        "end_effects": "~ inertia(transform='log1p')",
        "fixed": "sender:process + receiver",
    },
    "actors": {
        "model": "actor",
        "sender_effects": "~ indegreeSender(transform='log1p')",
        "receiver_effects": EFFECTS,
        "fixed": "actor",
    },
    "choices": {
        "model": "actor",
        "receiver_effects": "~ inertia(scaling='prop') + same('office') + outdegreeReceiver()",
        "presence": "first_event",
        "fixed": "actor",
    },
    "sequences": {"events": classrooms(), "sequence": "room"},
}


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("name", OTHER_MODELS)
def test_other_models_agree_with_their_rows_and_can_be_saved(name, ordinal):
    options = {"fixed": "sender + receiver", "ordinal": ordinal} | OTHER_MODELS[name]
    fit, by_rows = fit_of(**options), fit_of(evaluator="dense", **options)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(by_rows.log_likelihood, abs=1e-6)
    np.testing.assert_allclose(fit.coef, by_rows.coef, atol=1e-6)
    np.testing.assert_allclose(fit.se, by_rows.se, rtol=1e-4)
    for again in (type(fit).from_json(fit.to_json()), pickle.loads(pickle.dumps(fit))):
        assert str(again) == str(fit)
    if ordinal and name not in ("actors", "choices"):
        shares = remflow.diagnostics(fit).observed_probabilities
        assert np.log(shares).sum() == pytest.approx(fit.log_likelihood, abs=1e-6)


@pytest.mark.parametrize("ordinal", [False, True])
def test_sequences_have_the_parameters_of_their_own_fits(ordinal):
    rooms = classrooms()
    options = {"tie_effects": "~ reciprocity()", "fixed": "sender + receiver", "ordinal": ordinal}
    counts = [
        round(fit.AIC / 2 + fit.log_likelihood)
        for fit in [fit_of(rooms, sequence="room", **options)]
        + [fit_of(own, **options) for _, own in rooms.groupby("room")]
    ]
    assert counts[0] == sum(counts[1:]) - 2


@pytest.mark.parametrize("ordinal", [False, True])
def test_rates_that_span_many_orders_of_magnitude(ordinal):
    events = simulated(6, 400, -2, 0.9, 0.3, seed=3)
    options = {"tie_effects": "~ inertia() + indegreeSender()", "fixed": "sender + receiver"}
    fit, by_rows = (
        fit_of(events, ordinal=ordinal, evaluator=it, **options) for it in ("auto", "dense")
    )
    assert (fit.converged, by_rows.converged) == (True, True)
    np.testing.assert_allclose(fit.coef, by_rows.coef, atol=1e-6)


def test_forecasts_use_the_intercepts_and_leave_out_levels_without_events():
    fit = fit_of(fixed="sender + receiver", tie_effects="~ 1", actors=range(9))
    found, effects = fit.predict(top_k=None), fit.fixed_effects
    logs = (
        effects["sender"][found.sender].to_numpy() + effects["receiver"][found.receiver].to_numpy()
    )
    np.testing.assert_allclose(found.rate, np.exp(fit.coef[0] + logs))
    assert found.probability.sum() == pytest.approx(1)
    assert set(fit.simulate(300, seed=1).sender) == set(range(7))
    assert "sender             9               2" in str(fit)


def test_tests_between_fits():
    plain, senders, both = (fit_of(fixed=it) for it in (None, "sender", "sender + receiver"))
    assert remflow.lr_test(plain, senders).df == 6
    assert remflow.lr_test(senders, both).df == 7
    with refused("lacks fixed effects of 'receiver'"):
        remflow.lr_test(fit_of(fixed="receiver"), fit_of(fixed="sender + receiver.office"))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"tie_effects": "~ outdegreeSender()"}, ["outdegreeSender", "Nickell", "random="]),
        ({"tie_effects": "~ I(log1p(indegreeReceiver)):inertia()"}, ["indegreeReceiver"]),
        ({"fixed": "dyad"}, ["inertia", "Nickell"]),
        ({"tie_effects": "~ send('age') + inertia()"}, ["absorb", "send_age"]),
        ({"tie_effects": "~ average('age')", "ordinal": True}, ["absorb", "average_age"]),
        ({"tie_effects": "~ inertia() + I(inertia + send('age'))"}, ["absorb", "inertia"]),
        ({"fixed": "sender + sender.office"}, ["already hold"]),
        ({"fixed": "sendr"}, ["sendr", "sender"]),
        ({"fixed": "sender.ofice"}, ["ofice", "office"]),
        ({"fixed": "sender.office", "attr_actors": None}, ["attr_actors"]),
        ({"fixed": "sender.office", "attr_actors": PEOPLE[1:]}, ["no value", "0"]),
        ({"fixed": "actor:sender"}, ["either role"]),
        ({"directed": False, "tie_effects": "~ inertia()"}, ["undirected", "actor"]),
        ({"sampling": True}, ["sample"]),
        ({"random": "~ (1 | dyad)"}, ["exclude"]),
        ({"cluster": "sender"}, ["cluster"]),
        ({"ordinal": True, "ties": "efron"}, ["Breslow"]),
    ],
)
def test_refusals(options, words):
    with refused(*words):
        fit_of(**{"fixed": "sender + receiver"} | options)


def test_threads_change_no_bit():
    stats = statistics_of(varied_events(30, 6000))
    one, two = (
        remflow.remstimate(stats.history, stats, fixed="sender + receiver", ncores=it)
        for it in (1, 2)
    )
    assert list(one.coef) == list(two.coef)


@pytest.mark.parametrize("options", [{}, {"ordinal": True}, {"directed": False}])
def test_clusters_of_dyads_that_share_an_actor(options):
    stats = statistics("~ inertia(transform='log1p')", **options)
    fit, stack = remflow.remstimate(stats.history, stats, cluster="actor"), Stack.of(stats)
    rates, x = np.exp(stack.x @ fit.coef), stack.x
    if stack.exposure is None:
        expected = rates / np.bincount(stack.step, rates)[stack.step]
        x = x - np.bincount(stack.step, expected * x[:, 0])[stack.step, None]
    else:
        expected = rates * stack.exposure
    by_dyad = np.eye(72)[stack.groups["dyad"]].T
    scores, members = (
        by_dyad @ ((stack.y - expected)[:, None] * x),
        by_dyad @ dummies(stack, "actor"),
    )
    inverse = np.linalg.inv(stack.derivatives(stack.x, fit.coef)[2])
    meat = scores.T @ (members @ members.T > 0) @ scores
    np.testing.assert_allclose(fit.vcov, inverse @ meat @ inverse, rtol=1e-6)
    assert fit.metadata["n_clusters"] == 9

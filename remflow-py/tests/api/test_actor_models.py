"""Actor models as a user meets them."""

import numpy as np
import pytest
from helpers.events import table_of
from helpers.messages import refused

import remflow
from remflow._cli import main

EFFECTS = {"sender_effects": "~ outdegreeSender()", "receiver_effects": "~ inertia() + psABBA()"}


@pytest.fixture
def history(events):
    return remflow.remify(events, model="actor")


@pytest.fixture
def stats(history):
    return remflow.remstats(history, **EFFECTS)


def test_risk_sets_and_matrices_by_hand():
    events = table_of("AB AC CB AB", [1, 2, 2, 3])
    history = remflow.remify(events, model="actor", riskset="active")
    assert (history.model, history.activeN, history.dim) == ("actor", 2, (4, 3, 3, 3))
    assert history.sender_map.to_dict("list") == {"senderID": [1, 3], "actorName": ["A", "C"]}
    assert {a: list(ids) for a, ids in history.receiver_riskset.items()} == {"A": [2, 3], "C": [2]}
    stats = remflow.aomstats("inertia", reh=history, sender_effects="outdegreeSender")
    assert (stats.event_indices, stats.receiver_choice_event_indices) == ([1, 3], [1, 2, 3])
    assert stats.sender_stats[1].tolist() == [[1, 2], [1, 1]]
    assert (stats.observed_sender_groups, stats.observed_sender_indices) == ([[0, 1], [0]], [0, 0])
    assert [x.ravel().tolist() for x in stats.receiver_stats] == [[0, 1, 0], [0, 1, 1]]
    assert stats.receiver_choice_masks[1].tolist() == [False, True, False]
    assert (stats.receiver_choice_observed_indices, stats.observed_receiver_indices) == (
        [2, 1, 1],
        [2, 1],
    )


def test_a_choice_by_hand():
    # With two receivers, the last one is chosen again 3 times in 4: odds of 3, variance 1/3 + 1/1.
    fit = remflow.fit_rem(table_of("AB AB AB AC AC"), model="actor", receiver_effects="psABAB")
    assert (fit.sender_model, fit.names) == (None, ["receiver::psABAB"])
    assert (*fit.coef, *fit.se) == pytest.approx((np.log(3), np.sqrt(4 / 3)))


def test_the_fit_joins_its_parts(history, stats):
    fit = remflow.remstimate(history, stats, WAIC=True, seed=1)
    senders, receivers = fit.sender_model, fit.receiver_model
    assert fit.names == [
        "sender::baseline",
        "sender::outdegreeSender",
        "receiver::inertia",
        "receiver::psABBA",
    ]
    assert list(fit.tidy().term) == fit.names
    assert (senders.ordinal, receivers.ordinal) == (False, True)
    for criterion in (remflow.AIC, remflow.AICC, remflow.BIC, remflow.WAIC):
        assert criterion(fit) == criterion(senders) + criterion(receivers)
    assert remflow.BIC(fit, 10) == pytest.approx(4 * np.log(10) - 2 * fit.log_likelihood)
    there = remflow.loglik(stats, dict(zip(fit.names, fit.coef, strict=True)))
    assert (
        there.value
        == pytest.approx(fit.log_likelihood)
        == remflow.Likelihood(stats)(fit.coef).value
    )
    np.testing.assert_allclose(np.linalg.inv(there.information), fit.covariance, atol=1e-12)
    assert remflow.plan(stats).rows == 5
    assert "79 choices" in str(fit)
    assert list(remflow.fit_table(fit).component) == ["sender", "receiver"]


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({}, "sender_effects or receiver_effects"),
        ({"tie_effects": "inertia"}, "tie_effects"),
        ({"sender_effects": "inertia"}, "inertia"),
        ({"receiver_effects": "outdegreeSender"}, "outdegreeSender"),
        ({"receiver_effects": "psABA"}, "psABA"),
        ({"receiver_effects": "activeTie"}, "activeTie"),
        ({"receiver_effects": "inertia", "sampling": "uniform"}, "sampling"),
        ({"receiver_effects": "inertia", "psi_end": 2}, "psi_end"),
    ],
)
def test_what_does_not_apply_is_refused(history, options, word):
    with refused(word):
        remflow.remstats(history, **options)


def test_histories_that_have_no_actor_model(events):
    with refused("directed"):
        remflow.remify(events, model="actor", directed=False)
    with refused("extend_riskset_by_type"):
        remflow.remify(
            events.assign(type=events.index % 2), model="actor", extend_riskset_by_type=True
        )
    with refused("duration", kind=NotImplementedError):
        remflow.remify(events.assign(end=1e3), model="actor", duration=True)


@pytest.mark.parametrize("form", ["text", "csv", "json", "markdown", "latex"])
def test_the_command_line(events, history, stats, tmp_path, capsys, form):
    events.to_csv(path := tmp_path / "events.csv", index=False)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in EFFECTS.items()]
    assert main(["fit", str(path), "--model=actor", f"--format={form}", *flags]) == 0
    estimate = remflow.remstimate(history, stats).coef[-1]
    assert f"{estimate:.9f}"[:4] in capsys.readouterr().out

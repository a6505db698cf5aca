"""A long history starts from a fit to a share of its time points, which changes no estimate."""

import numpy as np
import pytest
from helpers.events import uniform_events
from helpers.messages import refused, warned

import remflow

EVENTS = 4500


def with_answers(positions):
    """Uniform events, of which exactly those at `positions` answer the one before."""
    events = uniform_events(12, EVENTS)
    dyads = events[["sender", "receiver"]].to_numpy(copy=True)
    for at in range(1, EVENTS):
        if at in positions:
            dyads[at] = dyads[at - 1, ::-1]
        elif (dyads[at] == dyads[at - 1, ::-1]).all():
            dyads[at] = dyads[at - 1]
    return events.assign(sender=dyads[:, 0], receiver=dyads[:, 1])


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("evaluator", ["incremental", "sweep", "dense"])
def test_the_start_saves_passes(evaluator, ordinal):
    events, effects = with_answers(range(0, EVENTS, 2)), "psABBA + inertia(transform='log1p')"
    options = {"ordinal": ordinal, "evaluator": evaluator}
    short, long = (remflow.fit_rem(events, effects, last=it, **options) for it in (4000, None))
    score = remflow.loglik(long._stats, long.coef, backend="ndarray").gradient
    np.testing.assert_allclose(long.covariance @ score, 0, atol=1e-7)
    assert long.metadata["passes"] < short.metadata["passes"]


def test_a_share_without_a_maximum_does_not_spoil_the_whole():
    # The only answer is in the second block of 16 time points, which the share leaves out.
    fit = remflow.fit_rem(with_answers({20}), "psABBA", evaluator="sweep")
    assert fit.converged
    assert fit.coef[0] == pytest.approx(np.log(131 / (EVENTS - 2)), abs=1e-6)


@pytest.mark.parametrize("ties", ["breslow", "efron", "exact"])
@pytest.mark.parametrize("sample", [{}, {"sampling": "uniform", "samp_num": 9, "seed": 1}])
def test_the_null_deviance_is_that_of_a_pass(ties, sample):
    events = uniform_events(12, 2 * EVENTS).assign(time=np.arange(2 * EVENTS) * 2 // 3)
    events = events.drop_duplicates(["time", "sender", "receiver"])
    fit = remflow.fit_rem(events, "inertia", ties=ties, **sample)
    null = remflow.loglik(fit._stats, [0], ties=ties, backend="ndarray")
    assert fit.null_deviance == pytest.approx(-2 * null.value, rel=1e-11)


@pytest.mark.parametrize("ordinal", [False, True])
@pytest.mark.parametrize("positions", [{20}, range(0, EVENTS, 2)], ids=["rare", "common"])
def test_collinear_statistics_are_still_found(positions, ordinal):
    effects = "psABBA + psABBA(name='again')"
    with refused("collinear", "again"):
        remflow.fit_rem(with_answers(positions), effects, ordinal=ordinal)


def test_separation_is_still_found():
    with warned("separation", "psABBA"):
        assert not remflow.fit_rem(with_answers(()), "psABBA", evaluator="sweep").converged


def test_decay_among_many_active_events_is_not_taken_for_standing_values():
    events = uniform_events(40, 600).eval("end = time + 300 + sender")
    history = remflow.remify(
        events.drop_duplicates(["sender", "receiver"]), duration=True, dur_directed_end=True
    )
    effects = {"start_effects": "inertia", "end_effects": "outdegreeSender + reciprocity"}
    stats = remflow.remstats(history, memory="decay", memory_value=50, **effects)
    found, plain = (
        remflow.loglik(stats, [-7, 0.1, -5, 0.3, 0.2], backend=it) for it in ("cpu", "ndarray")
    )
    assert found.value == pytest.approx(plain.value, rel=1e-11)

"""A long history starts from a fit to a share of its time points, which changes no estimate."""

import numpy as np
import pytest
from helpers.events import uniform_events
from helpers.messages import warned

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
@pytest.mark.parametrize("evaluator", ["sweep", "dense"])
def test_the_start_saves_passes(evaluator, ordinal):
    events, effects = with_answers(range(0, EVENTS, 2)), "psABBA + inertia(transform='log1p')"
    cold, warm = (
        remflow.fit_rem(events, effects, ordinal=ordinal, evaluator=each)
        for each in ("incremental", evaluator)
    )
    np.testing.assert_allclose(warm.coef, cold.coef, atol=1e-7)
    np.testing.assert_allclose(warm.se, cold.se, rtol=1e-6)
    assert warm.null_deviance == pytest.approx(cold.null_deviance, rel=1e-12)
    assert warm.metadata["passes"] < cold.metadata["passes"]


def test_a_share_without_a_maximum_does_not_spoil_the_whole():
    # The only answer is in the second block of 16 time points, which the share leaves out.
    fit = remflow.fit_rem(with_answers({20}), "psABBA", evaluator="sweep")
    assert fit.converged
    assert fit.coef[0] == pytest.approx(np.log(131 / (EVENTS - 2)), abs=1e-6)


def test_separation_is_still_found():
    with warned("separation", "psABBA"):
        assert not remflow.fit_rem(with_answers(()), "psABBA", evaluator="sweep").converged

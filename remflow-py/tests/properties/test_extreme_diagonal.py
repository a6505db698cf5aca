"""What an actor has with itself is of no row, and changes no result, however large it is."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import uniform_events

import remflow

ACTORS, EVENTS = 40, 300
SEATS = pd.DataFrame({"name": range(ACTORS), "time": 0.0, "seat": range(ACTORS)})

# Each pair is equal on all rows. The second is small on the diagonal: a division by 0 gives 0.
TWINS = {
    "huge": ("1 / (difference('seat') + 1e-13)", "1 / difference('seat')"),
    "infinite": ("exp(1 / (difference('seat') + 1e-13))", "exp(1 / difference('seat'))"),
}


def information_at_zero(history, term, people, **route):
    stats = remflow.remstats(history, f"~ inertia() + I({term})", attr_actors=people)
    return remflow.loglik(stats, np.zeros(len(stats.names)), **route).information


@pytest.mark.parametrize("twins", TWINS.values(), ids=TWINS)
@pytest.mark.parametrize("scaling", ["none", "std"])
@pytest.mark.parametrize("options", [{}, {"ordinal": True}, {"directed": False}], ids=str)
def test_fits_and_forecasts(twins, scaling, options):
    events = uniform_events(ACTORS, EVENTS)
    formulas = [f"~ inertia() + I({it}, scaling='{scaling}')" for it in twins]
    found, expected = (
        remflow.fit_rem(
            events[:-20],
            it,
            actors=range(ACTORS),
            attr_actors=SEATS,
            **{"ordinal": False} | options,
        )
        for it in formulas
    )
    assert found.converged
    np.testing.assert_allclose(found.coef, expected.coef, rtol=1e-7)
    np.testing.assert_allclose(found.se, expected.se, rtol=1e-7)
    scores = [fit.score(events[-20:])["log_prob"] for fit in (found, expected)]
    np.testing.assert_allclose(*scores, rtol=1e-7)


@pytest.mark.parametrize("evaluator", ["incremental", "sweep"])
def test_a_diagonal_that_becomes_extreme_after_the_start(evaluator):
    events = uniform_events(ACTORS, EVENTS)
    history = remflow.remify(events, actors=range(ACTORS))
    later = events["time"][EVENTS // 2]
    people = pd.concat([SEATS.assign(on=0), SEATS.assign(on=1, time=later)])
    huge, plain = (f"minimum('on') * {it}" for it in TWINS["huge"])
    found = information_at_zero(history, huge, people, evaluator=evaluator)
    expected = information_at_zero(history, plain, people, evaluator="dense")
    np.testing.assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("evaluator", ["incremental", "sweep"])
def test_an_outlier_that_lasts_for_one_event_among_many_changes(evaluator):
    events = uniform_events(ACTORS, EVENTS)
    history, times = remflow.remify(events, actors=range(ACTORS)), events["time"].to_numpy()
    wealth = 1.0 + np.arange(EVENTS) % 3
    wealth[101] = 1e9
    changes = pd.DataFrame({"name": 7, "time": times, "wealth": wealth})
    people = pd.concat([SEATS.assign(wealth=SEATS["seat"] / 10).drop(columns="seat"), changes])
    found, expected = (
        information_at_zero(history, "minimum('wealth')", people, evaluator=it)
        for it in (evaluator, "dense")
    )
    np.testing.assert_allclose(found, expected, rtol=1e-9)


def test_more_rows_than_are_ever_listed():
    actors = 5000
    history = remflow.remify(uniform_events(actors, 9), actors=range(actors), ordinal=True)
    people = {"name": range(actors), "seat": range(actors)}
    found = information_at_zero(history, TWINS["huge"][0], people)[-1, -1]
    # The first of the nine events is not scored.
    distances = np.arange(1, actors)
    shares = (actors - distances) / (actors - distances).sum()
    variance = shares @ distances**-2.0 - (shares @ distances**-1.0) ** 2
    assert found == pytest.approx(8 * variance, rel=1e-9)

"""Models that the data cannot identify are named, never reported as converged."""

import numpy as np
import pytest
from helpers.events import table_of, uniform_events
from helpers.messages import refused, warned

import remflow

both_timings = pytest.mark.parametrize("ordinal", [False, True])


@both_timings
@pytest.mark.parametrize("value", [0, 0.1, 1e6])
def test_a_constant_statistic(events, people, value, ordinal):
    with refused("constant", "send_age"):
        remflow.fit_rem(
            events, "inertia + send('age')", attr_actors=people.assign(age=value), ordinal=ordinal
        )


def test_a_statistic_that_varies_only_over_time_is_constant_in_ordinal_time(events):
    model = remflow.inertia() + remflow.event("mood", np.arange(80) % 3)
    assert remflow.fit_rem(events, model, ordinal=False).converged
    with refused("constant", "event_mood"):
        remflow.fit_rem(events, model, ordinal=True)


def test_constant_is_checked_before_collinear(events, people):
    with refused("constant", "send_age"):
        remflow.fit_rem(
            events, "otp + otp(name='again') + send('age')", attr_actors=people.assign(age=1)
        )


@both_timings
@pytest.mark.parametrize(
    "names",
    [
        ["indegreeSender", "outdegreeSender", "totaldegreeSender"],
        ["psABAB", "psABBA", "psABAY", "psABBY", "psABXA", "psABXB", "psABXY"],
    ],
)
def test_collinear_statistics_are_all_named_and_no_other(events, names, ordinal):
    with refused("collinear", *names) as caught:
        remflow.fit_rem(events, " + ".join(["reciprocity", *names]), ordinal=ordinal)
    assert "reciprocity" not in str(caught.value)


def test_nearly_collinear_statistics_are_fitted(events, people):
    table = people.assign(almost=people["age"] + [0, 0.01, 0, 0, 0])
    assert remflow.fit_rem(events, "send('age') + send('almost')", attr_actors=table).converged


NO_REPLIES = table_of("AB AB AC BC BA CA CB CB AB AC " * 3)
QUIET_C = table_of("AB BA AC BC AB " * 4)
SEPARATED = {
    "never a reply": (NO_REPLIES, "inertia + psABBA", "psABBA"),
    "always a reply": (table_of("AB BA " * 10), "psABBA", "psABBA"),
    "always a repeat": (table_of("AB " * 20), "inertia(transform='binary')", "inertia"),
    "an actor who never sends": (QUIET_C, "send('quiet')", "send_quiet"),
    "a covariate in small units": (QUIET_C, "send('tiny')", "send_tiny"),
    "a covariate in large units": (QUIET_C, "send('huge')", "send_huge"),
    "only a difference separates": (QUIET_C, "send('u') + send('v')", "send_u"),
}
TRAITS = {
    "name": list("ABC"),
    **{"quiet": [0, 0, 1], "tiny": [0, 0, 1e-6], "huge": [0, 0, 1e6]},
    **{"u": [1, 2, 4], "v": [1, 2, 0]},
}


@both_timings
@pytest.mark.parametrize("evaluator", ["incremental", "sweep", "dense"])
@pytest.mark.parametrize("case", SEPARATED)
def test_separation(case, evaluator, ordinal):
    events, formula, name = SEPARATED[case]
    options = {"actors": list("ABC"), "attr_actors": TRAITS}
    with warned("separation", name, "penalty"):
        fit = remflow.fit_rem(events, formula, ordinal=ordinal, evaluator=evaluator, **options)
    assert not fit.converged
    assert "not converged" in str(fit).lower()


@pytest.mark.parametrize("ties", ["exact", "breslow", "efron"])
def test_separation_by_a_count_with_simultaneous_events(ties):
    events = table_of("AB BC " * 10, times=np.repeat(range(1, 11), 2))
    with warned("separation", "inertia"):
        assert not remflow.fit_rem(events, "inertia", ties=ties).converged


@both_timings
def test_separation_blames_only_its_cause(ordinal):
    with warned("separation") as caught:
        remflow.fit_rem(NO_REPLIES, "inertia + psABBA", ordinal=ordinal)
    assert "inertia" not in str(caught[0].message)


@both_timings
@pytest.mark.parametrize("actors", [200, 30_000])
def test_separation_by_a_statistic_that_is_rare_among_many_dyads(actors, ordinal):
    # Repeats, but never an answer. psABBA is 1 on a single row, so it has almost no variance.
    events = uniform_events(actors, 60).loc[[*range(60), 3, 8, 8]].assign(time=range(1, 64))
    with warned("separation", "psABBA") as caught:
        fit = remflow.fit_rem(events, "inertia + psABBA", actors=range(actors), ordinal=ordinal)
    assert not fit.converged
    assert "inertia" not in str(caught[0].message)


@both_timings
def test_a_statistic_that_is_rare_among_many_dyads_is_estimated(ordinal):
    # One answer among 59 scored events; the other 58 are spread over all other rows.
    events, actors = uniform_events(30_000, 60).assign(time=range(1, 61)), range(30_000)
    events.loc[30, ["sender", "receiver"]] = events.loc[29, ["receiver", "sender"]].to_numpy()
    fit = remflow.fit_rem(events, "psABBA", actors=actors, ordinal=ordinal)
    assert fit.converged
    assert fit.coef[-1] == pytest.approx(np.log((30_000 * 29_999 - 1) / 58), abs=1e-6)


def test_a_model_without_anything_to_estimate(events):
    with refused("nothing to estimate"):
        remflow.fit_rem(events, "~ -1", ordinal=False)


@both_timings
@pytest.mark.parametrize("evaluator", ["incremental", "sweep", "dense"])
@pytest.mark.parametrize("seed", range(5))
def test_a_statistic_whose_parts_cancel_is_constant(seed, evaluator, ordinal):
    # Among three actors, no dyad has two outsiders.
    events, effects = uniform_events(3, 20, seed), "psABBA + outdegreeSender + psABXY"
    with refused("constant", "psABXY"):
        remflow.fit_rem(events, effects, ordinal=ordinal, evaluator=evaluator)


@both_timings
def test_one_exception_is_enough_for_a_maximum(ordinal):
    fit = remflow.fit_rem(table_of("AB BA " * 500 + "AC"), "psABBA", ordinal=ordinal)
    # 999 replies on one row against one other event on five rows.
    assert fit.converged
    assert fit.coef[-1] == pytest.approx(np.log(999 * 5), abs=1e-6)


def test_the_limit_on_iterations():
    with warned("converge"):
        fit = remflow.fit_rem(table_of("AB BA " * 50 + "AC"), "psABBA", max_iterations=1)
    assert (fit.converged, fit.iterations) == (False, 1)


@pytest.mark.parametrize(
    "other",
    [
        lambda events: remflow.remify(events[:-1]),
        lambda events: remflow.remify(events.assign(time=events["time"] * 2)),
        lambda events: remflow.remify(events.assign(weight=2)),
        lambda events: remflow.remify(
            events.assign(sender=events.receiver, receiver=events.sender)
        ),
        lambda events: remflow.remify(events, actors=list(range(6))),
        lambda events: remflow.remify(events, ordinal=True),
        lambda events: remflow.remify(events, directed=False),
    ],
)
def test_statistics_of_another_history(events, stats, other):
    with refused("history"):
        remflow.remstimate(other(events), stats)


def test_an_equal_history_built_again_is_accepted(events, stats, fit):
    again = remflow.remify(events.astype({"sender": str, "receiver": str}), ncores=1)
    np.testing.assert_array_equal(remflow.remstimate(again, stats).coef, fit.coef)

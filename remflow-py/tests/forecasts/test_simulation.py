"""Simulated events follow the model that drew them."""

import numpy as np
import pandas as pd
import pytest
from helpers.events import uniform_events
from helpers.messages import refused
from helpers.simulated import options_of, simulated, statistics_of

import remflow

LOG = "(transform='log1p')"
AGES = pd.DataFrame({"name": range(1, 13), "age": np.linspace(-1, 1, 12)})
CLOCK = pd.DataFrame({"time": np.arange(0, 3000, 0.7)}).assign(night=lambda it: it.index % 2)
STAYS = pd.DataFrame(
    {"name": [1, 2, 3, 3], "enter": [20, None, 5, 60], "exit": [None, 50, 30, None]}
)
TWO_MODES = {"two_mode": True, "senders": range(1, 9), "receivers": range(1, 8)}

# The formulas, their coefficients, and the options of the history and of the statistics.
MODELS = {
    "ties": (
        f"inertia{LOG} + reciprocity{LOG} + otp{LOG} + psABBA",
        [-3, 0.4, 0.3, -0.3, 2],
        {},
        {},
    ),
    "ordinal": (
        f"inertia{LOG} + indegreeReceiver(scaling='std') + psABBY",
        [0.5, -0.3, 1],
        {"ordinal": True},
        {},
    ),
    "undirected": (
        f"inertia{LOG} + degreeMin{LOG} + psABAY",
        [-3, 0.5, -0.3, 0.7],
        {"directed": False},
        {},
    ),
    "decay": (
        "inertia + outdegreeSender + send('age')",
        [-3, 0.2, -0.1, 0.5],
        {},
        {"memory": "decay", "memory_value": 2, "attr_actors": AGES},
    ),
    "products": (
        f"inertia{LOG} * difference('age')",
        [-3, 0.5, -0.5, 0.2],
        {},
        {"attr_actors": AGES},
    ),
    "clock": (f"clock('night') * inertia{LOG}", [-4, -1, 0.3, 0.2], {}, {"attr_clock": CLOCK}),
    "stays": (
        f"inertia{LOG} + outdegreeSender(scaling='std')",
        [-2, 0.3, -0.2],
        {"presence": STAYS},
        {},
    ),
    "two modes": (f"inertia{LOG} + fourCycle{LOG}", [-2, 0.5, -0.2], TWO_MODES, {}),
    "types": (f"FEtype + inertia{LOG}", [-3, 0.5, 0.4], {"extend_riskset_by_type": True}, {}),
    "actors": (
        {
            "sender": f"outdegreeSender{LOG} + psABB",
            "receiver": f"inertia{LOG} + reciprocity(scaling='std') + psABBA",
        },
        [-1, 0.2, 1, 0.5, 0.2, 1.5],
        {"model": "actor"},
        {},
    ),
    "durations": (
        {"start": f"inertia{LOG} + activeOutdegreeSender", "end": "activeDegreeDyad"},
        [-4, 0.3, -0.5, -0.5, 0.2],
        {"duration": True},
        {},
    ),
}


def drawn(name, n_events=1500, seed=1):
    effects, coef, of_history, of_statistics = MODELS[name]
    own = {"event_types": ["a", "b"]} if name == "types" else {}
    own |= {} if name == "two modes" else {"actors": 12}
    return remflow.simulate(
        effects, coef, n_events=n_events, seed=seed, **own, **of_history, **of_statistics
    )


def refitted(name, events):
    effects, _, of_history, of_statistics = MODELS[name]
    history = remflow.remify(
        events, **({} if name == "two modes" else {"actors": range(1, 13)}), **of_history
    )
    parts = effects if isinstance(effects, dict) else {"tie": effects}
    formulas = {f"{part}_effects": it for part, it in parts.items()}
    return remflow.remstimate(history, remflow.remstats(history, **formulas, **of_statistics))


@pytest.mark.parametrize("name", MODELS)
def test_fits_recover_the_coefficients(name):
    """The mean of four fits has half the standard error of one."""
    fits = [refitted(name, drawn(name, seed=seed)) for seed in range(4)]
    errors = np.mean([(fit.coef - MODELS[name][1]) / fit.se for fit in fits], axis=0)
    assert np.abs(2 * errors).max() < 3.5


@pytest.mark.parametrize("name", ["ties", "undirected", "products", "actors"])
def test_first_draws_have_the_predicted_probabilities(name):
    fit = refitted(name, drawn(name, 80))
    expected = fit.predict(top_k=None)
    runs = fit.simulate(1, nsim=2000, seed=1)
    counts = runs.value_counts(["sender", "receiver"]).reindex(
        expected.set_index(["sender", "receiver"]).index, fill_value=0
    )
    means = 2000 * expected.probability.to_numpy()
    assert counts.sum() == 2000
    assert abs(((counts - means) ** 2 / means).sum() - len(means)) < 4 * np.sqrt(
        2 * len(means) + (1 / means).sum()
    )
    waits = runs.time - drawn(name, 80).time.max()
    assert waits.mean() * expected.rate.sum() == pytest.approx(1, abs=0.08)


@pytest.fixture(scope="module")
def fit():
    return refitted("ties", drawn("ties", 300))


def test_a_seed_fixes_the_runs_for_any_number_of_threads(fit):
    first, second = (fit.simulate(50, nsim=5, seed=3, ncores=it, draw_coef=True) for it in (1, 2))
    assert first.equals(second)
    assert list(first.sim.value_counts(sort=False).items()) == [(sim, 50) for sim in range(1, 6)]
    assert not first.equals(fit.simulate(50, nsim=5, seed=3))


def test_starts_ends_and_interventions(fit):
    last = drawn("ties", 300).time.max()
    later = fit.simulate(until=last + 20, seed=1, blocked_actors=[1, 2])
    assert last < later.time.min() < last + 19 < later.time.max() <= last + 20
    assert {*later.sender, *later.receiver} == set(range(3, 13))
    assert fit.simulate(10, start="empty", seed=1).time.max() < last / 4


def test_simulation_keeps_the_observed_entries():
    events = pd.concat(
        [uniform_events(4, 40), uniform_events(7, 60).assign(time=lambda it: it.time + 100)]
    )
    stats = statistics_of(events, presence="first_event")
    runs = remflow.remstimate(stats.history, stats).simulate(150, start="empty", seed=1)

    def entries(table):
        return table.melt("time", ["sender", "receiver"]).groupby("value").time.min()

    np.testing.assert_array_equal(entries(runs), entries(events))


@pytest.mark.filterwarnings("ignore:the chains", "ignore:.*diverged")
@pytest.mark.parametrize("estimator", ["posterior", "lasso", "shrinkage", "random", "mixture"])
def test_every_estimator_scores_as_it_ranks(estimator):
    events = simulated(5, 150, np.array([[-1], [-1], [-3], [-3], [-3]]), 0.3, 0.1)
    stats = statistics_of(events)
    fit = remflow.remstimate(stats.history, stats, **options_of(estimator))
    later = fit.simulate(400, seed=1)
    assert (later.sender < 2).mean() > 0.6 or estimator not in ("random", "mixture")
    best = fit.predict(top_k=1, at=later.time[0])
    score = fit.score(best[["sender", "receiver"]].assign(time=later.time[0]))
    assert (score["rank"][0], np.exp(score.log_prob[0])) == (1, pytest.approx(best.probability[0]))
    assert len(fit.glance()) == 1
    assert "<table>" in fit._repr_html_()
    assert "inertia" in remflow.model_table([fit])


@pytest.mark.parametrize("coef", [[-2, 1], [1]])
def test_an_explosion_stops_and_names_its_cause(coef):
    with pytest.warns(Warning, match="explodes.*'inertia'.*log1p"):
        events = remflow.simulate("inertia", coef, actors=5, n_events=10**5, seed=1)
    assert len(events) < 1000


def test_homophily_among_many_actors_lists_no_dyads(monkeypatch):
    monkeypatch.setenv("REMFLOW_MEMORY_LIMIT", "300 MB")
    people = pd.DataFrame({"name": range(1, 20_001)}).eval("team = name % 10")
    events = remflow.simulate(
        "same('team')", [np.log(9)], actors=20_000, n_events=4000, attr_actors=people, seed=1
    )
    assert (events.sender % 10 == events.receiver % 10).mean() == pytest.approx(0.5, abs=0.03)
    known = {"actors": people.name, "attr_actors": people, "ordinal": True}
    fit = remflow.fit_rem(events[:3990], "same('team')", **known)
    weights = np.array([np.exp(fit.coef[0]), 1])
    chances = weights / (20_000 * weights @ [1999, 18_000])
    best, scores = fit.predict(top_k=3), fit.score(events[3990:])
    assert (best.sender % 10 == best.receiver % 10).all()
    np.testing.assert_allclose(best.probability, chances[0])
    differ = (scores.sender % 10 != scores.receiver % 10).to_numpy(int)
    np.testing.assert_allclose(np.exp(scores.log_prob), chances[differ])


def test_recency_warns_only_in_exact_time_under_remstats():
    assert len(remflow.simulate("recencyContinue", [-2, 1], actors=5, n_events=5)) == 5
    with pytest.warns(UserWarning, match="recencyContinue"):
        remflow.simulate("recencyContinue", [-2, 1], actors=5, n_events=5, convention="remstats")
    assert list(remflow.simulate("recencyContinue", [1], actors=5, n_events=3).time) == [1, 2, 3]


@pytest.mark.parametrize(
    ("coef", "options", "cause"),
    [
        ([1], {}, "n_events or until"),
        ([1, 2, 3], {"n_events": 1}, "coefficient"),
        ({"otp": 1}, {"n_events": 1}, "inertia"),
        ([np.nan], {"n_events": 1}, "finite"),
        ([1], {"n_events": 10**12}, "n_events"),
        ([1], {"n_events": 1, "actors": 1}, "two actors"),
        ([1], {"n_events": 1, "blocked_actors": [9]}, "'9'"),
        ([1], {"n_events": 1, "riskset": "active"}, "observed"),
    ],
)
def test_bad_calls_are_refused(coef, options, cause):
    with refused(cause):
        remflow.simulate("inertia", coef, **{"actors": 4} | options)


def test_unknown_futures_are_refused(fit):
    events = uniform_events(4, 40)
    stats = remflow.remstats(remflow.remify(events), remflow.event("mood", np.arange(40.0) % 3))
    unknown = remflow.remstimate(stats.history, stats)
    for call in (unknown.predict, lambda: unknown.simulate(1), lambda: remflow.gof(unknown)):
        with refused("later"):
            call()
    with refused("actors="):
        fit.score({"time": [1e6], "sender": [1], "receiver": [99]})
    with refused("before the last time"):
        fit.score({"time": [0.5], "sender": [1], "receiver": [2]})


def test_the_true_model_stays_inside_its_envelopes_and_a_wrong_one_leaves():
    effects, inside = f"inertia{LOG} + reciprocity{LOG}", []
    for seed in range(12):
        events = remflow.simulate(effects, [-6, 0.6, 0.6], actors=30, n_events=400, seed=seed)
        fits = [remflow.fit_rem(events, it, ordinal=False) for it in (effects, f"inertia{LOG}")]
        inside.append(
            [remflow.gof(it, nsim=60, seed=seed).table.set_index("statistic").inside for it in fits]
        )
    right, wrong = (pd.concat(own) for own in zip(*inside, strict=True))
    assert 0.92 < right.mean() < 1
    assert wrong["reciprocation"].mean() < 0.6


@pytest.mark.parametrize("name", MODELS)
def test_goodness_of_fit_of_every_kind_of_model(name):
    found = remflow.gof(refitted(name, drawn(name, 300)), nsim=40, seed=1)
    assert found.table.inside.mean() > 0.75
    assert len(found.plot()[1]) == found.table.statistic.nunique()

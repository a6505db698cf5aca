"""Simulation draws from the process that the likelihood has, so a refit finds the coefficients."""

import itertools
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from helpers.events import conversation_events

import remflow

# Rounding makes duplicate events.
pytestmark = pytest.mark.filterwarnings("ignore:(kept .* duplicate event|.*rows of the network)")

# There is about one event in a unit of time, so all that follows moves between events.
ACTORS, UNTIL, RUNS = range(1, 9), 1000, 4
LOG = "(transform='log1p')"
COUNTS = f"inertia{LOG} + reciprocity{LOG}"
RECENCY = "recencyContinue + recencySendSender"
WINDOW = {"memory": "window", "memory_value": 3}
INTERVAL = {"memory": "interval", "memory_value": (1, 5)}
DECAY = {"memory": "decay", "memory_value": 2}
LAST_EVENTS = {"memory": "window", "memory_value": "50 events"}
GRID, ORDINAL = {"resolution": 1}, {"ordinal": True}


def tables():
    random, changes = np.random.default_rng(0), np.arange(0, UNTIL, 2.5)
    moods = pd.DataFrame(
        [(name, time, random.normal()) for name in ACTORS for time in changes],
        columns=["name", "time", "mood"],
    )
    pairs = pd.DataFrame(
        [(i, i % 8 + 1, time, random.integers(2)) for i in ACTORS for time in changes],
        columns=["actor1", "actor2", "time", "near"],
    )
    clock = pd.DataFrame({"time": changes, "night": np.arange(len(changes)) % 2})
    return {"attr_actors": moods, "attr_dyads": pairs, "attr_clock": clock}


TABLES, COVARIATES = tables(), "send('mood') + dyad('near') + clock('night')"
SHIFTS = pd.DataFrame(
    [(name, time, time + 2) for name in (1, 2, 3) for time in range(name, UNTIL, 5)],
    columns=["name", "enter", "exit"],
)
PART_TIME = {"attr_actors": pd.DataFrame({"name": ACTORS, "part_time": [1] * 3 + [0] * 5})}
PEOPLE = {"attr_actors": pd.DataFrame({"name": ACTORS, "team": [0, 1] * 4, "age": ACTORS})}
ALIKE = "same('team') + difference('age')"
VISITS = pd.DataFrame(
    [(time, time % 8 + 1, (time % 8 + time % 7 + 1) % 8 + 1) for time in range(UNTIL)],
    columns=["time", "sender", "receiver"],
).eval("time = time + 0.4")
NETWORKS = {"networks": {"visits": VISITS, "both": remflow.network(VISITS, with_events=True)}}
ON_NETWORKS = "inertia(network='visits') + itp(network=c('both', NULL), transform='log1p')"
AGES = "bins(since(inertia), c(0, 2)) + I(exp(-since(reciprocity) / 3)) + offset(send('part_time'))"
STAYS = pd.DataFrame(
    [
        (i, j, time, time + 30 if i < j else None)
        for i, j in itertools.permutations(ACTORS, 2)
        for time in (range(3 * i, UNTIL, 50) if i < j else [0])
    ],
    columns=["actor1", "actor2", "enter", "exit"],
)
NIGHTS = pd.DataFrame({"start": np.arange(4, UNTIL, 7), "end": np.arange(7, UNTIL + 3, 7)})


class Model(NamedTuple):
    effects: str | dict
    coef: list
    of_history: Mapping = MappingProxyType({})
    of_statistics: Mapping = MappingProxyType({})


def actors(sender, receiver, coef, of_history=None, of_statistics=None):
    effects = {"sender": sender, "receiver": receiver}
    return Model(effects, coef, {"model": "actor"} | (of_history or {}), of_statistics or {})


def calls(coef=(-4, 0.7, -0.3, -1.5, 1), **of_history):
    effects = {"start": f"inertia{LOG} + activeOutdegreeSender", "end": "recencyContinue"}
    return Model(effects, list(coef), {"duration": True} | of_history, WINDOW | {"psi_start": 0})


SENDING, CHOOSING = f"outdegreeSender{LOG}", f"inertia{LOG}"
MODELS = {
    "window": Model(COUNTS, [-4.2, 1.5, 1], {}, WINDOW),
    "interval": Model(COUNTS, [-4.2, 1.5, 1], {}, INTERVAL),
    "decay": Model(COUNTS, [-4.2, 1.5, 1], {}, DECAY),
    "decay, std": Model("inertia(scaling='std') + otp", [-4, 0.2, -0.5], {}, DECAY),
    "recency": Model(RECENCY, [-4.4, 2, 1]),
    "negative recency": Model(RECENCY, [-3.5, -1, -2]),
    "50 events": Model(COUNTS, [-4.4, 0.4, 0.3], {}, LAST_EVENTS),
    "half-life in events": Model(COUNTS, [-4.2, 1, 0.5], {}, DECAY | {"memory_value": "3 events"}),
    "tables": Model(COVARIATES, [-4, 0.5, 1, -1], {}, TABLES),
    "presence": Model(
        f"send('part_time') + {RECENCY}", [-4, 0.5, 2, 1], {"presence": SHIFTS}, PART_TIME
    ),
    "pauses": Model(COUNTS, [-3.8, 1.5, 1], {"pauses": NIGHTS}, DECAY),
    "networks": Model(ON_NETWORKS, [-4.2, 1, 0.7], {}, NETWORKS | WINDOW),
    "ages": Model(AGES, [-4.6, 1, 1.5], {}, PART_TIME),
    "stays": Model(COUNTS, [-4, 1.5, 1], {"riskset": "manual", "manual_riskset": STAYS}, DECAY),
    "homophily": Model(f"{COUNTS} + {ALIKE}", [-4, 1, 0.7, 0.7, -0.3], {}, DECAY | PEOPLE),
    "product of degrees": Model(
        f"outdegreeSender{LOG} * indegreeReceiver{LOG}", [-4.2, 0.8, 0.8, -0.6], {}, DECAY
    ),
    "undirected degrees": Model(
        f"totaldegreeDyad{LOG} + degreeDiff(scaling='std')",
        [-3.8, 0.6, -0.3],
        {"directed": False},
        DECAY,
    ),
    "std of logs": Model("inertia(transform='log1p', scaling='std')", [-4, 0.2], {}, DECAY),
    "senders' recency": actors("recencySendSender", CHOOSING, [-2.4, 1.5, 0.3]),
    "receivers' recency": actors(SENDING, "recencyContinue", [-2.2, 0.5, 3], {}, DECAY),
    "actors' window": actors(SENDING, f"{CHOOSING} + psABBA", [-2.2, 0.7, 1.5, 1], {}, WINDOW),
    "overlap": calls(overlap=True),
    "no overlap": calls(overlap=False),
    "calls among the alike": Model(
        {"start": ALIKE, "end": "same('team')"},
        [-4, 0.7, -0.3, -1, -0.7],
        {"duration": True, "overlap": False},
        PEOPLE,
    ),
    "age of a call": Model(
        {"start": "inertia(network='visits')", "end": "I(log1p(sinceStart()))"},
        [-4, 1, -1.5, 0.8],
        {"duration": True, "overlap": False, "dur_directed_end": True},
        NETWORKS | WINDOW,
    ),
}
MODELS |= {
    f"{name}, on a grid": model._replace(of_history=model.of_history | GRID)
    for name, model in MODELS.items()
    # On a grid, a dyad can start twice at one time.
    if name != "age of a call"
}
MODELS |= {
    "ordinal window": Model(COUNTS, [1.5, 1], ORDINAL, WINDOW),
    "ordinal interval": Model(COUNTS, [1.5, 1], ORDINAL, INTERVAL),
    "ordinal decay": Model(COUNTS, [1.5, 1], ORDINAL, DECAY),
    "ordinal recency": Model(RECENCY, [2, 1], ORDINAL),
    "ordinal 50 events": Model(COUNTS, [0.4, 0.3], ORDINAL, LAST_EVENTS),
    "ordinal tables": Model("send('mood') + dyad('near')", [0.5, 1], ORDINAL, TABLES),
    "ordinal presence": Model(
        "send('part_time')", [0.5], ORDINAL | {"presence": SHIFTS}, PART_TIME
    ),
    "ordinal homophily": Model(f"{COUNTS} + {ALIKE}", [1.5, 1, 0.7, -0.3], ORDINAL, DECAY | PEOPLE),
    "ordinal networks": Model(ON_NETWORKS, [1, 0.7], ORDINAL, NETWORKS | WINDOW),
    "ordinal actors": actors(SENDING, "recencyContinue", [0.7, 3], ORDINAL, WINDOW),
    "ordinal overlap": calls([0.7, -0.3, 2.5, 1], overlap=True, **ORDINAL),
    "ordinal, no overlap": calls([0.7, -0.3, 2.5, 1], overlap=False, **ORDINAL),
}


def drawn(model, seed):
    options = model.of_history | model.of_statistics
    return remflow.simulate(
        model.effects, model.coef, actors=ACTORS, until=UNTIL, seed=seed, **options
    )


def fitted(model, events, **options):
    """The resolution is left for remify to find."""
    parts = model.effects if isinstance(model.effects, dict) else {"tie": model.effects}
    options = model.of_history | model.of_statistics | {"resolution": None} | options
    options |= {f"{part}_effects": it for part, it in parts.items()}
    return remflow.fit_rem(events, actors=ACTORS, ncores=1, **{"ordinal": False} | options)


def runs_of(fit, runs=RUNS, **options):
    options = {"until": UNTIL, "start": "empty", "seed": 1} | options
    events = fit.simulate(nsim=runs, ncores=1, **options)
    return [own.drop(columns="sim") for _, own in events.groupby("sim")]


def assert_recovered(truth, fits):
    """The limit of 4 standard errors allows for the hundreds of coefficients that are checked."""
    assert all(fit.converged for fit in fits)
    errors = np.sum([(fit.coef - truth) / fit.se for fit in fits], axis=0) / np.sqrt(len(fits))
    assert np.abs(errors).max() < 4, dict(zip(fits[0].names, errors, strict=True))


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_refit_finds_the_given_coefficients(model):
    assert_recovered(model.coef, [fitted(model, drawn(model, seed)) for seed in range(RUNS)])


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_a_refit_finds_the_coefficients_of_a_fit(model):
    fit = fitted(model, drawn(model, 0))
    assert_recovered(fit.coef, [fitted(model, events) for events in runs_of(fit)])


@pytest.mark.parametrize("options", [{}, GRID, ORDINAL, {"directed": False}], ids=str)
def test_ties_that_happen_once(options):
    effects = f"totaldegreeDyad{LOG} + {'sp' if 'directed' in options else 'otp'}{LOG}"
    truth = [-8, 0.4, 0.5]["ordinal" in options :]
    options = {"actors": range(40), "repeats": False} | options
    runs = [remflow.simulate(effects, truth, n_events=500, seed=it, **options) for it in range(6)]
    fits = [remflow.fit_rem(it, effects, **{"ordinal": False} | options) for it in runs]
    assert_recovered(truth, fits)
    later = fits[0].simulate(200, seed=1)
    assert not pd.concat([runs[0], later]).duplicated(["sender", "receiver"]).any()


@pytest.mark.parametrize("name", ["window", "decay", "recency", "recency, on a grid"])
def test_a_refit_of_what_follows_a_history_finds_its_coefficients(name):
    model = MODELS[name]
    past = drawn(model, 0)
    fit, first = fitted(model, past), past.time.nunique() + 1
    futures = runs_of(fit, start="end", until=2 * UNTIL)
    refits = [fitted(model, pd.concat([past, future]), first=first) for future in futures]
    assert_recovered(fit.coef, refits)


@pytest.mark.parametrize("name", ["window", "decay", "recency", "recency, on a grid"])
def test_an_ordinal_fit_of_real_times_finds_the_slopes_and_simulates_them(name):
    model = MODELS[name]
    fits = [fitted(model, drawn(model, seed), ordinal=True) for seed in range(RUNS)]
    assert_recovered(model.coef[1:], fits)
    runs = runs_of(fits[0], until=None, n_events=UNTIL)
    assert_recovered(fits[0].coef, [fitted(model, events, ordinal=True) for events in runs])


@pytest.mark.parametrize("grid", [{}, GRID], ids=["exact", "on a grid"])
def test_a_fit_of_dates_and_dated_tables_simulates_dates(grid):
    def dated(table):
        return table.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(table.time, "h"))

    model = Model(f"{COVARIATES} + inertia{LOG}", [-4, 0.5, 1, -1, 1], grid, TABLES | WINDOW)
    options = {name: dated(table) for name, table in TABLES.items()}
    options |= {"time_units": "hours", "memory_value": "180 min"}
    fit = fitted(model, dated(drawn(model, 0)), **options)
    assert_recovered(model.coef, [fit])
    runs = [
        events[["sender", "receiver"]].assign(time=events.datetime)
        for events in runs_of(fit, until=pd.Timestamp("2024-02-11"))
    ]
    assert_recovered(fit.coef, [fitted(model, events, **options) for events in runs])


def rounded_noise(seed, step=1.0):
    """Drawn without remflow. A third of the events end in the step in which they start."""
    random = np.random.default_rng(seed)
    starts = random.exponential(size=UNTIL).cumsum()
    ends = starts + random.exponential(size=UNTIL)
    senders = random.integers(8, size=UNTIL)
    receivers = (senders + random.integers(1, 8, size=UNTIL)) % 8
    times = {"time": starts, "end": np.where(ends < starts[-1], ends, np.nan)}
    times = {name: step * np.ceil(own / step) for name, own in times.items()}
    return pd.DataFrame({**times, "sender": senders + 1, "receiver": receivers + 1})


@pytest.mark.filterwarnings("ignore:.*length 0")
def test_events_of_length_0_are_simulated_and_refitted():
    model, events = calls(), rounded_noise(0)
    fit = fitted(model, events)
    runs = runs_of(fit)
    observed, simulated = ((it.end == it.time).mean() for it in (events, pd.concat(runs)))
    assert simulated == pytest.approx(observed, abs=0.03)
    assert_recovered(fit.coef, [fitted(model, own) for own in runs])


@pytest.mark.parametrize("step", [0.25, 1, 3])
@pytest.mark.parametrize("start", ["empty", "end"])
def test_simulation_from_a_fit_keeps_its_resolution(step, start):
    fit = fitted(MODELS["recency"], rounded_noise(0, step).drop(columns="end"))
    (events,) = runs_of(fit, 1, start=start, until=2 * UNTIL)
    assert (events.time % step == 0).all()
    assert remflow.remify(events).resolution == step


def true_fits_of_rounded_times(name, runs=RUNS):
    if name == "noise":
        tables = [rounded_noise(seed, 3).drop(columns="end") for seed in range(runs)]
        return [fitted(MODELS["recency"], events) for events in tables]
    model = MODELS[f"{name}, on a grid"]
    return [fitted(model, drawn(model, seed)) for seed in range(runs)]


ROUNDED = ["noise", "window", "decay", "recency", "presence", "pauses", "actors' window", "overlap"]


def waiting_residuals(fit):
    found = remflow.diagnostics(fit)
    return getattr(found, "sender_model", found).waiting_residuals


@pytest.mark.parametrize("name", ROUNDED)
def test_waiting_residuals_of_rounded_times_are_exponential(name):
    """Kolmogorov's distance is above 1.95 / sqrt(n) with chance 0.001."""
    for fit in true_fits_of_rounded_times(name, 2):
        shares = np.sort(-np.expm1(-waiting_residuals(fit)))
        distance = np.abs(shares - (np.arange(len(shares)) + 0.5) / len(shares)).max()
        assert distance * np.sqrt(len(shares)) < 1.95


@pytest.mark.parametrize("name", ROUNDED)
def test_a_true_model_of_rounded_times_passes_gof(name):
    fits = true_fits_of_rounded_times(name, 3)
    points = pd.concat(remflow.gof(fit, nsim=39, seed=1, ncores=1).table for fit in fits)
    assert points.inside.mean() > 0.85
    assert points.inside[points.statistic.isin(["waiting_time", "length"])].mean() > 0.85


def stays_around(events):
    """Each actor is absent during its longest pause, and after its last event."""
    rows = []
    for name, own in events.melt("time", ["sender", "receiver"]).groupby("value").time:
        times = np.unique(own)
        at = np.diff(times, prepend=0).argmax()
        rows += [(name, 0, times[at - 1] + 0.25)] * int(at > 0)
        rows.append((name, times[at] - 0.25, times[-1] + 0.25))
    return pd.DataFrame(rows, columns=["name", "enter", "exit"])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"directed": False},
        {"presence": "first_event"},
        {"presence": stays_around},
        {"riskset": "manual"},
    ],
)
@pytest.mark.parametrize(
    "effects",
    [
        "~ inertia(transform='log1p') + totaldegreeDyad(memory='window', memory_value=30)",
        "~ s(inertia(), k=4) + same('team') + offset(log1p(totaldegreeDyad))",
        "~ inertia(memory='decay', memory_value=30, scaling='std') + difference('score')",
        "~ recencyContinue() + difference('score') + psABAB",
        "~ inertia(transform='log1p') + difference('score')",
    ],
)
@pytest.mark.filterwarnings("ignore::remflow.RemflowWarning")
def test_running_held_out_scores_are_those_of_the_forecast(effects, options):
    events = conversation_events(40, 500).assign(time=np.arange(500) // 2 + 1.0)
    actors = sorted({*events.sender, *events.receiver})
    people = pd.DataFrame({"name": actors, "team": np.arange(len(actors)) % 3})
    people["score"] = np.sin(people.index)
    options = {name: it(events) if callable(it) else it for name, it in options.items()}
    if "riskset" in options:
        options["manual_riskset"] = events[["sender", "receiver"]].drop_duplicates()
    history = remflow.remify(events, actors=actors, **options)
    found = remflow.evaluate(history, effects, attr_actors=people, k=5).set_index("model")
    # Random intercepts take the general way, and the baselines do not depend on the model.
    general = remflow.evaluate(history, "~ 1", random="~ (1 | actor)", k=5).set_index("model")
    pd.testing.assert_frame_equal(found[1:], general[1:])
    options = {"ordinal": False, "actors": actors, "attr_actors": people, **options}
    scores = remflow.fit_rem(events[:400], effects, **options).score(events[400:]).dropna()
    assert found.log_score["fit"] == pytest.approx(scores.log_prob.mean())
    assert found.mrr["fit"] == pytest.approx((1 / scores["rank"]).mean())

"""Predictions, scores and baselines equal what the rows of brute force give."""

import itertools
import math
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from brute_force.design import term
from brute_force.histories import KINDS, Event, history_of_kind, two_mode_history, with_stays
from brute_force.other_models import random_ends, receiver_design, sender_design, tie_design
from helpers.events import conversation_events
from helpers.models import formula_of, prepared, statistics, tables_for
from helpers.other_models import OF_DURATIONS, OF_RECEIVERS, OF_SENDERS, durations
from helpers.terms import MEMORIES, OF_TWO_MODES, WITH_ANY_ROWS, random_model

import remflow

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FORESEEN = [kind for kind in KINDS if KINDS[kind].get("riskset", "full") in ("full", "manual")]
OF_ACTORS = [
    it for it in FORESEEN if KINDS[it].get("directed", True) and "extended" not in KINDS[it]
]
VARIANTS = [
    lambda it: it,
    lambda it: it,
    with_stays,
    lambda it: replace(it, presence="first_event"),
]


def log_softmax(logs):
    return logs - np.logaddexp.reduce(logs)


def ridge(stats):
    """Any model of a short history has finite estimates under this."""
    parts = (
        [stats.sender_names, stats.receiver_names]
        if stats.history.model == "actor"
        else [stats.names]
    )
    names = [name for own in parts for name in own if not name.startswith("baseline")]
    penalty = {"alpha": 0, "lambda": 0.01, "penalized": names}
    return remflow.remstimate(stats.history, stats, penalty=penalty)


def split(history, share=0.6):
    point = int(share * len(history.times))
    earlier = [event for event in history.events if event.time < history.times[point]]
    return point, replace(history, events=earlier), pd.DataFrame(history.events[len(earlier) :])


def rank_of(keys, row):
    is_equal = np.isclose(keys, keys[row], rtol=0, atol=1e-13)
    return np.sum((keys > keys[row]) & ~is_equal) + (is_equal.sum() + 1) / 2


def assert_scores(scores, expected):
    found = scores.dropna(subset="rank")
    np.testing.assert_allclose(found.log_prob, [logs[row] for logs, row in expected], atol=1e-10)
    assert list(found["rank"]) == [rank_of(*it) for it in expected]


def check_tie_model(rng, history, among):
    memory, (point, earlier, later) = rng.choice(MEMORIES), split(history)
    model = random_model(rng, history, 3, among)
    fit = ridge(statistics(earlier, *model, memory=memory[0], memory_value=memory[1]))
    design = tie_design(history, *model, memory)
    steps = zip(design.matrices[point:], design.observed[point:], strict=True)
    assert_scores(
        fit.score(later), [(log_softmax(x @ fit.coef), it) for x, rows in steps for it in rows]
    )

    # An ordinal prediction has the covariates of just after the last date.
    now = history.times[-1]
    if history.ordinal:
        return
    known = later[later.time < now]
    found = fit.predict(known if len(known) else None, top_k=None, at=now)
    rates = np.exp(design.matrices[-1] @ fit.coef)
    types = found.event_type if history.extended else [None] * len(found)
    order = [
        design.labels[-1].index(row)
        for row in zip(found.sender, found.receiver, types, strict=True)
    ]
    assert sorted(order) == list(range(len(rates)))
    assert found.probability.is_monotonic_decreasing
    np.testing.assert_allclose(found.rate, rates[order], rtol=1e-10)
    np.testing.assert_allclose(found.probability, rates[order] / rates.sum(), rtol=1e-10)
    best = fit.predict(known if len(known) else None, top_k=4, at=now)
    pd.testing.assert_frame_equal(best, found.head(4))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", FORESEEN)
def test_tie_models(kind, seed):
    history = VARIANTS[seed % 4](history_of_kind(kind, seed))
    check_tie_model(random.Random(f"{kind} {seed}"), history, WITH_ANY_ROWS)


@pytest.mark.parametrize("seed", range(8))
def test_two_mode_models(seed):
    history = VARIANTS[seed % 4](two_mode_history(seed, most_tied=2))
    check_tie_model(random.Random(seed), history, OF_TWO_MODES)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", OF_ACTORS)
def test_actor_models_rank_pairs(kind, seed):
    rng, history = random.Random(f"{kind} {seed}"), VARIANTS[seed % 3](history_of_kind(kind, seed))
    memory, (point, earlier, later) = rng.choice(MEMORIES), split(history)
    models = [random_model(rng, history, 2, among) for among in (OF_SENDERS, OF_RECEIVERS)]
    stats = remflow.remstats(
        prepared(earlier, model="actor"),
        sender_effects=formula_of(history, *models[0]),
        receiver_effects=formula_of(history, *models[1]),
        **{"first": 1, "memory": memory[0], "memory_value": memory[1]},
        **tables_for(history, models[0][0] + models[1][0]),
    )
    fit, senders, expected = ridge(stats), sender_design(history, *models[0], memory), []
    for m, time in list(enumerate(history.times))[point : point + 4]:
        # One made-up event of each sender gives all the choices at this time.
        rows = [row for row in history.rows if history.is_at_risk(row, time)]
        asked = {row.sender: Event(time, *row[:2], history.types[0], 1, 0) for row in rows}
        past = [event for event in history.events if event.time < time]
        choices = receiver_design(
            replace(history, events=past + list(asked.values())), *models[1], memory
        )
        of_senders, logs = senders.matrices[m] @ fit.sender_model.coef, {}
        for sender, x, receivers in zip(
            asked, choices.matrices[-len(asked) :], choices.labels[-len(asked) :], strict=True
        ):
            own = of_senders[senders.labels[m].index(sender)] + log_softmax(
                x @ fit.receiver_model.coef
            )
            logs |= {(sender, receiver): log for receiver, log in zip(receivers, own, strict=True)}
        values = log_softmax(np.array(list(logs.values())))
        expected += [(values, list(logs).index(e[1:3])) for e in history.events if e.time == time]
    assert_scores(fit.score(later).head(len(expected)), expected)


def without_overlaps(history, cut, seed):
    """No event starts on a busy dyad, and those before `cut` end before it or never."""
    events, ends, busy = [], [], {}
    for event, end in zip(history.events, random_ends(history, seed), strict=True):
        if busy.get(dyad := frozenset(event[1:3]), 0) < event.time:
            end = max(end, event.time + 1)
            busy[dyad] = math.inf if event.time < cut <= end else end
            events, ends = [*events, event], [*ends, busy[dyad]]
    return replace(history, events=events), ends


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [kind for kind in FORESEEN if kind.startswith("sparse")])
def test_duration_models_score_starts_and_ends(kind, seed):
    rng, history = random.Random(f"{kind} {seed}"), history_of_kind(kind, seed, events=36)
    directed_end = history.directed and seed == 0
    models = [
        random_model(rng, replace(history, directed=directed), 2, OF_DURATIONS)
        for directed in (history.directed, directed_end)
    ]
    options = {"psi": (0.5, 1), "directed_end": directed_end, "memory": rng.choice(MEMORIES)}
    cut = history.times[2 * len(history.times) // 3]
    history, ends = without_overlaps(history, cut, seed)
    count = sum(event.time < cut for event in history.events)
    earlier = replace(history, events=history.events[:count])
    later = pd.DataFrame(history.events[count:]).assign(end=ends[count:])
    fit = ridge(durations(earlier, models, ends=ends[:count], **options)[0])
    design = durations(history, models, ends=ends, **options)[1]
    first = -len({*later.time, *later.end} - {math.inf})
    steps = zip(design.matrices[first:], design.observed[first:], strict=True)
    expected = [log for x, rows in steps for log in log_softmax(x @ fit.coef)[rows]]
    scores = fit.score(later.replace(math.inf, math.nan))
    assert set(scores.process) == {"start", "end"}
    np.testing.assert_allclose(sorted(scores.log_prob), sorted(expected), atol=1e-10)


@pytest.mark.parametrize("folds", [1, 3])
@pytest.mark.parametrize("variant", [0, 2, 3])
@pytest.mark.parametrize("kind", ["sparse", "sparse tied ordinal", "sparse undirected"])
def test_evaluation_and_its_baselines(kind, variant, folds):
    history = VARIANTS[variant](history_of_kind(kind, events=90))
    terms = [term("inertia", transform="log1p"), term("totaldegreeDyad", transform="log1p")]
    found = remflow.evaluate(
        prepared(history), formula_of(history, terms), holdout=0.3, folds=folds, k=(1, 7)
    )
    design, count = tie_design(history, terms), len(history.times)
    held = round(0.3 * count)
    starts = [count - held + block * held // folds for block in range(folds)]
    scores = {name: [] for name in found.model}
    for m in range(starts[0], count):
        if m in starts:
            stats = statistics(history, terms, first=2, last=m)
            coef = remflow.remstimate(stats.history, stats).coef
        past = [event for event in history.events if event.time < history.times[m]]
        counts = Counter(history.row_of(*event[1:4]) for event in past)
        latest = {history.row_of(*event[1:4]): event.time for event in past}
        rows = design.labels[m]
        keys = {
            "fit": log_softmax(design.matrices[m] @ coef),
            "uniform": np.full(len(rows), -math.log(len(rows))),
            "frequency": np.array([counts[row] for row in rows]),
            "recency": np.array([latest.get(row, 0) for row in rows]),
        }
        for name, own in keys.items():
            scores[name] += [(own[row], rank_of(own, row)) for row in design.observed[m]]
    for row, (name, own) in zip(found.itertuples(), scores.items(), strict=True):
        logs, ranks = np.transpose(own)
        log_score = logs.mean() if name in ("fit", "uniform") else math.nan
        expected = (
            len(own),
            log_score,
            np.mean(1 / ranks),
            np.mean(ranks <= 1),
            np.mean(ranks <= 7),
        )
        assert row[2:] == pytest.approx(expected, nan_ok=True, rel=1e-7), name


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("options", [{}, {"riskset": "active"}])
def test_evaluation_of_durations_in_pieces(options, overlap):
    """Its held-out block is long enough to be scored in two pieces."""
    events = conversation_events(9, 1300).assign(time=np.arange(1.0, 1301))
    again = events.groupby(["sender", "receiver"]).time.shift(-1) + 99 * overlap
    events["end"] = np.fmin(events.time + 2.25 + events.index % 7, again - 0.5)
    people = pd.DataFrame({"name": range(9)}).eval("team = name % 2")
    history = remflow.remify(events, duration=True, ordinal=True, overlap=overlap, **options)
    effects = {"start": "inertia(scaling='std') + same('team')", "end": "same('team')"}
    found = remflow.evaluate(history, effects, holdout=0.5, attr_actors=people).set_index("model")

    times = np.unique([events.time, events.end])
    first, counts, ranks = len(times) - round(len(times) / 2), Counter(), []
    dyads = list(zip(events.sender, events.receiver, strict=True))
    rows = set(dyads) if options else set(itertools.permutations(range(9), 2))
    for at, time in enumerate(times):
        happen = [(0, dyads[it]) for it in np.flatnonzero(events.time == time)]
        happen += [(1, tuple(sorted(dyads[it]))) for it in np.flatnonzero(events.end == time)]
        active = [dyads[it] for it in np.flatnonzero((events.time < time) & (time <= events.end))]
        at_risk = [(0, it) for it in rows if overlap or it not in active]
        at_risk += [(1, tuple(sorted(it))) for it in active]
        keys = np.array([counts[row] for row in at_risk])
        ranks += [rank_of(keys, at_risk.index(row)) for row in happen if at >= first]
        counts.update(happen)
    assert found.loc["frequency"].iloc[[0, 2]].tolist() == pytest.approx(
        [len(ranks), np.mean(1 / np.array(ranks))]
    )

    formulas = {f"{part}_effects": it for part, it in effects.items()} | {"attr_actors": people}
    fit = remflow.remstimate(history, remflow.remstats(history, **formulas, last=first))
    later = remflow.remstats(history, **formulas, first=first + 1)._parts["duration"]
    expected = remflow._native.diagnose(later, list(fit.coef), None)["standings"]
    assert found.iloc[0, 1:3].tolist() == pytest.approx(
        [expected["log_probability"].mean(), (1 / expected["rank"]).mean()], rel=1e-9
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", FORESEEN)
def test_changing_later_events_changes_no_earlier_score(kind, seed):
    rng, history = random.Random(f"{kind} {seed}"), history_of_kind(kind, seed, events=40)
    history = replace(history, presence="first_event") if seed == 3 else history
    (memory, length), (_, earlier, later) = rng.choice(MEMORIES), split(history, 0.4)
    model = random_model(rng, history, 4, WITH_ANY_ROWS)
    fit = ridge(statistics(earlier, *model, memory=memory, memory_value=length))
    kept = later[later.time < later.time.iloc[len(later) // 2]]
    rest = later[len(kept) :]
    other = rest.assign(time=rest.time + 3, weight=2 * rest.weight + 1)
    other[["sender", "receiver"]] = rest[["sender", "receiver"]].to_numpy()[::-1]
    scores = [fit.score(pd.concat([kept, it])) for it in (rest, other, rest[:0])]
    assert not scores[0].equals(scores[1])
    for own in scores[:2]:
        pd.testing.assert_frame_equal(own[: len(kept)], scores[2], check_exact=True)

"""Actors who enter and leave, two modes, and covariates of the clock, against brute force."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from brute_force.design import TimePoint, term
from brute_force.histories import KINDS, history_of_kind, two_mode_history, with_stays
from brute_force.likelihoods import log_likelihood
from brute_force.other_models import tie_design
from helpers.compare import (
    assert_same_likelihood,
    check_model,
    moderate_coefficients,
    routes,
)
from helpers.events import uniform_events
from helpers.models import prepared, statistics
from helpers.other_models import (
    ACTOR_KINDS,
    OF_RECEIVERS,
    OF_SENDERS,
    actor_part,
    assert_likelihood_of,
)
from helpers.terms import MEMORIES, OF_TWO_MODES, WITH_ANY_ROWS, random_model

import remflow

PRESENCE = {"stays": with_stays, "first event": lambda it: replace(it, presence="first_event")}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("presence", PRESENCE)
@pytest.mark.parametrize("kind", KINDS)
def test_tie_models_among_those_present(kind, presence, seed):
    rng = random.Random(f"{kind} {presence} {seed}")
    history, memory = PRESENCE[presence](history_of_kind(kind, seed)), rng.choice(MEMORIES)
    model = random_model(rng, history, 3, WITH_ANY_ROWS)
    stats = statistics(history, *model, memory=memory[0], memory_value=memory[1])
    design = tie_design(history, *model, memory)
    assert len({len(x) for x in design.matrices}) > 1
    assert_likelihood_of(design, stats, routes(*model, memory[0]))


@pytest.mark.parametrize("part", ["sender", "receiver"])
@pytest.mark.parametrize("presence", PRESENCE)
@pytest.mark.parametrize("kind", ACTOR_KINDS)
def test_actor_models_among_those_present(kind, presence, part):
    rng = random.Random(f"{kind} {presence} {part}")
    history, memory = PRESENCE[presence](history_of_kind(kind)), rng.choice(MEMORIES)
    model = random_model(rng, history, 3, OF_SENDERS if part == "sender" else OF_RECEIVERS)
    stats, design = actor_part(part, history, *model, memory)
    assert_likelihood_of(design, stats, [{"backend": "cpu"}, {"backend": "ndarray"}])


@pytest.mark.parametrize("presence", PRESENCE)
def test_the_null_deviance_counts_those_present(presence):
    history = PRESENCE[presence](history_of_kind("sparse", ordinal=True, events=60))
    stats, design = (build(history, [term("inertia")]) for build in (statistics, tie_design))
    fit = remflow.remstimate(stats.history, stats)
    sizes = [len(x) for x, rows in zip(design.matrices, design.observed, strict=True) if rows]
    assert fit.null_deviance == pytest.approx(2 * np.log(sizes).sum())
    assert fit.metadata["n_events"] == len(sizes) == 60 - fit.metadata["n_unscored"]


@pytest.mark.parametrize(("memory", "length"), MEMORIES)
@pytest.mark.parametrize("weights", ["unit", "positive", "some zero"])
def test_four_cycles(weights, memory, length):
    history = two_mode_history(1, events=60, most_tied=3, weights=weights)
    terms = [term("fourCycle"), term("fourCycle", transform="binary", scaling="std")]
    assert np.ptp(
        statistics(history, terms[:1], memory=memory, memory_value=length).to_numpy()[..., 1]
    )
    for each in terms:
        check_model(history, [each], memory=memory, memory_value=length)


@pytest.mark.parametrize("seed", range(12))
def test_two_mode_models(seed):
    rng = random.Random(seed)
    history = two_mode_history(seed, most_tied=2, ordinal=seed % 2 == 0, weights="positive")
    history = PRESENCE["stays"](history) if seed % 3 == 0 else history
    model = random_model(rng, history, 3, OF_TWO_MODES)
    assert_likelihood_of(tie_design(history, *model), statistics(history, *model), routes(*model))


@pytest.mark.parametrize("effect", ["send", "receive"])
def test_a_categorical_attribute_has_a_column_for_each_level_but_the_first(effect):
    history = history_of_kind("sparse")
    table = pd.DataFrame(history.actor_records)
    levels = table.assign(**{it: 1.0 * (table.party == it) for it in ("green", "red")})
    stats, expected = (
        remflow.remstats(prepared(history), formula, attr_actors=levels)
        for formula in (
            f"{effect}('party', categorical=TRUE)",
            f"{effect}('green') + {effect}('red')",
        )
    )
    assert stats.names[1:] == [f"{effect}_party.green", f"{effect}_party.red"]
    np.testing.assert_array_equal(stats.to_numpy(), expected.to_numpy())


# Some changes fall on events, and some waiting times hold several.
CHANGES = [(0, 1.0), (2, 0.5), (2.1, -1.0), (2.2, 2.0), (7.3, 0.0), (11, 1.5), (11.05, -0.5)]
CLOCK = pd.DataFrame(CHANGES, columns=["time", "heat"])


@pytest.mark.parametrize("memory", MEMORIES)
@pytest.mark.parametrize("kind", ["sparse", "crowded signed", "manual"])
def test_a_waiting_time_is_split_where_the_clock_changes(kind, memory):
    history, pieces = history_of_kind(kind), []
    terms = [term("inertia"), term("recencySendSender")]
    for m, time in enumerate(history.times):
        x = TimePoint(history, history.rows, m, memory, float).matrix(terms, (), baseline=True)[1]
        start = history.times[m - 1] if m else 0
        bounds = [start, *(at for at, _ in CHANGES if start < at <= time), time]
        for piece, (low, high) in enumerate(itertools.pairwise(bounds), 2):
            heat = [value for at, value in CHANGES if at <= low][-1]
            own = np.column_stack([x, np.full(len(x), heat), heat * x[:, 1]])
            pieces.append((own, history.observed[m] if piece == len(bounds) else [], high - low))
    matrices, observed, exposures = zip(*pieces, strict=True)
    beta = moderate_coefficients(np.array(matrices))
    expected = log_likelihood(matrices, observed, beta, exposures=exposures)
    stats = remflow.remstats(
        prepared(history),
        "inertia() + recencySendSender() + clock('heat') + inertia():clock('heat')",
        **{"first": 1, "memory": memory[0], "memory_value": memory[1], "attr_clock": CLOCK},
    )
    for route in routes(terms):
        assert_same_likelihood(remflow.loglik(stats, beta, **route), expected, observed_size=100)


def test_in_ordinal_time_the_clock_enters_products_only():
    history = history_of_kind("sparse tied ordinal")
    stats = remflow.remstats(
        prepared(history), "inertia() * clock('heat')", attr_clock=CLOCK, first=1
    )
    terms = [term("inertia"), term("clock", variable="heat", changes=CHANGES)]
    design = tie_design(history, terms, [(0, 1)])
    assert stats.names == ["inertia", "inertia:clock_heat"]
    np.testing.assert_allclose(stats.to_numpy(), np.array(design.matrices)[..., [0, 2]])
    with pytest.raises(remflow.RemflowError, match="ordinal"):
        remflow.remstats(prepared(history), "inertia() + clock('heat')", attr_clock=CLOCK)


@pytest.mark.parametrize(
    "options",
    [{}, {"riskset": "active"}, {"model": "actor"}, {"model": "actor", "riskset": "active"}],
)
def test_many_entries_and_exits_among_many_actors(options):
    """So many rows are counted without being listed."""
    events, rng = uniform_events(3000, 5000), np.random.default_rng(1)
    times = events.melt("time", ["sender", "receiver"]).groupby("value").time
    early, late = rng.uniform(0, events.time.max() / 3, (2, len(times)))
    stays = pd.DataFrame({"enter": times.min() - early, "exit": times.max() + late})
    history = remflow.remify(
        events, presence=stays.reset_index(names="name"), ordinal=True, **options
    )
    of_actors = {"sender_effects": "~ indegreeSender()", "receiver_effects": "~ inertia()"}
    stats = remflow.remstats(
        history, **of_actors if "model" in options else {"tie_effects": "~ inertia()"}, first=1
    )
    dyads = events[["sender", "receiver"]].drop_duplicates()
    for name, part in stats._parts.items():
        sizes, observed, ids = part.sizes(), part.observed(), part.observed_ids()
        for step in range(7, len(events), 487):
            time, sender = events.time[step], events.sender[step]
            present = stays.index[(stays.enter <= time) & (time <= stays.exit)]
            rows = dyads[dyads.isin(present).all(axis=1)]
            full = {
                "tie": len(present) * (len(present) - 1),
                "sender": len(present),
                "receiver": len(present) - 1,
            }
            listed = {
                "tie": len(rows),
                "sender": rows.sender.nunique(),
                "receiver": (rows.sender == sender).sum(),
            }
            assert sizes[step] == (listed if "riskset" in options else full)[name]
            if sizes[step] < 10_000 or step == 7:
                assert part.row_ids(step)[observed[step][0]] == ids[step]

"""Random actor and duration models, in remflow and by brute force."""

import math
import random
from dataclasses import replace

import numpy as np
from brute_force.histories import KINDS, history_of_kind
from brute_force.likelihoods import log_likelihood
from brute_force.other_models import duration_design, random_ends, receiver_design, sender_design
from brute_force.twins import TIE_TWINS, TWINS
from helpers.compare import DENSE_ROUTES, assert_same_likelihood, moderate_coefficients, routes
from helpers.models import formula_of, prepared, tables_for
from helpers.terms import MEMORIES, random_model

import remflow

OF_SENDERS = [
    *("send", "indegreeSender", "outdegreeSender", "totaldegreeSender", "recencySendSender"),
    *("recencyReceiveSender", "psABA", "psABB", "psABX"),
]
OF_RECEIVERS = [
    *("receive", "same", "difference", "average", "dyad", "inertia", "reciprocity"),
    *("indegreeReceiver", "outdegreeReceiver", "totaldegreeReceiver", "otp", "itp", "osp", "isp"),
    *("rrankSend", "rrankReceive", "recencySendReceiver", "recencyReceiveReceiver"),
    *("recencyContinue", "psABAB", "psABBA", "psABAY", "psABBY", "psABXA", "psABXB", "psABXY"),
]
ACTIVE = [name for name, twin in TWINS.items() if twin.family == "active"]
# The tables of the random histories follow the starts, and their directedness.
OF_DURATIONS = ACTIVE + [
    name for name, twin in TIE_TWINS.items() if twin.family in ("count", "triad", "order")
]
ACTOR_KINDS = [
    kind for kind, it in KINDS.items() if it.get("directed", True) and not it.get("extended")
]


def routes_of_choices(terms, products, memory):
    """The options of `loglik` that a model of receivers must accept."""
    if products:
        return DENSE_ROUTES
    # Only the receivers have running sums. The cells are computed afresh for each choice.
    summed = [
        it
        for it in terms
        if it.effect.endswith("Receiver")
        or it.effect in ("receive", "average", "psABAY", "psABBY", "psABXA", "psABXB", "psABXY")
    ]
    return routes(summed, (), memory if summed else "full")


def actor_part(part, history, terms, products=(), memory=("full", None)):
    """remflow's statistics of the senders or the receivers, and the brute-force design."""
    stats = remflow.remstats(
        prepared(history, model="actor"),
        **{f"{part}_effects": formula_of(history, terms, products)},
        **{"first": 1, "memory": memory[0], "memory_value": memory[1]},
        **tables_for(history, terms),
    )
    design = (sender_design if part == "sender" else receiver_design)(
        history, terms, products, memory
    )
    accepted = (routes if part == "sender" else routes_of_choices)(terms, products, memory[0])
    return stats, design._replace(routes=accepted)


def durations(
    history,
    models,
    *,
    ends=None,
    psi=(1, 1),
    directed_end=False,
    exclusive=False,
    memory=("full", None),
):
    ends = ends or random_ends(history)
    options = {}
    for process, model, power in zip(("start", "end"), models, psi, strict=True):
        if model is not None:
            options |= {f"{process}_effects": formula_of(history, *model), f"psi_{process}": power}
            options |= tables_for(history, model[0])
    stats = remflow.remstats(
        prepared(
            history,
            ends=[math.nan if end == math.inf else end for end in ends],
            **{"duration": True, "dur_directed_end": directed_end, "dur_type_exclusive": exclusive},
        ),
        **{"first": 1, "memory": memory[0], "memory_value": memory[1], **options},
    )
    settings = {"psi": psi, "directed_end": directed_end, "exclusive": exclusive, "memory": memory}
    design = duration_design(history, ends, models, **settings)
    # Ends whose values drift are swept under any evaluator, so only the starts can rule one out.
    accepted = routes(*models[0], memory[0]) if models[0] else routes([])
    return stats, design._replace(routes=accepted)


def random_actor_part(part, kind, seed):
    rng, history = random.Random(f"{part} {kind} {seed}"), history_of_kind(kind, seed)
    model = random_model(rng, history, 3, OF_SENDERS if part == "sender" else OF_RECEIVERS)
    return actor_part(part, history, *model, rng.choice(MEMORIES))


def random_durations(kind, seed):
    rng, history = random.Random(f"{kind} {seed}"), history_of_kind(kind, seed, events=16)
    directed_end = history.directed and rng.random() < 0.5
    models = [
        random_model(rng, replace(history, directed=directed), 2, OF_DURATIONS)
        for directed in (history.directed, directed_end)
    ]
    if rng.random() < 0.3:
        models[rng.randrange(2)] = None
    return durations(
        history,
        models,
        psi=[rng.choice([1, 0, 0.5, -1]) for _ in models],
        directed_end=directed_end,
        exclusive=history.extended and rng.random() < 0.5,
        memory=rng.choice(MEMORIES),
    )


def coefficients_for(design):
    return moderate_coefficients(np.concatenate(design.matrices)[None])


def assert_likelihood_of(design, stats, routes):
    beta, is_exact = coefficients_for(design), design.waiting_times is not None
    steps = [m for m, rows in enumerate(design.observed) if rows or is_exact]
    matrices, observed = ([items[m] for m in steps] for items in (design.matrices, design.observed))
    size = sum(
        np.abs(x[rows]).sum(axis=0) for x, rows in zip(matrices, observed, strict=True)
    ).max()
    # The subsets of many simultaneous events are too many to list.
    is_small = (
        max(math.comb(len(x), len(rows)) for x, rows in zip(matrices, observed, strict=True))
        < 20_000
    )
    for ties in ["breslow"] if is_exact else ["breslow", "efron", *["exact"] * is_small]:
        expected = log_likelihood(
            matrices, observed, beta, exposures=design.waiting_times, ties=ties
        )
        for route in routes:
            actual = remflow.loglik(stats, beta, ties=ties, **route)
            assert_same_likelihood(
                actual, expected, observed_size=size, context=(route, ties, design.names)
            )

"""Adds each effect of sparse shape in turn to inertia, and times one pass over the likelihood."""

import time
from typing import Any

import numpy as np
import pandas as pd
from measuring import best_of
from reporting import parser_with_output, report, run
from workloads import spells, uniform_events

import remflow
from remflow._formula import REGISTRY

# These are nonzero on almost every dyad, and have no sender and receiver parts.
DENSE = {"degreeMin", "degreeMax", "degreeDiff", "minimum", "maximum"}
DENSE |= {"activeDegreeMin", "activeDegreeMax"}
ALIASES = {"spUnique", "tie"}
AGES = {"since", "sinceStart"}
UNDIRECTED = {"sp", "activeDegreeDyad", "activeSharedPartners"}
OF_SENDERS = {"psABA", "psABB", "psABX"}
BY_TYPE = {"FEtype"}
TWO_MODE = {"fourCycle"}
GROUP_SIZE = 25
TIES_PER_ACTOR = 10
EVENTS_PER_NIGHT = 100


def sparse_terms(actors: int, events: int) -> list[remflow.Effect]:
    random = np.random.default_rng(2)
    names = np.arange(actors)
    people = pd.DataFrame(
        {"name": names, "x": random.normal(size=actors), "group": names // GROUP_SIZE}
    ).assign(half=names % 2)
    ties = uniform_events(actors, TIES_PER_ACTOR * actors, seed=3).drop(columns="time")
    per_event = random.normal(size=events)
    changes = np.arange(0, 2 * events, EVENTS_PER_NIGHT)
    nights = pd.DataFrame({"time": changes, "night": np.arange(len(changes)) % 2})
    with_data = [
        *(effect("x", people) for effect in (remflow.send, remflow.receive, remflow.average)),
        remflow.difference("x", people, absolute=False),
        remflow.same("group", people),
        remflow.dyad("friends", ties.assign(friends=1.0)),
        remflow.event("z", per_event),
        remflow.clock("night", nights),
        remflow.userStat(per_event),
        *(effect("x", people) for effect in (remflow.partnersSender, remflow.partnersReceiver)),
        remflow.mixing("half", people),
        remflow.I("inertia / (1 + outdegreeSender)"),
        remflow.offset("log1p(indegreeReceiver)"),
        remflow.bins("since(reciprocity)", breaks=[0, events / 100, events / 10]),
        remflow.s("outdegreeSender"),
        remflow.tv("reciprocity"),
    ]
    taken = DENSE | ALIASES | AGES | {term.name for term in with_data}
    taken |= {name for name, entry in REGISTRY.items() if entry["is_of_sets"]}
    plain = [remflow.Effect(name) for name in remflow.effects.__all__ if name not in taken]
    options = [
        *(
            effect(scaling="prop")
            for effect in (remflow.inertia, remflow.reciprocity, remflow.indegreeReceiver)
        ),
        remflow.reciprocity(scaling="std"),
        remflow.reciprocity(memory="window", memory_value=events / 20),
        remflow.reciprocity(memory="decay", memory_value=events / 20),
        remflow.otp(unique=True),
        remflow.otp(combine="product"),
        remflow.indegreeReceiver(unique=True),
    ]
    return [*plain, *with_data, *options]


def measure(history: remflow.EventHistory, term: remflow.Effect) -> dict[str, Any]:
    start = time.perf_counter()
    part = "start" if history.duration else "sender" if history.model == "actor" else "tie"
    first = remflow.outdegreeSender() if part == "sender" else remflow.inertia()
    effects: dict[str, Any] = {f"{part}_effects": first + term}
    stats = remflow.remstats(history, **effects)
    plan = remflow.plan(stats, backend="cpu")
    design = time.perf_counter() - start
    count = len(remflow.Likelihood(stats).names)
    coef = [-np.log(history.D), *[0.05] * (count - 1)]
    return {
        "effect": str(term),
        "evaluator": plan.evaluator,
        "cells": plan.cells,
        "share of rows": plan.cells / plan.rows,
        "design seconds": design,
        "pass seconds": best_of(2, lambda: remflow.loglik(stats, coef, backend="cpu")),
        "planned seconds": plan.seconds_per_pass,
    }


def main() -> None:
    parser = parser_with_output(__doc__)
    parser.add_argument("--actors", type=int, default=2000)
    parser.add_argument("--events", type=int, default=60_000)
    parser.add_argument(
        "--only", nargs="+", metavar="EFFECT", help="the names of the effects to time"
    )
    args = parser.parse_args()

    events = uniform_events(args.actors, args.events)
    ends = spells(args.actors, args.events)["end"]  # at the same times as these events
    actors, types = range(args.actors), np.arange(args.events) % 2
    results = []
    for term in sparse_terms(args.actors, args.events):
        if args.only is None or term.name in args.only:
            by_type, is_active = term.name in BY_TYPE, term.name.startswith("active")
            is_two_mode = term.name in TWO_MODE
            history = remflow.remify(
                events.assign(end=ends),
                model="actor" if term.name in OF_SENDERS else "tie",
                duration=is_active,
                actors=None if is_two_mode else actors,
                two_mode=is_two_mode,
                directed=term.name not in UNDIRECTED,
                event_type=types if by_type else None,
                extend_riskset_by_type=by_type,
            )
            results.append(measure(history, term))
    report(args.output, effects=results)


if __name__ == "__main__":
    run(main)

"""The statistics and the likelihood of hyperevents from their definitions, over all sets."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import exp, lgamma, log1p, sqrt

import numpy as np
import pandas as pd

import remflow

MEMORIES = {
    "": lambda age: 1.0,
    "memory='window', memory_value=6.5": lambda age: float(age <= 6.5),
    "memory='interval', memory_value=c(2.5, 9.5)": lambda age: float(2.5 < age <= 9.5),
    "memory='decay', memory_value=4": lambda age: 0.5 ** (age / 4),
}


@dataclass(frozen=True)
class Event:
    time: float
    sender: int | None
    members: frozenset
    weight: float
    kind: str


def random_events(seed, directed, count=30, actors=7, largest=4):
    """With ties, and with sets that come again in whole or in part."""
    random, events = np.random.default_rng(seed), []
    for time in np.sort(random.integers(1, count, count)):
        group = random.choice(actors, random.integers(1, largest + 1) + directed, replace=False)
        if events and random.random() < 0.4:
            past = events[random.integers(len(events))]
            group = random.permutation([*past.members, *[past.sender] * directed])
            group = [past.sender, *past.members] if directed and random.random() < 0.5 else group
        sender, members = int(group[0]) if directed else None, map(int, group[directed:])
        weight, kind = float(random.integers(1, 4)), "ab"[random.integers(2)]
        events.append(Event(float(time), sender, frozenset(members), weight, kind))
    return events


def table_of(events):
    rows = [
        {"id": at, "time": it.time, "weight": it.weight, "type": it.kind}
        | ({"actor": member} if it.sender is None else {"sender": it.sender, "receiver": member})
        for at, it in enumerate(events)
        for member in it.members
    ]
    return pd.DataFrame(rows)


def history_of(events, actors=7, **options):
    directed = events[0].sender is not None
    options = {"event": "id", "directed": directed, "actors": range(actors)} | options
    return remflow.remify(table_of(events), **options)


def people(actors=7):
    names = np.arange(actors)
    return pd.DataFrame({"name": names, "x": age(names), "team": [team(it) for it in names]})


def age(actor):
    return (actor * 7 % 5) / 2


def team(actor):
    return "abc"[actor % 3]


def mean(values):
    values = list(values)
    return sum(values) / len(values) if values else 0.0


OVER = {
    "sum": sum,
    "mean": mean,
    "min": lambda values: min(values, default=0.0),
    "max": lambda values: max(values, default=0.0),
}


class Past:
    """The events before a time, with their weights in memory."""

    def __init__(self, events, time, memory="", actors=7, kind=None):
        earlier = [it for it in events if it.time < time and kind in (None, it.kind)]
        self.events = [(it, it.weight * MEMORIES[memory](time - it.time)) for it in earlier]
        self.actors = range(actors)

    @cached_property
    def A(self):
        counts = np.zeros((len(self.actors),) * 2)
        for event, weight in self.events:
            for member in event.members:
                others = event.members - {member} if event.sender is None else [event.sender]
                counts[list(others), member] += weight
        return counts

    def total(self, term):
        return sum(weight * term(event) for event, weight in self.events)

    def paths(self, u, v):
        return sum(min(self.A[u, h], self.A[h, v]) for h in self.actors if h not in (u, v))

    def subsets(self, i, J, order, own=False):
        def held(event):
            return mean(set(it) <= event.members for it in combinations(J, order))

        return self.total(lambda event: held(event) * (not own or event.sender == i))

    def interaction(self, J, order):
        def held(event):
            parts = [(j, it) for j in J for it in combinations(J - {j}, order)]
            return mean(j == event.sender and set(it) <= event.members for j, it in parts)

        return self.total(held)

    def geometric(self, i, J, kappa, own=False):
        def term(event):
            m = len(J & event.members)
            return exp(kappa) * m * (1 - (1 - exp(-kappa)) ** m) * (not own or event.sender == i)

        return self.total(term) / len(J)


def pairs(J):
    return combinations(J, 2)


# Each term has a place for its memory, and its value for a past, a sender and a set.
OF_BOTH = {
    "exactRepetition({})": lambda p, i, J: p.total(lambda e: (e.sender, e.members) == (i, J)),
    "unorderedRepetition({})": lambda p, i, J: p.total(lambda e: e.members | {e.sender} == J | {i}),
    **{
        f"subsetRepetition({order}, {{}})": lambda p, i, J, order=order: p.subsets(i, J, order)
        for order in (1, 2, 3)
    },
    "subsetRepetition(2, transform='log1p', {})": lambda p, i, J: log1p(p.subsets(i, J, 2)),
    "subsetRepetition(1, transform='sqrt', {})": lambda p, i, J: sqrt(p.subsets(i, J, 1)),
    "subsetRepetition(1, transform='binary', {})": lambda p, i, J: p.subsets(i, J, 1) > 0,
    "gwRepetition(0.7, {})": lambda p, i, J: p.geometric(i, J, 0.7),
    "gwRepetition(0, transform='binary', {})": lambda p, i, J: p.geometric(i, J, 0) > 0,
    "spread('x')": lambda p, i, J: mean(abs(age(u) - age(v)) for u, v in pairs(J)),
    "spread('team')": lambda p, i, J: mean(team(u) != team(v) for u, v in pairs(J)),
    "I(log1p(subsetRepetition(2, {})) * receive('x'))": lambda p, i, J: (
        log1p(p.subsets(i, J, 2)) * sum(map(age, J))
    ),
    **{
        f"receive('x', over='{name}')": lambda p, i, J, over=over: over(map(age, J))
        for name, over in OVER.items()
    },
    "receive('x', scaling='std')": lambda p, i, J: sum(
        (age(j) - np.mean(ages := [age(it) for it in p.actors if it != i])) / np.std(ages, ddof=1)
        for j in J
    ),
    "indegreeReceiver(transform='log1p', {})": lambda p, i, J: sum(
        log1p(p.A[:, j].sum()) for j in J
    ),
}
OF_MESSAGES = {
    **{
        f"subsetRepetition({order}, own=TRUE, {{}})": lambda p, i, J, order=order: p.subsets(
            i, J, order, own=True
        )
        for order in (1, 2)
    },
    **{
        f"receiverInteraction({order}, {{}})": lambda p, i, J, order=order: p.interaction(J, order)
        for order in (1, 2)
    },
    "gwRepetition(2, own=TRUE, {})": lambda p, i, J: p.geometric(i, J, 2, own=True),
    **{
        f"inertia(transform='log1p', over='{name}', {{}})": lambda p, i, J, over=over: over(
            log1p(p.A[i, j]) for j in J
        )
        for name, over in OVER.items()
    },
    "reciprocity({})": lambda p, i, J: sum(p.A[j, i] for j in J),
    "otp(over='mean', {})": lambda p, i, J: mean(p.paths(i, j) for j in J),
    "same('team')": lambda p, i, J: sum(team(i) == team(j) for j in J),
    "send('x'):inertia({})": lambda p, i, J: age(i) * sum(p.A[i, j] for j in J),
    "inertia({}):receive('x')": lambda p, i, J: sum(p.A[i, j] * age(j) for j in J),
    "inertia({}):spread('team'):receive('x')": lambda p, i, J: (
        sum(p.A[i, j] * age(j) for j in J) * mean(team(u) != team(v) for u, v in pairs(J))
    ),
    "I(inertia({}) * receive('x'), over='max')": lambda p, i, J: max(p.A[i, j] * age(j) for j in J),
}
OF_MEETINGS = {
    "closure({})": lambda p, i, J: mean(p.paths(u, v) for u, v in pairs(J)),
    "closure(transform='log1p', {})": lambda p, i, J: log1p(mean(p.paths(*it) for it in pairs(J))),
    **{
        f"inertia(over='{name}', {{}})": lambda p, i, J, over=over: over(p.A[it] for it in pairs(J))
        for name, over in OVER.items()
    },
    "sp(transform='sqrt', {})": lambda p, i, J: sum(sqrt(p.paths(*it)) for it in pairs(J)),
    "same('team', over='mean')": lambda p, i, J: mean(team(u) == team(v) for u, v in pairs(J)),
    "average('x')": lambda p, i, J: sum((age(u) + age(v)) / 2 for u, v in pairs(J)),
    "average('x', over='mean')": lambda p, i, J: mean((age(u) + age(v)) / 2 for u, v in pairs(J)),
    "totaldegreeSender({})": lambda p, i, J: sum(p.A[j].sum() for j in J),
    "inertia({}):receive('x')": lambda p, i, J: sum(
        p.A[u, v] * (age(u) + age(v)) / 2 for u, v in pairs(J)
    ),
}


def terms(directed):
    return OF_BOTH | (OF_MESSAGES if directed else OF_MEETINGS)


def written(term, memory=""):
    return term.format(memory).replace(", )", ")")


def all_sets(sender, size, actors):
    return [frozenset(it) for it in combinations([it for it in actors if it != sender], size)]


def matrix(past, sender, sets, values):
    return np.array([[value(past, sender, it) for value in values] for it in sets], float)


def likelihood(events, values, beta, memory="", actors=7, present=None):
    """The value, the score and the information of all events but those of the first time."""
    total, score, information = 0.0, 0.0, 0.0
    for event in (it for it in events if it.time > events[0].time):
        candidates = range(actors) if present is None else present(event.time)
        if not event.members | {event.sender} <= {*candidates, None}:
            continue
        sets = all_sets(event.sender, len(event.members), candidates)
        rows = matrix(Past(events, event.time, memory, actors), event.sender, sets, values)
        rows -= rows[sets.index(event.members)]
        logs = rows @ beta
        shares = np.exp(logs - np.logaddexp.reduce(logs))
        total, score = total - np.logaddexp.reduce(logs), score - shares @ rows
        rows -= shares @ rows
        information = information + (rows.T * shares) @ rows
    return total, score, information


def log_hypergeometric(inside, outside, size, beta):
    """The log of the total weight of all sets, if `inside` actors weigh exp(beta) and others 1."""

    def log_comb(n, k):
        return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)

    counts = range(max(size - outside, 0), min(size, inside) + 1)
    return np.logaddexp.reduce(
        [log_comb(inside, k) + log_comb(outside, size - k) + beta * k for k in counts]
    )

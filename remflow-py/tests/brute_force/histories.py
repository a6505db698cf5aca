"""Seeded random histories as plain lists, with their risk sets and covariates."""

import itertools
import math
import random
from collections import namedtuple
from dataclasses import dataclass, replace
from functools import cached_property

Event = namedtuple("Event", "time sender receiver type weight mood")
Row = namedtuple("Row", "sender receiver type")
ActorRecord = namedtuple("ActorRecord", "name time age party")
Stay = namedtuple("Stay", "name enter exit")
DyadRecord = namedtuple("DyadRecord", "actor1 actor2 time liking")

# Times and weights are exact in binary, so no bound of a window is a matter of rounding.
GAPS = (0.25, 0.5, 1.0, 1.75)
WEIGHTS = {
    "unit": (1.0,),
    "positive": (0.5, 1.0, 2.25, 3.0),
    "some zero": (0.0, 0.0, 1.0, 2.5),
    "signed": (-2.0, -1.0, 0.0, 1.0, 1.0, 2.5),
}


@dataclass(frozen=True)
class History:
    """Events in time order. The order of `actors` is that of their ids."""

    events: list
    actors: list
    directed: bool
    ordinal: bool
    riskset: str
    extended: bool
    manual: list
    actor_records: list
    dyad_records: list
    model: str = "tie"
    # With durations, `events` are the records of starts and ends, and these are (event, end).
    spells: tuple = ()
    # "first_event", or a list of stays.
    presence: object = None
    # In a two-mode history, how many of the first actors are the senders.
    senders: int = 0

    @cached_property
    def times(self):
        return sorted({event.time for event in self.events})

    @cached_property
    def types(self):
        return sorted({event.type for event in self.events})

    def row_of(self, sender, receiver, kind):
        if not self.directed:
            sender, receiver = sorted((sender, receiver), key=self.actors.index)
        return Row(sender, receiver, kind if self.extended else None)

    @cached_property
    def rows(self):
        kinds = self.types if self.extended else [None]
        seen = [(event.sender, event.receiver) for event in self.events]
        dyads = {
            "full": itertools.product(self.actors[: self.senders], self.actors[self.senders :])
            if self.senders
            else itertools.permutations(self.actors, 2),
            "active": [],
            "active_saturated": seen + [(j, i) for i, j in seen],
            "manual": self.manual,
        }[self.riskset]
        rows = {self.row_of(i, j, kind) for i, j in dyads for kind in kinds}
        rows |= {self.row_of(event.sender, event.receiver, event.type) for event in self.events}
        place = self.actors.index
        return sorted(rows, key=lambda row: (row.type, place(row.sender), place(row.receiver)))

    def is_present(self, actor, time):
        if self.presence == "first_event":
            return any(actor in (e.sender, e.receiver) for e in self.events if e.time < time)
        stays = [stay for stay in self.presence or () if stay.name == actor]
        return not stays or any(stay.enter <= time <= stay.exit for stay in stays)

    def is_at_risk(self, row, time):
        return self.is_present(row.sender, time) and self.is_present(row.receiver, time)

    @cached_property
    def observed(self):
        """For each time point, the row of each of its events."""
        return [
            [
                self.rows.index(self.row_of(event.sender, event.receiver, event.type))
                for event in self.events
                if event.time == time
            ]
            for time in self.times
        ]

    @cached_property
    def waiting_times(self):
        return [now - before for before, now in itertools.pairwise([0.0, *self.times])]

    @cached_property
    def user_values(self):
        """An arbitrary matrix of time points by rows, a third of it zero."""
        size = len(self.rows)
        return [[(m * r + m + 2 * r) % 3 / 2 for r in range(size)] for m in range(len(self.times))]


def random_history(
    seed,
    *,
    actors=5,
    idle=0,
    events=30,
    most_tied=1,
    weights="unit",
    types=1,
    directed=True,
    ordinal=False,
    riskset="full",
    extended=False,
):
    rng = random.Random(seed)
    names = [f"a{number:02}" for number in range(actors + idle)]
    rng.shuffle(names)
    kinds = ["call", "mail", "text"][:types]
    log = _random_events(rng, names[:actors], events, most_tied, WEIGHTS[weights], kinds, ordinal)
    rng.shuffle(names)
    manual = []
    if riskset == "manual":
        manual = [(event.sender, event.receiver) for event in log]
        manual += [tuple(rng.sample(names, 2)) for _ in names]
        names = sorted({name for dyad in manual for name in dyad})
    covariates = _random_covariates(rng, names, [event.time for event in log], directed)
    return History(log, names, directed, ordinal, riskset, extended, manual, *covariates)


def _random_events(rng, names, count, most_tied, weights, kinds, ordinal):
    events, time = [], 0.0
    while len(events) < count:
        time += 1.0 if ordinal else rng.choice(GAPS)
        size, taken = (rng.randint(1, most_tied) if rng.random() < 0.5 else 1), set()
        while len(taken) < size:
            i, j = _next_dyad(rng, names, events)
            kind = kinds[len(events)] if len(events) < len(kinds) else rng.choice(kinds)
            if (frozenset((i, j)), kind) not in taken:
                taken.add((frozenset((i, j)), kind))
                events.append(Event(time, i, j, kind, rng.choice(weights), rng.randint(-4, 4) / 2))
    return events


def _next_dyad(rng, names, events):
    """Repeats, replies and relays are frequent, so even a sparse network has triads."""
    i, j = rng.sample(names, 2)
    if events:
        earlier = rng.choice(events)
        a, b = earlier.sender, earlier.receiver
        i, j = rng.choice([(i, j), (i, j), (a, b), (b, a), (b, j), (i, a)])
    return (i, j) if i != j else tuple(rng.sample(names, 2))


def _random_covariates(rng, names, times, directed):
    """Values change both at the times of events and between them."""

    def dates():
        changes = {rng.choice(times) + rng.choice((0, 0.125)) for _ in range(rng.randint(0, 2))}
        return [0.0, *sorted(changes)]

    actors = [
        ActorRecord(name, time, rng.randint(-8, 12) / 4, rng.choice(["red", "green", "blue"]))
        for name in names
        for time in dates()
    ]
    pairs = list((itertools.permutations if directed else itertools.combinations)(names, 2))
    dyads = [
        DyadRecord(*(pair if directed else rng.sample(pair, 2)), time, rng.randint(-4, 8) / 4)
        for pair in rng.sample(pairs, len(names))
        for time in dates()[rng.random() < 0.3 :]
    ]
    rng.shuffle(actors)
    rng.shuffle(dyads)
    return actors, dyads


# With 12 actors or more most dyads have no past; with 5 nearly all have one.
KINDS = {
    "sparse": {"actors": 12, "idle": 2, "events": 24},
    "sparse tied ordinal": {"actors": 12, "events": 24, "most_tied": 2, "ordinal": True},
    "sparse undirected": {
        **{"actors": 15, "idle": 1, "events": 26},
        **{"most_tied": 2, "directed": False, "weights": "positive"},
    },
    "sparse extended": {
        **{"actors": 11, "events": 16, "most_tied": 2},
        **{"types": 2, "extended": True, "weights": "some zero"},
    },
    "crowded signed": {"events": 36, "most_tied": 3, "weights": "signed"},
    "crowded typed ordinal": {"most_tied": 3, "types": 3, "weights": "some zero", "ordinal": True},
    "crowded undirected extended": {
        **{"most_tied": 3, "types": 2, "extended": True},
        **{"directed": False, "ordinal": True, "weights": "positive"},
    },
    "active": {"actors": 7, "idle": 1, "riskset": "active", "types": 2, "extended": True},
    "saturated": {"actors": 7, "riskset": "active_saturated", "most_tied": 2, "ordinal": True},
    "manual": {"actors": 6, "idle": 1, "riskset": "manual", "weights": "positive", "types": 2},
    "manual undirected": {"actors": 8, "riskset": "manual", "directed": False, "most_tied": 2},
}


def history_of_kind(kind, seed=0, **changes):
    return random_history(f"{kind} {seed}", **KINDS[kind] | changes)


def with_stays(history, seed=0):
    """Most actors are present only around their events, in one stay or two."""
    rng, stays = random.Random(seed), []
    for actor in history.actors[1:]:
        times = [event.time for event in history.events if actor in (event.sender, event.receiver)]
        times = times or [rng.choice(history.times)]
        cut = rng.randrange(len(times))
        for own in filter(None, (times[:cut], times[cut:])):
            before, after = rng.choices((0, 0, 0.125, 1, math.inf), (3, 3, 3, 3, 1), k=2)
            stays.append(Stay(actor, own[0] - before, own[-1] + after))
    return replace(history, presence=stays)


def two_mode_history(seed, senders=5, **options):
    history, rng, events = (
        random_history(seed, actors=senders + 4, **options),
        random.Random(seed),
        {},
    )
    for event in history.events:
        i, j = rng.choice(history.actors[:senders]), rng.choice(history.actors[senders:])
        events[event.time, i, j] = event._replace(sender=i, receiver=j)
    dyads = [it for it in history.dyad_records if it.actor1 in history.actors[:senders]]
    dyads = [it for it in dyads if it.actor2 in history.actors[senders:]]
    return replace(history, events=list(events.values()), senders=senders, dyad_records=dyads)

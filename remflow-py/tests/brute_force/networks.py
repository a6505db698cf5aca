"""Networks, the algebra and closed dyads by their definitions, at any instant, from plain rows."""

import itertools
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from brute_force.instants import _count

import remflow

SIZE, END = 6, 30.0
ACTORS = [f"a{at}" for at in range(SIZE)]
OFF_DIAGONAL = 1 - np.eye(SIZE)
# Every window and break of the tests, so that the integral can be cut where they expire.
LENGTHS = (0, 1.5, 2, 3, 4, 6)


def rows(random, count, *, on_grid, first=0.0, **columns):
    times = np.sort(random.uniform(first, END, count))
    senders = random.integers(SIZE, size=count)
    return pd.DataFrame(
        {
            "time": np.ceil(times) if on_grid else times,
            "sender": np.array(ACTORS)[senders],
            "receiver": np.array(ACTORS)[(senders + random.integers(1, SIZE, count)) % SIZE],
            **{name: random.choice(values, count) for name, values in columns.items()},
        }
    )


def pairs_of(table, directed):
    pairs = [
        (ACTORS.index(a), ACTORS.index(b))
        for a, b in zip(table.sender, table.receiver, strict=True)
    ]
    return pairs if directed else [tuple(sorted(it)) for it in pairs]


@dataclass
class Study:
    """Random events, with tables whose rows fall before, between and exactly on their times."""

    seed: int
    directed: bool = True
    on_grid: bool = False
    repeats: bool = True
    has_stays: bool = False
    missing: str = "error"
    options: dict = field(default_factory=dict)

    def __post_init__(self):
        random, grid = np.random.default_rng(self.seed), {"on_grid": self.on_grid}
        kinds = {"type": ["good", "bad"], "weight": [1, 1, 2, 0.5], "rating": [-2, 1, 3]}
        self.events = rows(random, 28, **grid, **kinds)
        self.events = self.without_repeats(self.events, ["time"] * self.repeats)
        if not self.repeats:
            self.events = self.events[: 18 if self.directed else 9]
        self.visits = rows(random, 20, first=-5, **grid, weight=[1, 2, 0.5])
        self.visits.loc[::4, "time"] = self.events.time.to_numpy()[1:6]
        self.treaties = rows(random, 25, first=-5, **grid, weight=[1, 1, -1])
        friends = rows(random, 30, first=-5, **grid, value=[0, 0.1, 0.3, 1])
        self.friends = self.without_repeats(friends, ["time"])
        self.kin = rows(random, 8, **grid).drop(columns="time")
        later = rows(random, 4, first=5, **grid)[["time", "sender"]].drop_duplicates()
        self.people = pd.DataFrame(
            {"name": [*ACTORS, *later.sender], "time": [-9.0] * SIZE + [*later.time]}
        )
        self.people["age"] = random.integers(1, 9, len(self.people))
        self.people["team"] = [*"xxyyzz", *random.choice([*"xyz"], len(later))]
        if self.missing != "error":
            # One age is unknown until its next row, and one from its row on.
            self.people.loc[[random.integers(SIZE), SIZE], "age"] = np.nan
        self.stays = self.random_stays(random) if self.has_stays else None
        self.times = np.unique(self.events.time)

    def without_repeats(self, table, keys):
        marks = table[keys].assign(pair=pairs_of(table, self.directed))
        return table[~marks.duplicated()].reset_index(drop=True)

    def random_stays(self, random):
        """Each event lies within a stay of its dyad, and most other dyads have one too."""
        others = rows(random, 25, on_grid=self.on_grid)
        stays = pd.concat([self.events[["time", "sender", "receiver"]], others], ignore_index=True)
        enter, leave = (stays.time + sign * random.integers(0, 9, len(stays)) for sign in (-1, 1))
        return stays.drop(columns="time").assign(enter=enter, exit=leave.mask(leave > END - 5))

    def history(self, **options):
        if self.stays is not None:
            options |= {"riskset": "manual", "manual_riskset": self.stays}
        options |= {"directed": self.directed, "repeats": self.repeats, **self.options}
        return remflow.remify(self.events, actors=ACTORS, event_attributes="rating", **options)

    def networks(self):
        network = remflow.network
        return {
            "visits": self.visits,
            "friends": self.friends,
            "kin": network(self.kin, directed=False),
            "treaties": network(self.treaties, with_events=True),
            "good": network(event_type="good", weight=1),
            "rated": network(weight="rating"),
            "lately": network(self.visits, memory="window", memory_value=4),
            "fading": network(self.visits, with_events=True, memory="decay", memory_value=3),
        }

    def stats(self, history, first=1, **options):
        shared = {"attr_actors": self.people, "networks": self.networks(), "first": first}
        return remflow.remstats(history, missing=self.missing, **shared | options)

    def cuts(self):
        tables = (self.events, self.visits, self.treaties, self.friends, self.people)
        times = [it + length for table in tables for it in table.time for length in LENGTHS]
        return times + (
            [] if self.stays is None else [*self.stays.enter, *self.stays.exit.dropna()]
        )

    def nodes(self):
        """The instants and weights of the integral from 0 to the last event."""
        if self.on_grid:
            return [(float(time), 1.0) for time in range(1, int(self.times[-1]) + 1)]
        cuts = np.unique([0, *(it for it in self.cuts() if 0 < it <= self.times[-1])])
        points, weights = np.polynomial.legendre.leggauss(6)
        # Functions of an age are steep just after an event.
        shares = np.array([0, 0.05, 0.3, 1])
        pieces = (a + (b - a) * shares for a, b in itertools.pairwise(cuts) if b - a > 1e-9)
        return [
            ((a + b + point * (b - a)) / 2, weight * (b - a) / 2)
            for bounds in pieces
            for a, b in itertools.pairwise(bounds)
            for point, weight in zip(points, weights, strict=True)
        ]

    def __hash__(self):
        return id(self)

    # An integral reads the tables at thousands of instants, which is too slow through pandas.
    @cached_property
    def plain_networks(self):
        events = self.events
        tables = {
            None: events,
            "visits": self.visits,
            "lately": self.visits,
            "friends": self.friends.rename(columns={"value": "weight"}),
            "kin": self.kin.assign(time=-math.inf, weight=1),
            "treaties": pd.concat([self.treaties, events]),
            "fading": pd.concat([self.visits, events]),
            "good": events[events.type == "good"].assign(weight=1),
            "rated": events.assign(weight=events.rating),
        }
        return {
            name: sorted(
                (time, *pair[::order], weight)
                for time, pair, weight in zip(it.time, pairs_of(it, True), it.weight, strict=True)
                for order in ((1,) if self.directed and name != "kin" else (1, -1))
            )
            for name, it in tables.items()
        }

    @cached_property
    def plain_people(self):
        return self.people.sort_values("time").to_dict("records")

    @cached_property
    def plain_stays(self):
        stays = self.stays.fillna(math.inf)
        return list(zip(pairs_of(stays, True), stays.enter, stays.exit, strict=True))


class Instant:
    """What is known just before `now`. Each statistic is a matrix of senders by receivers."""

    def __init__(self, study, now, memory=None):
        self.study, self.now, self.memory = study, float(now), memory

    def rows(self, network):
        """The time, the two actors and the weight of each row, in each direction that counts."""
        return [row for row in self.study.plain_networks[network] if row[0] < self.now]

    def ties(self, network=None, memory=None):
        own = {"lately": ("window", 4), "fading": ("decay", 3)}
        own |= dict.fromkeys(("friends", "kin"), ("full", None))
        kind, length = memory or own.get(network) or self.memory or ("full", None)
        low, high = {"window": (0, length), "interval": length}.get(kind, (0, math.inf))
        # Plain lists are far quicker to fill than an array.
        a = [[0.0] * SIZE for _ in range(SIZE)]
        for time, i, j, weight in self.rows(network):
            age = self.now - time
            if network == "friends":
                a[i][j] = weight
            elif kind == "decay":
                a[i][j] += weight * 2 ** (-age / length)
            elif low < age <= high:
                a[i][j] += weight
        return np.array(a, dtype=float)

    def count(self, effect, network=None, memory=None, *, unique=False):
        a = self.ties(network, memory)
        return _count(effect, 1.0 * (a[None] > 0) if unique else a[None], self.study.directed)[0]

    def paths(self, first, second, combine=np.minimum):
        """From legs i -> h and h -> j. An undirected pair has them from both ends."""
        found = combine(first[:, :, None], second[None]).sum(axis=1)
        return found if self.study.directed or first is second else found + found.T

    def age(self, network=None, *, in_events=False):
        """That of each dyad's latest row; infinite without one."""
        ages, past = np.full((SIZE, SIZE), math.inf), self.rows(network)
        times = self.study.times[self.study.times < self.now]
        for time, i, j, _ in past:
            ages[i, j] = (times >= time).sum() if in_events else self.now - time
        return ages

    def rank(self, network):
        ages = self.age(network)
        return np.isfinite(ages) / np.maximum((ages[:, None, :] <= ages[:, :, None]).sum(2), 1)

    def recorded(self, name):
        values = {it["name"]: it[name] for it in self.study.plain_people if it["time"] <= self.now}
        return np.array([values[actor] for actor in ACTORS])

    def attribute(self, name):
        values = self.recorded(name)
        known = np.isfinite(values) if name == "age" else None
        return values if known is None else np.where(known, values, values[known].mean())

    def is_present(self):
        return (self.study.missing != "absent") | np.isfinite(self.recorded("age"))

    def partners(self, a):
        counted = (a > 0) & self.is_present()
        return counted @ self.attribute("age") / np.maximum(counted.sum(axis=1), 1)

    def is_open(self):
        study, found = self.study, OFF_DIAGONAL > 0
        if study.stays is not None:
            found = np.zeros_like(found)
            for (i, j), enter, leave in study.plain_stays:
                found[i, j] |= enter <= self.now <= leave
            found = found if study.directed else found | found.T
        found = found & np.outer(*[self.is_present()] * 2)
        return found if study.repeats else found & np.isinf(self.age())

    def rows_at_risk(self):
        return self.is_open() if self.study.directed else np.triu(self.is_open())

    def standardised(self, x):
        own = np.broadcast_to(x, (SIZE, SIZE))[self.rows_at_risk()]
        deviation = own.std(ddof=1) if len(own) > 1 else 0
        return (x - own.mean()) / deviation if deviation > 1e-12 else 0 * x

    def design(self, twins):
        """Senders by receivers by columns. A twin gives one matrix, or a list of them."""
        with np.errstate(all="ignore"):
            found = [twin(self) for twin in twins]
        columns = [x for own in found for x in (own if isinstance(own, list) else [own])]
        return np.stack([np.broadcast_to(x, (SIZE, SIZE)) for x in columns], axis=2).astype(float)


def likelihood(study, twins, beta, *, part="tie", ordinal=True, memory=None, offset=None):
    """The value and the score, with all events scored. In exact time the baseline comes first."""

    def at(now):
        instant = Instant(study, now, memory)
        x = instant.design([lambda _: 1.0] * (not ordinal) + twins)
        at_risk = instant.rows_at_risk()
        if part == "sender":
            at_risk = np.diag(at_risk.any(axis=1))
        return x, x @ beta + (instant.design([offset])[..., 0] if offset else 0), at_risk

    value, score = 0.0, np.zeros(len(beta))
    for time, (i, j) in zip(study.events.time, pairs_of(study.events, study.directed), strict=True):
        if not Instant(study, time).is_present()[[i, j]].all():
            continue
        x, eta, at_risk = at(time)
        j = i if part == "sender" else j
        value, score = value + eta[i, j], score + x[i, j]
        if ordinal:
            at_risk = at_risk & (np.arange(SIZE)[:, None] == i) if part == "receiver" else at_risk
            rates = np.exp(eta[at_risk])
            value, score = value - np.log(rates.sum()), score - rates @ x[at_risk] / rates.sum()
    for now, weight in [] if ordinal else study.nodes():
        x, eta, at_risk = at(now)
        rates = weight * np.exp(eta[at_risk])
        value, score = value - rates.sum(), score - rates @ x[at_risk]
    return value, score


def coordination(instant, twins, beta):
    """The probability of each pair i < j, and its Y."""
    x, is_open = instant.design(twins), instant.is_open()
    weights = np.where(is_open, np.exp(np.where(is_open, x @ beta, 0)), 0)
    choices = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)
    y = x - np.einsum("ij,ijk->ik", choices, x)[:, None]
    pairs = np.triu(choices * choices.T)
    return pairs / pairs.sum(), y + y.swapaxes(0, 1)

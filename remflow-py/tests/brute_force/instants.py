"""Each statistic at any instants, by rescanning the history. Arrays are instants x N x N."""

import itertools
import math

import numpy as np
from brute_force.twins import TWINS

TRANSFORMS = {"log1p": np.log1p, "sqrt": np.sqrt, "binary": lambda x: 1.0 * (x > 0)}
RECENCY = {"SendSender": (0, 2), "SendReceiver": (0, 1), "ReceiveSender": (1, 2)}
RECENCY["ReceiveReceiver"] = (1, 1)
OF_ATTRIBUTES = {
    "send": lambda x, _: x,
    "receive": lambda _, y: y,
    "same": lambda x, y: 1.0 * (x == y),
    "difference": lambda x, y: x - y,
    "average": lambda x, y: (x + y) / 2,
    "minimum": np.minimum,
    "maximum": np.maximum,
}


def lengths_of(value):
    """The numbers in a `memory_value`, and whether they count time points."""
    values = list(value) if isinstance(value, tuple) else [] if value is None else [value]
    counts_events = any(isinstance(it, str) for it in values)
    return [float(it.split()[0]) if counts_events else it for it in values], counts_events


def turned(a):
    return a.swapaxes(1, 2)


def _paths(first, second):
    """The diagonals are 0, so neither end serves as the middle."""
    return np.minimum(first[:, :, :, None], second[:, None, :, :]).sum(axis=2)


def _four_cycles(a):
    found = np.zeros_like(a)
    for i, j, h, k in itertools.permutations(range(a.shape[1]), 4):
        found[:, i, j] += np.minimum(np.minimum(a[:, i, k], a[:, h, k]), a[:, h, j])
    return found


def _share(part, whole, otherwise):
    return np.where(whole != 0, part / np.where(whole != 0, whole, 1), otherwise)


def _count(effect, a, directed):
    out, into = a.sum(axis=2)[:, :, None], a.sum(axis=1)[:, :, None]
    degree = out + into if directed else out
    formulas = {
        "inertia": lambda: a,
        "reciprocity": lambda: turned(a),
        "outdegreeSender": lambda: out,
        "outdegreeReceiver": lambda: turned(out),
        "indegreeSender": lambda: into,
        "indegreeReceiver": lambda: turned(into),
        "totaldegreeSender": lambda: degree,
        "totaldegreeReceiver": lambda: turned(degree),
        "totaldegreeDyad": lambda: degree + turned(degree),
        "degreeMin": lambda: np.minimum(degree, turned(degree)),
        "degreeMax": lambda: np.maximum(degree, turned(degree)),
        "degreeDiff": lambda: abs(degree - turned(degree)),
        "otp": lambda: _paths(a, a),
        "itp": lambda: turned(_paths(a, a)),
        "osp": lambda: _paths(a, turned(a)),
        "isp": lambda: _paths(turned(a), a),
        "sp": lambda: _paths(a, a),
        "fourCycle": lambda: _four_cycles(a),
    }
    return formulas[effect]()


class Instants:
    """What is known at each of the times `now`: the events before, and the tables then."""

    def __init__(self, history, now, memory, clock=()):
        self.history, self.now, self.memory, self.clock = history, now, memory, clock
        self.size, self.place = len(history.actors), history.actors.index
        # The time point that is awaited, or is there.
        self.point = np.searchsorted(history.times, now)

    def _spread(self, events, weights):
        """From instants x events to instants x dyads."""
        a = np.zeros((len(self.now), self.size, self.size), weights.dtype)
        for event, own in zip(events, weights.T, strict=True):
            a[:, self.place(event.sender), self.place(event.receiver)] += own
        return a if self.history.directed else a + turned(a)

    def _remembered(self, times, memory):
        (kind, value), times = memory, np.array(times, dtype=float)
        lengths, counts_events = lengths_of(value)
        age = self.now[:, None] - times
        if counts_events:
            age = self.point[:, None] - np.searchsorted(self.history.times, times)
        is_past = age > 0
        if kind == "decay":
            # A float ends at 1,074 half-lives, and shares and signs still see older events.
            return is_past * np.exp2(-np.maximum(age, 0).astype(np.longdouble) / lengths[0])
        low, high = {"full": [0, math.inf], "window": [0, *lengths], "interval": lengths}[kind]
        return 1.0 * (is_past & (low < age) & (age <= high))

    def _counted(self, term, events):
        options, history = term.options, self.history
        own = (options["memory"], options.get("memory_value")) if "memory" in options else None
        factors = self._remembered([it.time for it in events], own or self.memory)
        weights = factors * [it.weight for it in events]
        a = self._spread(events, weights)
        values = _count(
            term.effect, 1.0 * (a > 0) if options.get("unique") else a, history.directed
        )
        if options.get("scaling") != "prop":
            return TRANSFORMS.get(options.get("transform"), lambda x: x)(values)
        if term.effect in ("inertia", "reciprocity"):
            partners = self.size - (history.senders or 1)
            return _share(values, values.sum(axis=2, keepdims=True), 1 / partners)
        total = weights.sum(axis=1) * (2 if term.effect.startswith("total") else 1)
        sides = (history.senders, self.size - history.senders)
        size = sides[term.effect.endswith("Receiver")] if history.senders else self.size
        otherwise = (self.point == 0) / size
        return _share(values, total[:, None, None], otherwise[:, None, None])

    def _active(self, effect, kind):
        spells = [it for it in self.history.spells if kind in (None, it[0].type)]
        goes_on = [(event.time < self.now) & (self.now <= end) for event, end in spells]
        goes_on = np.reshape(goes_on, (len(spells), len(self.now))).T
        a = self._spread([event for event, _ in spells], 1.0 * goes_on)
        name = effect.removeprefix("active")
        if name.startswith("SharedPartners"):
            return _count(name[15:] or "sp", 1.0 * (a > 0), self.history.directed)
        if name.endswith("Tie"):
            return 1.0 * ((a if name == "Tie" else turned(a)) > 0)
        name = "totaldegreeDyad" if name == "DegreeDyad" else name[0].lower() + name[1:]
        return _count(name, a, self.history.directed)

    def _recency(self, name, events):
        latest = np.zeros((len(self.now), self.size, self.size))
        for event in events:
            age, (i, j) = self.now - event.time, map(self.place, event[1:3])
            value = np.where(age > 0, 1 / (abs(age) + 1), 0)
            latest[:, i, j] = np.maximum(latest[:, i, j], value)
        if name == "Continue":
            return latest if self.history.directed else np.maximum(latest, turned(latest))
        role, free_axis = RECENCY[name]
        return np.expand_dims(latest.max(axis=2 - role), free_axis)

    def _of_order(self, effect, events):
        """Shifts and ranks change only at time points."""
        history, shape = self.history, (self.size, self.size)
        found = np.zeros((len(history.times) + 1, *shape))
        for m, previous in enumerate(history.times, 1):
            past = [tuple(map(self.place, it[1:3])) for it in events if it.time <= previous]
            latest = past[sum(it.time < previous for it in events) :]
            for i, j in np.ndindex(shape):
                found[m, i, j] = (
                    _rank(effect, past, i, j)
                    if effect.startswith("rrank")
                    else _shift(effect[4:], latest, i, j, history.directed)
                )
        found = found[self.point]
        if history.model == "actor" and effect.startswith("ps"):
            if self.memory[0] in ("window", "interval"):
                is_kept = self._remembered(history.times, self.memory)
                found[is_kept[np.arange(len(found)), self.point - 1] == 0] = effect == "psABX"
            found[self.point == 0] = effect in ("psABX", "psABXY")
        return found

    def _as_of(self, records, start=0.0):
        """Each record is a time and a value, which holds from then on."""
        values = np.full(len(self.now), start, dtype=object)
        for time, value in sorted(records):
            values[self.now >= time] = value
        return values if isinstance(start, str) else values.astype(float)

    def _of_actors(self, term):
        variable = term.options["variable"]
        records = self.history.actor_records
        values = [
            self._as_of(
                [(it.time, getattr(it, variable)) for it in records if it.name == actor],
                "" if variable == "party" else math.nan,
            )
            for actor in self.history.actors
        ]
        values = np.transpose(values)[:, :, None]
        found = OF_ATTRIBUTES[term.effect](values, turned(values))
        is_absolute = term.effect == "difference" and term.options.get("absolute", True)
        return abs(found) if is_absolute else found

    def _of_dyads(self):
        a, records = np.zeros((len(self.now), self.size, self.size)), self.history.dyad_records
        dyad_of = tuple if self.history.directed else lambda pair: tuple(sorted(pair))
        for i, j in {dyad_of(it[:2]) for it in records}:
            own = [it[2:] for it in records if dyad_of(it[:2]) == (i, j)]
            a[:, self.place(i), self.place(j)] = self._as_of(own)
        return a if self.history.directed else a + turned(a)

    def _of_events(self):
        events = self.history.events
        moods = [np.mean([e.mood for e in events if e.time == it]) for it in self.history.times]
        return np.array(moods)[self.point, None, None]

    def _raw(self, term, kind):
        effect, family = term.effect, TWINS[term.effect].family
        events = [it for it in self.history.events if kind in (None, it.type)]
        if effect.startswith("recency"):
            return self._recency(effect.removeprefix("recency"), events)
        return {
            "count": lambda: self._counted(term, events),
            "triad": lambda: self._counted(term, events),
            "order": lambda: self._of_order(effect, events),
            "senders": lambda: self._of_order(effect, events),
            "active": lambda: self._active(effect, kind),
            "actors": lambda: self._of_actors(term),
            "dyads": self._of_dyads,
            "event": self._of_events,
            "clock": lambda: self._as_of(self.clock)[:, None, None],
        }[family]()

    def values(self, term, rows, counted, kind=None):
        """Instants x rows. `std` is taken over the rows that are `counted` at each instant."""
        everywhere = np.broadcast_to(self._raw(term, kind), (len(self.now), self.size, self.size))
        i, j = ([self.place(row[side]) for row in rows] for side in (0, 1))
        x = everywhere[:, i, j]
        if term.options.get("scaling") == "std":
            largest = abs(x * counted).max(axis=1, keepdims=True)
            x, n = _share(x * counted, largest, 0), counted.sum(axis=1, keepdims=True)
            x = (x - _share(x.sum(axis=1, keepdims=True), n, 0)) * counted
            deviation = np.sqrt(_share((x**2).sum(axis=1, keepdims=True), n - 1, 0))
            # Sums that are equal on paper can differ in their last digit.
            x = _share(x, deviation * (deviation > 1e-13), 0)
        return x.astype(float)

    def matrix(self, model, rows, counted):
        """Instants x rows x columns, without a baseline."""
        (terms, products), types = model, self.history.types
        has_type = {kind: np.array([row.type == kind for row in rows]) for kind in types}
        columns, factors = [], []
        for term in terms:
            split = term.options.get("consider_type", "ignore")
            factor = self.values(term, rows, counted)
            by_type = {c: self.values(term, rows, counted, c) for c in types if split != "ignore"}
            if split == "interact":
                columns += [by_type[c] * has_type[d] for c in types for d in types]
                factor = sum(by_type[c] * has_type[c] for c in types)
            elif term.effect != "clock" or not self.history.ordinal:
                columns += list(by_type.values()) or [factor]
            factors.append(factor)
        columns += [math.prod(factors[at] for at in positions) for positions in products]
        return np.stack(columns, axis=2)

    def presence(self):
        """Instants x actors."""
        history, found = self.history, []
        for actor in history.actors:
            if history.presence == "first_event":
                own = [it.time for it in history.events if actor in it[1:3]]
                found.append(self.now > min(own, default=math.inf))
                continue
            stays = [it[1:] for it in history.presence or () if it.name == actor]
            stays = stays or [(-math.inf, math.inf)]
            found.append(np.any([(a <= self.now) & (self.now <= b) for a, b in stays], axis=0))
        return np.transpose(found)


def _shift(pattern, latest, i, j, directed):
    if not directed:
        return any(len({a, b} & {i, j}) == (2 if pattern == "AB" else 1) for a, b in latest)
    if pattern == "X":
        return not any(i in event for event in latest)
    roles = [{a: "A", b: "B"} for a, b in latest]
    pattern = pattern.replace("Y", "X")
    return any((it.get(i, "X") + it.get(j, "X")).startswith(pattern) for it in roles)


def _rank(effect, past, i, j):
    pairs = past if effect == "rrankSend" else [it[::-1] for it in past]
    partners = list(dict.fromkeys(b for a, b in reversed(pairs) if a == i))
    return 1 / (partners.index(j) + 1) if j in partners else 0

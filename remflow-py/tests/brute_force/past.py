"""What is known at one time point, found by rescanning the history."""

from functools import cache


class Past:
    """The events before time point `m`, of one type if `kind` is given.

    `number` is `float`, or `Decimal` where a float would underflow. Answers are remembered
    within the time point only; nothing is carried from one to the next. With `active`, the
    weights count the events that go on.
    """

    def __init__(self, history, m, memory, memory_value, kind, number, *, active=False):
        self.history, self.m, self.number = history, m, number
        self.actors, self.directed = history.actors, history.directed
        self.now = history.times[m]
        self.previous = history.times[m - 1] if m else None
        self.events = [e for e in history.events if e.time < self.now and kind in (None, e.type)]
        self.latest = [(e.sender, e.receiver) for e in self.events if e.time == self.previous]
        self.weighted = [
            (e.sender, e.receiver, number(e.weight) * self._factor(e.time, memory, memory_value))
            for e in self.events
        ]
        is_forgotten = (
            m and memory != "decay" and not self._factor(self.previous, memory, memory_value)
        )
        if history.model == "actor" and is_forgotten:
            self.latest = []
        if active:
            spells = [e for e, end in history.spells if e.time < self.now <= end]
            self.weighted = [(e.sender, e.receiver, 1) for e in spells if kind in (None, e.type)]
        self.weight, self.out, self.into = cache(self._weight), cache(self._out), cache(self._into)
        self.attribute = cache(self._attribute)
        self.total = sum(weight for _, _, weight in self.weighted)

    def _factor(self, time, memory, value):
        if memory == "window":
            return int(self.now - value <= time)
        if memory == "interval":
            return int(self.now - value[1] <= time < self.now - value[0])
        if memory == "decay":
            return self.number(2) ** (self.number(time - self.previous) / self.number(value))
        return 1

    def is_dyad(self, a, b, i, j):
        return (a, b) == (i, j) or (not self.directed and (b, a) == (i, j))

    def _weight(self, i, j):
        return sum(weight for a, b, weight in self.weighted if self.is_dyad(a, b, i, j))

    def _out(self, i):
        return sum(weight for a, _, weight in self.weighted if a == i)

    def _into(self, j):
        return sum(weight for _, b, weight in self.weighted if b == j)

    def degree(self, i):
        return self.out(i) + self.into(i)

    def _attribute(self, name, variable):
        records = [r for r in self.history.actor_records if r.name == name and r.time <= self.now]
        return getattr(max(records, key=lambda record: record.time), variable)

"""The rows and statistics of models whose risk sets change, from the twins."""

import math
import random
from collections import namedtuple
from dataclasses import replace

import numpy as np
from brute_force.design import TimePoint
from brute_force.histories import Row

# For each step: its matrix, the rows of its events, and a label for each row.
Design = namedtuple("Design", "names matrices observed labels waiting_times routes", defaults=[()])


def _scored(history, time):
    return [it for it in history.events if it.time == time and history.is_at_risk(it, time)]


def tie_design(history, terms, products=(), memory=("full", None)):
    """With the rows of those who are present."""
    matrices, observed, labels = [], [], []
    for m, time in enumerate(history.times):
        rows = [row for row in history.rows if history.is_at_risk(row, time)]
        point = TimePoint(history, rows or history.rows, m, memory, float)
        names, matrix = point.matrix(terms, products, baseline=not history.ordinal)
        matrices.append(matrix[: len(rows)])
        observed.append([rows.index(history.row_of(*it[1:4])) for it in _scored(history, time)])
        labels.append(rows)
    waiting_times = None if history.ordinal else history.waiting_times
    return Design(names, matrices, observed, labels, waiting_times)


def sender_design(history, terms, products=(), memory=("full", None)):
    history, matrices, observed, labels = replace(history, model="actor"), [], [], []
    senders = history.actors[: history.senders or None]
    for m, time in enumerate(history.times):
        present = [a for a in senders if history.is_present(a, time)]
        can_send = {row.sender for row in history.rows if history.is_present(row.receiver, time)}
        at_risk = [a for a in present if a in can_send]
        point = TimePoint(history, [Row(a, a, None) for a in present or senders], m, memory, float)
        names, matrix = point.matrix(terms, products, baseline=not history.ordinal)
        matrices.append(matrix[[present.index(a) for a in at_risk]])
        observed.append([at_risk.index(event.sender) for event in _scored(history, time)])
        labels.append(at_risk)
    waiting_times = None if history.ordinal else history.waiting_times
    return Design(names, matrices, observed, labels, waiting_times)


def receiver_design(history, terms, products=(), memory=("full", None)):
    history, matrices, observed, labels = replace(history, model="actor"), [], [], []
    for event in (it for time in history.times for it in _scored(history, time)):
        others = [a for a in history.actors[history.senders :] if a != event.sender]
        others = [Row(event.sender, a, None) for a in others if history.is_present(a, event.time)]
        point = TimePoint(history, others, history.times.index(event.time), memory, float)
        names, matrix = point.matrix(terms, products, baseline=False)
        matrices.append(matrix[[row in history.rows for row in others]])
        labels.append([row.receiver for row in others if row in history.rows])
        observed.append([labels[-1].index(event.receiver)])
    return Design(names, matrices, observed, labels, None)


def random_ends(history, seed=0):
    """Many coincide with starts and with each other. Some take no time, and some never come."""
    rng = random.Random(seed)
    lengths = (
        (0, 1, 1, 2, 3, 5, 8, math.inf) if history.ordinal else (0, 0.5, 1, 1.25, 3, 7, math.inf)
    )
    return [event.time + rng.choice(lengths) for event in history.events]


def _records(history, ends, psi, directed):
    starts = [event._replace(weight=0.0) for event in history.events]
    spells = tuple(zip(history.events, ends, strict=True))
    ended = [
        event._replace(time=end, weight=event.weight * (end - event.time + 1) ** psi)
        for event, end in spells
        if end < math.inf
    ]
    events = sorted(starts + ended, key=lambda event: event.time)
    return replace(history, events=events, directed=directed, spells=spells)


def _ranked(history, ends):
    times = sorted({*history.times, *ends} - {math.inf})
    rank = {math.inf: math.inf} | {time: float(place) for place, time in enumerate(times, 1)}
    events = [event._replace(time=rank[event.time]) for event in history.events]
    return replace(history, events=events), [rank[end] for end in ends]


def _start_rows(records, time, exclusive):
    def row(event):
        return records.row_of(event.sender, event.receiver, event.type)

    starting = {row(event) for event, _ in records.spells if event.time == time}
    active = [row(event) for event, end in records.spells if event.time < time <= end]
    width = 2 if exclusive else 3
    is_free = [own[:width] not in {it[:width] for it in active} for own in records.rows]
    rows = [own for own, free in zip(records.rows, is_free, strict=True) if free or own in starting]
    return [(own, own in starting) for own in rows]


def _end_rows(records, time, _):
    found = {
        (records.row_of(event.sender, event.receiver, event.type), end == time)
        for event, end in records.spells
        if event.time < time <= end
    }
    return sorted(found, key=lambda it: (not it[1], records.rows.index(it[0])))


def duration_design(
    history, ends, models, *, psi=(1, 1), directed_end=False, exclusive=False, memory=("full", None)
):
    """`models` has the terms and products of the starts and of the ends, or None for either."""
    history, ends = _ranked(history, ends) if history.ordinal else (history, ends)
    names, blocks = [], []
    processes = [("start", history.directed, _start_rows), ("end", directed_end, _end_rows)]
    for (process, directed, rows_at), model, power in zip(processes, models, psi, strict=True):
        if model is None:
            continue
        records, steps = _records(history, ends, power, directed), []
        for m, time in enumerate(records.times):
            point = TimePoint(records, records.rows, m, memory, float)
            own, matrix = point.matrix(*model, baseline=not history.ordinal)
            rows = rows_at(records, time, exclusive)
            steps.append(
                [
                    ((process, row), is_seen, matrix[records.rows.index(row)])
                    for row, is_seen in rows
                ]
            )
        blocks.append((len(names), steps))
        names += [f"{name}.{process}" for name in own]
    matrices, observed, labels = [], [], []
    for m in range(len(records.times)):
        rows = [(before, *row) for before, steps in blocks for row in steps[m]]
        matrices.append(np.zeros((len(rows), len(names))))
        for at, (before, _, _, values) in enumerate(rows):
            matrices[-1][at, before : before + len(values)] = values
        observed.append([at for at, row in enumerate(rows) if row[2]])
        labels.append([row[1] for row in rows])
    return Design(
        names, matrices, observed, labels, None if history.ordinal else records.waiting_times
    )

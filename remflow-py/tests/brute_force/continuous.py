"""The likelihood in continuous time, with cuts and a quadrature of its own."""

import itertools
import math
from dataclasses import dataclass, field, replace

import numpy as np
from brute_force.histories import History, Row
from brute_force.instants import Instants, lengths_of
from brute_force.likelihoods import Likelihood, ordinal_term


@dataclass(frozen=True)
class Study:
    """A history, how it was observed, and a model. All times are on the events' own clock."""

    history: History
    # The terms and products of "tie", of "sender" and "receiver", or of "start" and "end".
    models: dict
    memory: tuple = ("full", None)
    clock: tuple = ()
    pauses: tuple = ()
    origin: float = 0.0
    end: float | None = None
    # The grid to which the times are rounded, or 0.
    step: float = 0.0
    first: int = 2
    last: int | None = None
    # In a duration model, one for each event.
    ends: tuple = ()
    psi: dict = field(default_factory=dict)
    overlap: bool = False
    directed_end: bool = False
    exclusive: bool = False

    @property
    def times(self):
        return sorted({*self.history.times, *self.ends} - {math.inf})

    @property
    def terms(self):
        return [term for terms, _ in self.models.values() for term in terms]

    @property
    def memories(self):
        options = [it.options for it in self.terms if "memory" in it.options]
        return [self.memory, *((it["memory"], it.get("memory_value")) for it in options)]


@dataclass
class Table:
    """Every row at risk at every instant. An event's own instant has no exposure."""

    x: np.ndarray
    events: np.ndarray
    exposure: np.ndarray
    # The time point, or in a choice of receivers the event.
    point: np.ndarray
    sender: np.ndarray
    receiver: np.ndarray
    is_at_event: np.ndarray
    is_ordinal: bool = False
    # What is taken off the coefficients first.
    shift: np.ndarray | float = 0.0
    # In exact time, the first column of each process.
    baselines: tuple = ()

    def rates(self, beta):
        return np.exp(self.x @ (beta - self.shift))

    def terms(self, beta):
        """In exact time, what each row adds to the log-likelihood."""
        return self.events * (self.x @ (beta - self.shift)) - self.exposure * self.rates(beta)

    def likelihood(self, beta):
        if not self.is_ordinal:
            mu = self.exposure * self.rates(beta)
            return Likelihood(
                self.terms(beta).sum(), (self.events - mu) @ self.x, self.x.T * mu @ self.x
            )
        terms = []
        for point in np.unique(self.point[self.events > 0]):
            own = self.point == point
            observed = np.repeat(range(own.sum()), self.events[own])
            terms.append(ordinal_term(self.x[own], list(observed), beta, "breslow"))
        return Likelihood(*map(sum, zip(*terms, strict=True)))

    def maximum(self, beta):
        for _ in range(8):
            _, score, information = self.likelihood(beta)
            beta = beta + np.linalg.solve(information, score)
        return beta


def _cuts(study):
    """All times at which something may jump, and then some."""
    history, lengths = study.history, []
    for _, value in study.memories:
        own, counts_events = lengths_of(value)
        lengths += [] if counts_events else own
    cuts = [time + length for time in study.times for length in lengths]
    cuts += [it.time for it in (*history.actor_records, *history.dyad_records)]
    cuts += [time for time, _ in study.clock] + [time for it in study.pauses for time in it]
    if isinstance(history.presence, list):
        cuts += [time for stay in history.presence for time in stay[1:]]
    return np.unique(cuts)


def _nodes(study, low, high, cuts, order):
    """The instants and weights of one wait."""
    if high == low or study.history.ordinal:
        return np.zeros((2, 0))
    if study.step:
        count = max(1, round((high - low) / study.step))
        return np.linspace(low, high, count + 1)[1:], np.full(count, (high - low) / count)
    # Rates move fastest just after an event, so the panels double in length from there.
    lives = [it for kind, it in study.memories if kind == "decay" and not isinstance(it, str)]
    bounds = np.r_[cuts, low + min([1, *lives]) * 2.0 ** np.arange(-5, 40)]
    bounds = np.unique(np.r_[low, bounds[(low < bounds) & (bounds < high)], high])
    places, weights = np.polynomial.legendre.leggauss(order)
    halves = np.diff(bounds)[:, None] / 2
    return (bounds[:-1, None] + halves * (places + 1)).ravel(), (halves * weights).ravel()


def _instants(study, order):
    """Their times and exposures, and whether each is that of a scored time point."""
    times, cuts = study.times, _cuts(study)
    scored = times[study.first - 1 : study.last]
    bounds = [[study.origin, *times][study.first - 1], *scored]
    if study.end is not None and study.last is None:
        bounds.append(study.end)
    waits = [_nodes(study, *it, cuts, order) for it in itertools.pairwise(bounds)]
    now, exposure = np.concatenate([(scored, np.zeros(len(scored))), *waits], axis=1)
    for start, end in study.pauses:
        exposure[(start < now) & (now <= end)] = 0
    return now, exposure, np.arange(len(now)) < len(scored)


def _both_present(at, rows):
    present = at.presence()
    i, j = ([at.place(row[side]) for row in rows] for side in (0, 1))
    return present[:, i] & present[:, j]


def _happenings(now, rows, pairs):
    """Instants x rows: how many of the `pairs` of a time and a row are there."""
    counts = np.zeros((len(now), len(rows)), dtype=int)
    for time, row in pairs:
        counts[now == time, rows.index(row)] += 1
    return counts


def _ties(study, now):
    history = study.history
    at, rows = Instants(history, now, study.memory, study.clock), history.rows
    present = _both_present(at, rows)
    events = _happenings(now, rows, [(it.time, history.row_of(*it[1:4])) for it in history.events])
    return rows, at.matrix(study.models["tie"], rows, present), present, events


def _senders(study, now):
    history = replace(study.history, model="actor")
    at = Instants(history, now, study.memory, study.clock)
    rows = [Row(it, it, None) for it in history.actors[: history.senders or None]]
    present, events = _both_present(at, rows), np.zeros((len(now), len(rows)), dtype=int)
    for event in history.events:
        is_scored = (now == event.time) & _both_present(at, [event[1:3]])[:, 0]
        events[is_scored, at.place(event.sender)] += 1
    own_rows = np.array([[it.sender == row.sender for row in rows] for it in history.rows])
    sends = _both_present(at, history.rows) @ own_rows
    return rows, at.matrix(study.models["sender"], rows, present), present & sends, events


def _records(study, process):
    """The starts weigh nothing, and the ends carry the events' weights."""
    history, power = study.history, study.psi[process]
    spells = tuple(zip(history.events, study.ends, strict=True))
    events = [it._replace(weight=0.0) for it in history.events] + [
        it._replace(time=end, weight=it.weight * (end - it.time + 1) ** power)
        for it, end in spells
        if end < math.inf
    ]
    directed = history.directed if process == "start" else study.directed_end
    events.sort(key=lambda it: it.time)
    return replace(history, events=events, spells=spells, directed=directed)


def _starts(study, now):
    history = _records(study, "start")
    at, rows = Instants(history, now, study.memory, study.clock), history.rows
    present, width = _both_present(at, rows), 2 if study.exclusive else 3
    is_free = np.ones_like(present)
    for event, end in () if study.overlap else history.spells:
        is_own = [row[:width] == history.row_of(*event[1:4])[:width] for row in rows]
        is_free &= ~np.outer((event.time < now) & (now <= end), is_own)
    starts = [(it.time, history.row_of(*it[1:4])) for it, _ in history.spells]
    x = at.matrix(study.models["start"], rows, present)
    return rows, x, present & is_free, _happenings(now, rows, starts)


def _ends(study, now):
    history = _records(study, "end")
    at = Instants(history, now, study.memory, study.clock)
    rows = [history.row_of(*it[1:4]) for it, _ in history.spells]
    x = at.matrix(study.models["end"], history.rows, _both_present(at, history.rows))
    starts, ends = np.array([(it.time, end) for it, end in history.spells]).T
    is_active = (starts < now[:, None]) & (now[:, None] <= ends)
    return rows, x[:, list(map(history.rows.index, rows))], is_active, 1 * (now[:, None] == ends)


def _choices(study):
    history = replace(study.history, model="actor")
    scored = study.times[study.first - 1 : study.last]
    events = [it for it in history.events if it.time in scored]
    at = Instants(history, np.array([it.time for it in events]), study.memory, study.clock)
    pairs = itertools.product(history.actors, history.actors[history.senders :])
    rows = [Row(i, j, None) for i, j in pairs if i != j]
    others = _both_present(at, rows) & [[row[0] == it.sender for row in rows] for it in events]
    x = at.matrix(study.models["receiver"], rows, others)
    chosen = np.array([[row[:2] == it[1:3] for row in rows] for it in events], dtype=int)
    e, r = np.nonzero(others & [row in history.rows for row in rows])
    actors = np.array([row[:2] for row in rows])[r].T
    return Table(x[e, r], chosen[e, r], 0.0 * e, e, *actors, e >= 0, is_ordinal=True)


def _rates(study, processes, order):
    (now, exposure, is_at_event), ordinal = _instants(study, order), study.history.ordinal
    point, blocks, shifts = np.searchsorted(study.times, now), [], []
    for process in processes:
        build = {"tie": _ties, "sender": _senders, "start": _starts, "end": _ends}[process]
        rows, x, is_at_risk, events = build(study, now)
        events *= is_at_event[:, None]
        u, r = np.nonzero(is_at_risk)
        x, shift = x[u, r], np.zeros(x.shape[2])
        if not ordinal or (process == "end" and len(processes) == 2):
            # An end of length 0 happens on no row at risk, and enters the baseline alone.
            is_raised = process == "end" and not ordinal
            gain = math.log(events.sum() / events[u, r].sum()) if is_raised else 0
            x, shift = np.column_stack([np.ones(len(x)), x]), np.r_[gain, shift]
        actors = np.array([row[:2] for row in rows])[r].T
        blocks.append((x, events[u, r], exposure[u], point[u], *actors, is_at_event[u]))
        shifts.append(shift)
    matrices, *others = zip(*blocks, strict=True)
    x, baselines = side_by_side(matrices), (0, len(shifts[0]))[: len(shifts)]
    return Table(x, *map(np.concatenate, others), ordinal, np.concatenate(shifts), baselines)


def side_by_side(matrices):
    """The block-diagonal matrix."""
    whole, (top, left) = np.zeros(np.sum([it.shape for it in matrices], axis=0)), (0, 0)
    for it in matrices:
        whole[top : top + len(it), left : left + it.shape[1]] = it
        top, left = top + len(it), left + it.shape[1]
    return whole


def tables_of(study, order=14):
    """One for each part that has a likelihood of its own. `order` nodes serve each panel."""
    processes = [it for it in study.models if it != "receiver"]
    tables = [_rates(study, processes, order)] if processes else []
    return tables + ([_choices(study)] if "receiver" in study.models else [])


def log_likelihood(tables, beta):
    parts = np.split(np.asarray(beta), np.cumsum([it.x.shape[1] for it in tables])[:-1])
    found = [table.likelihood(own) for table, own in zip(tables, parts, strict=True)]
    values, scores, informations = zip(*found, strict=True)
    return Likelihood(sum(values), np.concatenate(scores), side_by_side(informations))

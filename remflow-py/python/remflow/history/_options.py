"""The options of `remify` that settle who is at risk, for the core."""

import numbers
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any, Self

import numpy as np
import pandas as pd

from remflow._io import (
    EPOCHS,
    Labels,
    ReadOptions,
    Table,
    advising_on,
    instant_of,
    labels_of,
    read_table,
)
from remflow._io.event_times import zone_of
from remflow._util import arguments
from remflow._util.warnings import warn
from remflow.errors import InputError, UnsupportedError

# Senders, receivers, types and their table; then the entries and the exits.
ManualDyads = tuple[tuple[Labels, Labels, Labels | None, Table], list[Any]]

# Columns that only number the rows or their actors, as in remflow's own tables of a risk set.
_ROW_NUMBERS = re.compile(
    r"(|risk|dyad|sender|receiver|type|actor[12])_?id|index|column_\d+|unnamed: \d+", re.I
)


@dataclass(frozen=True)
class HistoryOptions:
    """The checked options of `remify`, as the core reads them."""

    model: str
    directed: bool
    ordinal: bool
    extend_riskset_by_type: bool
    two_mode: bool
    repeats: bool
    dur_directed_end: bool
    dur_type_exclusive: bool
    overlap: bool | None
    actors: Labels | None
    senders: Labels | None
    receivers: Labels | None
    riskset: str
    manual_riskset: ManualDyads | None
    enters_by_event: bool
    stays: tuple[Labels, Any, Any, Table] | None
    time_units: str
    convention: str
    aggregate_time: int
    pauses: tuple[Any, Any, Table] | None
    resolution: float | str | None
    epoch: str | None = None
    zone: str | None = None
    origin: int | float | None = None
    end: int | float | None = None

    def on_clock_of(self, events: Table, origin: object, end: object) -> Self:
        """Add the options that depend on how the events' times were read."""
        reading = events.options
        return replace(
            self,
            epoch=reading.time_format if reading.time_format in EPOCHS else None,
            zone=zone_of(events),
            origin=one_time(origin, "origin", reading),
            end=one_time(end, "end", reading),
        )

    def labels(self, *observed: Labels) -> list[Any]:
        """All actors' labels with their Python types. Of two spellings, the first counts."""
        columns = [self.actors, self.senders, self.receivers, *observed]
        columns += self.manual_riskset[0][:2] if self.manual_riskset else []
        return [label for labels in columns if labels for label in labels.values]


def history_options(
    *,
    model: str | Sequence[str] | None,
    event: str | None,
    receiver_sep: str | None,
    duration: bool,
    directed: bool,
    ordinal: bool,
    extend_riskset_by_type: bool,
    two_mode: bool,
    repeats: bool,
    dur_directed_end: bool,
    dur_type_exclusive: bool,
    overlap: bool | None,
    actors: object,
    senders: object,
    receivers: object,
    riskset: str | Sequence[str],
    manual_riskset: object,
    presence: object,
    time_units: str | Sequence[str],
    convention: str,
    aggregate_time: float,
    pauses: object,
    resolution: object,
) -> HistoryOptions:
    """Check these arguments of `remify`, and read the tables among them."""
    kind = "tie" if event is None and receiver_sep is None else "hyper"
    if model is not None:
        kind = arguments.choice(model, "model", ["tie", "actor", "coordination", "hyper"])
    if arguments.flag(duration, "duration") and kind != "tie":
        advice = f"leave out model={kind!r}" if model else "model='tie' splits the sets"
        raise UnsupportedError(f"duration models are tie-oriented; {advice}")
    if not 1 <= arguments.number(aggregate_time, "aggregate_time") < 2**63:
        raise InputError(f"aggregate_time is {aggregate_time}; it must be at least 1 and finite")
    is_rule = isinstance(presence, str) and presence == "first_event"
    return HistoryOptions(
        model="duration" if duration else kind,
        directed=arguments.flag(directed, "directed"),
        ordinal=arguments.flag(ordinal, "ordinal"),
        extend_riskset_by_type=arguments.flag(extend_riskset_by_type, "extend_riskset_by_type"),
        two_mode=arguments.flag(two_mode, "two_mode"),
        repeats=arguments.flag(repeats, "repeats"),
        dur_directed_end=arguments.flag(dur_directed_end, "dur_directed_end"),
        dur_type_exclusive=arguments.flag(dur_type_exclusive, "dur_type_exclusive"),
        overlap=None if overlap is None else arguments.flag(overlap, "overlap"),
        actors=None if actors is None else labels_of(actors, argument="actors"),
        senders=None if senders is None else labels_of(senders, argument="senders"),
        receivers=None if receivers is None else labels_of(receivers, argument="receivers"),
        riskset=arguments.choice(riskset, "riskset"),
        time_units=arguments.choice(time_units, "time_units"),
        convention=arguments.choice(convention, "convention"),
        manual_riskset=None if manual_riskset is None else _manual_dyads(manual_riskset),
        enters_by_event=is_rule,
        stays=None if is_rule or presence is None else _stays(presence),
        aggregate_time=int(aggregate_time),
        pauses=None if pauses is None else _pauses(pauses),
        resolution=_resolution(resolution),
    )


def one_time(value: object, name: str, reading: ReadOptions) -> int | float | None:
    """An integer stands for an instant, in nanoseconds."""
    if value is None:
        return None
    if isinstance(value, numbers.Real):
        return arguments.number(value, name)
    return int(instant_of(value, argument=name, options=reading).astype(np.int64))


def _resolution(value: object) -> float | str | None:
    if not isinstance(value, timedelta | np.timedelta64):
        is_ready = value is None or isinstance(value, str)
        return value if is_ready else arguments.number(value, "resolution")  # type: ignore[return-value]
    if not (step := pd.Timedelta(value)) >= pd.Timedelta(0):
        raise InputError(f"resolution is {value}; it must be 0 or more")
    return f"{step.value}ns"


def _pauses(source: object) -> tuple[Any, Any, Table]:
    with advising_on("pauses"):
        table = read_table(source, argument="pauses", kind="pauses")
        return table.times(str(table.role("start"))), table.times(str(table.role("end"))), table


def _manual_dyads(source: object) -> ManualDyads:
    with advising_on("manual_riskset"):
        table = read_table(source, argument="manual_riskset", kind="riskset")
        stays = [it and table.times(it) for it in map(table.role, ("enter", "exit"))]
    read = table.roles()
    if others := [it for it in table.names if it not in read and not _ROW_NUMBERS.fullmatch(it)]:
        raise InputError(
            f"the columns {others[:10]} of {table.source} would be ignored; drop them. A dyad is "
            "at risk throughout, or between its times in the columns enter and exit"
        )
    kind = table.role("type")
    senders, receivers = (table.labels(str(table.role(role))) for role in ("sender", "receiver"))
    return (senders, receivers, None if kind is None else table.labels(kind), table), stays


def _stays(source: object) -> tuple[Labels, Any, Any, Table]:
    if isinstance(source, str) and not {".", "/", "\\"} & set(source):
        arguments.choice(source, "presence", ["first_event"])
    with advising_on("presence"):
        table = read_table(source, argument="presence", kind="stays")
        columns = [table.role(role) for role in ("enter", "exit")]
        if columns == [None, None]:
            raise InputError(f"{table.source} needs a column enter or exit: {table.names[:10]}")
        name = str(table.role("name"))
        unread = [column for column in table.names if column not in (name, *columns)]
        if None in columns and unread:
            bound = "enter" if columns[0] is None else "exit"
            warn(
                f"{table.source} has no column {bound}, so that bound is open; if one of "
                f"{unread[:10]} holds it, rename that column"
            )
        enter, leave = (None if column is None else table.times(column) for column in columns)
        return table.labels(name), enter, leave, table

"""Event histories: `remify` and what it returns."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from remflow import _arguments as arguments
from remflow import _native
from remflow._audit import Audit, audit
from remflow._ends import read_ends, who_ended
from remflow._event_history import DurationHistory, EventHistory, Preparation, history_of
from remflow._input import (
    Labels,
    ReadOptions,
    Table,
    TableSource,
    advising_on,
    instant_of,
    labels_of,
    numbers_of,
    read_table,
)
from remflow._warn import relay
from remflow.errors import InputError, InputTypeError, UnsupportedError

__all__ = [
    "Audit",
    "DurationHistory",
    "EventHistory",
    "Remify",
    "RemifyDuration",
    "TableSource",
    "audit",
    "is_remify_durem",
    "remify",
]

Remify = EventHistory
RemifyDuration = DurationHistory


def remify(
    edgelist: Any,
    directed: bool = True,
    ordinal: bool = False,
    model: str | Sequence[str] = "tie",
    actors: Any = None,
    riskset: str | Sequence[str] = "full",
    manual_riskset: Any = None,
    extend_riskset_by_type: bool = False,
    event_type: Any = None,
    event_weight: Any = None,
    origin: Any = None,
    time_units: str | Sequence[str] = "auto",
    aggregate_time: float = 1,
    attach_riskset: bool = True,
    riskset_decode: str | Sequence[str] = "labels",
    riskset_max_decode: int = 200_000,
    event_attributes: str | Sequence[str] | None = None,
    ncores: int | None = None,
    duration: bool = False,
    dur_directed_end: bool = False,
    dur_type_exclusive: bool = False,
    *,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    columns: Mapping[str, str | int] | None = None,
    dayfirst: bool | None = None,
    time_format: str | None = None,
    na_values: Sequence[str] | None = None,
) -> EventHistory:
    """Check and sort events, and settle who is at risk.

    Args:
        edgelist: A table, or the path of a CSV, Parquet or xlsx file, with a time, a sender and
            a receiver per row, and optionally a type and a weight.
        directed: Whether i -> j differs from j -> i.
        ordinal: Use only the order of the times.
        model: "tie" (which dyad is next) or "actor" (who sends next, and to whom).
        actors: Actors to put at risk even if they are in no event. Their order fixes the ids.
        riskset: "full", "active" (the observed dyads), "active_saturated" (those and their
            reverses) or "manual".
        manual_riskset: A table of `actor1`, `actor2` and optionally `type`.
        extend_riskset_by_type: Make each type of each dyad a row of its own.
        event_type, event_weight: A column's name, or one value per event.
        origin: Where the clock starts: by default 0, or one mean gap before the first date-time.
        time_units: The clock's unit for date-times: "secs" (also "auto"), "mins", "hours",
            "days", "weeks", "months" or "years".
        aggregate_time: Keep every k-th distinct time, and move each event up to the next one kept.
        attach_riskset: If false, `risksets` is empty and `riskset_info` is None.
        riskset_decode, riskset_max_decode: Whether `riskset_info` lists "labels", "ids" or
            "none", and the most rows for which it gives labels.
        event_attributes: Columns to carry along, for `events` and for the effect `event`.
        ncores: The number of threads, here and in `remstats`; by default all cores.
        duration: Model the ends of the events too. They are in a column `end`, `end_time` or
            `duration`, which is empty for an event that had not ended.
        dur_directed_end: Whether i -> j differs from j -> i among the ends.
        dur_type_exclusive: Whether an active event keeps its dyad from starting any type.
        encoding, sep, decimal, sheet, columns, dayfirst, time_format, na_values: How to read
            `edgelist`, where it does not say so itself.
    """
    model = arguments.choice(model, "model", ["tie", "actor"])
    if arguments.flag(duration, "duration") and model == "actor":
        raise UnsupportedError("duration models are tie-oriented; leave out model='actor'")
    reading = ReadOptions(encoding, sep, decimal, sheet, columns, dayfirst, time_format, na_values)
    if not 1 <= arguments.number(aggregate_time, "aggregate_time") < 2**63:
        raise InputError(f"aggregate_time is {aggregate_time}; it must be at least 1 and finite")
    options: dict[str, Any] = {
        "model": "duration" if duration else model,
        "directed": arguments.flag(directed, "directed"),
        "ordinal": arguments.flag(ordinal, "ordinal"),
        "actors": None if actors is None else labels_of(actors, argument="actors"),
        "riskset": arguments.choice(riskset, "riskset"),
        "manual_riskset": None if manual_riskset is None else _manual_dyads(manual_riskset),
        "extend_riskset_by_type": arguments.flag(extend_riskset_by_type, "extend_riskset_by_type"),
        "time_units": arguments.choice(time_units, "time_units"),
        "aggregate_time": int(aggregate_time),
        "dur_directed_end": arguments.flag(dur_directed_end, "dur_directed_end"),
        "dur_type_exclusive": arguments.flag(dur_type_exclusive, "dur_type_exclusive"),
    }
    table = read_table(
        edgelist, argument="edgelist", kind="spells" if duration else "events", options=reading
    )
    options["origin"] = _origin(origin, table.options)
    sender, receiver, time = table.role("sender"), table.role("receiver"), table.role("time")
    senders, receivers = table.labels(str(sender)), table.labels(str(receiver))
    if time is None and not ordinal:
        raise InputError(
            f"{table.source} has no time column among {table.names[:10]}; name it with "
            "columns={'time': ...}, or pass ordinal=True to take the order of the rows"
        )
    times = np.arange(1, len(table) + 1, dtype=np.int64) if time is None else table.times(time)
    type_name, types = _per_event(table, "type", event_type, table.labels, labels_of)
    if event_type is None and types and not types.values:
        types = None  # an empty column, as in the `events` of an untyped history
    weight_name, weights = _per_event(table, "weight", event_weight, table.numbers, numbers_of)
    options["ends"], options["lengths"] = read_ends(table, times) if duration else (None, None)
    attributes, threads = _attributes(table, event_attributes, duration), arguments.threads(ncores)

    names = [str(name) for name in (time, sender, receiver, type_name, weight_name)]
    dyads = (senders, receivers, types, table)
    native = _native.History(times, dyads, weights, names, options, threads)
    label_columns = [options["actors"], senders, receivers, *(options["manual_riskset"] or [])[:2]]
    preparation = Preparation(
        actor_labels=[label for labels in label_columns if labels for label in labels.values],
        type_labels=types.values if types else [],
        only_type=types.values[types.codes[native.input_rows()[0]]] if types else None,
        attributes=who_ended(table, senders, native) | attributes,
        attach_riskset=arguments.flag(attach_riskset, "attach_riskset"),
        decode=arguments.choice(riskset_decode, "riskset_decode", ["labels", "ids", "none"]),
        max_decode=arguments.whole(riskset_max_decode, "riskset_max_decode"),
        threads=threads,
    )
    relay(native.warnings())
    return history_of(native, preparation)


def is_remify_durem(x: object) -> bool:
    """Tell whether `x` is a history of events with durations."""
    return isinstance(x, DurationHistory)


def _origin(origin: object, reading: ReadOptions) -> int | float | None:
    """An integer stands for an instant, in nanoseconds."""
    if origin is None:
        return None
    if isinstance(origin, numbers.Real):
        return arguments.number(origin, "origin")
    return int(instant_of(origin, argument="origin", options=reading).astype(np.int64))


def _manual_dyads(source: object) -> tuple[Labels, Labels, Labels | None, Table]:
    with advising_on("manual_riskset"):
        table = read_table(source, argument="manual_riskset", kind="dyads")
    kind = table.role("type")
    senders, receivers = (table.labels(str(table.role(role))) for role in ("sender", "receiver"))
    return senders, receivers, None if kind is None else table.labels(kind), table


def _per_event(
    table: Table, role: str, given: object, of_column: Any, of_values: Any
) -> tuple[str, Any]:
    """The name and the values of the column that `given` names, holds or leaves to its default."""
    if given is not None and not isinstance(given, str):
        return f"event_{role}", of_values(given, argument=f"event_{role}")
    column = table.role(role) if given is None else table.find(given)
    return (role, None) if column is None else (column, of_column(column))


def _attributes(table: Table, names: str | Sequence[str] | None, has_ends: bool) -> dict[str, Any]:
    if isinstance(names, str):
        names = [names]
    if names is not None and not isinstance(names, list | tuple):
        raise InputTypeError("event_attributes must be the name of a column or a list of names")
    for name in names or []:
        if name in EventHistory.EVENT_COLUMNS or (has_ends and name in ("end", "who_ended")):
            raise InputError(
                f"event_attributes cannot hold {name!r}, a column of events; rename it"
            )
    return {name: table.carried(table.find(name)) for name in names or []}

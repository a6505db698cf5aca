"""From a table of events to the core's columns: for a history, and for events after one."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from remflow import _native
from remflow._io import (
    OF_FILES,
    Labels,
    ReadOptions,
    Table,
    TableSource,
    advising_on,
    event_times,
    labels_of,
    numbers_of,
    read_table,
)
from remflow._io.frames import as_series
from remflow._io.table import Kind
from remflow.errors import InputError, InputTypeError
from remflow.history._ends import read_ends
from remflow.history._event_history import EventHistory
from remflow.history._set_tables import SetLayout, SetTable, read_sets


@dataclass(frozen=True)
class EventTable:
    table: Table
    senders: Labels
    receivers: Labels
    types: Labels | None
    sequences: Labels | None
    native: _native.Events


def read_events(
    source: Any,
    reading: ReadOptions,
    *,
    ordinal: bool,
    duration: bool,
    event_type: Any,
    event_weight: Any,
    sequence: object = None,
    attributes: Sequence[str] = (),
    declared: Sequence[str] = (),
    after: EventHistory | None = None,
    layout: SetLayout | None = None,
) -> EventTable:
    """`attributes` are the columns to carry along, and `declared` the ids that the user listed."""
    argument = "edgelist" if after is None else "events"
    kind: Kind = "spells" if duration else "events"
    sets = None if layout is None else read_sets(source, argument, reading, layout, kind)
    table = (
        sets.table if sets else read_table(source, argument=argument, kind=kind, options=reading)
    )
    event_type, event_weight = (
        _for_members(event_type, "event_type", sets),
        _for_members(event_weight, "event_weight", sets),
    )
    sender, receiver, time = (
        table.of_actors("sender"),
        table.of_actors("receiver"),
        table.role("time"),
    )
    senders, receivers = table.labels(sender), table.labels(receiver)
    # Later events may only have the history's actors, which the core checks.
    table.check_actors(list(declared) if after is None else None)
    type_name, types = _per_event(table, "type", event_type, table.labels, labels_of)
    if event_type is None and types and not types.values:
        types = None  # an empty column, as in the `events` of an untyped history
    weight_name, weights = _per_event(table, "weight", event_weight, table.numbers, numbers_of)
    if after is not None and not after.weighted and weights is not None and (weights == 1).all():
        weights = None
    names = [str(name) for name in (time, sender, receiver, type_name, weight_name)]
    sequences = None if sequence is None else _sequences(table, sequence, names)
    if after is None:
        used = [*names, *map(table.find, [*attributes, *([str(sequence)] if sequences else [])])]
        used += [table.find(layout.event)] if layout and layout.event else []
        times = event_times(table, used, sequences[1].codes if sequences else None)
    else:
        times = None if time is None else table.times(time)
    if times is None and not ordinal:
        raise InputError(
            f"{table.source} has no time column among {table.names[:10]}; name it with "
            "columns={'time': ...}, or pass ordinal=True to take the order of the rows"
        )
    if times is None:
        # Later rows without times are numbered by the core, from where the history ends.
        numbers = pd.factorize(sets.groups[1].codes)[0] if sets else np.arange(len(table))
        times = 1 + numbers[: len(table) * (after is None)].astype(np.int64)
    ends = read_ends(table, times) if duration else (None, None)
    if after is not None:
        _refuse_other_sequences(table, after)
    # Only the order of the types means something: the first is their reference level.
    dyads = (replace(senders, is_ordered=False), replace(receivers, is_ordered=False), types, table)
    groups = sets.groups if sets and layout and layout.is_hyper else None
    native = _native.Events(times, dyads, weights, ends, names, sequences, groups)
    return EventTable(table, senders, receivers, types, sequences[1] if sequences else None, native)


def _for_members(given: Any, name: str, sets: SetTable | None) -> Any:
    """From a value for each row of the source to one for each member."""
    if sets is None or given is None or isinstance(given, str):
        return given
    if len(values := as_series(given, name)) != sets.source_length:
        raise InputError(
            f"{name} has {len(values)} values, but there are {sets.source_length} rows"
        )
    return values.iloc[sets.origins]


def _sequences(table: Table, name: object, taken: list[str]) -> tuple[str, Labels]:
    if not isinstance(name, str):
        raise InputTypeError(f"sequence must be the name of a column, not {type(name).__name__}")
    if (column := table.find(name)) in taken[:3]:
        raise InputError(f"sequence cannot be the column {name!r} of the times or the actors")
    return table.header_of(column), table.labels(column)


def _refuse_other_sequences(table: Table, history: EventHistory) -> None:
    own, name = history._native.sequence_label(), history._settings["sequence"]
    columns = [it for it in table.names if own and table.header_of(it) in (name, "sequence")]
    labels = _native.canonical_labels([text for it in columns for text in table.labels(it).texts])
    if others := [label for label in labels if label != own]:
        raise InputError(
            f"{table.source} has events of {name} {others[0]!r}; keep those of {own!r}"
        )


def _per_event(
    table: Table, role: str, given: object, of_column: Any, of_values: Any
) -> tuple[str, Any]:
    """The name and the values of the column that `given` names, holds or leaves to its default."""
    if given is not None and not isinstance(given, str):
        return f"event_{role}", of_values(given, argument=f"event_{role}")
    column = table.role(role) if given is None else table.find(given)
    return (role, None) if column is None else (column, of_column(column))


def remembered(reading: ReadOptions, **columns: Any) -> dict[str, Any]:
    """How events were read, in plain values."""
    options = reading.given()
    options |= {name: value for name, value in columns.items() if isinstance(value, str)}
    plain: dict[str, Any] = {"columns": dict, "na_values": list, "dayfirst": bool}
    return {name: plain[name](it) if name in plain else it for name, it in options.items()}


def read_later(source: Any, history: EventHistory) -> EventTable:
    """They are read as the history's events were, unless they bring their own names or options."""
    options = dict(history._preparation.reading)
    own_names = set(source if isinstance(source, Mapping) else getattr(source, "columns", []))
    names = {key: options.pop(key, None) for key in ("event_type", "event_weight")}
    names = {key: None if own_names and it not in own_names else it for key, it in names.items()}
    event, sep, is_hyper = (
        options.pop("event", None),
        options.pop("receiver_sep", None),
        history.model == "hyper",
    )
    event = None if own_names and event not in own_names else event
    layout = SetLayout(event, sep, history.directed, is_hyper) if is_hyper or event or sep else None
    unclaimed = own_names - set(options.get("columns", {}).values())
    if any(
        set(it) <= unclaimed
        for it in (("sender", "receiver"), ("sender", "receivers"), ("members",))
    ):
        options.pop("columns", None)
    if not isinstance(source, str | os.PathLike):
        options = {name: value for name, value in options.items() if name not in OF_FILES}
    reading = ReadOptions(**({} if isinstance(source, TableSource) else options))
    kind: dict[str, Any] = {"ordinal": history.ordinal, "duration": history.duration}
    with advising_on("events"):
        return read_events(source, reading, after=history, layout=layout, **kind, **names)

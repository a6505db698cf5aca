"""Event histories: `remify` and what it returns."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from remflow import _native
from remflow._io import ReadOptions, Table, TableSource
from remflow._util import arguments
from remflow._util.warnings import relay
from remflow.errors import InputError, InputTypeError
from remflow.history._audit import Audit, audit
from remflow.history._descriptions import mixing_table
from remflow.history._ends import who_ended
from remflow.history._event_history import (
    DurationHistory,
    EventHistory,
    HyperHistory,
    Preparation,
    history_of,
    with_python_types,
)
from remflow.history._event_table import read_events, remembered
from remflow.history._options import history_options
from remflow.history._set_tables import SetLayout

__all__ = [
    "Audit",
    "DurationHistory",
    "EventHistory",
    "HyperHistory",
    "Remify",
    "RemifyDuration",
    "TableSource",
    "audit",
    "is_remify_durem",
    "mixing_table",
    "remify",
]

Remify = EventHistory
RemifyDuration = DurationHistory


def remify(
    edgelist: Any,
    directed: bool = True,
    ordinal: bool = False,
    model: str | Sequence[str] | None = None,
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
    event: str | None = None,
    receiver_sep: str | None = None,
    two_mode: bool = False,
    senders: Any = None,
    receivers: Any = None,
    presence: Any = None,
    sequence: str | None = None,
    end: Any = None,
    pauses: Any = None,
    resolution: float | str | timedelta | None = None,
    overlap: bool | None = None,
    repeats: bool = True,
    convention: str = "continuous",
    encoding: str | None = None,
    sep: str | None = None,
    quote: str | None = '"',
    decimal: str | None = None,
    sheet: str | int | None = None,
    columns: Mapping[str, str | int | None] | None = None,
    dayfirst: bool | None = None,
    time_format: str | None = None,
    na_values: Sequence[str] | None = None,
) -> EventHistory:
    """Check and sort events, and settle who is at risk.

    Args:
        edgelist: A table, or the path of a file or of a folder of Parquet parts, with a time, a
            sender and a receiver per row, and optionally a type and a weight.
        directed: Whether i -> j differs from j -> i.
        ordinal: Model only which event is next, as in Cox's model, and not when it comes.
            Windows, decay and dated tables still run on the real times.
        model: "tie" (which dyad is next), "actor" (who sends next, and to whom), "coordination"
            (which two actors choose each other next; undirected, and always ordinal) or "hyper"
            (which set of actors an event has; ordinal if undirected). By default it is "tie", or
            "hyper" with `event` or `receiver_sep`. Other models split a set into its dyads.
        actors: Actors to put at risk even if they are in no event. Their order fixes the ids.
        riskset: "full", "active" (the observed dyads), "active_saturated" (those and their
            reverses) or "manual".
        manual_riskset: A table of `actor1`, `actor2` and optionally `type`. With `enter` and
            `exit`, a dyad is at risk only between them.
        extend_riskset_by_type: Make each type of each dyad a row of its own.
        event_type, event_weight: A column's name, or one value per event.
        origin: When observation began: by default at 0, or at the first date-time.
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
        event: A column that says which rows are one event, such as a message with a row for each
            receiver. An undirected table needs only one column of actors, such as `participant`.
        receiver_sep: The mark between the receivers or members in one cell, such as ";".
        two_mode, senders, receivers: Senders and receivers are separate sets, such as users and
            articles, and their pairs are at risk. The two lists take the place of `actors`.
        presence: When actors are at risk: a table of `name`, `enter` and `exit`, or "first_event"
            for after the time point of an actor's first event.
        sequence: A column that splits the events into independent histories, such as classrooms.
            Each has its own actors, clock, past and risk set, and all options apply to each.
        end: When observation ended, given as the events' times are. By default at the last one.
        pauses: A table of `start` and `end`: periods in which nobody is at risk, such as nights.
        resolution: The step to which the times are rounded, such as 60 or "1 day"; 0 for exact
            times. By default it is found from the gaps between them.
        overlap: In a duration model, whether a dyad with an active event is at risk of starting
            another. By default it is if any dyad does so.
        repeats: If false, a dyad leaves the risk set after its event, as for a first contact.
        convention: "continuous", or "remstats" to replicate results of R's remverse, which holds
            each statistic at one value for a whole waiting time.
        encoding, sep, quote, decimal, sheet, columns, dayfirst, time_format, na_values: How to
            read `edgelist`, where it does not say so itself. A `time_format` of "epoch_s",
            "epoch_ms", "epoch_us", "epoch_ns" or "excel" makes numeric times date-times, in all
            tables, and "number" keeps them numbers even if they look like dates.
    """
    options = history_options(
        model=model,
        event=event,
        receiver_sep=receiver_sep,
        duration=duration,
        directed=directed,
        ordinal=ordinal,
        extend_riskset_by_type=extend_riskset_by_type,
        two_mode=two_mode,
        repeats=repeats,
        dur_directed_end=dur_directed_end,
        dur_type_exclusive=dur_type_exclusive,
        overlap=overlap,
        actors=actors,
        senders=senders,
        receivers=receivers,
        riskset=riskset,
        manual_riskset=manual_riskset,
        presence=presence,
        time_units=time_units,
        convention=convention,
        aggregate_time=aggregate_time,
        pauses=pauses,
        resolution=resolution,
    )
    reading = ReadOptions(
        encoding, sep, decimal, sheet, columns, dayfirst, time_format, na_values, quote
    )
    per_event = {"event_type": event_type, "event_weight": event_weight}
    is_hyper = options.model == "hyper"
    reserved = (
        ["end", "who_ended"] * duration
        + ["receivers", "members", "size"] * is_hyper
        + ["sequence"] * (sequence is not None)
    )
    carried = _attribute_names(event_attributes, reserved)
    of_sets = {"event": event, "receiver_sep": receiver_sep}
    has_sets = is_hyper or event is not None or receiver_sep is not None
    events = read_events(
        edgelist,
        reading,
        ordinal=ordinal or (is_hyper and not directed),
        layout=SetLayout(event, receiver_sep, options.directed, is_hyper) if has_sets else None,
        duration=duration,
        sequence=sequence,
        attributes=carried,
        declared=list(map(str, options.labels())),
        **per_event,
    )
    table, types = events.table, events.types
    options = options.on_clock_of(table, origin, end)
    attributes = {name: table.carried(table.find(name)) for name in carried}
    threads = arguments.threads(ncores)

    native = _native.History(events.native, options, threads)
    levels = {name: _declared_levels(table, name) for name in carried}
    if types and types.is_ordered:
        levels["event_type"] = with_python_types(native.types(), types.values)
    preparation = Preparation(
        actor_labels=options.labels(events.senders, events.receivers),
        type_labels=types.values if types else [],
        only_type=types.values[types.codes[native.input_rows()[0]]] if types else None,
        attributes=who_ended(table, events.senders, native) | attributes,
        attach_riskset=arguments.flag(attach_riskset, "attach_riskset"),
        decode=arguments.choice(riskset_decode, "riskset_decode", ["labels", "ids", "none"]),
        max_decode=arguments.whole(riskset_max_decode, "riskset_max_decode"),
        threads=threads,
        reading=remembered(table.options, **per_event, **of_sets),
        levels={name: own for name, own in levels.items() if own},
        sequence_labels=events.sequences.values if events.sequences else (),
    )
    relay(native.warnings())
    return history_of(native, preparation)


def is_remify_durem(x: object) -> bool:
    """Tell whether `x` is a history of events with durations."""
    return isinstance(x, DurationHistory)


def _attribute_names(names: str | Sequence[str] | None, reserved: list[str]) -> list[str]:
    if isinstance(names, str):
        names = [names]
    if names is not None and not isinstance(names, list | tuple):
        raise InputTypeError("event_attributes must be the name of a column or a list of names")
    for name in names or []:
        if name in (*EventHistory.EVENT_COLUMNS, *reserved):
            raise InputError(
                f"event_attributes cannot hold {name!r}, a column of events; rename it"
            )
    return list(names or [])


def _declared_levels(table: Table, name: str) -> list[Any]:
    column = table.column(table.find(name))
    return column.distinct.values if column.dtype == "category" else []

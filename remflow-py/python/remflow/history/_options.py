"""The options of `remify` that settle who is at risk, for the core."""

import numbers
import re
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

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
from remflow._util import arguments
from remflow._util.warnings import warn
from remflow.errors import InputError, UnsupportedError

_FLAGS = (
    *("directed", "ordinal", "extend_riskset_by_type", "two_mode", "repeats"),
    *("dur_directed_end", "dur_type_exclusive"),
)
_LISTS = ("actors", "senders", "receivers")
# Columns that only number the rows or their actors, as in remflow's own tables of a risk set.
_ROW_NUMBERS = re.compile(
    r"(|risk|dyad|sender|receiver|type|actor[12])_?id|index|column_\d+|unnamed: \d+", re.I
)


def history_options(call: Mapping[str, Any]) -> dict[str, Any]:
    """From all arguments of `remify`. `times_of` follows when the events have been read."""
    model = "tie" if call["event"] is None and call["receiver_sep"] is None else "hyper"
    if call["model"] is not None:
        model = arguments.choice(call["model"], "model", ["tie", "actor", "coordination", "hyper"])
    if arguments.flag(call["duration"], "duration") and model != "tie":
        advice = f"leave out model={model!r}" if call["model"] else "model='tie' splits the sets"
        raise UnsupportedError(f"duration models are tie-oriented; {advice}")
    step, manual, presence = call["aggregate_time"], call["manual_riskset"], call["presence"]
    if not 1 <= arguments.number(step, "aggregate_time") < 2**63:
        raise InputError(f"aggregate_time is {step}; it must be at least 1 and finite")
    is_rule = isinstance(presence, str) and presence == "first_event"
    return {
        "model": "duration" if call["duration"] else model,
        **{name: arguments.flag(call[name], name) for name in _FLAGS},
        **{it: None if call[it] is None else labels_of(call[it], argument=it) for it in _LISTS},
        **{it: arguments.choice(call[it], it) for it in ("riskset", "time_units", "convention")},
        "manual_riskset": None if manual is None else _manual_dyads(manual),
        "aggregate_time": int(step),
        "enters_by_event": is_rule,
        "stays": None if is_rule or presence is None else _stays(presence),
        "pauses": None if call["pauses"] is None else _pauses(call["pauses"]),
        "resolution": _resolution(call["resolution"]),
        "overlap": None if call["overlap"] is None else arguments.flag(call["overlap"], "overlap"),
        "zone": None,
        **times_of(ReadOptions(), origin=None, end=None),
    }


def times_of(reading: ReadOptions, **given: object) -> dict[str, Any]:
    """The options that depend on how the events' times are read."""
    epoch = reading.time_format if reading.time_format in EPOCHS else None
    return {"epoch": epoch} | {name: one_time(it, name, reading) for name, it in given.items()}


def labels_in(options: Mapping[str, Any], *observed: Labels) -> list[Any]:
    """All actors' labels with their Python types. Of two spellings, the first counts."""
    columns = [*(options[name] for name in _LISTS), *observed]
    columns += options["manual_riskset"][0][:2] if options["manual_riskset"] else []
    return [label for labels in columns if labels for label in labels.values]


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


def _manual_dyads(source: object) -> tuple[tuple[Labels, Labels, Labels | None, Table], list[Any]]:
    """The dyads, and their entries and exits."""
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

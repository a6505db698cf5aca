"""Tables of events that have sets of actors, as one row for each member."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._io import Labels, ReadOptions, Table, read_table
from remflow._io.column import SPELLED_AS_MISSING
from remflow._io.lists import split
from remflow._io.table import Kind
from remflow.errors import InputError, InputTypeError


@dataclass(frozen=True)
class SetLayout:
    """How a table gives sets, by the arguments of `remify`."""

    event: Any
    receiver_sep: Any
    directed: bool
    is_hyper: bool

    def __post_init__(self) -> None:
        for name, what in (("event", "the name of a column"), ("receiver_sep", 'text such as ";"')):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputTypeError(f"{name} must be {what}, not {type(value).__name__}")
            if value == "":
                raise InputError(f"{name} is empty; it must be {what}")


@dataclass(frozen=True)
class SetTable:
    table: Table
    # For each of its rows, the position of the source's row that it comes from, and its event.
    origins: NDArray[np.int64]
    groups: tuple[str, Labels]
    source_length: int


def read_sets(
    source: Any, argument: str, reading: ReadOptions, layout: SetLayout, kind: Kind
) -> SetTable:
    """For a model of dyads, each row of the result is one dyadic event."""
    whole = _read(source, argument, reading, layout.directed, kind)
    role = "actor" if whole.role("actor") else "receiver"
    if layout.event is None and layout.receiver_sep is None:
        _refuse_single_members(whole, role)
    origins, members = split(whole.column(whole.of_actors("receiver")), layout.receiver_sep)
    table = whole.taken(origins, {role: members})
    if layout.event is None:
        name, groups = "row", Labels(origins, whole.rows.tolist())
    elif (column := whole.find(layout.event)) in map(whole.role, ("sender", role)):
        raise InputError(f"event cannot be the column {layout.event!r} of the actors")
    else:
        name, groups = whole.header_of(column), table.labels(column)
        # Rows without an event's id must not become one large event.
        groups = groups.without(set(SPELLED_AS_MISSING if reading.na_values is None else ()))
    if not layout.is_hyper:
        kept, cells = _dyads(table, role, name, groups)
        table, origins = table.taken(kept, cells), origins[kept]
        groups = Labels(groups.codes[kept], groups.values)
    return SetTable(table, origins, (name, groups), len(whole))


def _read(source: Any, argument: str, reading: ReadOptions, directed: bool, kind: Kind) -> Table:
    """An undirected table has one column of members, or else two."""
    kind = "messages" if kind == "events" else kind
    if directed or kind == "spells" or {"sender", "receiver"} & set(reading.columns or {}):
        return read_table(source, argument=argument, kind=kind, options=reading)
    try:
        return read_table(source, argument=argument, kind="meetings", options=reading)
    except InputError as error:
        try:
            return read_table(source, argument=argument, kind=kind, options=reading)
        except InputError:
            raise error from None


def _refuse_single_members(table: Table, role: str) -> None:
    cells = table.column(table.of_actors("receiver")).cells
    if role == "actor" and not (
        isinstance(cells, pd.Series) and cells.map(pd.api.types.is_list_like).any()
    ):
        raise InputError(
            f"each row of {table.source} has one member; name the column that says which rows are "
            "one event in event=, or the mark between the ids of a cell in receiver_sep="
        )


def _dyads(
    table: Table, role: str, name: str, groups: Labels
) -> tuple[NDArray[np.int64], dict[str, Any]]:
    """The row of each distinct dyad of each event, and the cells that replace its members."""
    if (groups.codes < 0).any():
        place = f"{table.source}, row {table.rows[groups.codes.argmin()]}"
        raise InputError(f"{place}: column {name!r} is empty; fill it in or drop the row")
    members = table.labels(table.of_actors("receiver"))
    names = members.spread(np.array(_native.canonical_labels(members.texts), object), None)
    keys = {"event": groups.codes, "member": names}
    keys |= {it: table.labels(own).codes for it in ("sender",) if (own := table.role(it))}
    keys |= {it: table.column(own).distinct.codes for it in ("time",) if (own := table.role(it))}
    rows = pd.DataFrame(keys).drop_duplicates().reset_index(names="row")
    if role == "receiver":
        return rows.row.to_numpy(), {}
    rows = rows.dropna()[["row", "event"]]
    _native.check_size(int((rows.event.value_counts() ** 2).sum()), 0)
    pairs = rows.merge(rows, on="event").query("row_x < row_y").sort_values(["row_x", "row_y"])
    cells: Any = table.column(table.of_actors("receiver")).cells
    sides = {"sender": pairs.row_x.to_numpy(), "receiver": pairs.row_y.to_numpy()}
    return sides["sender"], {side: cells.iloc[own] for side, own in sides.items()}

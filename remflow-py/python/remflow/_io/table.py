"""A table from any source, with its columns found by role or by name."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._io.column import SEVERAL, SPELLED_AS_MISSING, Column, Labels
from remflow._io.files import read_file
from remflow._io.frames import Grid, Series, grid_of
from remflow._io.options import DEFAULTS, OF_FILES, ReadOptions, TableSource
from remflow._io.times import joined, lacks_dates, times_of
from remflow._util.warnings import warn
from remflow.errors import InputError

Kind = Literal[
    "events",
    "spells",
    "messages",
    "meetings",
    "dyads",
    "riskset",
    "actors",
    "stays",
    "pauses",
    "clock",
    "plain",
]

_TUPLE_FIELDS = {
    "events": ["time", "sender", "receiver", "type"],
    "spells": ["time", "sender", "receiver", "end", "type"],
    "messages": ["time", "sender", "receiver", "type"],
    "meetings": ["time", "actor", "type"],
    "dyads": ["actor1", "actor2", "type"],
    "riskset": ["actor1", "actor2", "type"],
}


class Table:
    """Typed access to the columns of a source, which is never changed."""

    def __init__(self, grid: Grid, source: str, roles: _native.Roles, options: ReadOptions) -> None:
        self.source, self.rows, self.options, self._grid = source, grid.rows, options, grid
        self._header = [name or f"column_{i}" for i, name in enumerate(grid.header)]
        # Repeated names do no harm in columns that nothing asks for.
        self.names: list[str] = []
        for position, name in enumerate(self._header):
            while name in self.names:
                name = f"{name}_{position}"
            self.names.append(name)
        found = roles.assign(self._header, source) if len(self) else []
        self._roles = {role: self.names[position] for role, position in found}
        self._columns: dict[str, Column] = {}
        self._kept: NDArray[np.bool_] | None = None
        if found and roles.needed() and not grid.is_text:
            self._skip_empty_rows_and_headers([self._roles[role] for role in roles.needed()])

    def __len__(self) -> int:
        return len(self.rows)

    def role(self, role: str) -> str | None:
        """Return the column that plays a role, if there is one."""
        return self._roles.get(role)

    def of_actors(self, role: str) -> str:
        """Return the column of the senders or of the receivers, or else that of the members."""
        return self._roles.get(role) or self._roles["actor"]

    def roles(self) -> list[str]:
        """Return the columns that play a role."""
        return list(self._roles.values())

    def find(self, name: str) -> str:
        """Return the column that the user named."""
        return self.names[_native.position_of(str(name), self._header, self.source)]

    def header_of(self, column: str) -> str:
        """Return the name as the source has it, which other columns may share."""
        return self._header[self.names.index(column)]

    def column(self, name: str) -> Column:
        if name not in self._columns:
            cells = self._grid.column(self.names.index(name))
            if self._kept is not None and isinstance(cells, pd.Series):
                cells = cells.iloc[self._kept]
            self._columns[name] = Column(cells, self.source, name, self.rows, self.options)
        return self._columns[name]

    def taken(self, rows: NDArray[np.int64], roles: Mapping[str, Series]) -> "Table":
        """Return some rows, which may repeat, with other cells for the columns of some `roles`."""

        def column(position: int) -> "Series | _native.Texts":
            if (role := added.get(position)) is not None:
                return roles[role]
            cells = self.column(self.names[position]).cells
            if isinstance(cells, pd.Series):
                return cells.iloc[rows]
            codes, texts = cells.distinct()
            return _native.Texts(np.array([*texts, ""], object)[codes[rows]].tolist())

        table = copy.copy(self)
        table._roles, table.names = dict(self._roles), list(self.names)
        for role in roles:
            if role not in table._roles:
                table._roles[role] = f"{self._roles['actor']} as {role}"
                table.names.append(table._roles[role])
        added = {table.names.index(table._roles[role]): role for role in roles}
        table._header = [*self._header, *table.names[len(self.names) :]]
        table.rows, table._columns, table._kept = self.rows[rows], {}, None
        table._grid = Grid(table._header, table.rows, column, index=self._grid.index)
        return table

    def index(self) -> list[Column]:
        """Return the levels of a data frame's index."""
        index = self._grid.index
        levels = (
            () if index is None or isinstance(index, pd.RangeIndex) else index.to_frame().items()
        )
        return [Column(cells, self.source, str(name or "its index")) for name, cells in levels]

    def labels(self, column: str) -> Labels:
        return self.column(column).labels

    def numbers(self, column: str) -> NDArray[np.float64]:
        return self.column(column).numbers()

    def attribute(self, column: str) -> NDArray[np.float64] | Labels:
        return self.column(column).attribute()

    def carried(self, column: str) -> NDArray[Any]:
        """Return a copy of the column, to hand back in a data frame."""
        is_label = column in map(self.role, ("sender", "receiver", "actor", "type"))
        return self.column(column).carried(as_labels=is_label)

    def date_beside(self, column: str) -> Column | None:
        """Return the column that has the days, if this one has only clock times."""
        keys = {_native.simplified(name): name for name in self.names if name != column}
        own = keys.get(_native.simplified(column).replace("time", "date"))
        name = own or self.role("date") or keys.get("date")
        return None if name is None else self.column(name)

    def times(self, column: str) -> NDArray[Any]:
        cells, date = self.column(column), self.date_beside(column)
        is_chosen = column == self.role("time") and "date" in self._roles
        date = self.column(self._roles["date"]) if is_chosen else date
        return times_of(
            joined(date, cells) if date and (is_chosen or lacks_dates(cells)) else cells
        )

    def _skip_empty_rows_and_headers(self, needed: list[str]) -> None:
        is_header, is_empty = np.ones((2, len(self)), dtype=bool)
        for name in needed:
            all = self.column(name).distinct
            is_header &= all.codes == (all.texts.index(name) if name in all.texts else -2)
            is_empty &= all.codes < 0
        for name in self.names if is_empty.any() else ():
            is_empty &= np.asarray(pd.isna(self.column(name).cells))
        if (is_skipped := is_empty | is_header).any():
            self._kept, self.rows = ~is_skipped, self.rows[~is_skipped]
            self._columns.clear()

    def check_actors(self, declared: list[str] | None) -> None:
        """Refuse cells with several ids, unless `declared` is None, and warn of ids such as NA."""
        sides = [self.column(self.of_actors(role)) for role in ("sender", "receiver")]
        texts = [*sides[0].labels.texts, *sides[1].labels.texts]
        if declared is not None and (found := _native.first_list(texts, declared)) is not None:
            advice = f"{SEVERAL}. If it is one id, list it in actors="
            for side in sides:
                is_list = [it == texts[found] for it in side.labels.texts]
                side.refuse(side.labels.spread(is_list, False), advice)
        spellings = {"None", *SPELLED_AS_MISSING}.intersection(map(str.strip, texts))
        if spellings and self.options.na_values is None:
            own = [side.labels for side in sides]
            cells = np.array([(it.without(spellings).codes < 0) & (it.codes >= 0) for it in own])
            row, at = divmod(int(cells.T.argmax()), 2)
            spelling = own[at].texts[own[at].codes[row]].strip()
            warn(
                f"{sides[at].place(row)}: the id {spelling!r} is kept as an actor "
                f"({cells.any(axis=0).sum()} row(s) have such an id); pass "
                f"na_values=[{spelling!r}] if it means missing, or na_values=[] if not"
            )


def read_table(
    source: object, *, argument: str, kind: Kind, options: ReadOptions = DEFAULTS
) -> Table:
    """Read a path or a table in memory; `argument` names it in messages."""
    if isinstance(source, TableSource):
        if options != DEFAULTS:
            raise InputError(f"{argument} has its reading options in a TableSource; give all there")
        source, options = source._source, source._options
    roles = _native.Roles(kind, dict(options.columns or {}))
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(os.fsdecode(source)))
        grid, argument = read_file(path, roles, options), path.name
    else:
        grid = grid_of(source, argument, roles, _TUPLE_FIELDS.get(kind, ()))
        options.refuse(OF_FILES, f"{argument}, which is not a file")
    if not len(table := Table(grid, argument, roles, options)):
        has_events = kind in ("events", "spells", "messages", "meetings")
        raise InputError(f"{argument} has no {'events' if has_events else 'rows'}")
    return table

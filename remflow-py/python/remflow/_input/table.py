"""A table from any source, with its columns found by role or by name."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow._input import forks
from remflow._input.column import Column, Labels
from remflow._input.frames import Grid, grid_of
from remflow._input.header import Kind, Roles, position_of, simplified
from remflow._input.messages import quoted
from remflow._input.options import DEFAULTS, ReadOptions, TableSource
from remflow._warn import warn
from remflow.errors import InputError

_SPELLED_AS_MISSING = frozenset(["NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "None"])


class Table:
    """Typed access to the columns of a source, which is never changed."""

    def __init__(self, grid: Grid, source: str, roles: Roles, options: ReadOptions) -> None:
        if not len(grid.rows):
            raise roles.no_rows(source)
        self.source = source
        self.rows = grid.rows
        self._header = [name or f"column_{i}" for i, name in enumerate(grid.header)]
        self.names = _made_unique(self._header)
        self._grid, self.options = grid, options
        self._is_events = roles.is_events
        self._roles = roles.assign(self._header, source)
        self._columns: dict[str, Column] = {}
        self._kept: NDArray[np.bool_] | None = None
        self._ids_checked = not self._is_events or options.na_values is not None
        if roles.needed and not grid.untyped:
            self._skip_empty_rows(self.names[self._roles[roles.needed[0]]])
        if not len(self):
            raise roles.no_rows(source)

    def __len__(self) -> int:
        return len(self.rows)

    def role(self, role: str) -> str | None:
        """Return the column that plays a role, if there is one."""
        return self.names[self._roles[role]] if role in self._roles else None

    def find(self, name: str) -> str:
        """Return the column that the user named."""
        return self.names[position_of(str(name), self._header, self.source)]

    def header_of(self, column: str) -> str:
        """Return the name as the source has it, which other columns may share."""
        return self._header[self.names.index(column)]

    def labels(self, column: str) -> Labels:
        """Return ids or categories."""
        if not self._ids_checked and column in (self.role("sender"), self.role("receiver")):
            self._ids_checked = True
            self._warn_of_ids_spelled_as_missing()
        return self._column(column).labels

    def numbers(self, column: str) -> NDArray[np.float64]:
        """Return finite numbers, with NaN where one is missing."""
        return self._measurable(column, "if").numbers()

    def times(self, column: str) -> NDArray[Any]:
        """Return float64, int64 if all are whole and present, or datetime64[ns] in UTC."""
        cells = self._measurable(column, "ifM")
        keys = [simplified(name) for name in self._header]
        for key in (simplified(column).replace("time", "date"), "date"):
            if key in keys and key != simplified(column) and cells.lacks_dates():
                cells = cells.on_dates(self._column(self.find(key)))
                break
        times = cells.times()
        if self._is_events and column == self.role("time") and _are_compact_dates(times):
            warn(
                f"all {len(times)} times in column {quoted(column)} of {self.source} read as "
                f"YYYYMMDD, from row {self.rows[0]} on, but are used as numbers; pass "
                'time_format="%Y%m%d" if they are dates'
            )
        return times

    def attribute(self, column: str) -> NDArray[np.float64] | Labels:
        """Return numbers if the column is numeric, and else labels."""
        return self._column(column).attribute()

    def carried(self, column: str) -> NDArray[Any]:
        """Return a copy of the column, to hand back in a data frame."""
        is_label = column in map(self.role, ("sender", "receiver", "type"))
        return self._column(column).carried(untyped=self._grid.untyped and not is_label)

    def _measurable(self, name: str, kinds: str) -> Column:
        """The column, through the shortcut if no option bears on it and its dtype is of `kinds`."""
        options, plain = self.options, self._grid.plain
        if plain and not (options.na_values or options.time_format or options.decimal == ","):
            cells = plain(self.names.index(name))
            if cells is not None and cells.dtype.kind in kinds:
                return Column(cells, self.source, name, self.rows, options)
        return self._column(name)

    def _column(self, name: str) -> Column:
        if name not in self._columns:
            cells = self._grid.column(self.names.index(name))
            cells = cells if self._kept is None else cells.iloc[self._kept]
            self._columns[name] = Column(cells, self.source, name, self.rows, self.options)
        return self._columns[name]

    def _skip_empty_rows(self, id_column: str) -> None:
        empty = np.asarray(pd.isna(self._column(id_column).cells.array))
        for name in self.names:
            if not empty.any():
                return
            empty = empty & self._column(name).cells.isna().to_numpy()
        self._kept, self.rows = ~empty, self.rows[~empty]
        self._columns.clear()

    def _warn_of_ids_spelled_as_missing(self) -> None:
        found = []
        suspect = np.zeros(len(self), dtype=bool)
        for role in ("sender", "receiver"):
            column = self._column(self.names[self._roles[role]])
            ids = column.labels
            codes = [
                code
                for code, value in enumerate(ids.values)
                if isinstance(value, str) and value.strip() in _SPELLED_AS_MISSING
            ]
            if codes:
                here = np.isin(ids.codes, codes)
                first = int(here.argmax())
                found.append((first, column.place(first), ids.values[ids.codes[first]].strip()))
                suspect |= here
        if found:
            _, place, spelling = min(found)
            warn(
                f"{place}: the id {spelling!r} is kept as an actor ({suspect.sum()} row(s) have "
                f"such an id); pass na_values=[{spelling!r}] if it means missing, or "
                "na_values=[] if not"
            )


def _made_unique(header: list[str]) -> list[str]:
    """Number repeated names, which do no harm in columns that nothing asks for."""
    names: dict[str, None] = {}
    for position, name in enumerate(header):
        while name in names:
            name = f"{name}_{position}"
        names[name] = None
    return list(names)


def _are_compact_dates(times: NDArray[Any]) -> bool:
    if times.dtype.kind == "M" or ((times < 1678_01_01) | (times > 2261_12_31)).any():
        return False
    distinct = np.unique(times[~np.isnan(times)])
    if not distinct.size or (distinct % 1).any():
        return False
    texts = distinct.astype(np.int64).astype(str)
    return not pd.to_datetime(texts, format="%Y%m%d", errors="coerce").hasnans


def read_table(
    source: object, *, argument: str, kind: Kind, options: ReadOptions = DEFAULTS
) -> Table:
    """Read a path or a table in memory; `argument` names it in messages."""
    if isinstance(source, TableSource):
        if options != DEFAULTS:
            raise InputError(f"{argument} has its reading options in a TableSource; give all there")
        source, options = source._source, source._options
    roles = Roles(kind, options.columns)
    if isinstance(source, str | os.PathLike):
        path = Path(os.path.expanduser(os.fsdecode(source)))
        return Table(forks.read_file(path, roles, options), path.name, roles, options)
    grid = grid_of(source, argument, roles)
    options.refuse(["encoding", "sep", "sheet"], f"{argument}, which is not a file")
    return Table(grid, argument, roles, options)

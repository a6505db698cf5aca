"""The times of events, unless the table shows that its true times are others."""

import datetime
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._io.column import Column
from remflow._io.messages import Unreadable, quoted
from remflow._io.table import Table
from remflow._io.times import head_of
from remflow.errors import InputError

NAMELESS_ZONE = "without a name"
_PACKED = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_KEEP = 'or time_format="number" to keep the numbers'


def event_times(table: Table, used: Collection[str], sequences: Any = None) -> NDArray[Any] | None:
    """`used` are the columns that the call names, and `sequences` the code of each row's."""
    if (name := table.role("time")) is None:
        unused = [table.column(it) for it in table.names if it not in (*used, *table.roles())]
        for column in [] if "time" in (table.options.columns or {}) else [*unused, *table.index()]:
            if _holds_dates(column):
                raise InputError(
                    f"{table.source} has no time column, but {quoted(column.name)} holds dates; "
                    "name it as in columns={'time': 'when'} (an index must first become a "
                    "column), or pass columns={'time': None} to take the order of the rows"
                )
        return None
    times, column = table.times(name), table.column(name)
    if times.dtype.kind == "M" or table.options.time_format:
        return times
    if (date := table.date_beside(name)) is not None:
        groups = np.zeros(len(times)) if sequences is None else sequences
        is_other = [_orders_otherwise(dates, times, groups) for dates in _readings(date)]
        has_zeros = (it[:2].isdigit() and it[0] == "0" for it in column.distinct.texts)
        if is_other and (all(is_other) or any(has_zeros)):
            raise InputError(
                f"{table.source} has a date in {quoted(date.name)}, and {quoted(name)} looks like "
                f"the time of day. Pass columns={{'date': {date.name!r}, 'time': {name!r}}} with a "
                f'format such as time_format="%Y-%m-%d %H%M" to join them, {_KEEP}'
            )
    if packed := _packed_format(times[~np.isnan(times)]):
        raise InputError(
            f"all times in column {quoted(name)} of {table.source} read as dates; pass "
            f'time_format="{packed}" if they are, {_KEEP}'
        )
    return times


def zone_of(table: Table) -> str | None:
    """The name or the offset of the zone that a column of date-times carries."""
    name = table.role("time")
    zone = None if name is None else getattr(table.column(name).dtype, "tz", None)
    if isinstance(zone, datetime.timezone):
        return None if zone == datetime.UTC else datetime.time(tzinfo=zone).strftime("%z")
    return zone and str(getattr(zone, "key", None) or getattr(zone, "zone", NAMELESS_ZONE))


def _holds_dates(column: Column) -> bool:
    """Whether most of its first cells are dates, since a few may be unreadable."""
    texts = head_of(column)
    if all(text.isascii() and text.isdigit() and len(text) in _PACKED for text in texts):
        return _packed_format(np.array(texts, dtype=np.int64)) is not None
    # The pattern adds months, and spellings that only time_format= reads.
    return len(texts) < 2 * sum(
        bool(re.search(r"^(19|20)\d\d-[01]\d$|\d\d:\d\d:\d\d.* (19|20)\d\d$", text))
        or any(it.dtype.kind == "M" for it in _readings(Column(_native.Texts([text]), "")))
        for text in texts
    )


def _readings(column: Column) -> list[NDArray[Any]]:
    """The column as times, day first and month first, as far as it can be read."""
    found = []
    for dayfirst in (True, False):
        with suppress(Unreadable):
            found.append(column.parsed(lambda texts, order=dayfirst: texts.times(None, order)))  # type: ignore[misc]
    return found


def _orders_otherwise(dates: NDArray[Any], times: NDArray[Any], groups: NDArray[Any]) -> bool:
    frame = pd.DataFrame({"group": groups, "time": times, "date": dates}).dropna()
    in_order = frame.sort_values(["time", "date"]).groupby("group").date
    return not in_order.is_monotonic_increasing.all()


def _packed_format(times: NDArray[Any]) -> str | None:
    least, most = (times.min(), times.max()) if len(times) else (0, 0)
    for digits, time_format in _PACKED.items():
        year = 10 ** (digits - 4)
        if least >= 1678 * year and most < 2262 * year and not (times % 1).any():
            texts = np.unique(times).astype(np.int64).astype(str)
            if not pd.to_datetime(texts, format=time_format, errors="coerce").hasnans:
                return time_format
    return None

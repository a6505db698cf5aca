"""A column read as times: numbers, date-times, or time spans."""

import datetime
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._io.column import Column
from remflow._io.messages import Unreadable, quoted
from remflow._io.options import EPOCHS, ReadOptions
from remflow.errors import InputError, InputTypeError

_YEARS = "the years 1678 to 2261"  # what nanoseconds in 64 bits can hold
_NO_VALUE = {"", "NA", "NaN", "nan"}


def head_of(column: Column) -> list[str]:
    """The first filled cells, as text."""
    cells = column.cells
    head = cells.head(1000) if isinstance(cells, _native.Texts) else cells.dropna()[:1000]
    return [text for it in head if (text := str(it).strip()) not in _NO_VALUE][:20] or [""]


def times_of(column: Column) -> NDArray[Any]:
    """Return float64, int64 if all are whole and present, or datetime64[ns] in UTC."""
    options, subject = column.options, f"column {quoted(column.name)} of {column.source}"
    if column.dtype.kind == "M":
        options.refuse(["time_format"], f"{subject}, which holds date-times already")
        if not options.na_values:
            return _in_nanoseconds(column, column.cells, f"is outside {_YEARS}")
    if "%" in (options.time_format or ""):
        return _formatted(column, str(options.time_format))
    times = (
        column.finite_numbers()
        if options.time_format or column.dtype.kind in "iuf"
        else _parsed(column)
    )
    if times.dtype.kind == "M":
        return times
    options.refuse(["dayfirst"], f"{subject}, which holds numbers")
    column.refuse(np.isinf(times), "is infinite; correct or remove it")
    if column.is_float32:
        _refuse_merged_times(column, times)
    if (
        times.dtype.kind == "f"
        and (np.abs(times) < 2**63).all()
        and (times == np.trunc(times)).all()
    ):
        times = times.astype(np.int64)
    if options.time_format not in EPOCHS:
        return times
    ticks, beyond = _native.epoch_instants(times, str(options.time_format))
    outside = f"is outside {_YEARS} under time_format={options.time_format!r}"
    column.refuse(np.arange(len(times)) == beyond, outside)
    return ticks.view("datetime64[ns]")


def _parsed(column: Column) -> NDArray[Any]:
    values = column.distinct.values if isinstance(column.cells, pd.Series) else []
    if any(isinstance(it, datetime.timedelta | np.timedelta64) for it in values[:1]):
        column.refuse(
            column.distinct.codes == 0,
            "is one of a column of durations; convert them to numbers, as by .dt.total_seconds()",
        )
    if any(isinstance(it, datetime.date) for it in values):
        is_text = [isinstance(it, str) and it.strip() not in _NO_VALUE for it in values]
        column.refuse(
            column.distinct.spread(is_text, False),
            "is text among date cells. A spreadsheet leaves that when it has swapped day and month "
            "in the others; enter the column again, all as text or all as dates",
        )
    try:
        return column.parsed(lambda it: it.times(column.options.decimal, column.options.dayfirst))
    except Unreadable as fault:
        raise column.located(fault) from None


def _refuse_merged_times(column: Column, times: NDArray[np.float64]) -> None:
    is_tied, gaps = (
        pd.Series(times).duplicated().to_numpy() & ~np.isnan(times),
        np.diff(np.unique(times)),
    )
    spacing = np.spacing(np.abs(times).astype(np.float32))
    column.refuse(
        is_tied & ((spacing > 1) | (2 * spacing >= np.nanmin(gaps, initial=np.inf))),
        "is one of several times that float32 has merged; read them as float64 from their source",
    )


def _in_nanoseconds(column: Column, values: Any, complaint: str) -> NDArray[Any]:
    stored = pd.to_datetime(pd.DatetimeIndex(values), utc=True).tz_localize(None).to_numpy()
    years = stored.astype("datetime64[Y]").astype(np.int64) + 1970
    column.refuse(~np.isnat(stored) & ((years < 1678) | (years > 2261)), complaint)
    return stored.astype("datetime64[ns]")


def _formatted(column: Column, time_format: str) -> NDArray[Any]:
    all = column.distinct.without(_NO_VALUE)
    # pandas reads "now" and "today" under any format.
    texts = ["" if it in ("now", "today") else it for it in map(str.strip, all.texts)]
    try:
        read = pd.to_datetime(texts, format=time_format, errors="coerce", utc=True, cache=False)
    except (ValueError, re.error) as error:
        raise InputError(f"time_format={time_format!r} is not valid: {error}") from None
    complaint = f"does not match time_format={time_format!r} in {_YEARS}"
    column.refuse(all.spread(read.isna(), False), complaint)
    if "%y" in time_format:
        unclear = "has a two-digit year whose century is unclear; write years with four digits"
        column.refuse(all.spread(read.year - read.year.min() > 60, False), unclear)
    return _in_nanoseconds(column, read.array.take(all.codes, allow_fill=True), complaint)


def lacks_dates(column: Column) -> bool:
    """Tell whether the column holds clock times alone."""
    time_format = column.options.time_format or ""
    if "%" in time_format and not re.search("%[YyGmdjbBcx]", time_format):
        return True
    return _native.is_clock_time(head_of(column)[0])


def joined(dates: Column, clocks: Column) -> Column:
    """Put the days of one column before the clock times of another."""
    days, times = (it.distinct.without(_NO_VALUE) for it in (dates, clocks))
    time_format = clocks.options.time_format or ""
    # As a number, 0915 has lost a zero at its start, and 16.40 one at its end.
    pad = "05.2f" if "%H.%M" in time_format else "06.0f" if "%H%M%S" in time_format else "04.0f"
    before = [re.sub(r"[ T]00:00:00(\.0+)?$", "", it) + " " for it in days.texts]
    after = [
        format(float(it), pad) if "%H" in time_format and re.fullmatch(r"\d+\.?\d*", it) else it
        for it in times.texts
    ]
    cells = days.spread(np.array(before, object), "") + times.spread(np.array(after, object), "")
    cells[(days.codes < 0) | (times.codes < 0)] = None
    return replace(
        clocks, cells=pd.Series(cells, dtype=object), name=f"{dates.name} + {clocks.name}"
    )


def spans_of(column: Column) -> NDArray[np.timedelta64] | None:
    """The column as time spans such as 00:02:30, unless it holds numbers."""
    if column.dtype.kind != "m" and ":" not in head_of(column)[0]:
        return None
    all = column.distinct.without(_NO_VALUE)
    spans = pd.to_timedelta([it if ":" in it else "" for it in all.texts], errors="coerce")
    column.refuse(all.spread(spans.isna(), False), "is no duration such as 00:02:30")
    return all.spread(spans.to_numpy(), np.timedelta64("NaT", "s"))


def instant_of(value: object, *, argument: str, options: ReadOptions) -> np.datetime64:
    """Read one date or date-time, in nanoseconds and UTC."""
    if not isinstance(value, str | datetime.date | np.datetime64):
        raise InputTypeError(
            f"{argument} must be a date, a date-time or text such as '2021-03-14 09:30', not "
            f"{type(value).__name__}"
        )
    texts = _native.Texts([str(value)])
    if "%" in (options.time_format or "") and isinstance(value, str):
        with suppress(InputError):
            return np.datetime64(times_of(Column(texts, argument, options=options))[0], "ns")
    try:
        if (found := texts.times(None, options.dayfirst)).dtype.kind == "M":
            return np.datetime64(found[0], "ns")
        raise InputError(f"{argument}: {quoted(value)} is no date")
    except Unreadable as fault:
        raise InputError(f"{argument}: {quoted(value)} {fault.complaint}") from None

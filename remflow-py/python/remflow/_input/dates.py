"""Dates and clock times written as text. pandas parses; this module refuses to guess."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow._input.messages import Unreadable, quoted
from remflow._input.options import ReadOptions
from remflow.errors import InputError

Instants = NDArray[np.datetime64]

CLOCK_ONLY = re.compile(r"\d\d?:\d\d[\d:.,]*\s*([ap]\.?m\.?)?\s*(z|utc|[+-][\d:]+)?", re.I)
YEARS = "the years 1678 to 2261"  # what nanoseconds in 64 bits can hold
_NAT = np.datetime64("NaT", "ns")
_LONGEST = 64
_DAYS = ["%Y %m %d", "%Y %b %d"] + [
    f"{day} {year}" for year in ("%Y", "%y") for day in ("%d %b", "%d %B", "%b %d", "%B %d")
]
_CLOCKS = [
    clock.format(seconds) for seconds in ("", ":%S", ":%S.%f") for clock in ("%H:%M{}", "%I:%M{}%p")
]
_DAY_THEN_CLOCK = re.compile(r"((?:%[YymdbB]|[ ,./-])*%[YymdbB]) (%[HI]:(?:%[MSfp]|[ :.])+)")


def in_nanoseconds(instants: Instants) -> Instants:
    """Convert from any unit, with NaT where the result would overflow."""
    days = instants.astype("datetime64[s]")
    fits = (days >= np.datetime64("1678", "s")) & (days < np.datetime64("2262", "s"))
    return np.where(fits, instants.astype("datetime64[ns]"), _NAT)


def parse_dates(values: NDArray[Any], options: ReadOptions) -> Instants:
    """Read stripped texts as instants in UTC."""
    # Cut short, so that one runaway cell cannot widen the whole array.
    width = min(max(map(len, values), default=1), _LONGEST + 1)
    texts = values.astype(f"U{width}")
    if options.time_format is None:
        return _from_common_spellings(texts, options.dayfirst)
    if parts := _DAY_THEN_CLOCK.fullmatch(options.time_format):
        (day_codes, days), (clock_codes, clocks) = _days_and_clocks(texts)
        instants = _parsed(days, [parts[1]])[day_codes] + _elapsed(clocks, [parts[2]])[clock_codes]
    else:
        instants = _parsed(values, [options.time_format])
    _refuse(np.isnat(instants), f"does not match time_format={options.time_format!r} in {YEARS}")
    if "%y" in options.time_format:
        _check_century(instants, np.ones(len(texts), dtype=bool))
    return instants


def _refuse(faulty: NDArray[np.bool_], complaint: str) -> None:
    if faulty.any():
        raise Unreadable(int(faulty.argmax()), complaint)


def _parsed(texts: Any, formats: Sequence[str]) -> Instants:
    """Read each text with the first format that fits it; NaT if none does."""
    texts = np.asarray(texts, dtype=object)
    instants = np.full(len(texts), _NAT)
    readable = (texts != "now") & (texts != "today")  # pandas reads these under any format
    for each in formats:
        if (todo := readable & np.isnat(instants)).any():
            try:
                read = pd.to_datetime(
                    texts[todo], format=each, errors="coerce", utc=True, cache=False
                )
            except (ValueError, re.error) as error:
                raise InputError(f"time_format={each!r} is not valid: {error}") from None
            instants[todo] = in_nanoseconds(read.tz_localize(None).to_numpy())
    return instants


def _elapsed(clocks: Any, formats: Sequence[str]) -> NDArray[np.timedelta64]:
    return _parsed(clocks, formats) - np.datetime64("1900-01-01", "ns")


def _days_and_clocks(texts: NDArray[np.str_]) -> list[tuple[NDArray[np.intp], Any]]:
    """Split and factorise: a long history has few distinct days and clock times to parse."""
    days, clocks = [], []
    for block in np.array_split(texts, len(texts) // 10_000 + 1):
        head, colon, tail = np.char.partition(block, ":").T
        day, _, hour = np.char.rpartition(head, " ").T
        has_clock = colon != ""
        days.append(np.char.rstrip(np.where(has_clock, day, block)).astype(object))
        clock = np.char.add(np.char.add(hour, ":"), tail)
        clocks.append(np.where(has_clock, clock, "").astype(object))
    return [pd.factorize(np.concatenate(part)) for part in (days, clocks)]


def _from_common_spellings(texts: NDArray[np.str_], dayfirst: bool | None) -> Instants:
    instants = np.full(len(texts), _NAT)
    zoned = np.zeros(len(texts), dtype=bool)
    # pandas would complete a bare year or month, which is more likely a damaged cell.
    iso = np.char.isdigit(texts.astype("U4")) & (np.char.str_len(texts) >= 8)
    if iso.any():
        some = texts[iso]
        instants[iso] = _parsed(some, ["ISO8601"])
        sign = np.maximum(np.char.rfind(some, "+"), np.char.rfind(some, "-"))
        zoned[iso] = (sign > 10) | np.char.endswith(some, "Z")
    if (rest := np.flatnonzero(np.isnat(instants))).size:
        try:
            instants[rest], zoned[rest] = _from_days_and_clocks(texts[rest], dayfirst)
        except Unreadable as fault:
            raise Unreadable(rest[fault.index], str(fault)) from None
    if zoned.any():
        _refuse(
            zoned != zoned[0],
            f"has {'no' if zoned[0] else 'an'} offset from UTC, unlike {quoted(texts[0])}; give "
            "every time an offset, or none",
        )
    return instants


def _from_days_and_clocks(
    texts: NDArray[np.str_], dayfirst: bool | None
) -> tuple[Instants, NDArray[np.bool_]]:
    (day_codes, days), (clock_codes, clocks) = _days_and_clocks(texts)
    clocks = pd.Series(clocks, dtype=object).str.upper().replace("", "0:00").str.replace(",", ".")
    clocks = clocks.str.replace(r"\s|(?<=[APM])\.", "", regex=True)
    clocks = clocks.str.replace(r"(UTC|GMT)$", "Z", regex=True)
    zoned = clocks.str.contains(r"[Z+-]").to_numpy(dtype=bool)
    elapsed = _elapsed(clocks, _CLOCKS + [clock + "%z" for clock in _CLOCKS])[clock_codes]

    days = [re.sub(r"[\s,./-]+", " ", day).strip() for day in days]
    plain, day_first, month_first = (
        _parsed(days, formats)[day_codes] + elapsed
        for formats in (_DAYS, ["%d %m %Y", "%d %m %y"], ["%m %d %Y", "%m %d %y"])
    )
    by_day, by_month = ~np.isnat(day_first), ~np.isnat(month_first)
    _refuse(
        np.isnat(plain) & ~by_day & ~by_month,
        f"is neither a number nor a date in {YEARS}; correct it, or describe it with time_format=",
    )
    if dayfirst is None:
        if not (settling := np.flatnonzero(by_day != by_month)).size:
            _refuse(by_day, "may have the day or the month first; pass dayfirst=True or False")
        dayfirst = bool(settling.size and by_day[settling[0]])
        reason = f", which {quoted(texts[settling[0]])} implies" if settling.size else ""
    else:
        reason = ""
    instants = np.where(np.isnat(plain), day_first if dayfirst else month_first, plain)
    _refuse(np.isnat(instants), f"contradicts dayfirst={dayfirst}{reason}")
    short_year = np.array([not re.search(r"\d{4}", day) for day in days])
    _check_century(instants, short_year[day_codes])
    return instants, zoned[clock_codes]


def _check_century(instants: Instants, short_year: NDArray[np.bool_]) -> None:
    """strptime reads 68 as 2068 and 69 as 1969, which would tear a history apart."""
    years = instants.astype("datetime64[Y]").astype(np.int64)
    if short_year.any():
        _refuse(
            short_year & (years - years.min() > 60),
            "has a two-digit year whose century is unclear; write years with four digits",
        )

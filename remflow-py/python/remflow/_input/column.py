"""One column, read as labels, numbers or times."""

import datetime
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from remflow import _native
from remflow._input.dates import CLOCK_ONLY, YEARS, in_nanoseconds, parse_dates
from remflow._input.frames import Series, as_series
from remflow._input.messages import Unreadable, quoted
from remflow._input.numbers import AmbiguousNumber, looks_numeric, parse_numbers
from remflow._input.options import DEFAULTS, EPOCHS, ReadOptions
from remflow.errors import InputError, InputTypeError

_NO_VALUE = ["", "NA", "NaN", "nan"]
_BOOLEANS = {"true": 1.0, "false": 0.0}
_CODE = re.compile(r"0\d+|\d{16,}")  # digits that a float would not give back
_FRACTIONAL = (float, np.floating, Decimal)
_text_of = np.frompyfunc(str, 1, 1)
_stripped = np.frompyfunc(str.strip, 1, 1)


@dataclass(frozen=True)
class Labels:
    """A factorised column of ids or categories."""

    codes: NDArray[np.int64]  # position in `values`, or -1 where missing
    values: list[Any]
    texts: list[str] = field(init=False)

    def __post_init__(self) -> None:
        # Not on demand: Ctrl-C during the core's reading of an attribute would become a TypeError.
        object.__setattr__(self, "texts", list(map(str, self.values)))


@dataclass(frozen=True)
class _Distinct:
    """Distinct values in order of appearance, so that each is parsed once."""

    codes: NDArray[np.int64]
    values: NDArray[Any]

    def without(self, missing: NDArray[np.bool_]) -> "_Distinct":
        if not missing.any():
            return self
        renumbered = np.append(np.where(missing, -1, np.cumsum(~missing) - 1), -1)
        return _Distinct(renumbered[self.codes], self.values[~missing])

    def spread(self, parsed: NDArray[Any], missing: Any = np.nan) -> NDArray[Any]:
        """Return one parsed value per row."""
        return (np.append(parsed, missing) if (self.codes < 0).any() else parsed)[self.codes]


def _label(value: Any) -> Any:
    if isinstance(value, _FRACTIONAL) and math.isfinite(value) and value == int(value):
        return int(value)
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _labels(distinct: _Distinct) -> Labels:
    values = distinct.values.tolist()
    plain = set(map(type, values)) <= {str, int}
    return Labels(distinct.codes, values if plain else list(map(_label, values)))


class Column:
    """The cells of a column, with what a message needs to point at one of them."""

    def __init__(
        self,
        cells: Series,
        source: str,
        name: str | None = None,
        rows: NDArray[np.int64] | None = None,
        options: ReadOptions = DEFAULTS,
    ) -> None:
        self.cells, self.source, self.name = cells, source, name
        self.rows, self.options = rows, options

    def place(self, index: int) -> str:
        row = index + 1 if self.rows is None else self.rows[index]
        column = "" if self.name is None else f", column {quoted(self.name)}"
        return f"{self.source}, row {row}{column}"

    def _refuse(self, faulty: NDArray[np.bool_], complaint: str) -> None:
        if faulty.any():
            index = int(faulty.argmax())
            raise InputError(f"{self.place(index)}: {quoted(self.cells.iloc[index])} {complaint}")

    @contextmanager
    def _locating(self, distinct: _Distinct) -> Iterator[None]:
        try:
            yield
        except Unreadable as fault:
            place = self.place(int((distinct.codes == fault.index).argmax()))
            raise InputError(f"{place}: {quoted(distinct.values[fault.index])} {fault}") from None

    @cached_property
    def _distinct(self) -> _Distinct:
        cells: Any = self.cells.array
        try:
            codes, values = pd.factorize(cells)
        except (TypeError, NotImplementedError):  # lists and the like have no hash
            codes, values = pd.factorize(self.cells.map(str, na_action="ignore").to_numpy())
        distinct = _Distinct(codes.astype(np.int64, copy=False), np.asarray(values, dtype=object))
        if not self.options.na_values:
            return distinct
        spellings = {str(value).strip() for value in self.options.na_values}
        missing = [text.strip() in spellings for text in _labels(distinct).texts]
        return distinct.without(np.array(missing, dtype=bool))

    @cached_property
    def _measured(self) -> _Distinct:
        """The values of a column of numbers or times, where more spellings mean missing."""
        values = self._distinct.values
        if infer_dtype(values) == "string":
            values = _stripped(values)
        else:
            values = values.copy()
            is_text = np.array([isinstance(value, str) for value in values], dtype=bool)
            values[is_text] = _stripped(values[is_text])
        missing = pd.Index(values, dtype=object).isin(_NO_VALUE)
        return _Distinct(self._distinct.codes, values).without(missing)

    def _stored_numbers(self) -> NDArray[Any] | None:
        """Return a copy of the values if the column has a numeric type."""
        kind = self.cells.dtype.kind
        if kind not in "iufb" or self.options.na_values:
            return None
        if kind in "iu" and not self.cells.hasnans:
            whole = self.cells.to_numpy()
            if whole.max(initial=0) < 2**63:
                return whole.astype(np.int64)
        return self.cells.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)

    def _finite_numbers(self) -> NDArray[Any]:
        numbers = self._stored_numbers()
        if numbers is None:
            with self._locating(self._measured):
                parsed = parse_numbers(self._measured.values, self.options.decimal)
            numbers = self._measured.spread(parsed)
        self._refuse(np.isinf(numbers), "is infinite; correct or remove it")
        return numbers

    def numbers(self) -> NDArray[np.float64]:
        return self._finite_numbers().astype(np.float64, copy=False)

    @cached_property
    def labels(self) -> Labels:
        distinct = self._distinct
        if infer_dtype(distinct.values) not in ("string", "integer"):
            bits = 24 if str(self.cells.dtype).lower() == "float32" else 53
            rounded = [
                isinstance(value, float | np.floating) and abs(value) >= 2**bits
                for value in distinct.values
            ]
            self._refuse(
                distinct.spread(np.array(rounded, dtype=bool), False),
                f"is a float of 2^{bits} or more, so digits of this id may be lost already; read "
                "the column as text",
            )
        return _labels(distinct)

    def attribute(self) -> NDArray[np.float64] | Labels:
        if (stored := self._stored_numbers()) is not None:
            return stored.astype(np.float64, copy=False)
        measured = self._measured
        if all(str(value).lower() in _BOOLEANS for value in measured.values):
            return measured.spread(np.array([_BOOLEANS[str(v).lower()] for v in measured.values]))
        with self._locating(measured):
            try:
                numbers = parse_numbers(measured.values, self.options.decimal).astype(np.float64)
            except AmbiguousNumber:
                raise
            except Unreadable:
                pass
            else:
                # "007" and "7" are two categories, which numbers would merge.
                if len(np.unique(numbers)) == len(numbers) or not self._has_codes():
                    return measured.spread(numbers)
        blank = [not str(value).strip() for value in self._distinct.values]
        return _labels(self._distinct.without(np.array(blank, dtype=bool)))

    def _has_codes(self) -> bool:
        return any(map(_CODE.fullmatch, map(str, self._measured.values)))

    def carried(self, *, untyped: bool) -> NDArray[Any]:
        """Return the values, with the types that a text file left open filled in."""
        if untyped:
            with suppress(Unreadable):
                numbers = parse_numbers(self._measured.values, self.options.decimal)
                if not self._has_codes():
                    return self._measured.spread(numbers)
        cells = self.cells
        if self.options.na_values:
            cells = cells.astype(object).where(self._distinct.codes >= 0, None)
        if isinstance(cells.dtype, np.dtype):
            return cells.infer_objects().to_numpy(copy=True)
        # As floats, whole numbers beside a missing value would be rounded.
        exact = cells.hasnans and cells.dtype.kind != "f"
        return cells.to_numpy(dtype=object if exact else None, copy=True)

    def lacks_dates(self) -> bool:
        """Tell whether the column holds clock times alone."""
        if (time_format := self.options.time_format) is not None:
            if not re.search("%[YyGmdjbBcx]", time_format):
                return True
        elif self.cells.dtype.kind != "O":
            return False
        return any(CLOCK_ONLY.fullmatch(str(value)) for value in self._measured.values[:1])

    def on_dates(self, dates: "Column") -> "Column":
        """Put the days of another column before these clock times."""
        days, clocks = dates._measured, self._measured
        midnight = re.compile(r"[ T]00:00:00(\.0+)?$")
        day_texts = np.array([midnight.sub("", str(_label(d))) + " " for d in days.values], object)
        joined = days.spread(day_texts, "") + clocks.spread(_text_of(clocks.values), "")
        joined[(days.codes < 0) | (clocks.codes < 0)] = None
        name = f"{dates.name} + {self.name}"
        return Column(pd.Series(joined, dtype=object), self.source, name, self.rows, self.options)

    def _numeric_times(self) -> NDArray[Any]:
        numbers = self._finite_numbers()
        whole = numbers.dtype.kind == "f" and (np.abs(numbers) < 2**63).all()
        return numbers.astype(np.int64) if whole and not (numbers % 1).any() else numbers

    def times(self) -> NDArray[Any]:
        kind, options = self.cells.dtype.kind, self.options
        subject = f"column {quoted(self.name)} of {self.source}"
        if kind == "M":
            options.refuse(["time_format"], f"{subject}, which holds date-times already")
            if not options.na_values:
                index = pd.DatetimeIndex(self.cells)
                stored = (index if index.tz is None else index.tz_convert(None)).to_numpy()
                instants = in_nanoseconds(stored)
                self._refuse(np.isnat(instants) & ~np.isnat(stored), f"is outside {YEARS}")
                return instants
        first = 0 if kind in "iuf" else next(iter(self._measured.values), 0)
        if isinstance(first, datetime.timedelta | np.timedelta64):
            raise InputError(
                f"{subject} holds durations; convert them to numbers, as with .dt.total_seconds()"
            )
        if options.time_format in EPOCHS:
            ticks, beyond = _native.epoch_instants(self._numeric_times(), str(options.time_format))
            outside = f"is outside {YEARS} under time_format={options.time_format!r}"
            self._refuse(np.arange(len(self.cells)) == beyond, outside)
            return ticks.view("datetime64[ns]")
        if options.time_format is None and looks_numeric(first):
            options.refuse(["dayfirst"], f"{subject}, which holds numbers")
            return self._numeric_times()
        if options.time_format is None and self.lacks_dates():
            self._refuse(
                self._measured.codes == 0,
                "is a clock time without a date; add a column called date, or pass a format such "
                'as time_format="%H:%M:%S" if all events are on one day',
            )
        texts = self._measured.values
        if infer_dtype(texts) != "string":
            texts = np.array(_labels(self._measured).texts, dtype=object)
        with self._locating(self._measured):
            return self._measured.spread(parse_dates(texts, options), np.datetime64("NaT", "ns"))


def labels_of(values: object, *, argument: str) -> Labels:
    """Read a bare sequence of ids or categories."""
    return Column(as_series(values, argument), argument).labels


def numbers_of(values: object, *, argument: str) -> NDArray[np.float64]:
    """Read a bare sequence of finite numbers, with NaN where one is missing."""
    return Column(as_series(values, argument), argument).numbers()


def attribute_of(values: object, *, argument: str) -> NDArray[np.float64] | Labels:
    """Read a bare sequence as numbers if it is numeric, and else as labels."""
    return Column(as_series(values, argument), argument).attribute()


def instant_of(value: object, *, argument: str, options: ReadOptions) -> np.datetime64:
    """Read one date or date-time, in nanoseconds and UTC."""
    if not isinstance(value, str | datetime.date | np.datetime64):
        raise InputTypeError(
            f"{argument} must be a date, a date-time or text such as '2021-03-14 09:30', not "
            f"{type(value).__name__}"
        )
    texts = np.array([str(value).strip()], dtype=object)
    if options.time_format not in (None, *EPOCHS) and isinstance(value, str):
        with suppress(Unreadable):
            return np.datetime64(parse_dates(texts, options)[0], "ns")
    try:
        return np.datetime64(parse_dates(texts, replace(options, time_format=None))[0], "ns")
    except Unreadable as fault:
        raise InputError(f"{argument}: {quoted(value)} {fault}") from None

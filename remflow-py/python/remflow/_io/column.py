"""One column, read as labels or numbers. The core parses text; this module knows Python's types."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_list_like

from remflow import _native
from remflow._io.frames import Series, as_series
from remflow._io.messages import Unreadable, quoted
from remflow._io.options import DEFAULTS, ReadOptions
from remflow._util import arguments
from remflow.errors import InputError

SPELLED_AS_MISSING = frozenset(["NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL"])
SEVERAL = (
    "holds several ids; give each its own row, or read them as a set of receivers: with "
    "receiver_sep= for text, or model='hyper' for lists"
)
_BOOLEANS = {"true": 1.0, "false": 0.0}
_CODE = re.compile(r"0\d+|\d{16,}")  # digits that a float would not give back
_FRACTIONAL = (float, np.floating, Decimal)


@dataclass(frozen=True)
class Labels:
    """A factorised column of ids or categories."""

    codes: NDArray[np.int64]  # position in `values`, or -1 where missing
    values: list[Any]
    is_ordered: bool = False  # whether the user has declared the order of the values
    texts: list[str] = field(init=False)

    def __post_init__(self) -> None:
        # Not on demand: Ctrl-C during the core's reading of an attribute would become a TypeError.
        object.__setattr__(self, "texts", list(map(str, self.values)))
        if not all(map(str.isascii, self.texts)):
            for text in self.texts:
                arguments.unicode(text)

    def without(self, spellings: set[str]) -> "Labels":
        is_kept = np.array([text.strip() not in spellings for text in self.texts], dtype=bool)
        codes = np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), -1)[self.codes]
        return Labels(codes, [self.values[at] for at in is_kept.nonzero()[0]], self.is_ordered)

    def spread(self, parsed: Any, missing: Any = np.nan) -> NDArray[Any]:
        """From one parsed value for each label to one for each row."""
        parsed = np.append(parsed, missing) if (self.codes < 0).any() else parsed
        return np.asarray(parsed)[self.codes]


def _label(value: Any) -> Any:
    if isinstance(value, _FRACTIONAL) and math.isfinite(value) and value == (whole := int(value)):
        return whole if abs(whole) < 2**53 or isinstance(value, Decimal) else float(value)
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


@dataclass
class Column:
    """The cells of a column, with what a message needs to point at one of them."""

    cells: "Series | _native.Texts"
    source: str
    name: str | None = None
    rows: NDArray[np.int64] | None = None
    options: ReadOptions = DEFAULTS

    def place(self, index: int) -> str:
        row = index + 1 if self.rows is None else self.rows[index]
        column = "" if self.name is None else f", column {quoted(self.name)}"
        return f"{self.source}, row {row}{column}"

    def refuse(self, faulty: Any, complaint: str) -> None:
        if np.any(faulty):
            index, all = int(np.argmax(faulty)), self.distinct
            raise InputError(
                f"{self.place(index)}: {quoted(all.texts[all.codes[index]])} {complaint}"
            )

    @property
    def dtype(self) -> Any:
        return getattr(self.cells, "dtype", np.dtype(object))

    @property
    def is_float32(self) -> bool:
        return bool(self.dtype.kind == "f" and self.dtype.itemsize == 4)

    @cached_property
    def distinct(self) -> Labels:
        """The values in the declared order or that of appearance, so that each is parsed once."""
        if isinstance(cells := self.cells, _native.Texts):
            found = Labels(*cells.distinct())
        else:
            is_ordered = isinstance(cells.dtype, pd.CategoricalDtype)
            try:
                codes, values = pd.factorize(cells, sort=is_ordered)
            except (TypeError, NotImplementedError):  # lists and the like have no hash
                codes, values = pd.factorize(cells.map(str, na_action="ignore"))
            is_plain = infer_dtype(values) in ("string", "integer") and values.dtype != object
            labels = values.tolist() if is_plain else list(map(_label, values))
            found = Labels(codes.astype(np.int64, copy=False), labels, is_ordered)
        spellings = {str(value).strip() for value in self.options.na_values or ()}
        return found.without(spellings) if spellings else found

    def parsed(self, parse: Callable[[_native.Texts], NDArray[Any]]) -> NDArray[Any]:
        """One value for each row, by a parser of the core. It raises `Unreadable` with the row."""
        if isinstance(self.cells, _native.Texts) and not self.options.na_values:
            return parse(self.cells)
        # A number among texts has its value already, and no say in their decimal mark.
        all = self.distinct
        typed = {at: it for at, it in enumerate(all.values) if isinstance(it, _FRACTIONAL)}
        try:
            found = parse(
                _native.Texts(["0e0" if at in typed else it for at, it in enumerate(all.texts)])
            )
        except Unreadable as fault:
            fault.index = int((all.codes == fault.index).argmax())
            raise
        found[list(typed)] = list(typed.values())
        return all.spread(found, np.datetime64("NaT", "ns") if found.dtype.kind == "M" else np.nan)

    def located(self, fault: Unreadable) -> InputError:
        text = self.distinct.texts[self.distinct.codes[fault.index]]
        return InputError(f"{self.place(fault.index)}: {quoted(text)} {fault.complaint}")

    def _numbers(self) -> NDArray[Any]:
        """A copy, as int64 if that is exact and else as float64."""
        if self.dtype.kind not in "iufb" or self.options.na_values:
            return self.parsed(lambda texts: texts.numbers(self.options.decimal))
        cells: Any = self.cells
        if (
            self.dtype.kind in "iu"
            and not cells.hasnans
            and cells.to_numpy().max(initial=0) < 2**63
        ):
            return np.array(cells, dtype=np.int64)
        return np.array(cells.to_numpy(dtype=np.float64, na_value=np.nan))

    def finite_numbers(self) -> NDArray[Any]:
        try:
            numbers = self._numbers()
        except Unreadable as fault:
            raise self.located(fault) from None
        self.refuse(np.isinf(numbers), "is infinite; correct or remove it")
        return numbers

    def numbers(self) -> NDArray[np.float64]:
        return self.finite_numbers().astype(np.float64, copy=False)

    @cached_property
    def labels(self) -> Labels:
        if self.dtype.kind in "iu":
            return self.distinct
        all, bits = self.distinct, 24 if self.is_float32 else 53
        if isinstance(self.cells, pd.Series) and infer_dtype(self.cells).startswith(
            ("mixed", "unknown")
        ):
            self.refuse(
                [is_list_like(it) and not isinstance(it, tuple) for it in self.cells], SEVERAL
            )
        rounded = [
            isinstance(it, float if bits == 53 else float | int) and abs(it) >= 2**bits
            for it in all.values
        ]
        lost = "so digits of this id may be lost already; read the column as text from its source"
        self.refuse(all.spread(rounded, False), f"is a float of 2^{bits} or more, {lost}")
        ids = _native.read_ids([it if isinstance(it, str) else "" for it in all.values])
        self.refuse(all.spread([it is None for it in ids], False), f"is in exponent form, {lost}")
        values = [id if isinstance(it, str) else it for it, id in zip(all.values, ids, strict=True)]
        return Labels(all.codes, values, all.is_ordered)

    def _has_codes(self) -> bool:
        return any(map(_CODE.fullmatch, self.distinct.texts))

    def attribute(self) -> NDArray[np.float64] | Labels:
        if self.dtype.kind in "iufb" and not self.options.na_values:
            return self._numbers().astype(np.float64, copy=False)
        all = self.distinct.without({"", *SPELLED_AS_MISSING})
        if not all.is_ordered and {it.strip().lower() for it in all.texts} <= _BOOLEANS.keys():
            return all.spread([_BOOLEANS[it.strip().lower()] for it in all.texts]).astype(
                np.float64
            )
        known = Column(pd.Series(all.values, dtype=object), self.source, options=self.options)
        try:
            numbers = known._numbers().astype(np.float64)
        except Unreadable as fault:
            self.refuse(fault.is_ambiguous & (all.codes == fault.index), fault.complaint)
        else:
            # "007" and "7" are two categories, and so are numbers in an order of the user's own.
            is_merged = len(np.unique(numbers)) < len(numbers) and self._has_codes()
            is_own_order = all.is_ordered and all.texts != sorted(all.texts)
            if not is_merged and not (is_own_order and (np.diff(numbers) < 0).any()):
                return all.spread(numbers)
        return all if self.options.na_values is None else self.distinct.without({""})

    def carried(self, *, as_labels: bool) -> NDArray[Any]:
        """Return the values, with the types that a text file left open filled in."""
        cells = self.cells
        if isinstance(cells, _native.Texts) and not as_labels:
            with suppress(Unreadable):
                numbers = self._numbers()
                if not self._has_codes():
                    return numbers
        if isinstance(cells, _native.Texts) or self.options.na_values:
            cells = pd.Series(
                self.distinct.spread(pd.Series(self.distinct.values, dtype=object), None)
            )
        if isinstance(cells.dtype, np.dtype):
            return cells.infer_objects().to_numpy(copy=True)
        # As floats, whole numbers beside a missing value would be rounded.
        exact = cells.hasnans and cells.dtype.kind != "f"
        return cells.to_numpy(dtype=object if exact else None, copy=True)


def labels_of(values: object, *, argument: str) -> Labels:
    """Read a bare sequence of ids or categories."""
    return Column(as_series(values, argument), argument).labels


def numbers_of(values: object, *, argument: str) -> NDArray[np.float64]:
    """Read a bare sequence of finite numbers, with NaN where one is missing."""
    return Column(as_series(values, argument), argument).numbers()


def attribute_of(values: object, *, argument: str) -> NDArray[np.float64] | Labels:
    """Read a bare sequence as numbers if it is numeric, and else as labels."""
    return Column(as_series(values, argument), argument).attribute()

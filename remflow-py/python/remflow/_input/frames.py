"""Tables and sequences in memory, as pandas columns. Imports neither polars nor pyarrow."""

from collections.abc import Callable, Iterable, KeysView, Mapping, Sequence, Set, Sized
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._input import forks
from remflow._input.header import Roles
from remflow._input.messages import quoted
from remflow.errors import InputError, InputTypeError

Series: TypeAlias = "pd.Series[Any]"

_TUPLE_FIELDS = {
    "events": ["time", "sender", "receiver", "type"],
    "spells": ["time", "sender", "receiver", "end", "type"],
    "dyads": ["actor1", "actor2", "type"],
}


@dataclass(frozen=True)
class Grid:
    """Cells under a header. A column is converted only when it is asked for."""

    header: list[str]
    rows: NDArray[np.int64]
    column: Callable[[int], Series]
    untyped: bool = False  # a text file, which stores numbers as text too
    # A shortcut past the parsers: the column as numbers or date-times, if all are plainly written.
    plain: Callable[[int], "Series | None"] | None = None


def _is_from(library: str, value: object, *classes: str) -> bool:
    return any(
        base.__name__ in classes and base.__module__.partition(".")[0] == library
        for base in type(value).__mro__
    )


def as_series(values: Any, subject: str) -> Series:
    """Convert a sequence without rounding its whole numbers."""
    if isinstance(values, Sized) and getattr(values, "ndim", 1) == 1:
        _native.check_size(*((0, len(values)) if subject == "actors" else (len(values), 0)))
    if _is_from("polars", values, "Series"):
        return _from_polars(values)
    if _is_from("pyarrow", values, "Array", "ChunkedArray"):
        return pd.Series(values.to_pandas(integer_object_nulls=True))
    unordered = isinstance(values, Set) and not isinstance(values, KeysView)
    flat = getattr(values, "ndim", 1) == 1 and not isinstance(values, str | bytes | Mapping)
    if unordered or not flat or not isinstance(values, Iterable):
        raise InputTypeError(
            f"{subject} must be a list or a one-dimensional array, not {type(values).__name__}"
        )
    if isinstance(values, np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(values)
    return pd.Series(list(values), dtype=object)


def _from_polars(values: Any) -> Series:
    dtype = values.dtype
    if forks.polars_is_stuck():
        return pd.Series(values.to_list(), dtype=object)
    if dtype.is_integer() and "128" not in str(dtype) and values.has_nulls():
        filled, missing = values.fill_null(0).to_numpy(), values.is_null().to_numpy()
        return pd.Series(pd.arrays.IntegerArray(filled, missing))
    if dtype.is_nested() or (dtype.is_integer() and "128" in str(dtype)):
        return pd.Series(values.to_list(), dtype=object)
    if str(dtype) == "String" and values.approx_n_unique() * 4 < len(values):
        # Ids repeat, so make one Python string for each, not one per row.
        distinct = values.drop_nulls().unique()
        codes = values.replace_strict(distinct, np.arange(len(distinct)), default=-1).to_numpy()
        categories = pd.Index(distinct.to_numpy(), dtype="object")
        return pd.Series(pd.Categorical.from_codes(codes, categories))
    array = values.to_numpy()
    series: Series = pd.Series(array, dtype=object if array.dtype == object else None, copy=False)
    zone = getattr(dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def grid_of(source: Any, argument: str, roles: Roles) -> Grid:
    """Wrap a table in memory."""

    def grid(names: Iterable[object], length: int, column: Callable[[int], Any]) -> Grid:
        _native.check_size(length, 0)
        rows = np.arange(1, length + 1, dtype=np.int64)
        return Grid([str(name) for name in names], rows, column)

    if isinstance(source, pd.DataFrame):
        return grid(source.columns.tolist(), len(source), lambda i: source.iloc[:, i])
    if _is_from("polars", source, "DataFrame"):
        return grid(source.columns, len(source), lambda i: _from_polars(source.to_series(i)))
    if _is_from("pyarrow", source, "Table", "RecordBatch"):
        return grid(source.schema.names, len(source), lambda i: as_series(source[i], argument))
    if isinstance(source, list | tuple):
        names, columns = _transposed(source, argument, roles)
    elif isinstance(source, Mapping):
        names, columns = list(source), list(source.values())
    else:
        raise _not_a_table(argument, type(source).__name__)
    series = [
        as_series(column, f"column {quoted(name)} of {argument}")
        for name, column in zip(names, columns, strict=True)
    ]
    for name, column in zip(names, series, strict=True):
        if len(column) != len(series[0]):
            raise InputError(
                f"the columns of {argument} differ in length: {quoted(names[0])} has "
                f"{len(series[0])} values and {quoted(name)} has {len(column)}"
            )
    return grid(names, len(series[0]) if series else 0, series.__getitem__)


def _transposed(records: Sequence[Any], argument: str, roles: Roles) -> tuple[list[str], list[Any]]:
    """Turn a list of dicts or of tuples into names and columns."""
    types = set(map(type, records))
    if all(issubclass(each, Mapping) for each in types):
        frame = pd.DataFrame(list(records), dtype=object)
        return list(frame.columns), [column for _, column in frame.items()]
    fields = _TUPLE_FIELDS.get(roles.kind)
    if not fields or not all(issubclass(each, tuple | list) for each in types):
        raise _not_a_table(argument, f"a list of {' and '.join(sorted(t.__name__ for t in types))}")
    widths = np.fromiter(map(len, records), dtype=np.int64)
    width = int(widths[0])
    if (uneven := np.flatnonzero(widths != width)).size:
        row = uneven[0]
        raise InputError(f"{argument}, row {row + 1}: {widths[row]} values, but row 1 has {width}")
    if roles.positions:
        names = roles.numbered(width)
    elif roles.is_header(own_names := getattr(records[0], "_fields", ())):
        names = list(own_names)
    elif width in (len(fields) - 1, len(fields)):
        names = fields[:width]
    else:
        shape = f"({', '.join(fields[:-1])}[, type])"
        raise InputError(f"each row of {argument} must be {shape}, but has {width} value(s)")
    return names, [[record[at] for record in records] for at in range(width)]


def _not_a_table(argument: str, got: str) -> InputTypeError:
    return InputTypeError(
        f"{argument} must be a pandas, polars or pyarrow table, a mapping of columns, a list of "
        f"dicts, or the path of a .csv, .tsv, .txt, .parquet or .xlsx file, not {got}"
    )

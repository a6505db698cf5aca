"""Tables and sequences in memory, as pandas columns. Does not import polars."""

from collections.abc import Callable, Iterable, KeysView, Mapping, Sequence, Set, Sized
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._io.messages import quoted
from remflow.errors import InputError, InputTypeError

Series: TypeAlias = "pd.Series[Any]"


@dataclass(frozen=True)
class Grid:
    """Cells under a header. A column is converted only when it is asked for."""

    header: list[str]
    rows: NDArray[np.int64]
    column: Callable[[int], "Series | _native.Texts"]
    is_text: bool = False
    index: "pd.Index[Any] | None" = None


def _is_from(library: str, value: object, *classes: str) -> bool:
    return any(
        base.__name__ in classes and base.__module__.partition(".")[0] == library
        for base in type(value).__mro__
    )


def as_series(values: Any, subject: str, *, is_ordered: bool = False) -> Series:
    """Convert a sequence without rounding its whole numbers."""
    if isinstance(values, Sized) and getattr(values, "ndim", 1) == 1:
        _native.check_size(*((0, len(values)) if subject == "actors" else (len(values), 0)))
    if _is_from("polars", values, "Series"):
        # Neither call needs the threads of polars, which do not survive a fork.
        is_ordered, kind = str(values.dtype).startswith("Enum"), str(values.dtype)
        values = values.to_list() if "128" in kind or kind == "Object" else values.to_arrow()
    if _is_from("pyarrow", values, "Array", "ChunkedArray"):
        import pyarrow as pa

        if pa.types.is_dictionary(own := values.type):  # pyarrow 16 refuses unsigned codes
            values = values.cast(pa.dictionary(pa.int32(), own.value_type, own.ordered))
        series: Series = pd.Series(values.to_pandas(integer_object_nulls=True))
        # The order of a dictionary is an accident, unless it is declared.
        is_accident = series.dtype == "category" and not (is_ordered or series.cat.ordered)
        return series.astype(object) if is_accident else series
    unordered = isinstance(values, Set) and not isinstance(values, KeysView)
    flat = getattr(values, "ndim", 1) == 1 and not isinstance(values, str | bytes | Mapping)
    if unordered or not flat or not isinstance(values, Iterable):
        raise InputTypeError(
            f"{subject} must be a list or a one-dimensional array, not {type(values).__name__}"
        )
    if isinstance(values, range):
        return pd.Series(values)
    if not isinstance(values, np.ndarray | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return pd.Series(list(values), dtype=object)
    if isinstance(values.dtype, np.dtype) and not values.dtype.isnative:
        values = np.asarray(values).astype(np.dtype(values.dtype.type))
    return values if isinstance(values, pd.Series) else pd.Series(values)


def grid_of(source: Any, argument: str, roles: _native.Roles, fields: Sequence[str] = ()) -> Grid:
    """Wrap a table in memory. `fields` are the columns of a list of tuples."""
    index, is_ordered = source.index if isinstance(source, pd.DataFrame) else None, False
    if isinstance(source, pd.DataFrame):
        names, columns = source.columns.tolist(), [column for _, column in source.items()]
    elif _is_from("polars", source, "DataFrame"):
        names, columns = source.columns, source.get_columns()
    elif _is_from("pyarrow", source, "Table", "RecordBatch"):
        names, columns = source.schema.names, source.columns
        is_ordered = not {b"pandas", b"r"}.isdisjoint(source.schema.metadata or ())
    elif isinstance(source, list | tuple):
        names, columns = _transposed(source, argument, roles, fields)
    elif isinstance(source, Mapping):
        names = list(source)
        columns = [as_series(source[it], f"column {quoted(it)} of {argument}") for it in names]
    else:
        raise _not_a_table(argument, type(source).__name__)
    length = len(columns[0]) if columns else 0
    for name, column in zip(names, columns, strict=True):
        if len(column) != length:
            raise InputError(
                f"the columns of {argument} differ in length: {quoted(names[0])} has {length} "
                f"values and {quoted(name)} has {len(column)}"
            )
    _native.check_size(length, 0)
    rows, header = np.arange(1, length + 1, dtype=np.int64), list(map(str, names))
    return Grid(
        header,
        rows,
        lambda at: as_series(columns[at], argument, is_ordered=is_ordered),
        False,
        index,
    )


def _transposed(
    records: Sequence[Any], argument: str, roles: _native.Roles, fields: Sequence[str]
) -> tuple[list[str], list[Any]]:
    """Turn a list of dicts or of tuples into names and columns."""
    types = set(map(type, records))
    if all(issubclass(each, Mapping) for each in types):
        frame = pd.DataFrame(list(records), dtype=object)
        return list(frame.columns), [column for _, column in frame.items()]
    if not fields or not all(issubclass(each, tuple | list) for each in types):
        raise _not_a_table(argument, f"a list of {' and '.join(sorted(t.__name__ for t in types))}")
    width, own_names = len(records[0]), list(getattr(records[0], "_fields", ()))
    for row, record in enumerate(records, 1):
        if len(record) != width:
            raise InputError(f"{argument}, row {row}: {len(record)} values, but row 1 has {width}")
    names = roles.numbered(width) or (own_names if roles.is_header(own_names) else None)
    if names is None and width not in (len(fields) - 1, len(fields)):
        shape = f"({', '.join(fields[:-1])}[, type])"
        raise InputError(f"each row of {argument} must be {shape}, but has {width} value(s)")
    return names or list(fields[:width]), list(zip(*records, strict=True))


def _not_a_table(argument: str, got: str) -> InputTypeError:
    return InputTypeError(
        f"{argument} must be a pandas, polars or pyarrow table, a mapping of columns, a list of "
        f"dicts, or the path of a file, not {got}"
    )

"""Cells that hold several ids, as text or as lists."""

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from remflow import _native
from remflow._io.column import Column
from remflow._io.frames import Series

_PRINTED_LIST = re.compile(r"\s*(?:\[(.*)\]|\((.*,.*)\)|\{(.*)\})\s*", re.S)


def _items(cell: Any, sep: str | None) -> list[Any]:
    if is_list_like(cell):
        return list(cell) or [None]
    if sep is None or not isinstance(cell, str):
        return [cell]
    if printed := _PRINTED_LIST.fullmatch(cell):
        items = [it.strip().strip("'\"") for it in "".join(printed.groups("")).split(sep)]
    else:
        items = [it.strip() for it in cell.split(sep)]
    return [it for it in items if it] or [None]


def split(column: Column, sep: str | None) -> tuple[NDArray[np.int64], Series]:
    """Return the row and the id of each item of each cell. An empty cell has a missing one."""
    cells = column.cells
    if isinstance(cells, _native.Texts):
        cells = pd.Series(column.distinct.spread(np.array(column.distinct.values, object), None))
    lists = [_items(cell, sep) for cell in cells]
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return rows, pd.Series([item for own in lists for item in own], dtype=object)

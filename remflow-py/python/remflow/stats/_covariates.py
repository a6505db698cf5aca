"""Turns users' attribute tables and matrices into the core's covariates."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._io import (
    Kind,
    Table,
    TableSource,
    advising_on,
    attribute_of,
    labels_of,
    read_table,
)
from remflow.errors import InputError, InputTypeError
from remflow.history._event_history import EventHistory

_ID_ROLES = {"actors": ["name"], "dyads": ["sender", "receiver"], "clock": [], "plain": []}


class Converter:
    """Converts each table once, however many effects use it."""

    def __init__(self, history: EventHistory | None) -> None:
        self.history = history
        self._converted: dict[tuple[str, int, str], _native.Covariates] = {}

    def __call__(self, parameter: str, data: Any, variable: object = None) -> _native.Covariates:
        key = (parameter, id(data), str(variable) if parameter == "event_attr" else "")
        if key not in self._converted:
            self._converted[key] = self._convert(parameter, data, str(variable))
        return self._converted[key]

    def carried_attributes(self) -> _native.Covariates | None:
        """The columns that `remify` was asked to carry along."""
        if not (self.history and (attributes := self.history._preparation.attributes)):
            return None
        return _table(_with_declared_levels(attributes, self.history), "event_attributes", "plain")

    def _convert(self, parameter: str, data: Any, variable: str) -> _native.Covariates:
        if parameter == "attr_actors":
            return _table(data, parameter, "actors")
        if parameter in ("attr_clock", "table"):
            return _table(data, parameter, "clock")
        if parameter == "event_attr":
            return self._event_attribute(data, variable)
        if isinstance(data, pd.DataFrame) and self._has_actors_on_both_axes(data):
            labels = (
                labels_of(data.index, argument=parameter),
                labels_of(data.columns, argument=parameter),
            )
            return _native.Covariates.matrix(float_array(data, parameter), labels)
        if parameter == "attr_dyads" and not _is_bare_matrix(data):
            return _table(data, parameter, "dyads")
        values = float_array(data, parameter)
        if values.ndim not in (1, 2):
            raise InputError(f"{parameter} has {values.ndim} dimensions; it must be a matrix")
        return _native.Covariates.matrix(values[:, None] if values.ndim == 1 else values, None)

    def _has_actors_on_both_axes(self, frame: pd.DataFrame) -> bool:
        history = self.history
        actors = np.array(history._native.actors() if history else [], dtype=object)
        if not (history and history.two_mode) and frame.shape[0] != frame.shape[1]:
            return False
        rows, columns = (set(_native.canonical_labels(list(map(str, axis)))) for axis in frame.axes)
        if history and history.two_mode:
            is_first = history._is_of_first_mode()
            return rows >= set(actors[is_first]) and columns >= set(actors[~is_first])
        is_numbered = all(
            isinstance(axis, pd.RangeIndex) and axis.start == 0 for axis in frame.axes
        )
        return rows == columns and (not is_numbered or rows == set(actors))

    def _event_attribute(self, data: Any, variable: str) -> _native.Covariates:
        if self.history and "events" in vars(self.history) and data is self.history.events:
            # These rows are already sorted; the core expects those that `remify` was given.
            rows = range(self.history._settings["input_length"])
            data = data.set_axis(self.history._native.input_rows()).reindex(rows)
            data = _with_declared_levels(data, self.history)
        is_records = isinstance(data, list) and data and isinstance(data[0], Mapping)
        if (
            is_records
            or isinstance(data, Mapping | str | os.PathLike | TableSource)
            or hasattr(data, "columns")
        ):
            return _table(data, "event_attr", "plain")
        values = attribute_of(data, argument="event_attr")
        return _native.Covariates.table([], None, [(variable, values)], None)


def _with_declared_levels(columns: Any, history: EventHistory) -> dict[str, Any]:
    levels = history._preparation.levels
    return {
        name: pd.Categorical(cells, levels[name]) if name in levels else cells
        for name, cells in columns.items()
    }


def float_array(data: Any, name: str) -> NDArray[np.float64]:
    try:
        if np.iscomplexobj(data):
            raise TypeError("complex numbers")
        return np.asarray(data, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputTypeError(f"{name} must be a regular array of real numbers: {error}") from None


def _is_bare_matrix(data: Any) -> bool:
    if isinstance(data, pd.DataFrame):
        return isinstance(data.columns, pd.RangeIndex)
    return isinstance(data, np.ndarray) or (
        isinstance(data, list) and bool(data) and isinstance(data[0], list)
    )


def _table(source: Any, argument: str, kind: Kind) -> _native.Covariates:
    with advising_on(argument):
        table = read_table(source, argument=argument, kind=kind)
        ids = [str(table.role(role)) for role in _ID_ROLES[kind]]
        time = table.role("time")
        times, labels = None if time is None else table.times(time), list(map(table.labels, ids))
    others = [name for name in table.names if name not in (*ids, time)]
    variables = [(table.header_of(name), _variable(table, name, argument)) for name in others]
    return _native.Covariates.table(labels, times, variables, table)


def _variable(table: Table, name: str, argument: str) -> Any:
    """The column, or why it cannot be read, which matters only if an effect uses it."""
    try:
        with advising_on(argument):
            return table.attribute(name)
    except (InputError, InputTypeError) as error:
        return str(error)

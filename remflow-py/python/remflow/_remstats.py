"""The statistics of a model, as lazy lists of matrices."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from remflow import _arguments as arguments
from remflow import _native
from remflow._containers import Keyed, LazyList
from remflow._covariates import float_array
from remflow._event_history import EventHistory
from remflow._formula import Formula
from remflow.errors import InputError, InputTypeError

Floats = NDArray[np.float64]


def check_history(history: object) -> EventHistory:
    if not isinstance(history, EventHistory):
        raise InputTypeError(
            f"history must come from remify(); its type is {type(history).__name__}"
        )
    return history


class RemStats(Keyed):
    """For each selected time point, a matrix of the rows at risk by the statistics.

    `remstats` returns the subclass `TomStats`. Call this class to fit matrices of your own,
    which it copies. A column of ones named "baseline" is the intercept.

    Args:
        history: The history, which gives the waiting times.
        stats: One matrix per time point. They may differ in their numbers of rows.
        names: The name of each column.
        formula: Kept as a description.
        observed_indices: For each matrix, the row of its event, from 0.
        event_indices: For each matrix, the index of its first event in `history.events`. Exact
            time needs it unless the matrices cover all time points, or all but the first.
        observed_index_groups: For each matrix, the rows of all its events.
        sample_map, sampling_weights: For each matrix of a sample, the position of each row in
            the risk set, from 1, and how many rows it stands for.
    """

    sample_map: Sequence[NDArray[np.int64]]

    def __init__(
        self,
        history: EventHistory,
        stats: Sequence[ArrayLike] | Floats,
        names: Sequence[str],
        formula: Formula | None,
        observed_indices: Sequence[int],
        event_indices: Sequence[int] | None = None,
        observed_index_groups: Sequence[Sequence[int]] | None = None,
        sample_map: Sequence[ArrayLike] | None = None,
        sampling_weights: Sequence[ArrayLike] | None = None,
    ) -> None:
        required = {"stats": stats, "names": names, "observed_indices": observed_indices}
        for name, value in required.items():
            if not isinstance(value, Iterable):
                raise InputTypeError(f"{name} must be a list, not {type(value).__name__}")
        if isinstance(names, str) or not all(isinstance(name, str) for name in names):
            raise InputTypeError("names must be a list of strings")
        firsts = _indices(observed_indices, "observed_indices")
        groups = [_indices(rows, "observed_index_groups") for rows in _items(observed_index_groups)]
        if groups and not (
            len(groups) == len(firsts) and all(map(list.__contains__, groups, firsts))
        ):
            raise InputError(
                "each of observed_indices must be in its item of observed_index_groups"
            )
        events = _indices(_items(event_indices), "event_indices")
        weights = _arrays(_items(sampling_weights), "sampling_weights", 1)
        native = _native.Statistics.from_arrays(
            check_history(history)._native,
            list(names),
            _arrays(stats, "stats", 2),
            groups or [[row] for row in firsts],
            events or None,
            weights or None,
            history._preparation.threads,
        )
        self._attach(history, native, formula, list(names), sampled=bool(weights))
        self.__dict__["observed_indices"] = firsts
        self.sample_map = [np.array(rows, dtype=np.int64) for rows in _items(sample_map)]
        if self.sample_map and [rows.shape for rows in self.sample_map] != [
            (size,) for size in native.sizes()
        ]:
            raise InputError("sample_map must have one position for each row of each matrix")

    def _attach(
        self,
        history: EventHistory,
        native: _native.Statistics,
        formula: Formula | None,
        names: list[str],
        *,
        sampled: bool,
    ) -> None:
        self.history, self.formula, self.names = history, formula, names
        self._native, self._sampled = native, sampled
        # The core drops a baseline that cancels from an ordinal likelihood.
        self._dropped = [names.index("baseline")] if len(names) > len(native.names()) else []
        steps = len(native) if sampled else 0
        self.sample_map = LazyList(steps, lambda step: native.positions(step) + 1)
        self.sampling_weights: Sequence[Floats] = LazyList(steps, native.weights)

    @property
    def stats(self) -> Sequence[Floats]:
        """The matrices, read-only. Each is computed when it is read, fastest in time order."""
        return LazyList(len(self._native), self._matrix)

    def _matrix(self, step: int) -> Floats:
        matrix = self._shown(self._native.matrix(step))
        # A change would never reach the fit, so it is refused.
        matrix.flags.writeable = False
        return matrix

    def to_numpy(self, *, max_bytes: int | None = None) -> Floats:
        """Build the array of time points by rows by statistics, which no fit needs.

        It is refused above `max_bytes`: by default 16 GiB, or the available memory if less.
        """
        limit = None if max_bytes is None else arguments.whole(max_bytes, "max_bytes", least=0)
        return self._shown(self._native.to_array(limit, self.history._preparation.threads))

    def _shown(self, values: Floats) -> Floats:
        return np.insert(values, self._dropped, 1.0, axis=-1) if self._dropped else values

    @cached_property
    def event_indices(self) -> list[int]:
        """For each matrix, the index of its first event in `history.events`."""
        return self._native.first_events()

    @cached_property
    def observed_index_groups(self) -> list[list[int]]:
        """For each matrix, the row of each of its events."""
        return self._native.observed()

    @cached_property
    def observed_indices(self) -> list[int]:
        """For each matrix, the row of its first event."""
        return [rows[0] for rows in self.observed_index_groups]

    def summary(self) -> dict[str, Any]:
        """Return the number of matrices, the names and each matrix's number of rows."""
        sizes = self._native.sizes()
        return {"events": len(sizes), "terms": list(self.names), "riskset_sizes": sizes}

    @property
    def _canonical_formula(self) -> dict[str, Any] | None:
        return self.formula.canonical() if isinstance(self.formula, Formula) else None

    def _keys(self) -> Mapping[str, str]:
        names = ("observed_indices", "event_indices", "observed_index_groups", "sample_map")
        keys = {"history": "history", "statistics": "stats", "names": "names"}
        keys["formula"] = "_canonical_formula"
        return keys | {name: name for name in (*names, "sampling_weights")}

    def __repr__(self) -> str:
        sizes = self._native.sizes()
        rows = f"{'' if min(sizes) == max(sizes) else 'up to '}{max(sizes):,}"
        return (
            f"Statistics: {len(sizes):,} time points x {rows} "
            f"{'sampled rows' if self._sampled else 'rows'} x {len(self.names)} columns\n"
            + ", ".join(self.names)
        )


class TomStats(RemStats):
    """The statistics of a tie-oriented model. `remstats` makes it."""

    def __init__(
        self, history: EventHistory, native: _native.Statistics, formula: Formula, *, sampled: bool
    ) -> None:
        self._attach(history, native, formula, native.names(), sampled=sampled)


def _items(values: Any) -> list[Any]:
    return [] if values is None else list(values)


def _indices(values: Any, name: str) -> list[int]:
    return [arguments.whole(value, f"an item of {name}", least=0) for value in values]


def _arrays(values: Any, name: str, dimensions: int) -> list[Floats]:
    arrays = [float_array(item, name) for item in values]
    for index, array in enumerate(arrays):
        if array.ndim != dimensions:
            raise InputError(f"{name}[{index}] has {array.ndim} dimensions, not {dimensions}")
    return [np.require(array, requirements="A") for array in arrays]

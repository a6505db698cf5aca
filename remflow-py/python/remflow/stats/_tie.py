"""The statistics of a tie-oriented model, as lazy lists of matrices."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from remflow import _native
from remflow._formula import Formula
from remflow._util import arguments
from remflow._util.containers import LazyList
from remflow.errors import InputError, InputTypeError
from remflow.history._event_history import EventHistory, check_history
from remflow.stats._base import Floats, Matrices, ModelStats, float_arrays, read_only
from remflow.stats._trajectories import plot_data


class RemStats(ModelStats):
    """For each selected time point, a matrix of the rows at risk by the statistics.

    `remstats` returns the subclass `TomStats`. Call this class to fit matrices of your own,
    which it copies. A column of ones named "baseline" is the intercept.

    Args:
        history: The history, which gives the waiting times.
        stats: One matrix per time point. They may differ in their numbers of rows.
        names: The name of each column. A repeated one gets `#2`.
        formula: Kept as a description.
        observed_indices: For each matrix, the row of its event, from 0.
        event_indices: For each matrix, the index of its first event in `history.events`. Exact
            time needs it unless the matrices cover all time points, or all but the first.
        observed_index_groups: For each matrix, the rows of all its events.
        sample_map, sampling_weights: For each matrix of a sample, the position of each row in
            the risk set, from 1, and how many rows it stands for.
    """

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
        matrices = float_arrays(stats, "stats", 2)
        positions = [_indices(rows, "sample_map", least=1) for rows in _items(sample_map)]
        given = Matrices(
            "tie",
            list(names),
            matrices,
            groups or [[row] for row in firsts],
            events=_indices(_items(event_indices), "event_indices") or None,
            weights=float_arrays(_items(sampling_weights), "sampling_weights", 1) or None,
            ids=[[position - 1 for position in rows] for rows in positions] or None,
        )
        notes = {"names": list(names), **({"observed_indices": firsts} if groups else {})}
        self._attach(history, [given.stored(check_history(history))], {"tie": formula}, notes)

    def _attached(self) -> None:
        self._native: _native.Statistics = self._parts["tie"]
        self.formula = self._formulas.get("tie")
        self.names: list[str] = self._native.names()
        # The core drops a baseline that cancels from an ordinal likelihood.
        given = list(self._notes.get("names", self.names))
        self._dropped = [given.index("baseline")] if len(given) > len(self.names) else []
        for at in self._dropped:
            self.names.insert(at, "baseline")

    @property
    def sample_map(self) -> Sequence[NDArray[np.int64]]:
        """For each matrix of a sample, the position of each row in the risk set, from 1."""
        steps = len(self._native) if self._native.sampling()[0] else 0
        return LazyList(steps, lambda step: self._native.row_ids(step) + 1)

    @property
    def sampling_weights(self) -> Sequence[Floats]:
        """For each matrix of a sample, how many rows each row stands for."""
        return LazyList(len(self._native) if self._sampled else 0, self._native.weights)

    @property
    def stats(self) -> Sequence[Floats]:
        """The matrices, read-only. Each is computed when it is read, fastest in time order."""
        native = self._native
        return LazyList(len(native), lambda step: read_only(self._shown(native.matrix(step))))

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
        """For each matrix, the row of its first event; -1 if none of its events is at risk."""
        given = self._notes.get("observed_indices")
        return list(given or (rows[0] if rows else -1 for rows in self.observed_index_groups))

    def summary(self) -> dict[str, Any]:
        """Return the number of matrices, the names and each matrix's number of rows."""
        sizes = self._native.sizes()
        return {"events": len(sizes), "terms": list(self.names), "riskset_sizes": sizes}

    def plot(self, effect: str | int, *, subset: Iterable[int] | None = None) -> dict[str, Any]:
        """Return one statistic over time, for the risk ids in `subset`: by default the first 5.

        `effect` is a name, or a position from 1 that skips the baseline. `plot_statistic` draws.
        """
        return plot_data(self, effect, "dyads", subset, 5)

    def boxplot(
        self, effect: str | int, *, by: str = "timepoints", subset: Iterable[int] | None = None
    ) -> dict[str, Any]:
        """Return all values at some "timepoints" or of some "dyads".

        `subset` holds event ids or risk ids: by default the first 20.
        """
        return plot_data(
            self, effect, arguments.choice(by, "by", ["timepoints", "dyads"]), subset, 20
        )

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


class TomStatsSampled(TomStats):
    """The same for a sample of each risk set."""


def _items(values: Any) -> list[Any]:
    return [] if values is None else list(values)


def _indices(values: Any, name: str, least: int = 0) -> list[int]:
    return [arguments.whole(value, f"an item of {name}", least=least) for value in values]

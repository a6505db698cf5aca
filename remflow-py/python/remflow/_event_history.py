"""The tables and labels of a prepared history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._containers import Keyed, LazyList
from remflow._input import Labels, labels_of
from remflow._warn import warn
from remflow.errors import InputError

_MOST_PLOTTED = 50


@dataclass(frozen=True)
class Preparation:
    """What `remify` was given and the core does not keep."""

    options: Mapping[str, Any]
    actor_labels: list[Labels]
    types: Labels | None
    weighted: bool
    attributes: Mapping[str, NDArray[Any]]
    input_length: int
    attach_riskset: bool
    decode: str
    max_decode: int
    threads: int | None


def _with_python_types(names: list[str], columns: list[Labels]) -> list[Any]:
    """For each of the core's names, the first of the user's labels that it stands for."""
    found: dict[str, Any] = {}
    for labels in columns:
        for name, value in zip(_native.canonical_labels(labels.texts), labels.values, strict=True):
            found.setdefault(name, name if isinstance(value, str) else value)
    return [found[name] for name in names]


def _pick(labels: Sequence[Any], ids: NDArray[np.int64]) -> Any:
    """Labels of one type keep their dtype, and mixed ones stay as they are."""
    is_mixed = len(set(map(type, labels))) > 1
    return pd.Series(labels, dtype=object if is_mixed else None).array.take(ids)


class EventHistory(Keyed):
    """Events in time order, their actors and the rows at risk. `remify` makes it.

    Attributes:
        E, M, N, C, D: The numbers of events, time points, actors, types (at least 1) and rows
            of the risk set.
        activeD: D for an active or manual risk set, else 0.
    """

    EVENT_COLUMNS = (
        *("event_id", "time", "sender", "receiver", "event_type", "event_weight"),
        *("sender_id", "receiver_id", "dyad_id", "type_id"),
    )

    def __init__(self, native: _native.History, preparation: Preparation) -> None:
        self._native, self._preparation = native, preparation
        self.E, self.M, self.N, layers, self.D = native.sizes()
        self.C = max(len(native.types()), 1)
        self.directed: bool = preparation.options["directed"]
        self.ordinal: bool = preparation.options["ordinal"]
        self.riskset_mode: str = preparation.options["riskset"]
        self.riskset_decode = preparation.decode
        self.extend_riskset_by_type = layers > 1
        self.weighted = preparation.weighted
        self.model = "tie"
        self.duration = False
        self.activeD = 0 if self.riskset_mode == "full" else self.D

    @cached_property
    def _labels(self) -> list[Any]:
        return _with_python_types(self._native.actors(), self._preparation.actor_labels)

    @cached_property
    def actors(self) -> pd.DataFrame:
        """`actor_id`, from 1, and the label `actor`."""
        ids = np.arange(self.N)
        return pd.DataFrame({"actor_id": ids + 1, "actor": _pick(self._labels, ids)})

    @cached_property
    def event_types(self) -> list[Any]:
        """The types in the order of their ids; empty unless there are at least two."""
        types = self._preparation.types
        return [] if types is None else _with_python_types(self._native.types(), [types])

    @cached_property
    def events(self) -> pd.DataFrame:
        """The events in time order, on the prepared clock."""
        times, weights = self._native.times_and_weights()
        senders, receivers, kinds, dyads = self._native.event_ids()
        rows, types = self._native.input_rows(), self._preparation.types
        labels = self.event_types or [types.values[types.codes[rows[0]]] if types else None]
        return pd.DataFrame(
            {
                "event_id": np.arange(1, self.E + 1),
                "time": times.astype(np.int64) if self.ordinal else times,
                "sender": _pick(self._labels, senders),
                "receiver": _pick(self._labels, receivers),
                "event_type": _pick(labels, kinds),
                "event_weight": weights,
                **{name: values[rows] for name, values in self._preparation.attributes.items()},
                "sender_id": senders + 1,
                "receiver_id": receivers + 1,
                "dyad_id": dyads + 1,
                "type_id": kinds + 1,
            }
        )

    @cached_property
    def _riskset(self) -> pd.DataFrame:
        senders, receivers, kinds, dyads = self._native.riskset_ids(self._preparation.threads)
        columns = {
            "risk_id": np.arange(1, self.D + 1),
            "sender_id": senders + 1,
            "receiver_id": receivers + 1,
            "sender": _pick(self._labels, senders),
            "receiver": _pick(self._labels, receivers),
            "dyad_id": dyads + 1,
        }
        if self.extend_riskset_by_type:
            columns |= {"event_type": _pick(self.event_types, kinds), "type_id": kinds + 1}
        return pd.DataFrame(columns, copy=False)

    @property
    def risksets(self) -> Sequence[pd.DataFrame]:
        """For each event, the rows at risk. The table is built when it is first read."""
        length = self.E if self._preparation.attach_riskset else 0
        return LazyList(length, lambda _: self._riskset.copy(deep=False))

    @property
    def riskset_info(self) -> dict[str, Any] | None:
        """The risk set as R's remify describes it."""
        if not self._preparation.attach_riskset:
            return None
        decode = self.riskset_decode
        if decode == "labels" and self._preparation.max_decode < self.D:
            warn(
                f"the risk set has {self.D} rows, more than riskset_max_decode; it is given as ids"
            )
            decode = "ids"
        names = {
            "labels": {"sender": "actor1", "receiver": "actor2", "event_type": "type"},
            "ids": {"sender_id": "actor1ID", "receiver_id": "actor2ID", "type_id": "typeID"},
        }
        included = None
        if decode in names:
            renamed = {"dyad_id": "dyadID", **names[decode]}
            included = self._riskset.filter(items=list(renamed)).rename(columns=renamed)
        return {
            "mode": self.riskset_mode,
            "decode": decode,
            "with_type": self.extend_riskset_by_type,
            "riskset_idx": self._riskset["dyad_id"].to_numpy(copy=True),
            "included": included,
        }

    @property
    def dim(self) -> tuple[int, ...]:
        """E if it differs from M; M; N; C if typed; D; and `activeD` unless that is 0."""
        events = [self.E] if self.E != self.M else []
        types = [self.C] if self.C > 1 else []
        return (*events, self.M, self.N, *types, self.D, *([self.activeD] if self.activeD else []))

    def summary(self) -> dict[str, Any]:
        """Return the sizes and the settings."""
        return {
            "events": self.E,
            "time_points": self.M,
            "actors": self.N,
            "event_types": len(self.event_types),
            "included_dyads": self.D,
            "directed": self.directed,
            "ordinal": self.ordinal,
            "model": self.model,
            "riskset": self.riskset_mode,
            "weighted": self.weighted,
        }

    def plot(self, actors: Sequence[Any] | None = None) -> dict[str, pd.DataFrame]:
        """Return tables for plots of the events among `actors`, at most the 50 most active."""
        ids = self._plotted_ids(actors)
        events = self.events[self.events.sender_id.isin(ids) & self.events.receiver_id.isin(ids)]
        sent, received = (
            np.bincount(events[side], minlength=self.N + 1)[ids]
            for side in ("sender_id", "receiver_id")
        )
        dyads = events.groupby(["sender", "receiver"], sort=False).size()
        return {
            "events": events.copy(),
            "actors": pd.DataFrame(
                {"actor": _pick(self._labels, ids - 1), "sent": sent, "received": received}
            ),
            "dyads": dyads.reset_index(name="events"),
            "waiting_times": pd.DataFrame(
                {"event_id": events.event_id, "waiting_time": events.time.diff()}
            ),
        }

    def _plotted_ids(self, actors: Sequence[Any] | None) -> NDArray[np.int64]:
        ids = np.arange(1, self.N + 1)
        if actors is not None:
            known = dict(zip(self._native.actors(), ids, strict=True))
            names = _native.canonical_labels(labels_of(actors, argument="actors").texts)
            if unknown := [name for name in names if name not in known]:
                raise InputError(f"these actors are not in the history: {unknown[:10]}")
            ids = np.array([known[name] for name in names], dtype=np.int64)
        if len(ids) <= _MOST_PLOTTED:
            return ids
        warn(f"of {len(ids)} actors, only the {_MOST_PLOTTED} most active are kept")
        ends = self.events[["sender_id", "receiver_id"]].to_numpy().ravel()
        activity = np.bincount(ends, minlength=self.N + 1)[ids]
        return ids[np.argsort(-activity, kind="stable")[:_MOST_PLOTTED]]

    def _keys(self) -> Mapping[str, str]:
        names = (
            *("events", "actors", "risksets", "directed", "ordinal", "model", "event_types"),
            *("duration", "weighted", "riskset_mode", "extend_riskset_by_type", "riskset_decode"),
            "riskset_info",
        )
        return {name: name for name in names}

    def __repr__(self) -> str:
        types = f", {self.C} types" if self.C > 1 else ""
        return (
            f"Event history: {self.E:,} events at {self.M:,} time points among {self.N:,} actors"
            f"{types}\n{'Directed' if self.directed else 'Undirected'}, "
            f"{'ordinal' if self.ordinal else 'exact'} time, "
            f"{self.riskset_mode} risk set of {self.D:,} rows"
        )

"""The tables and labels of a prepared history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._io import labels_of
from remflow._io.event_times import NAMELESS_ZONE
from remflow._render import markup
from remflow._util.containers import Keyed, LazyList, pick
from remflow.errors import InputError, InputTypeError, UnsupportedError
from remflow.history._storable import Content, Storable
from remflow.history._tables import plot_tables, plotted_ids, riskset_info, riskset_table


@dataclass(frozen=True)
class Preparation:
    """What `remify` was given and the core does not keep."""

    # Labels with their Python types, in any order.
    actor_labels: Sequence[Any] = ()
    type_labels: Sequence[Any] = ()
    # The type of all events, if they share one.
    only_type: Any = None
    attributes: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    attach_riskset: bool = True
    decode: str = "labels"
    max_decode: int = 200_000
    threads: int | None = None
    # The options with which the events were read, for later ones.
    reading: Mapping[str, Any] = field(default_factory=dict)
    sequence_labels: Sequence[Any] = ()
    # The order of the categories of each attribute that declares one.
    levels: Mapping[str, Sequence[Any]] = field(default_factory=dict)


def with_python_types(names: list[str], labels: Sequence[Any]) -> list[Any]:
    """For each of the core's names, the first of the user's labels that it stands for."""
    backwards = labels[::-1]
    found = dict(zip(_native.canonical_labels(list(map(str, backwards))), backwards, strict=True))
    return [name if isinstance(label := found.get(name, name), str) else label for name in names]


class EventHistory(Keyed, Storable):
    """Events in time order, their actors and the rows at risk. `remify` makes it.

    Attributes:
        E, M, N, C, D: The numbers of events, time points, actors, types (at least 1) and rows
            of the risk set. With sequences, all but C are sums over them.
        activeD: D for an active or manual risk set, else 0.
        activeN: In an actor model, the number of actors who may send; else 0.
        two_mode, presence: As in `remify`; `presence` is None, "table" or "first_event"; or
            "missing" if only missing attributes keep actors from being at risk.
        convention, resolution, overlap: As in `remify`, with what was found from the data. The
            resolution is in the units of the clock, and `overlap` is None without durations.
    """

    EVENT_COLUMNS = (
        *("event_id", "time", "sender", "receiver", "event_type", "event_weight"),
        *("sender_id", "receiver_id", "dyad_id", "type_id"),
    )
    _KEYS = (
        *("events", "actors", "risksets", "directed", "ordinal", "model", "event_types"),
        *("duration", "weighted", "durem", "riskset_mode", "extend_riskset_by_type"),
        *("riskset_decode", "riskset_info", "sender_riskset", "receiver_riskset", "sender_map"),
    )

    def __init__(self, native: _native.History, preparation: Preparation) -> None:
        self._native, self._preparation = native, preparation
        # Ids of rows count the pairs of all actors, of whichever sequence. Those of ends follow.
        self.E, self.M, self.N, layers, self._first_end_id = native.sizes()
        self._members = native.sequences()
        self.D = sum(own.sizes()[-1] for own in self._members or [native])
        self.C = max(len(native.types()), 1)
        self._settings = settings = native.settings()
        self.directed: bool = settings["directed"]
        self.ordinal: bool = settings["ordinal"]
        self.riskset_mode: str = settings["riskset"]
        self.riskset_decode = preparation.decode
        self.extend_riskset_by_type = layers > 1
        self.weighted: bool = settings["weighted"]
        self.model = "tie" if settings["model"] == "duration" else str(settings["model"])
        self.duration: bool = settings["model"] == "duration"
        self.two_mode: bool = settings["two_mode"]
        self.presence: str | None = settings["presence"]
        self.convention: str = settings["convention"]
        self.resolution: float = settings["resolution"]
        self.overlap: bool | None = settings["overlap"]
        self.activeD = 0 if self.riskset_mode == "full" else self.D
        self.activeN = len(self.sender_riskset)

    def _content(self) -> Content:
        return Content(self)

    @cached_property
    def _labels(self) -> list[Any]:
        return with_python_types(self._native.actors(), self._preparation.actor_labels)

    @cached_property
    def _sequence_labels(self) -> list[Any]:
        names = [str(own.sequence_label()) for own in self._members]
        return with_python_types(names, self._preparation.sequence_labels)

    @cached_property
    def _sequences(self) -> list["EventHistory"]:
        ends = accumulate(own.sizes()[2] for own in self._members)
        return [
            history_of(own, replace(self._preparation, actor_labels=self._labels[first:end]))
            for own, (first, end) in zip(self._members, pairwise([0, *ends]), strict=True)
        ]

    @property
    def sequences(self) -> dict[Any, "EventHistory"]:
        """The independent histories by their labels; empty unless `remify` had `sequence=`."""
        return dict(zip(self._sequence_labels, self._sequences, strict=True))

    def _sequence_column(self, size: int) -> dict[str, Any]:
        """For each event or each actor, by the place of their number in `sizes`."""
        counts = [own.sizes()[size] for own in self._members]
        ids = np.repeat(np.arange(len(counts)), counts)
        return {"sequence": pick(self._sequence_labels, ids)} if counts else {}

    def _refuse_sequences(self, what: str) -> None:
        if self._members:
            raise InputError(
                f"{what} does not apply to several sequences at once; take one of history.sequences"
            )

    def _keys(self) -> Mapping[str, str]:
        keys = dict(super()._keys())
        if self._members:
            del keys["risksets"], keys["riskset_info"], keys["receiver_riskset"]
            keys["sequences"] = "sequences"
        return keys

    @cached_property
    def actors(self) -> pd.DataFrame:
        """`actor_id`, from 1, the label `actor` and, where they apply, `sequence` and `mode`."""
        ids = np.arange(self.N)
        table = pd.DataFrame({"actor_id": ids + 1, "actor": pick(self._labels, ids)})
        if self.two_mode:
            table["mode"] = np.where(self._is_of_first_mode(), "sender", "receiver")
        return table.assign(**self._sequence_column(2))

    def _is_of_first_mode(self) -> NDArray[np.bool_]:
        runs = self._members or [self._native]
        return np.concatenate(
            [np.arange(it.sizes()[2]) < it.settings()["first_mode"] for it in runs]
        )

    @cached_property
    def event_types(self) -> list[Any]:
        """The types in the order of their ids; empty unless there are at least two."""
        return with_python_types(self._native.types(), self._preparation.type_labels)

    @cached_property
    def _times(self) -> NDArray[Any]:
        """Of the time points."""
        times = self._native.clock()[0]
        return times.astype(np.int64) if self.ordinal else times

    def _shown_times(self, times: Any = None) -> "pd.Index[Any]":
        """The time points, or some `times` on the clock, as dates or as the user's numbers."""
        numbers, instants = self._native.shown_times(None if times is None else list(times))
        if instants is None:
            return pd.Index(numbers)
        # The clock's floats could put an event at midnight a little before it.
        dates = pd.DatetimeIndex(instants.view("datetime64[ns]")).round("10us")
        zone = self._settings["zone"]
        return dates if zone in (None, NAMELESS_ZONE) else dates.tz_localize("UTC").tz_convert(zone)

    def _ends(self) -> dict[str, Any]:
        return {}

    def _event_columns(self, actors: Mapping[str, Any]) -> dict[str, Any]:
        rows, labels = self._native.input_rows(), self.event_types or [self._preparation.only_type]
        return {
            "event_id": np.arange(1, self.E + 1),
            "time": self._times[self._native.points()],
            **actors,
            "event_type": pick(labels, self._native.event_ids()[2]),
            "event_weight": self._native.weights(),
            **self._ends(),
            **self._sequence_column(0),
            **{name: values[rows] for name, values in self._preparation.attributes.items()},
        }

    @cached_property
    def events(self) -> pd.DataFrame:
        """The events in time order, on the prepared clock; sequence after sequence."""
        senders, receivers, kinds, dyads = self._native.event_ids()
        actors = {"sender": pick(self._labels, senders), "receiver": pick(self._labels, receivers)}
        is_untyped = not self.event_types and self._preparation.only_type is None
        ids = {"sender_id": senders + 1, "receiver_id": receivers + 1, "dyad_id": dyads + 1}
        type_ids = pd.arrays.IntegerArray(kinds + 1, np.full(self.E, is_untyped))
        return pd.DataFrame({**self._event_columns(actors), **ids, "type_id": type_ids})

    @cached_property
    def _riskset(self) -> pd.DataFrame:
        self._refuse_sequences("a list of the risk set")
        return riskset_table(self)

    @property
    def risksets(self) -> Sequence[pd.DataFrame]:
        """For each event, the rows at risk, whatever `presence` says. It is built when read."""
        length = self.E if self._preparation.attach_riskset else 0
        return LazyList(length, lambda _: self._riskset.copy(deep=False))

    @property
    def riskset_info(self) -> dict[str, Any] | None:
        """The risk set as R's remify describes it."""
        return riskset_info(self) if self._preparation.attach_riskset else None

    @property
    def sender_riskset(self) -> NDArray[np.int64]:
        """In an actor model, the ids of the actors who may send."""
        return self._native.senders() + 1 if self.model == "actor" else np.zeros(0, np.int64)

    @cached_property
    def receiver_riskset(self) -> dict[Any, NDArray[np.int64]]:
        """In an actor model, for the label of each sender, the ids of its possible receivers."""
        senders = self.sender_riskset - 1
        if len(senders):
            self._refuse_sequences("a list of receivers by label")
            _native.check_memory("listing all receivers", 8.0 * self.D, "no fit needs the list")
        return {self._labels[sender]: self._native.receivers(sender) + 1 for sender in senders}

    @property
    def sender_map(self) -> pd.DataFrame:
        """`sender_riskset` as `senderID`, beside the labels `actorName`."""
        ids = self.sender_riskset
        return pd.DataFrame({"senderID": ids, "actorName": pick(self._labels, ids - 1)})

    @property
    def durem(self) -> dict[str, Any]:
        """In a duration model, its settings and how many events have ended."""
        return {}

    @property
    def dim(self) -> tuple[int, ...]:
        """E if it differs from M; M; N; C if typed; D; and any `activeD` of a tie model."""
        events = [self.E] if self.E != self.M else []
        types = [self.C] if self.C > 1 else []
        active = [self.activeD] if self.activeD and self.model != "actor" else []
        return (*events, self.M, self.N, *types, self.D, *active)

    def summary(self) -> dict[str, Any]:
        """Return the sizes and the settings."""
        return {
            "events": self.E,
            "time_points": self.M,
            "actors": self.N,
            "event_types": self.C,
            "included_dyads": self.D,
            "directed": self.directed,
            "ordinal": self.ordinal,
            "model": self.model,
            "riskset": self.riskset_mode,
            "weighted": self.weighted,
            "extend_riskset_by_type": self.extend_riskset_by_type,
            **{name: own for name in ("two_mode", "presence") if (own := getattr(self, name))},
            **({"sequences": len(self._members)} if self._members else {}),
            **({"duration": self.durem} if self.duration else {}),
        }

    def plot(self, actors: Sequence[Any] | None = None) -> dict[str, pd.DataFrame]:
        """Return tables for plots of the events among `actors`, at most the 50 most active."""
        return plot_tables(self, plotted_ids(self, actors))

    def _ids_of(self, actors: Any, argument: str) -> NDArray[np.int64]:
        """The id, from 1, of each label in a list."""
        self._refuse_sequences(argument)
        known = {name: index + 1 for index, name in enumerate(self._native.actors())}
        if len(known) < self.N:
            raise InputError(f"{argument} cannot tell senders from receivers of the same label")
        labels = labels_of(actors, argument=argument)
        names = _native.canonical_labels(labels.texts) + ["None"] * bool((labels.codes < 0).any())
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"these {argument} are not in the history: {unknown[:10]}")
        return np.array([known[name] for name in names], dtype=np.int64)[labels.codes]

    def __repr__(self) -> str:
        types = f", {self.C} types" if self.C > 1 else ""
        types += f", in {len(self._members):,} sequences" if self._members else ""
        return (
            f"Event history: {self.E:,} events at {self.M:,} time points among {self.N:,} actors"
            f"{types}\n{'Directed' if self.directed else 'Undirected'}, "
            f"{'ordinal' if self.ordinal else 'exact'} time, "
            f"{self._describe_rows()}, {self._settings['model']} model"
            + ", two modes" * self.two_mode
            + (f", presence by {self.presence}" if self.presence else "")
            + f"\n{self._describe_time()}"
        )

    def _describe_rows(self) -> str:
        return f"{self.riskset_mode} risk set of {self.D:,} rows"

    def _describe_time(self) -> str:
        if self.convention != "continuous":
            return f"Convention {self.convention!r}"
        unit, pauses = self._settings["unit"], self._settings["pauses"]
        return (
            (f"Resolution {self.resolution:.6g} ({unit})" if self.resolution else "No rounding")
            + (f", {pauses:,} pause{'s' * (pauses > 1)}" if pauses else "")
            + (", with an end of observation" if self._settings["has_end"] else "")
            + ("" if self.overlap is None else f", overlap={self.overlap}")
        )

    def _repr_html_(self) -> str:
        return markup.facts("Event history", self.summary() | {"time": self._describe_time()})


class DurationHistory(EventHistory):
    """A history of events that end. Its time points are the distinct starts and ends together."""

    def _ends(self) -> dict[str, Any]:
        points = self._native.end_points()
        return {"end": np.where(points < 0, np.nan, self._times[points])}

    @property
    def durem(self) -> dict[str, Any]:
        """Its settings, and how many events have ended."""
        censored = int((self._native.end_points() < 0).sum())
        return {
            "n_complete": self.E - censored,
            "n_censored": censored,
            "has_censored": censored > 0,
            **{name: self._settings[name] for name in ("dur_directed_end", "dur_type_exclusive")},
            "has_who_ended": "who_ended" in self._preparation.attributes,
        }


class HyperHistory(EventHistory):
    """A history of events that each have a set of actors. `E` counts those, and `D` the dyads."""

    def _keys(self) -> Mapping[str, str]:
        return {
            key: it
            for key, it in super()._keys().items()
            if key not in ("risksets", "riskset_info")
        }

    def _actor_columns(
        self, senders: NDArray[np.int64], members: NDArray[np.int64], sizes: NDArray[np.int64]
    ) -> dict[str, Any]:
        """The labels of some events, whose `members` stand one after another."""
        labels, bounds = pick(self._labels, members).tolist(), [0, *sizes.cumsum()]
        sets = pd.Series([labels[first:end] for first, end in pairwise(bounds)], dtype=object)
        return (
            {"sender": pick(self._labels, senders), "receivers": sets}
            if self.directed
            else {"members": sets}
        )

    @cached_property
    def events(self) -> pd.DataFrame:
        """The events in time order, with a list of `receivers` or of `members`, and its `size`."""
        members, sizes = self._native.members()
        sets = self._actor_columns(self._native.event_ids()[0], members, sizes)
        return pd.DataFrame(self._event_columns(sets | {"size": sizes}))

    @property
    def _riskset(self) -> pd.DataFrame:
        raise UnsupportedError("the sets of a hyperevent model are too many to be listed")

    def summary(self) -> dict[str, Any]:
        """Return the sizes and the settings."""
        sizes = self._native.members()[1]
        return super().summary() | {
            "mean_size": float(sizes.mean()),
            "largest_size": int(sizes.max()),
        }

    def _describe_rows(self) -> str:
        sizes, noun = self._native.members()[1], "receivers" if self.directed else "members"
        return f"sets of {sizes.min():,} to {sizes.max():,} {noun} ({sizes.mean():.3g} on average)"


def history_of(native: _native.History, preparation: Preparation) -> EventHistory:
    classes = {"duration": DurationHistory, "hyper": HyperHistory}
    return classes.get(native.settings()["model"], EventHistory)(native, preparation)


def check_history(history: object) -> EventHistory:
    if not isinstance(history, EventHistory):
        raise InputTypeError(
            f"history must come from remify(); its type is {type(history).__name__}"
        )
    return history

"""The statistics of an actor-oriented model, as lazy lists of matrices."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from remflow._util.containers import LazyList
from remflow.errors import InputError
from remflow.stats._base import Floats, ModelStats, read_only

T = TypeVar("T")


class AomStats(ModelStats):
    """The statistics of who sends next, and of whom that sender chooses. `remstats` makes it.

    The members `receiver_choice_*` have an item for each selected event. All other lists have
    one for each selected time point; those on receivers then describe its first event.
    A part without a formula has matrices without columns.
    """

    _KEYS = (
        *("history", "sender_stats", "receiver_stats", "sender_names", "receiver_names"),
        *("observed_sender_indices", "observed_receiver_indices", "receiver_masks"),
        *("event_indices", "observed_sender_groups", "receiver_choice_stats"),
        *("receiver_choice_observed_indices", "receiver_choice_masks"),
        "receiver_choice_event_indices",
    )

    def _attached(self) -> None:
        self._senders, self._receivers = self._parts.get("sender"), self._parts.get("receiver")
        self.sender_names = [] if self._senders is None else self._senders.names()
        self.receiver_names = [] if self._receivers is None else self._receivers.names()

    @cached_property
    def event_indices(self) -> list[int]:
        """The index of each time point's first event in `history.events`."""
        return list(dict.fromkeys(next(iter(self._parts.values())).first_events()))

    @cached_property
    def receiver_choice_event_indices(self) -> list[int]:
        """The index of each event in `history.events`."""
        points, events = self.history._native.points(), self.history._native.scorable()
        selected: list[int] = events[np.isin(points[events], points[self.event_indices])].tolist()
        return selected

    @cached_property
    def _dyads(self) -> list[NDArray[np.int64]]:
        ids = self.history._native.event_ids()[:2]
        return [side[self.receiver_choice_event_indices] for side in ids]

    @cached_property
    def _first_choices(self) -> NDArray[np.int64]:
        return np.searchsorted(self.receiver_choice_event_indices, self.event_indices)

    def _of_first_choices(self, items: Sequence[T]) -> Sequence[T]:
        if self.history.presence in ("first_event", "missing"):
            raise InputError("a time point may have no scored event here; use receiver_choice_*")
        return LazyList(len(self.event_indices), lambda step: items[self._first_choices[step]])

    @property
    def sender_stats(self) -> Sequence[Floats]:
        """Matrices of `history.sender_riskset`, as far as present, by `sender_names`."""
        part, empty = self._senders, np.zeros((self.history.activeN, 0))
        return LazyList(
            len(self.event_indices),
            lambda step: read_only(empty if part is None else part.matrix(step)),
        )

    @cached_property
    def observed_sender_groups(self) -> list[list[int]]:
        """The row of the sender of each of a time point's events."""
        if self._senders is not None:
            return self._senders.observed()
        rows = np.searchsorted(self.history.sender_riskset, self._dyads[0] + 1)
        return [group.tolist() for group in np.split(rows, self._first_choices[1:])]

    @cached_property
    def observed_sender_indices(self) -> list[int]:
        """The same for its first event."""
        return [rows[0] if rows else -1 for rows in self.observed_sender_groups]

    @property
    def receiver_choice_stats(self) -> Sequence[Floats]:
        """Matrices of all actors by `receiver_names`. Rows that are not at risk hold zeros."""

        def matrix(choice: int) -> Floats:
            values = np.zeros((self.history.N, len(self.receiver_names)))
            if self._receivers is not None:
                values[self._receivers.row_ids(choice)] = self._receivers.matrix(choice)
            return read_only(values)

        return LazyList(len(self._dyads[0]), matrix)

    @property
    def receiver_choice_masks(self) -> Sequence[NDArray[np.bool_]]:
        """For each actor, whether the event's sender may choose it."""

        def mask(choice: int) -> NDArray[np.bool_]:
            part, sender = self._receivers, self._dyads[0][choice]
            allowed = (
                self.history._native.receivers(sender) if part is None else part.row_ids(choice)
            )
            return np.bincount(allowed, minlength=self.history.N) > 0

        return LazyList(len(self._dyads[0]), mask)

    @cached_property
    def receiver_choice_observed_indices(self) -> list[int]:
        """The row of the chosen receiver, among all actors."""
        return list(self._dyads[1].tolist())

    @property
    def receiver_stats(self) -> Sequence[Floats]:
        """`receiver_choice_stats` of each time point's first event."""
        return self._of_first_choices(self.receiver_choice_stats)

    @property
    def receiver_masks(self) -> Sequence[NDArray[np.bool_]]:
        """`receiver_choice_masks` of each time point's first event."""
        return self._of_first_choices(self.receiver_choice_masks)

    @cached_property
    def observed_receiver_indices(self) -> list[int]:
        """`receiver_choice_observed_indices` of each time point's first event."""
        return list(self._of_first_choices(self.receiver_choice_observed_indices))

    def summary(self) -> dict[str, Any]:
        """Return the number of time points, the names and the number of senders at risk."""
        return {
            "events": len(self.event_indices),
            "sender_terms": list(self.sender_names),
            "receiver_terms": list(self.receiver_names),
            "sender_riskset_size": self.history.activeN,
        }

    def __repr__(self) -> str:
        return "\n".join(
            [f"Actor-oriented statistics: {len(self.event_indices):,} time points"]
            + [f"{kind}: {', '.join(part.names())}" for kind, part in self._parts.items()]
        )

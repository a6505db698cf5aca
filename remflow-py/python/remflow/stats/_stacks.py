"""Statistics in long form: one row for each row at risk at each node of each waiting time."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from remflow import _native
from remflow._util.containers import Keyed, pick
from remflow.errors import InputError
from remflow.history._event_history import EventHistory
from remflow.stats._base import ModelStats


class _Rows:
    """All rows of one part."""

    def __init__(
        self, history: EventHistory, part: _native.Statistics, max_bytes: int | None
    ) -> None:
        values, whole, (offsets, self.weights) = part.long_form(
            max_bytes, history._preparation.threads
        )
        self.steps, self.points, self.ids, self.obs = whole
        self.statistics = pd.DataFrame(values, columns=part.names(), copy=False)
        self.of_steps: dict[str, Any] = {} if part.is_ordinal() else {"log_interevent": offsets}
        self._history = history
        if history._members:
            ends = np.cumsum([own.sizes()[1] for own in history._members])
            ids = np.searchsorted(ends, self.points, side="right")
            self.of_steps = {"sequence": pick(history._sequence_labels, ids)} | self.of_steps

    def actors(self) -> dict[str, Any]:
        senders, receivers, _ = self._history._native.rows_with_ids(self.ids)
        return {"actor1": senders + 1, "actor2": receivers + 1}

    def table(self, before: dict[str, Any], after: dict[str, Any] | None = None) -> pd.DataFrame:
        """Statistics may share a name, with each other and with these columns."""
        frames = [pd.DataFrame(before, copy=False), self.statistics]
        return pd.concat([*frames, pd.DataFrame(after)] if after else frames, axis=1)


class _Stack(Keyed):
    """`subset` has the first and the last selected time point, from 1, and `E` their number."""

    def __init__(self, stats: ModelStats) -> None:
        points = next(iter(stats._parts.values())).points()
        self.subset = (int(points[0]) + 1, int(points[-1]) + 1)
        self.E = len(np.unique(points))
        self.ordinal = stats.history.ordinal


class RemStatsStacked(_Stack):
    """The long form of a tie-oriented model.

    Attributes:
        remstats_stack: `time_index`, `obs` (the row's number of events), `dyad` (its position
            in the risk set), `weight` if sampled, `log_interevent` in exact time, the statistics.
        D, S: The rows of the risk set, and those of a sample or None.
    """

    _KEYS = ("remstats_stack", "subset", "D", "E", "S", "ordinal")

    def __init__(
        self, stats: ModelStats, *, add_actors: bool = False, max_bytes: int | None = None
    ) -> None:
        super().__init__(stats)
        part = stats._parts["tie"]
        rows = _Rows(stats.history, part, max_bytes)
        columns = {"time_index": rows.points + 1, "obs": rows.obs, "dyad": rows.ids + 1}
        if stats._sampled:
            columns["weight"] = rows.weights
        self.remstats_stack = rows.table(
            columns | rows.of_steps, rows.actors() if add_actors else {}
        )
        self.D, self.S = stats.history.D, max(part.sizes()) if stats._sampled else None


class AomStatsStacked(_Stack):
    """The long form of an actor model: `sender_stack` and `receiver_stack`, or None for either.

    In a model of hyperevents, the second has a row for each set, with its `weight`.
    """

    _KEYS = ("sender_stack", "receiver_stack", "subset", "E", "ordinal")

    def __init__(
        self, stats: ModelStats, *, add_actors: bool = False, max_bytes: int | None = None
    ) -> None:
        super().__init__(stats)
        tables = {}
        for kind, part in stats._parts.items():
            rows = _Rows(stats.history, part, max_bytes)
            is_of_sets = part.part() == "set"
            if is_of_sets and add_actors:
                raise InputError(
                    "add_actors does not apply to sets; stats.rows() has their members"
                )
            tables["sender" if kind == "sender" else "receiver"] = rows.table(
                {
                    "time_index": rows.points + 1,
                    **({"choice_index": rows.steps + 1} if kind != "sender" else {}),
                    "obs": rows.obs,
                    **({"weight": rows.weights} if is_of_sets else {}),
                    **({"actor": rows.ids + 1} if add_actors else {}),
                    **rows.of_steps,
                }
            )
        self.sender_stack, self.receiver_stack = tables.get("sender"), tables.get("receiver")


class RemStatsStackedDuration(_Stack):
    """The long form of a duration model. `D_start` and `D_end` count the possible dyads."""

    _KEYS = (
        *("remstats_stack", "subset", "D_start", "D_end", "E", "ordinal", "model"),
        *("stat_names", "stat_names_start", "stat_names_end"),
    )

    def __init__(
        self, stats: ModelStats, *, add_actors: bool = False, max_bytes: int | None = None
    ) -> None:
        super().__init__(stats)
        self._stats, self._add_actors, self.model = stats, add_actors, "durem"
        self._max_bytes = max_bytes
        self.stat_names = stats._parts["duration"].names()
        columns = list(zip(self.stat_names, stats._parts["duration"].kinds(), strict=True))
        self.stat_names_start = [name for name, (_, is_end) in columns if not is_end]
        self.stat_names_end = [name for name, (_, is_end) in columns if is_end]
        self.D_start: int = stats.history.D
        self.D_end: int = sum(
            own._settings["end_rows"] for own in stats.history._sequences or [stats.history]
        )

    @cached_property
    def remstats_stack(self) -> pd.DataFrame:
        """At each time point the starts and then the ends, each 0 in the other's statistics.

        The `dyad` of a start is its position in the risk set, and that of an end its position
        among all possible ends.
        """
        history = self._stats.history
        rows = _Rows(history, self._stats._parts["duration"], self._max_bytes)
        is_end = (rows.ids >= history._first_end_id).astype(np.int64)
        after = {
            "time_index": rows.points + 1,
            "time": rows.points + 1,
            "dyad": rows.ids - is_end * history._first_end_id + 1,
            "process": pick(["start", "end"], is_end),
        }
        if history.extend_riskset_by_type:
            after["type"] = pick(history.event_types, history._native.rows_with_ids(rows.ids)[2])
        after |= rows.actors() if self._add_actors else {}
        return rows.table({"obs": rows.obs, **rows.of_steps}, after)

"""The statistics of a model of hyperevents."""

from typing import Any

import numpy as np
import pandas as pd

from remflow import _native
from remflow._util import arguments
from remflow.errors import InputError
from remflow.history._event_history import HyperHistory
from remflow.stats._base import ModelStats


class HyperStats(ModelStats):
    """The statistics of the sets that events could have had, and of any senders.

    Attributes:
        names, sender_names: The statistics of the sets, and those of the senders.
        sums: How many events have their sum over all sets taken exactly by the `polynomial`,
            exactly as they are `listed`, or from a `sampled` few.
    """

    _KEYS = ("history", "names", "sender_names", "sums")

    history: HyperHistory

    def _attached(self) -> None:
        self._sets = next((it for it in self._parts.values() if it.part() == "set"), None)
        self.names = [] if self._sets is None else self._sets.names()
        self.sender_names = self._parts["sender"].names() if "sender" in self._parts else []
        counts = [0] * 3 if self._sets is None else self._sets.set_counts() or []
        self.sums = dict(zip(("polynomial", "listed", "sampled"), counts, strict=True))

    def _of_sets(self) -> _native.Statistics:
        if self._sets is None:
            raise InputError("these statistics are of the senders alone")
        return self._sets

    @property
    def observed(self) -> pd.DataFrame:
        """For each scored event, the statistics of its own set."""
        return pd.DataFrame(self._of_sets().observed_values(), columns=self.names)

    def rows(self, event: int) -> pd.DataFrame:
        """Return what the sum of one scored event, counted from 0, is taken over.

        A row is a set, with its `members`, the `weight` of the sets that it stands for, and its
        statistics. Under the polynomial it is one actor, with what it adds to a set that has it.
        """
        part, step = self._of_sets(), arguments.whole(event, "event", least=0)
        members, sizes = part.members(step)
        *_, sets = self.history._actor_columns(members[:0], members, sizes).values()
        weights = part.weights(step)
        about = pd.DataFrame(
            {"members": sets, "weight": weights if len(weights) else np.ones(len(sets))}
        )
        return pd.concat([about, pd.DataFrame(part.matrix(step), columns=self.names)], axis=1)

    def summary(self) -> dict[str, Any]:
        """Return the number of scored events, the names and the `sums`."""
        names = {"terms": list(self.names), "sender_terms": list(self.sender_names)}
        return {"events": sum(self.sums.values()), **names, **self.sums}

    def __repr__(self) -> str:
        ways = ", ".join(f"{count:,} {way}" for way, count in self.sums.items() if count)
        return "\n".join(
            ["Hyperevent statistics" + f", with the sums over sets: {ways}" * bool(ways)]
            + [f"{part.part()}: {', '.join(part.names())}" for part in self._parts.values()]
        )

"""The statistics of a duration model."""

from functools import cached_property
from typing import Any

from remflow.stats._base import ModelStats
from remflow.stats._stacks import RemStatsStackedDuration


class RemStatsDuration(ModelStats):
    """The statistics of the dyads that can start and the events that can end.

    `remstats` makes it.

    Attributes:
        names: Those of the starts, and then those of the ends.
        start_formula, end_formula: None for a process that is not modelled.
        psi_start, psi_end: As given to `remstats`.
    """

    _KEYS = ("history", "stacked", "psi_start", "psi_end")

    def _attached(self) -> None:
        self.names = self._parts["duration"].names()
        self.start_formula, self.end_formula = map(self._formulas.get, ("start", "end"))
        self.psi_start: float = self._notes.get("psi_start", 1.0)
        self.psi_end: float = self._notes.get("psi_end", 1.0)

    @cached_property
    def stacked(self) -> RemStatsStackedDuration:
        """The long form. Its table is built when it is first read; no fit needs it."""
        return RemStatsStackedDuration(self)

    def summary(self) -> dict[str, Any]:
        """Return the number of time points, the names and the powers."""
        return {
            "events": self.stacked.E,
            "start_terms": list(self.stacked.stat_names_start),
            "end_terms": list(self.stacked.stat_names_end),
            "psi_start": self.psi_start,
            "psi_end": self.psi_end,
        }

    def __repr__(self) -> str:
        return f"Duration statistics: {self.stacked.E:,} time points\n{', '.join(self.names)}"

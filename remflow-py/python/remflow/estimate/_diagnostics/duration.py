"""How well a duration model explains the starts and the ends."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow.estimate._diagnostics import recall
from remflow.estimate._diagnostics.results import Diagnostics, Findings
from remflow.estimate._fit import RemEstimate
from remflow.stats._base import Floats


class DurationDiagnostics(Diagnostics):
    """The diagnostics of a duration model.

    Attributes:
        recall_joint, recall_start, recall_end: The ranks of all events among all rows, of starts
            among the starts, and of ends among two or more possible ends. Each has the tables
            `per_event` and `summary`, or is None without such events.
        recall_by_type, recall_start_by_type, recall_end_by_type: In a risk set that is extended by
            type, the same for each type among its own rows.
        surprises_*, surprise_offenders_*: For each of those, as `surprises` and
            `surprise_offenders`.
    """

    _SCOPES = ("joint", "start", "end")
    _BY_TYPE = ("by_type", "start_by_type", "end_by_type")
    _KEYS = (
        *Diagnostics._KEYS,
        *(f"recall_{scope}" for scope in _SCOPES + _BY_TYPE),
        *(f"surprises_{scope}" for scope in _SCOPES + _BY_TYPE),
        *(f"surprise_offenders_{scope}" for scope in _SCOPES),
        *("deviance_residuals", "pearson_residuals", "residual_summary"),
    )

    def __init__(self, fit: RemEstimate, findings: Findings) -> None:
        super().__init__(fit, findings)
        history, ids = fit._stats.history, fit._part.observed_ids()
        self._is_end = ids >= history._first_end_id
        tables = self._scoped("standings", "within_process", np.ones(len(ids), dtype=bool))
        self.recall_joint, self.recall_start, self.recall_end = map(self._recall_of, tables)
        self.surprises_joint, self.surprises_start, self.surprises_end = (
            recall.surprises(table, self.surprise_threshold) for table in tables
        )
        (
            self.surprise_offenders_joint,
            self.surprise_offenders_start,
            self.surprise_offenders_end,
        ) = (recall.offenders(table, self._owners, self.surprise_threshold) for table in tables)
        kinds = history._native.rows_with_ids(ids)[2]
        typed = {
            label: self._scoped("within_type", "within_both", kinds == kind)
            for kind, label in enumerate(
                history.event_types if history.extend_riskset_by_type else []
            )
        }
        by_type = [
            {label: own[at] for label, own in typed.items() if len(own[at])} for at in range(3)
        ]
        self.recall_by_type, self.recall_start_by_type, self.recall_end_by_type = (
            {label: self._recall_of(table) for label, table in own.items()} for own in by_type
        )
        self.surprises_by_type, self.surprises_start_by_type, self.surprises_end_by_type = (
            {
                label: recall.surprises(table, self.surprise_threshold)
                for label, table in own.items()
            }
            for own in by_type
        )

    def _scoped(self, joint: str, apart: str, is_kept: NDArray[np.bool_]) -> list[pd.DataFrame]:
        """The kept events with the standings `joint`, then its starts and ends with `apart`."""
        part, fields = self.fit._part, self._findings.fields
        both, own = (
            recall.per_event(fields[name]).assign(
                time=part.points()[self.fit._steps] + 1, D_t=fields[name]["rows"]
            )
            for name in (joint, apart)
        )
        masks = [is_kept, is_kept & ~self._is_end, is_kept & self._is_end & (own.D_t > 1)]
        return [
            table[mask].reset_index(drop=True)
            for table, mask in zip([both, own, own], masks, strict=True)
        ]

    def _recall_of(self, events: pd.DataFrame) -> dict[str, pd.DataFrame] | None:
        summary = pd.DataFrame([recall.summarised(events, self._findings.top_pct)])
        return {"per_event": events, "summary": summary} if len(events) else None

    @cached_property
    def _row_residuals(self) -> list[Any]:
        if self.fit.ordinal:
            return [None, None]
        return _native.row_residuals(*self.fit._predictor)[1:]

    @property
    def pearson_residuals(self) -> Floats | None:
        """In exact time, one for each row of the long form, computed when they are first read."""
        residuals: Floats | None = self._row_residuals[0]
        return residuals

    @property
    def deviance_residuals(self) -> Floats | None:
        """The same for the deviance."""
        residuals: Floats | None = self._row_residuals[1]
        return residuals

    @property
    def residual_summary(self) -> pd.DataFrame | None:
        """The quartiles and the extremes of the deviance residuals."""
        if self.deviance_residuals is None:
            return None
        quantiles = np.quantile(self.deviance_residuals, np.linspace(0, 1, 5))
        return pd.DataFrame([quantiles], columns=["min", "q1", "median", "q3", "max"])

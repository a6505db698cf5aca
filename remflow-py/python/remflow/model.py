"""A tie-oriented model behind `fit` and `predict_next_events`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import pandas as pd

from remflow._formula import REGISTRY, Effect, Formula
from remflow._io import event_times, read_table
from remflow._util import arguments
from remflow.backends import Backend
from remflow.errors import InputError, NotFittedError
from remflow.estimate import remstimate
from remflow.estimate._fit import RemEstimate
from remflow.history import remify
from remflow.history._event_history import EventHistory
from remflow.stats import remstats
from remflow.stats._base import Floats
from remflow.stats._tie import TomStats

__all__ = ["RelationalEventModel"]

_EFFECTS = ("reciprocity", "sender_activity", "receiver_popularity", "triadic_closure")


class RelationalEventModel:
    """`remify`, `remstats` and `remstimate` in one object.

    Args:
        effects: `Effect` objects, names of effects, or the aliases "sender_activity"
            (`outdegreeSender`), "receiver_popularity" (`indegreeReceiver`) and "triadic_closure"
            (`otp`).
        event_type: The column of types; by default `event_type` or `type`.
        extend_riskset_by_type: By default, true if two or more types occur.
        backend, ordinal, directed, riskset, event_attributes, convention: As in `remify` and
            `remstimate`.

    Attributes:
        events_, history_, stats_, fit_result_: Set by `fit`. `events_` is in time order.
    """

    _ALIASES: ClassVar[Mapping[str, str]] = {
        "sender_activity": "outdegreeSender",
        "receiver_popularity": "indegreeReceiver",
        "triadic_closure": "otp",
    }
    _TUPLE: ClassVar[Sequence[str]] = ("time", "sender", "receiver", "event_type")
    _TYPE_COLUMNS: ClassVar[Sequence[str]] = ("event_type", "type")

    def __init__(
        self,
        effects: Sequence[str | Effect] | Formula | Effect | str = _EFFECTS,
        *,
        backend: str | Backend = "auto",
        ordinal: bool = False,
        directed: bool = True,
        riskset: str = "full",
        event_type: str | None = None,
        event_attributes: str | Sequence[str] | None = None,
        extend_riskset_by_type: bool | None = None,
        convention: str = "continuous",
    ) -> None:
        self._intercept = effects.intercept if isinstance(effects, Formula) else None
        terms = effects.terms if isinstance(effects, Formula) else effects
        self.effects = (terms,) if isinstance(terms, str | Effect) else tuple(terms)
        for effect in self.effects:
            if not isinstance(effect, Effect):
                arguments.choice(effect, "effect", [*self._ALIASES, *REGISTRY])
        self.backend, self.ordinal, self.directed, self.riskset = (
            backend,
            ordinal,
            directed,
            riskset,
        )
        self.event_type, self.event_attributes = event_type, event_attributes
        self.extend_riskset_by_type, self.convention = extend_riskset_by_type, convention
        self.events_: pd.DataFrame | None = None
        self.history_: EventHistory | None = None
        self.stats_: TomStats | None = None
        self.fit_result_: RemEstimate | None = None

    def fit(self, events: Any) -> Self:
        """Fit a table, a file, dicts, or tuples `(time, sender, receiver[, type])`."""
        frame, kind, has_dates = self._table(events)
        if len(frame) < 2:
            raise InputError("a fit needs at least two events")
        extend = self.extend_riskset_by_type
        history = remify(
            frame,
            directed=self.directed,
            ordinal=self.ordinal,
            riskset=self.riskset,
            convention=self.convention,
            event_type=kind,
            event_attributes=self.event_attributes,
            # `_table` has settled what the times are.
            columns=None if "time" in frame else {"time": None},
            time_format="number" if "time" in frame and not has_dates else None,
            extend_riskset_by_type=kind is not None and frame[kind].nunique() > 1
            if extend is None
            else extend,
        )
        in_order = frame.iloc[history._native.input_rows()].reset_index(drop=True)
        terms = tuple(self._term(effect, history, in_order) for effect in self.effects)
        stats = remstats(history, Formula(terms, self._intercept))
        self.fit_result_ = remstimate(history, stats, backend=self.backend)
        self.events_, self.history_, self.stats_ = in_order, history, stats
        self._has_dates = has_dates
        return self

    def __getstate__(self) -> dict[str, Any]:
        """A pickle keeps of `events_` only the columns that the model was told of or reads."""
        if self.events_ is None or self.history_ is None:
            return vars(self)
        preparation = self.history_._preparation
        read = {*self._TUPLE, preparation.reading.get("event_type"), *preparation.attributes}
        return vars(self) | {"events_": self.events_[[it for it in self.events_ if it in read]]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of format 2 name no convention, and had this one.
        vars(self).update({"convention": "remstats"} | state)

    def _table(self, events: Any) -> tuple[pd.DataFrame, str | None, bool]:
        """The events under the usual names, their column of types, and whether they have dates."""
        if (
            isinstance(events, list | tuple)
            and events
            and all(type(row) in (tuple, list) for row in events)
        ):
            if odd := [
                at for at, row in enumerate(events) if not 3 <= len(row) <= len(self._TUPLE)
            ]:
                raise InputError(
                    f"events, row {odd[0] + 1}: a tuple holds the first 3 or more of "
                    f"({', '.join(self._TUPLE)})"
                )
            events = [dict(zip(self._TUPLE, row, strict=False)) for row in events]
        table = read_table(events, argument="events", kind="events")
        roles = {table.role(role): role for role in ("time", "sender", "receiver")}
        frame = pd.DataFrame({roles.get(name, name): table.carried(name) for name in table.names})
        has_dates = False
        used = (
            [self.event_attributes]
            if isinstance(self.event_attributes, str)
            else self.event_attributes
        )
        if (times := event_times(table, used or ())) is not None:
            has_dates = times.dtype.kind == "M"
            frame["time"] = (
                frame["time"] if frame["time"].dtype.kind in "iuf" and not has_dates else times
            )
        if self.event_type is not None:
            return frame, table.find(self.event_type), has_dates
        return (
            frame,
            next((name for name in self._TYPE_COLUMNS if name in frame), table.role("type")),
            has_dates,
        )

    def _term(self, effect: str | Effect, history: EventHistory, events: pd.DataFrame) -> Effect:
        return effect if isinstance(effect, Effect) else Effect(self._ALIASES.get(effect, effect))

    def _fitted(self) -> tuple[RemEstimate, TomStats, pd.DataFrame]:
        if self.fit_result_ is None or self.stats_ is None or self.events_ is None:
            raise NotFittedError("this model is not fitted yet; call fit(events) first")
        return self.fit_result_, self.stats_, self.events_

    @property
    def coef_(self) -> Floats:
        """The coefficients, in the order of `fit_result_.names`."""
        return self._fitted()[0].coef

    def summary(self) -> dict[str, Any]:
        """Return the fit's summary, with the effects as given and the size of the data."""
        fit, stats, _ = self._fitted()
        return fit.summary() | {
            "effects": [it if isinstance(it, str) else it.statistic_name for it in self.effects],
            "events": stats.history.E,
            "actors": stats.history.N,
            "timing": fit.metadata["timing"],
        }

    def predict_next_events(self, top_k: int | None = 10) -> pd.DataFrame:
        """Return the likeliest next events, each with its share of the total rate.

        The statistics are those after all events, one median gap later; with dates, one second.
        """
        fit, stats, _ = self._fitted()
        has_clock = self._has_dates and not stats.history.ordinal
        at = float(stats.history._times[-1]) + 1 if has_clock else None
        return fit.predict(top_k=top_k, at=at).drop(columns="rate", errors="ignore")

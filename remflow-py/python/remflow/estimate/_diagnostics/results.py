"""How well a fit explains each event."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._render import markup
from remflow._render.canvas import Size
from remflow._render.labels import Names, Terms, chosen
from remflow._util import arguments
from remflow._util.containers import Keyed, LazyList, pick
from remflow.errors import InputError, InputTypeError
from remflow.estimate._base import ModelFit, check_fit
from remflow.estimate._diagnostics import recall
from remflow.estimate._fit import RemEstimate
from remflow.stats._base import Floats

# The entries of a summary that make the table of diagnostics, and their names there.
_COLUMNS = {
    "events": "events",
    "mean_observed_probability": "mean_observed_probability",
    "mean_rel_rank": "mean_relative_rank",
    "median_rel_rank": "median_relative_rank",
    "top_pct": "top_fraction",
    "top_pct_prop": "observed_in_top_fraction",
}


@dataclass(frozen=True)
class Findings:
    """What the core has found, and the options with which it is summarised."""

    fields: Mapping[str, Any]
    top_pct: float
    surprise_threshold: float
    threads: int | None = None


class ModelDiagnostics(Keyed):
    """The diagnostics of any model."""

    fit: Any

    @property
    def _components(self) -> "dict[str, Diagnostics]":
        raise NotImplementedError

    def plot(
        self,
        *,
        terms: Terms = None,
        labels: Names = None,
        figsize: Size = None,
        ax: Any = None,
        **options: Any,
    ) -> tuple[Any, Any]:
        """Draw, and return `(figure, axes)`. The `options` are those of `plot_data`.

        `which=1` draws the ranks over time and, in exact time, the Q-Q plot of the waiting times.
        `which=2` draws each coefficient, or those of `terms`, over time. By default both are drawn.
        """
        from remflow.estimate._diagnostics.panels import draw_diagnostics

        if terms is not None and (same := [it for it in options if it.endswith("effects")]):
            raise InputError(f"terms and {same[0]} both choose the effects; give one of them")
        panels, effects = self._selection(**options)
        if terms is not None:
            names = chosen(terms, self.fit.names)
            for kind, part in self._components.items():
                own = [self.fit._prefix(part.fit) + it for it in part.fit.names]
                effects[kind] = [own.index(it) for it in names if it in own]
        return draw_diagnostics(self._components, panels, effects, labels, figsize, ax)

    def _selection(self, **options: Any) -> tuple[list[int], dict[str, list[int]]]:
        """The panels, and for each part the positions of the effects."""
        raise NotImplementedError

    def _check_fit(self, fit: object) -> None:
        if fit is not None and not np.array_equal(check_fit(fit).coef, self.fit.coef):
            raise InputError("these diagnostics are those of another fit")

    def _table(self) -> pd.DataFrame:
        rows = {name: part.summary() for name, part in self._components.items()}
        table = pd.DataFrame.from_dict(rows, orient="index")[list(_COLUMNS)]
        return table.rename(columns=_COLUMNS).reset_index(names="component")

    def __repr__(self) -> str:
        return self._table().set_index("component").T.to_string(float_format="{:.6g}".format)

    def _repr_html_(self) -> str:
        return markup.frame(self._table())


class Diagnostics(ModelDiagnostics):
    """The diagnostics of one likelihood. Arrays have an item for each scored event.

    Attributes:
        observed_probabilities, residuals: The event's share of the total rate, and 1 minus that.
        ranks: Its rank among the rows at risk. 1 is best, and equal rows share their mean rank.
        predicted_indices: The first of the likeliest rows, from 0; -1 for sets.
        waiting_residuals: For each time point in exact time, its waiting time times the total
            rate: Exp(1) under the model.
        recall: `per_event`, a table of `rel_rank` (0 is best, 1 worst) and more, and `summary`.
    """

    _KEYS: ClassVar[tuple[str, ...]] = (
        *("fit", "residuals", "observed_probabilities", "ranks", "predicted_indices", "rates"),
        *("intensities", "recall", "effect_processes", "waiting_residuals", "surprises"),
        *("surprise_offenders", "surprise_threshold", "effects_over_time"),
    )

    def __init__(self, fit: RemEstimate, findings: Findings) -> None:
        self.fit, self._findings = fit, findings
        fields, self.surprise_threshold = findings.fields, findings.surprise_threshold
        self.observed_probabilities: Floats = np.exp(fields["standings"]["log_probability"])
        self.residuals: Floats = 1 - self.observed_probabilities
        self.ranks: Floats = fields["standings"]["rank"]
        self.predicted_indices: NDArray[np.int64] = fields["predicted"][fit._steps]
        self.waiting_residuals: Floats = fields["waiting_residuals"]
        events = recall.per_event(fields["standings"])
        self.recall: dict[str, Any] = {
            "per_event": events,
            "summary": recall.summarised(events, findings.top_pct),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.fit, self._findings)

    @property
    def _components(self) -> "dict[str, Diagnostics]":
        return dict.fromkeys(self.fit._components, self)

    @property
    def rates(self) -> Sequence[Floats]:
        """For each event, the probability of every row at risk, computed when it is read."""
        rates: Sequence[Floats] = self.fit.event_probabilities
        return rates

    @property
    def intensities(self) -> Sequence[Floats]:
        """For each time point, the rate of every row at risk, computed when it is read."""
        part, coef = self.fit._predictor
        return LazyList(len(part), lambda step: np.exp(part.predictors(step, coef)))

    @cached_property
    def _over_time(self) -> dict[str, Floats]:
        part, coef = self.fit._predictor
        return _native.effects_over_time(part, coef, self._findings.threads)

    @property
    def effects_over_time(self) -> pd.DataFrame:
        """Each coefficient's `estimate` and `std_error` after some `share` of the events."""
        found = self._over_time
        times, effects = np.nonzero(~np.isnan(found["estimates"]))
        return pd.DataFrame(
            {
                "share": found["shares"][times],
                "effect": pick(self.fit.names, effects),
                "estimate": found["estimates"][times, effects],
                "std_error": found["errors"][times, effects],
            }
        )

    @cached_property
    def effect_processes(self) -> pd.DataFrame:
        """For each event and effect: `observed` less `expected`, the Schoenfeld `residual`.

        `scaled_residual` is on the scale of the coefficient, and `weight` is for smoothing it.
        """
        observed, expected = (self._findings.fields[it].ravel() for it in ("observed", "expected"))
        events, effects = np.divmod(np.arange(len(observed)), max(len(self.fit.names), 1))
        return pd.DataFrame(
            {
                "event": events + 1,
                "effect": pick(self.fit.names, effects),
                "residual": observed - expected,
                "observed": observed,
                "expected": expected,
                "scaled_residual": self._over_time["scaled_residuals"].ravel(),
                "weight": self._over_time["weights"].ravel(),
            }
        )

    @property
    def surprises(self) -> pd.DataFrame:
        """The events in the worst `surprise_threshold` of the ranks, the worst first."""
        return recall.surprises(self.recall["per_event"], self.surprise_threshold)

    @cached_property
    def _owners(self) -> NDArray[Any]:
        fit = self.fit
        if fit._part.part() == "set":
            return recall.sets_of(fit._stats.history, np.unique(fit._part.points()))
        return recall.owners_of(fit._stats.history, fit._kind, fit._part.observed_ids())

    @property
    def surprise_offenders(self) -> pd.DataFrame:
        """For each dyad or actor: `n_surprises`, its `n_total` events, and their ratio `prop`."""
        return recall.offenders(self.recall["per_event"], self._owners, self.surprise_threshold)

    def summary(self) -> dict[str, Any]:
        """Return the number of events, their mean probability and the summary of `recall`."""
        return {
            "events": len(self.ranks),
            "mean_observed_probability": float(self.observed_probabilities.mean()),
            **self.recall["summary"],
        }

    def plot_data(
        self, which: int | Sequence[int] = (1, 2), effects: Terms = None, *, object: Any = None
    ) -> dict[str, pd.DataFrame]:
        """Return `panel1`, a row per event, and `panel2`, the `effect_processes` of `effects`.

        `object`, if given, must be the fit.
        """
        panels, positions = self._selection(which=which, effects=effects, object=object)
        return self._tables(panels, *positions.values())

    def _tables(self, panels: list[int], effects: list[int]) -> dict[str, pd.DataFrame]:
        tables = {}
        if 1 in panels:
            columns = {
                "residual": self.residuals,
                "observed_probability": self.observed_probabilities,
                "rank": self.ranks,
                "predicted_index": self.predicted_indices,
            }
            tables["panel1"] = self.recall["per_event"][["event"]].assign(**columns)
        if 2 in panels:
            is_chosen = self.effect_processes.effect.isin([self.fit.names[k] for k in effects])
            tables["panel2"] = self.effect_processes[is_chosen].reset_index(drop=True)
        return tables

    def _selection(self, **options: Any) -> tuple[list[int], dict[str, list[int]]]:
        effects = self._positions(options.pop("effects", None))
        return _panels_of(self, options), dict.fromkeys(self._components, effects)

    def _positions(self, effects: Terms) -> list[int]:
        names = self.fit.names
        if effects is None or (isinstance(effects, str) and effects == "all"):
            return list(range(len(names)))
        wanted = (
            effects if isinstance(effects, Iterable) and not isinstance(effects, str) else [effects]
        )
        return [names.index(arguments.choice(name, "effect", names or [""])) for name in wanted]


class ActorDiagnostics(ModelDiagnostics):
    """`sender_model` and `receiver_model`: the `Diagnostics` of each part, or None."""

    _KEYS = ("sender_model", "receiver_model")

    def __init__(self, fit: ModelFit, parts: dict[str, Diagnostics]) -> None:
        self.fit, self._parts = fit, parts
        self.sender_model, self.receiver_model = map(parts.get, ("sender", "receiver"))

    @property
    def _components(self) -> dict[str, Diagnostics]:
        return self._parts

    def summary(self) -> dict[str, Any]:
        """Return the summary of each part."""
        return {key: self[key] and self[key].summary() for key in self._KEYS}

    def plot_data(
        self,
        which: int | Sequence[int] = (1, 2),
        *,
        sender_effects: Terms = "all",
        receiver_effects: Terms = "all",
        object: Any = None,
    ) -> dict[str, pd.DataFrame]:
        """Return each part's tables, as `sender.panel1` and so on. None selects no effect."""
        panels, positions = self._selection(
            which=which,
            sender_effects=sender_effects,
            receiver_effects=receiver_effects,
            object=object,
        )
        return {
            f"{kind}.{panel}": table
            for kind, part in self._parts.items()
            for panel, table in part._tables(panels, positions[kind]).items()
        }

    def _selection(self, **options: Any) -> tuple[list[int], dict[str, list[int]]]:
        positions: dict[str, list[int]] = {}
        for kind in ("sender", "receiver"):
            names = options.pop(f"{kind}_effects", "all")
            if kind in self._parts:
                positions[kind] = [] if names is None else self._parts[kind]._positions(names)
            elif names not in (None, "all"):
                raise InputError(f"{kind}_effects is given, but the fit has no {kind} model")
        return _panels_of(self, options), positions


def _panels_of(found: ModelDiagnostics, options: dict[str, Any]) -> list[int]:
    found._check_fit(options.pop("object", None))
    which = options.pop("which", (1, 2))
    if options:
        raise InputTypeError(f"these diagnostics take no argument {next(iter(options))!r}")
    panels = [
        arguments.whole(it, "which") for it in (which if isinstance(which, Iterable) else [which])
    ]
    if not panels or max(panels) > 2:
        raise InputError("which must hold the panels 1, 2 or both")
    return panels


def check_diagnostics(value: object) -> ModelDiagnostics:
    if not isinstance(value, ModelDiagnostics):
        raise InputTypeError(
            f"this must come from diagnostics(); its type is {type(value).__name__}"
        )
    return value

"""Models of an attribute of the events."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from remflow import _native
from remflow._render import markup
from remflow._render.layouts import aligned, one_line
from remflow._util import arguments
from remflow._util.containers import Keyed
from remflow._util.results import decoded, tidied
from remflow._util.warnings import relay, warn
from remflow.errors import InputError, InputTypeError
from remflow.estimate._printing import cells_of
from remflow.history._event_history import EventHistory, check_history, history_of
from remflow.stats import Effects, remstats
from remflow.stats._base import Floats, ModelStats, check_stats

_ALIASES = {"type": "event_type", "weight": "event_weight"}
_MODELS = {"nominal": "multinomial logit", "ordinal": "ordered logit", "numeric": "least squares"}


class RemTribute(Keyed):
    """A regression of an event attribute on the statistics of the events. It prints as a table.

    Attributes:
        coefficients: By term; for more than two nominal levels, levels but the first by terms.
        vcov: Their covariance, with the thresholds of an ordinal attribute.
        levels: The categories in order; none for a numeric attribute.
        stat_names, data: The statistics that vary, and their values with the attribute as `.y`.
    """

    _KEYS = (
        *("coefficients", "vcov", "loglik", "attribute", "attribute_type", "n_events"),
        *("stat_names", "formula", "data", "AIC", "BIC", "levels", "n_levels", "converged"),
    )

    def __init__(
        self, native: _native.AttributeFit, attribute: str, values: Any, labels: Sequence[Any]
    ) -> None:
        fields = decoded(native.json())
        self._native, self.attribute, self.attribute_type = native, attribute, fields["kind"]
        self.stat_names: list[str] = fields["statistics"]
        self.levels = tuple(labels[int(code)] for code in fields["levels"])
        self.n_levels, self.n_events = len(self.levels) or None, len(fields["events"])
        self.loglik = self.log_likelihood = float(fields["log_likelihood"])
        self.AIC, self.BIC = native.criteria()
        self.converged = fields["stop"] == "Converged"
        self.formula = ".y ~ " + (" + ".join(self.stat_names) or "1")
        self.data = pd.DataFrame(fields["table"], columns=self.stat_names)
        self.data[".y"] = np.asarray(values)[fields["events"]]
        terms, estimates = ["(Intercept)", *self.stat_names], fields["coefficients"]
        index: pd.Index[Any] = pd.Index(terms)
        self.coefficients: Any
        if self.attribute_type == "ordinal":
            index = pd.Index([*terms[1:], *(f"{a}|{b}" for a, b in pairwise(self.levels))])
            self.coefficients = pd.Series(estimates, index).iloc[: len(self.stat_names)]
        elif len(self.levels) > 2:
            others = list(self.levels[1:])
            index = pd.MultiIndex.from_product([others, terms], names=["level", "term"])
            self.coefficients = pd.DataFrame(estimates.reshape(len(others), -1), others, terms)
        else:
            self.coefficients = pd.Series(estimates, index)
        self.coef = self.coefficients
        self.vcov = self.covariance = pd.DataFrame(fields["covariance"], index, index)

    def tidy(self, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Return one row per coefficient or threshold. Least squares uses Student's t."""
        rows = self._native.table(arguments.number(conf_level, "conf_level"))
        terms = [f"{it[0]}/{it[1]}" if isinstance(it, tuple) else it for it in self.vcov.index]
        return tidied(rows, exponentiate).assign(term=terms)

    def glance(self) -> pd.DataFrame:
        """Return the number of events and the criteria as one row."""
        names = ("log_likelihood", "AIC", "BIC", "converged")
        return pd.DataFrame([{"events": self.n_events, **{it: getattr(self, it) for it in names}}])

    def _repr_html_(self) -> str:
        lines = repr(self).splitlines()
        return markup.frame(self.tidy(), [*lines[:2], lines[-1]])

    def summary(self) -> dict[str, Any]:
        """Return the estimates and the criteria as a dict."""
        own = ("attribute", "attribute_type", "n_events", "coefficients", "AIC", "BIC", "converged")
        return {key: self[key] for key in own} | {
            "levels": list(self.levels) or None,
            "statistics": self.stat_names,
            "standard_errors": pd.Series(np.sqrt(np.diag(self.vcov)), self.vcov.index),
            "log_likelihood": self.loglik,
        }

    def __repr__(self) -> str:
        cells = cells_of(self.tidy(), ["estimate", "std_error", "statistic", "p_value"])
        cells[0][3] = "t" if self.attribute_type == "numeric" else "z"
        levels = f"; levels {', '.join(map(str, self.levels))}" if self.levels else ""
        lines = [
            f"Model of the event attribute {self.attribute!r}, {_MODELS[self.attribute_type]}",
            one_line(f"{self.n_events:,} events{levels}"),
            *("", *aligned(cells, "  "), ""),
            f"Log-likelihood {self.loglik:,.2f}; AIC {self.AIC:,.2f}; BIC {self.BIC:,.2f}",
        ]
        return "\n".join(lines if self.converged else [*lines, "NOT CONVERGED"])


def remtribute(
    history: EventHistory,
    stats: ModelStats | None = None,
    *,
    effects: Effects | None = None,
    attribute: str = "type",
    attribute_type: str = "nominal",
    attr_actors: Any = None,
    memory: str = "full",
    memory_value: Any = math.inf,
    levels: Sequence[Any] | None = None,
    **options: Any,
) -> RemTribute:
    """Regress an attribute of the events on the statistics of the dyads on which they happened.

    Statistics that never vary and events with a missing value are dropped.

    Args:
        stats, effects: The statistics, or a formula of tie effects to compute them from. With
            `effects`, `attr_actors`, `memory`, `memory_value` and `options` go to `remstats`.
        attribute: "type", "weight", or a column in the `event_attributes` of `remify`.
        attribute_type: "nominal", "ordinal" or "numeric".
        levels: The order of the categories. By default that of a categorical column, or sorted.
    """
    kind = arguments.choice(attribute_type, "attribute_type", list(_MODELS))
    events = check_history(history).events
    if not isinstance(attribute, str):
        raise InputTypeError(f"attribute must name a column, not be {type(attribute).__name__}")
    column = attribute if attribute in events else _ALIASES.get(attribute)
    if column not in events:
        raise InputError(
            f"the events have no attribute {attribute[:80]!r}; "
            "name it in event_attributes= of remify"
        )
    is_full = memory_value is None or (isinstance(memory_value, float) and memory_value == math.inf)
    options |= {} if is_full else {"memory_value": memory_value}
    options |= {} if attr_actors is None else {"attr_actors": attr_actors}
    options |= {} if arguments.choice(memory, "memory") == "full" else {"memory": memory}
    parts = list(_statistics(history, stats, effects, options)._parts.values())
    if levels is None and kind != "numeric":
        levels = history._preparation.levels.get(str(column))
    numbers, labels = _coded(events[column], attribute, kind, levels)
    native = _native.fit_attribute(parts, numbers.tolist(), kind)
    relay(native.warnings())
    return RemTribute(native, attribute, events[column], labels)


def _statistics(
    history: EventHistory, stats: object, effects: Effects | None, options: dict[str, Any]
) -> ModelStats:
    if (stats is None) == (effects is None):
        raise InputError("give either stats or effects")
    if effects is None:
        if options:
            raise InputError(f"{next(iter(options))} applies only with effects, not with stats")
        check_stats(stats)._check_history(history)
        return check_stats(stats)
    if history.model == "actor":
        history = history_of(history._native.of_ties(), history._preparation)
    formula: dict[str, Any] = {"start_effects" if history.duration else "tie_effects": effects}
    return check_stats(remstats(history, **options | formula))


def _coded(
    values: "pd.Series[Any]", name: str, kind: str, levels: Sequence[Any] | None
) -> tuple[Floats, list[Any]]:
    """The values as numbers, and the category that each whole number stands for."""
    if kind == "numeric":
        if levels is not None:
            raise InputError("levels does not apply to a numeric attribute")
        try:
            return pd.to_numeric(values).to_numpy(float, na_value=np.nan), []
        except (TypeError, ValueError) as error:
            raise InputError(f"the attribute {name!r} is not numeric: {error}") from None
    found = values.dropna().unique().tolist()
    if levels is None:
        levels = sorted(found, key=lambda it: (True, it) if isinstance(it, str) else (False, it))
        if kind == "ordinal" and any(isinstance(it, str) for it in levels):
            warn(f"the levels of {name!r} are taken in the order {levels[:10]}; levels= sets it")
    elif isinstance(levels, str) or len(set(levels)) < len(levels) or set(found) - set(levels):
        raise InputError(f"levels must list each value of {name!r} once: {found[:10]}")
    codes = pd.Index(levels, dtype=object).get_indexer(pd.Index(values, dtype=object))
    return np.where(codes < 0, np.nan, codes), list(levels)

"""Reading a fit: labelled estimates, the curve of each term, and the sizes of effects."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from remflow import _native
from remflow._render.canvas import INK, MUTED, Size, grid, ratio_axis, time_axis, title_of
from remflow._render.labels import Names, Terms, chosen
from remflow._util import arguments
from remflow._util.results import COLUMNS
from remflow.errors import InputError
from remflow.stats._base import Floats
from remflow.stats._covariates import float_array

if TYPE_CHECKING:
    from remflow.estimate._fit import RemEstimate

_INTERVAL = ["estimate", "std_error", "conf_low", "conf_high"]
_RATIOS = ("ratio", "low", "high")

# A rug has a mark for this many quantiles of the events.
_MARKS = 200


class TermEffects:
    """The methods of a fit that say what its terms mean."""

    @property
    def _components(self) -> "dict[str, RemEstimate]":
        """The fit of each likelihood: "tie", or "sender" and "receiver"."""
        raise NotImplementedError

    def _prefix(self, part: "RemEstimate") -> str:
        """What its names begin with here."""
        return "" if part is self else f"{part._kind}::"

    def _by_coefficient(self, conf_level: object = 0.95) -> pd.DataFrame:
        level = arguments.number(conf_level, "conf_level")
        rows: dict[str, Any] = {}
        for part in self._components.values():
            own = part._native.coefficient_table(level)
            rows |= {self._prefix(part) + term: numbers for term, numbers in own}
        return pd.DataFrame(list(rows.values()), list(rows), COLUMNS, dtype=float)

    @property
    def params(self) -> "pd.Series[float]":
        """The coefficients by name."""
        return self._by_coefficient().estimate.rename(None)

    @property
    def bse(self) -> "pd.Series[float]":
        """Their standard errors by name."""
        return self._by_coefficient().std_error.rename(None)

    @property
    def pvalues(self) -> "pd.Series[float]":
        """The two-sided p-values of their z tests by name."""
        return self._by_coefficient().p_value.rename(None)

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return the limits of each coefficient's interval in the columns 0 and 1."""
        if not 0 < arguments.number(alpha, "alpha") < 1:
            raise InputError(f"alpha is {alpha}; it must be between 0 and 1, such as 0.05")
        return self._by_coefficient(1 - alpha)[["conf_low", "conf_high"]].set_axis([0, 1], axis=1)

    @property
    def smooths(self) -> pd.DataFrame:
        """For each smooth term: its effective `df`, the weight `sp` of its penalty, its test."""
        parts = self._components.values()
        rows = [(self._prefix(it) + term, *rest) for it in parts for term, *rest in it._smooths]
        return pd.DataFrame(rows, columns=["term", "df", "sp", "statistic", "test_df", "p_value"])

    def _terms(self) -> "dict[str, tuple[RemEstimate, str]]":
        return {
            self._prefix(part) + name: (part, name)
            for part in self._components.values()
            for name in _native.effect_names(part._part, part._native)
        }

    def _curve(
        self, term: object, at: object, conf_level: object
    ) -> tuple[pd.DataFrame, Floats, str]:
        terms = self._terms()
        part, name = terms[arguments.choice(term, "term", list(terms) or [""])]
        values = None if at is None else float_array(at, "at").ravel().tolist()
        level = arguments.number(conf_level, "conf_level")
        points, *rest = _native.effect(part._part, part._native, name, values, level)
        rows = [(value, *interval) for value, interval in points]
        return pd.DataFrame(rows, columns=["value", *_INTERVAL]), *rest  # type: ignore[return-value]

    def effect(self, term: str, at: Any = None, *, conf_level: float = 0.95) -> pd.DataFrame:
        """Return a term's part of the log rate at each `value`, with a pointwise interval.

        Args:
            term: A row of `tidy`.
            at: Values of its statistic before any `transform`; for `tv`, times on the history's
                clock or within the period. By default they span those of the events.
        """
        return self._curve(term, at, conf_level)[0]

    def effect_sizes(self, conf_level: float = 0.95) -> pd.DataFrame:
        """Return two rate ratios for each term, with their intervals.

        `quartile_ratio` is from the `lower_quartile` to the `upper_quartile` of its value among
        the events. `sd_ratio` is for one standard deviation over the rows at risk.
        """
        level = arguments.number(conf_level, "conf_level")
        with np.errstate(over="ignore"):
            rows = [
                (self._prefix(part) + term, *quartiles, *np.exp(np.delete(logs, 1, axis=1)).flat)
                for part in self._components.values()
                for term, quartiles, logs in _native.effect_sizes(part._part, part._native, level)
            ]
        ratios = [f"{kind}_{it}" for kind in ("quartile", "sd") for it in _RATIOS]
        return pd.DataFrame(rows, columns=["term", "lower_quartile", "upper_quartile", *ratios])

    def plot_effects(
        self,
        terms: Terms = None,
        *,
        labels: Names = None,
        conf_level: float = 0.95,
        figsize: Size = None,
        ax: Any = None,
    ) -> tuple[Any, Any]:
        """Draw `effect` for all or some terms as rate ratios, and return `(figure, axes)`.

        The marks at the foot of a panel show where the events lie.
        """
        if not (names := chosen(terms, list(self._terms()))):
            raise InputError("there is no term to draw")
        curves = [self._curve(name, None, conf_level) for name in names]
        history = next(iter(self._components.values()))._stats.history
        unit = history._native.unit()
        figure, panels = grid(len(names), figsize, ax)
        for axes, name, (curve, events, scale) in zip(panels, names, curves, strict=True):
            values, marks = pd.Index(curve.value), _marks(events)
            # Each sequence has a clock of its own.
            if scale == "time" and not history._members:
                values, marks = history._shown_times(values), history._shown_times(marks)
            _draw(axes, values, curve, marks)
            if scale == "log1p":
                _scale_by_log1p(axes, curve.value.max())
            about = {"time": "time", "cycle": f"time in the cycle ({unit})"}.get(scale, "value")
            time_axis(axes, values, about)
            axes.set_title(title_of(name, labels), fontsize="medium")
            axes.set_ylabel("rate ratio")
        return figure, panels


def _marks(events: Floats) -> Any:
    return np.quantile(events, np.linspace(0, 1, _MARKS), method="nearest") if len(events) else []


def _draw(axes: Any, values: Any, curve: pd.DataFrame, marks: Any) -> None:
    estimate, low, high = (
        np.exp(curve[it].clip(-300, 300)) for it in ("estimate", "conf_low", "conf_high")
    )
    axes.fill_between(values, low, high, color=INK, alpha=0.2, linewidth=0)
    axes.plot(values, estimate, color=INK)
    axes.axhline(1, color=MUTED, linewidth=1, zorder=0)
    axes.vlines(marks, 0, 0.04, transform=axes.get_xaxis_transform(), color=MUTED, alpha=0.4)
    axes.set_yscale("log")
    axes.margins(x=0.02, y=0.1)
    # A flat curve must look flat.
    bottom, top = axes.get_ylim()
    ratio_axis(axes.yaxis, *axes.set_ylim(min(bottom, 0.8), max(top, 1.25)))


def _scale_by_log1p(axes: Any, largest: float) -> None:
    axes.set_xlim(0, largest)
    axes.set_xscale("function", functions=(lambda it: np.log1p(np.maximum(it, -0.5)), np.expm1))
    ticks = np.outer(
        10.0 ** np.arange(np.log10(max(largest, 1)) + 1), [1, 3] if largest < 500 else [1]
    )
    ticks = ticks[ticks <= largest]
    axes.set_xticks([0, *ticks[:: 1 + len(ticks) // 7]])
    axes.xaxis.set_major_formatter("{x:g}")

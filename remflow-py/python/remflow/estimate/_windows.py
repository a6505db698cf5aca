"""Fits on moving windows."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from remflow import _native
from remflow._render import markup
from remflow._render.canvas import INK, MUTED, Size, grid, time_axis, title_of
from remflow._render.labels import Names, Terms, chosen
from remflow._render.layouts import one_line
from remflow._util import arguments
from remflow._util.containers import Keyed, LazyList
from remflow._util.results import COLUMNS, tidied
from remflow.errors import InputError
from remflow.estimate._actor_fit import fit_of
from remflow.estimate._base import ModelFit
from remflow.estimate._fit import RemEstimate
from remflow.estimate._printing import number
from remflow.stats._base import ModelStats

_BLOCKS = {"coefficients": "estimate", "se": "std_error", "lower": "conf_low", "upper": "conf_high"}
_KEPT_FITS = 16


class RemEstimateWindow(Keyed):
    """A model fitted on each of some windows. It prints the estimates by window.

    Attributes:
        windows: For each window its first and last scored time point, from 1, their times, the
            number of time points as `n_events`, and whether it `converged`.
        fits: For each window its fit, or the error that kept it from one.
        type, mode: "tie", "actor", "duration" or "set"; "manual" with a given width, else "auto".
    """

    def __init__(
        self, native: _native.WindowFits, stats: ModelStats, seed: int | None, mode: str
    ) -> None:
        self._native, self._stats, self._seed, self.mode = native, stats, seed, mode
        self.type = (
            "actor" if {"sender", "receiver"} & stats._parts.keys() else next(iter(stats._parts))
        )
        self._fits = native.fits()
        columns = ["start_event", "end_event", "start_time", "end_time", "converged"]
        table = pd.DataFrame(native.bounds(), columns=columns)
        table.insert(0, "window", table.index + 1)
        table.insert(5, "n_events", table.end_event - table.start_event)
        table["start_event"] += 1
        self.windows = table.assign(n_strata=table.n_events) if stats.history.duration else table
        self.n_windows = len(table)
        # A fit holds the statistics of its window, so it is made when it is read.
        self.fits: Sequence[Any] = LazyList(self.n_windows, lru_cache(_KEPT_FITS)(self._fit))

    def __reduce__(self) -> tuple[Any, ...]:
        own = self._stats
        stats = own._of(own._modelled_history(), own._parts.values(), own._formulas, own._notes)
        return type(self), (self._native, stats, self._seed, self.mode)

    def _fit(self, window: int) -> ModelFit | Exception:
        (fits, reason), stats = self._fits[window], self._stats
        if not fits:
            return InputError(reason)
        first, last = (int(self.windows[it][window]) for it in ("start_event", "end_event"))
        parts = [part.during(first - 1, last) for part in stats._parts.values()]
        own = type(stats)._of(stats.history, parts, stats._formulas, stats._notes)
        return fit_of(own, fits, self._seed)

    def _stand_ins(self) -> dict[str, RemEstimate]:
        """Fits that have the names and the rows of the whole history."""
        fits = next(fits for fits, _ in self._fits if fits)
        return fit_of(self._stats, fits, self._seed)._components

    def _interpolated(self, factor: float) -> dict[str, RemEstimate]:
        parts = self._stand_ins()
        for at, part in enumerate(parts.values()):
            part._predictor = self._native.predictor(at, part._part, factor)
        return parts

    def _tables(
        self, ci: object, k: object, exponentiate: object = False
    ) -> dict[str, pd.DataFrame]:
        """For each part, a row for each window and statistic."""
        tables, missing = {}, [np.nan] * len(COLUMNS)
        for at, (kind, part) in enumerate(self._stats._parts.items()):
            cells = self._native.table(at, arguments.number(ci, "ci"), arguments.number(k, "k"))
            names = part.coefficient_names() * self.n_windows
            pairs = zip(names, cells, strict=True)
            table = tidied([it[0] if it else (name, missing) for name, it in pairs], exponentiate)
            table.insert(
                0,
                "window",
                np.repeat(self.windows.window.to_numpy(), len(part.coefficient_names())),
            )
            tables[kind] = table.assign(separated=[bool(it and it[1]) for it in cells])
        return tables

    def tidy(self, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Return the rows of `RemEstimate.tidy` for each `window`; missing where it failed."""
        tables = [
            table.assign(term=kind + "::" + table.term) if self.type == "actor" else table
            for kind, table in self._tables(conf_level, 10, exponentiate).items()
        ]
        return pd.concat(tables).sort_values("window", kind="stable", ignore_index=True)

    def glance(self) -> pd.DataFrame:
        """Return each window with its criteria."""
        table: pd.DataFrame = self.summary()["fit"]
        return table

    def coefficients(self, ci: float = 0.95, k: float = 10.0) -> dict[str, Any]:
        """Return tables of windows by names: `coefficients`, `se`, `lower`, `upper`, `separated`.

        An estimate is separated if its standard error is above `k` times that statistic's median.
        An actor model has such a dict for `sender` and for `receiver`.
        """
        blocks: dict[str, Any] = {"sender": None, "receiver": None}
        for kind, table in self._tables(ci, k).items():
            names = self._stats._parts[kind].coefficient_names()
            blocks[kind] = {"windows": self.windows} | {
                key: pd.DataFrame(
                    table[column].to_numpy().reshape(self.n_windows, len(names)), columns=names
                )
                for key, column in (_BLOCKS | {"separated": "separated"}).items()
            }
        found: dict[str, Any] = blocks.get(self.type, blocks)
        return found | {"windows": self.windows}

    @property
    def coef(self) -> dict[str, Any]:
        """The same as `coefficients()`."""
        return self.coefficients()

    def summary(self, k: float = 10.0) -> dict[str, Any]:
        """Return `fit`, the windows with their criteria, and the `stability` of each effect.

        `sd_over_se` well above 1 means that an effect varies more than chance would make it.
        """
        criteria = {
            key: [
                sum(fit.fields()[name] for fit in fits) if fits else np.nan
                for fits, _ in self._fits
            ]
            for key, name in {"loglik": "log_likelihood", "AIC": "AIC", "BIC": "BIC"}.items()
        }
        tables = {kind: _stability(table) for kind, table in self._tables(0.95, k).items()}
        found = {"fit": self.windows.assign(**criteria), "type": self.type}
        if self.type != "actor":
            return found | {"stability": tables[self.type]}
        named = [table.assign(effect=kind + "::" + table.effect) for kind, table in tables.items()]
        by_part = {f"stability_{kind}": tables.get(kind) for kind in ("sender", "receiver")}
        return found | {"stability": pd.concat(named, ignore_index=True), **by_part}

    def plot_data(self, ci: float = 0.95, k: float = 10.0) -> pd.DataFrame:
        """Return each estimate with its limits and the `mid_time` of its window."""
        middles = ((self.windows.start_time + self.windows.end_time) / 2).to_numpy()
        names = {
            "term": "effect",
            "estimate": "coefficient",
            "conf_low": "lower",
            "conf_high": "upper",
        }
        tables = [
            table.assign(mid_time=middles[table.window - 1], component=kind).rename(columns=names)
            for kind, table in self._tables(ci, k).items()
        ]
        columns = ["window", "mid_time", "component", *names.values(), "separated"]
        return pd.concat(tables, ignore_index=True)[columns]

    def plot(
        self,
        ci: float = 0.95,
        k: float = 10.0,
        *,
        terms: Terms = None,
        labels: Names = None,
        figsize: Size = None,
        ax: Any = None,
    ) -> tuple[Any, Any]:
        """Draw each coefficient at the middles of its windows, but for separated estimates."""
        table = self.plot_data(ci, k)
        named = table.component + "::" + table.effect if self.type == "actor" else table.effect
        if not (names := chosen(terms, named.unique().tolist())):
            raise InputError("there is nothing to draw: the model has no statistic")
        points = np.unique(next(iter(self._stats._parts.values())).points())
        times = self._stats.history._shown_times()[points]
        starts, ends = (times[self.windows[it] - 1] for it in ("start_event", "end_event"))
        middles = starts + (ends - starts) / 2
        figure, all_axes = grid(len(names), figsize, ax)
        for axes, name in zip(all_axes, names, strict=True):
            rows = table[named == name]
            shown = rows[["coefficient", "lower", "upper"]].mask(rows.separated)
            axes.fill_between(middles, shown.lower, shown.upper, color=INK, alpha=0.2, lw=0)
            axes.plot(middles, shown.coefficient, color=INK, marker=".")
            if shown.lower.min() < 0 < shown.upper.max():
                axes.axhline(0, color=MUTED, linewidth=1, zorder=0)
            axes.set(title=title_of(name, labels), ylabel="coefficient")
            time_axis(axes, middles)
        return figure, all_axes

    def _keys(self) -> Mapping[str, str]:
        return {it: it for it in ("fits", "windows", "type", "mode")} | {"n.windows": "n_windows"}

    def _shown(self) -> tuple[str, pd.DataFrame]:
        rows, windows = self.tidy(), self.windows
        cells = [
            "" if np.isnan(it) else number(it) + ("" if np.isnan(error) else f" ({number(error)})")
            for it, error in zip(rows.estimate, rows.std_error, strict=True)
        ]
        names = [one_line(term) for term in rows.term[rows.window == 1]]
        table = pd.DataFrame(np.reshape(cells, (len(windows), len(names))), columns=names)
        table.insert(0, "time points", [f"{a}-{b}" for a, b in windows.iloc[:, 1:3].to_numpy()])
        table.insert(0, "window", windows.window)
        title = f"Relational event model ({self.type}) in {len(windows)} windows"
        return f"{title}: estimate (std. error)", table

    def __repr__(self) -> str:
        title, table = self._shown()
        return f"{title}\n\n{table.to_string(index=False, max_rows=60)}"

    def _repr_html_(self) -> str:
        title, table = self._shown()
        return markup.frame(table, [title])


def _stability(table: pd.DataFrame) -> pd.DataFrame:
    kept = table[["estimate", "std_error"]].mask(table.separated).groupby(table.term, sort=False)
    found = kept.estimate.agg(n="count", mean="mean", sd="std", min="min", max="max")
    found["mean_se"] = kept.std_error.mean()
    found["sd_over_se"] = found.sd / found.mean_se
    found["excluded"] = kept.size() - found.n
    return found.rename_axis("effect").reset_index()

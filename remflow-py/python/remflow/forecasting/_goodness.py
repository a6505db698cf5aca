"""Observed against simulated summaries."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from remflow._render import markup
from remflow._render.canvas import ACCENT, INK, Size, grid, plain
from remflow._render.labels import Names, Terms, chosen
from remflow._util.containers import Keyed

_QUANTILES = {
    "out_degree": "events sent by an actor",
    "in_degree": "events received by an actor",
    "degree": "events of an actor",
    "waiting_time": "time between events",
    "length": "length of an event",
}
_SHARES = {
    "repeats": "share that repeats a tie",
    "reciprocation": "share that answers a tie",
    "closed_triads": "share that closes a two-path",
    "repeated_sets": "share that repeats a set",
}

# An axis whose values span more than this factor is logarithmic.
_WIDE = 50


class GoodnessOfFit(Keyed):
    """Summaries of the events, within 95% envelopes of simulated ones. It prints a count for each.

    Attributes:
        table: For each `statistic` and `level`: the `observed` value, the `lower` end, `median`
            and `upper` end of the simulated ones, and whether it is `inside`. The level is a
            quantile, or for a kind of event the share of the events up to which it is counted.
    """

    _KEYS = ("table", "nsim")

    def __init__(self, points: Sequence[tuple[str, list[float]]], nsim: int) -> None:
        columns = ["statistic", "level", "observed", "lower", "median", "upper"]
        table = pd.DataFrame([(name, *numbers) for name, numbers in points], columns=columns)
        self.table = table.assign(inside=table.observed.between(table.lower, table.upper))
        self.nsim = nsim

    def plot(
        self, *, terms: Terms = None, labels: Names = None, figsize: Size = None, ax: Any = None
    ) -> tuple[Any, Any]:
        """Draw each summary, or those in `terms`, in its envelope. Points outside it are marked."""
        names = chosen(terms, self.table.statistic.unique().tolist())
        figure, all_axes = grid(len(names), figsize, ax)
        for axes, name in zip(all_axes, names, strict=True):
            own = self.table[self.table.statistic == name]
            axes.fill_between(own.level, own.lower, own.upper, color=INK, alpha=0.25, linewidth=0)
            axes.plot(own.level, own.observed, color=INK, marker=".")
            axes.plot(own.level[~own.inside], own.observed[~own.inside], "o", color=ACCENT)
            xlabel = "quantile" if name in _QUANTILES else "share of the events so far"
            axes.set(title=plain(name, labels), xlabel=xlabel, ylabel=(_QUANTILES | _SHARES)[name])
            values = own[["observed", "lower", "upper"]]
            if (top := values.max().max()) > _WIDE * (least := values[values > 0].min().min()):
                axes.set_yscale("symlog", linthresh=max(least, top * 1e-6))
                axes.set_ylim(bottom=0 if values.min().min() == 0 else least / 1.5)
        if ax is None:
            about = f"line: observed; band: 95% of {self.nsim} simulations"
            figure.supxlabel(about, fontsize="small")
        return figure, all_axes

    def _cells(self) -> list[list[str]]:
        counts = self.table.groupby("statistic", sort=False).inside.agg(["sum", "size"])
        rows = [[str(name), f"{inside} of {size}"] for name, inside, size in counts.itertuples()]
        return [["statistic", "points inside"], *rows]

    def _title(self) -> str:
        inside = self.table.inside.mean()
        return f"{inside:.0%} of the points are inside the envelopes of {self.nsim} simulations"

    def __repr__(self) -> str:
        return "\n".join([self._title(), "", *(f"{a:<14} {b:>13}" for a, b in self._cells())])

    def _repr_html_(self) -> str:
        return markup.table(self._cells(), [self._title()])

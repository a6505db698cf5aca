"""What all plots share. Matplotlib is imported on first use."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow.errors import MissingPackageError

INK, ACCENT, MUTED = "#1f5f99", "#c2481b", "#8a8f98"

# More values than this blur into a band, which a running median then sums up.
FEW = 200


def subplots(rows: int = 1, columns: int = 1, **options: Any) -> tuple[Any, Any]:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise MissingPackageError("plots need Matplotlib: install remflow[plot]") from None
    figure, axes = pyplot.subplots(rows, columns, layout="constrained", **options)
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.locator_params(axis="x", nbins=4 if columns > 1 else "auto")
    return figure, axes


def grid(count: int, figsize: tuple[float, float] | None) -> tuple[Any, Any]:
    """A figure with `count` axes, in rows of three."""
    columns = min(count, 3)
    rows = math.ceil(count / columns)
    size = figsize or (max(3.7 * columns, 5), max(2.9 * rows, 3.4))
    figure, axes = subplots(rows, columns, figsize=size, squeeze=False)
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, axes.ravel()[:count]


def plain(label: object) -> str:
    """Matplotlib would read what stands between dollar signs as a formula."""
    return str(label).replace("$", r"\$")


def draw_series(axes: Any, x: NDArray[Any], y: NDArray[Any]) -> None:
    """A line of all values. Where they are many, it fades behind their running quartiles."""
    if len(y) <= FEW:
        axes.plot(x, y, color=INK, linewidth=1, marker=".")
        return
    axes.plot(x, y, color=MUTED, linestyle="none", marker=".", markersize=2, markeredgewidth=0,
              alpha=min(0.7, 30 / len(y) ** 0.5), rasterized=True)  # fmt: skip
    window = pd.Series(y).rolling(max(len(y) // 25, 40), center=True, min_periods=1)
    shown = np.linspace(0, len(y) - 1, 400).astype(int)
    low, middle, high = (window.quantile(q).to_numpy()[shown] for q in (0.25, 0.5, 0.75))
    axes.fill_between(x[shown], low, high, color=INK, alpha=0.25, linewidth=0, zorder=3)
    axes.plot(x[shown], middle, color=INK, linewidth=1.5, zorder=4)


def draw_ranks(axes: Any, events: pd.DataFrame) -> None:
    ranks = events.rel_rank.to_numpy()
    draw_series(axes, events.event.to_numpy(), ranks)
    axes.set(xlabel="event", ylabel="relative rank (0 is best)", ylim=(-0.03, 1.03))
    # In a large risk set nearly all ranks are close to 0.
    if len(ranks) > FEW and 0 < np.median(ranks) < 0.01:
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(np.median(ranks)) - 2))
        axes.set_ylim(0, 1.2)

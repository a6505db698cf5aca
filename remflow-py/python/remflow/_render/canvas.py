"""What all plots share. Matplotlib is imported on first use."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow._render.labels import Names, label_of
from remflow.errors import InputError, InputTypeError, MissingPackageError

INK, ACCENT, MUTED = "#1f5f99", "#c2481b", "#8a8f98"

# More values than this blur into a band, which a running median then sums up.
FEW = 200

# For marks that are years, months, days, hours, minutes or seconds apart. A day names its month.
_DATE_FORMATS = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"],
    "offset_formats": ["", "%Y", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"],
}

Size = tuple[float, float] | None


def _pyplot() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise MissingPackageError("plots need Matplotlib: install remflow[plot]") from None
    return pyplot


def grid(
    count: int, figsize: Size, ax: Any, *, default: Size = None, columns: int = 3
) -> tuple[Any, Any]:
    """`count` axes and their figure: the user's `ax`, or else new ones in rows of `columns`."""
    if ax is not None:
        return _given(ax, count, figsize)
    columns = 2 if count == 4 else min(count, columns)
    rows = math.ceil(count / columns)
    size = figsize or default or (max(3.7 * columns, 5), max(2.9 * rows, 3.4))
    figure, axes = _pyplot().subplots(
        rows, columns, layout="constrained", figsize=size, squeeze=False
    )
    for spare in axes.flat[count:]:
        spare.remove()
    for each in figure.axes:
        each.spines[["top", "right"]].set_visible(False)
        each.locator_params(axis="x", nbins=4 if columns > 1 else "auto")
    return figure, axes.ravel()[:count]


def panel(figsize: Size, ax: Any, default: Size = (8, 4.8)) -> tuple[Any, Any]:
    """The same for a plot of one panel."""
    figure, (axes,) = grid(1, figsize, ax, default=default)
    return figure, axes


def _given(ax: Any, count: int, figsize: Size) -> tuple[Any, Any]:
    axes = np.array(ax, dtype=object).ravel()
    if not all(isinstance(it, _pyplot().Axes) for it in axes):
        raise InputTypeError("ax must be Matplotlib's Axes, or a list of them")
    if len(axes) != count:
        raise InputError(f"this plot has {count} panel{'s' * (count > 1)}, but ax has {len(axes)}")
    if figsize is not None:
        raise InputError("figsize does not apply with ax, whose figure has its size")
    return axes[0].figure, axes


def plain(label: object, labels: Names = None) -> str:
    """Matplotlib would read what stands between dollar signs as a formula."""
    return label_of(label, labels).replace("$", r"\$")


def title_of(term: str, labels: Names) -> str:
    """The same for a term, which may begin with its part of the model."""
    return plain(term, labels).replace("::", ": ")


def legend(axes: Any, handles: Any, texts: list[str], title: str | None = None) -> None:
    """Beside the panel, where it hides nothing."""
    axes.legend(handles, texts, title=title, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


def time_axis(axes: Any, times: Any, label: str = "time") -> None:
    """Marks the horizontal axis with dates, if the `times` that were drawn are such."""
    if not isinstance(times, pd.DatetimeIndex):
        axes.set_xlabel(label)
        return
    from matplotlib import dates

    locator = dates.AutoDateLocator(times.tz, minticks=2, maxticks=6)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    formatter = dates.ConciseDateFormatter(locator, times.tz, **_DATE_FORMATS)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_formatter(formatter)


def ratio_axis(axis: Any, low: float, high: float) -> None:
    """Marks a logarithmic axis from `low` to `high` with plain numbers."""
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("{x:g}" if high < 4 * low else "")
    if 4 * low <= high < 100 * low:
        steps = np.outer(10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high)), [1, 2, 5])
        axis.set_ticks([it for it in steps.flat if low <= it <= high])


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


def draw_ranks_against_chance(axes: Any, events: pd.DataFrame) -> None:
    draw_ranks(axes, events)
    axes.axhline(0.5, color=ACCENT, linewidth=1, linestyle="--")

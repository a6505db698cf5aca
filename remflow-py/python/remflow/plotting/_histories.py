"""Plots that describe the events, before any model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from remflow._render.canvas import ACCENT, FEW, INK, MUTED, Size, legend, panel, plain, time_axis
from remflow._render.labels import Names, Terms, chosen
from remflow._util import arguments
from remflow.errors import InputError
from remflow.history._descriptions import degrees, event_times, mixing_table
from remflow.history._event_history import EventHistory, check_history
from remflow.history._tables import plot_tables, plotted_ids

# The periods in which dates are counted: a name, pandas' code, and the most seconds.
_PERIODS = [
    *(("second", "s", 1), ("minute", "min", 60), ("hour", "h", 3600), ("day", "D", 86_400)),
    *(("week", "W", 7 * 86_400), ("month", "M", 31 * 86_400), ("year", "Y", 366 * 86_400)),
]
_MOST_BARS, _BARS = 200, 50

# A larger table has no room for a number in each cell.
_MOST_NUMBERED = 12


def plot_event_history(
    history: EventHistory,
    *,
    actors: Sequence[Any] | None = None,
    labels: Names = None,
    figsize: Size = None,
    ax: Any = None,
) -> tuple[Any, Any]:
    """Draw an arrow for each event among `actors`, at most the 50 most active, against time."""
    ids = plotted_ids(check_history(history), actors)
    data = plot_tables(history, ids)
    events, names = data["events"], data["actors"].actor.tolist()
    times = event_times(history)[events.event_id - 1]
    heights = np.zeros(history.N + 1)
    heights[ids] = np.arange(len(names))
    senders, receivers = heights[events.sender_id], heights[events.receiver_id]
    figure, axes = panel(figsize, ax, (9, 4.8))
    crowding = max(len(events) / FEW, 1)
    head = {} if history.directed else {"headwidth": 1, "headlength": 0, "headaxislength": 0}
    axes.xaxis.update_units(times)
    axes.quiver(
        *(axes.convert_xunits(times), senders, np.zeros(len(events)), receivers - senders),
        angles="xy",
        scale_units="xy",
        scale=1,
        units="inches",
        width=max(0.02 / crowding**0.5, 0.006),
        color=INK,
        alpha=max(1 / crowding**0.5, 0.15),
        **{"headwidth": 5, **head},
    )
    axes.scatter(times, senders, s=max(12 / crowding, 1), color=INK, linewidths=0)
    size = _font_size(axes, len(names))
    axes.set_yticks(range(len(names)), [plain(it, labels) for it in names], fontsize=size)
    axes.set(ylabel="actor", ylim=(len(names) - 0.5, -0.5))
    time_axis(axes, times)
    axes.grid(axis="y", color=MUTED, alpha=0.2)
    return figure, axes


def plot_events_over_time(
    history: EventHistory,
    *,
    bins: int | None = None,
    terms: Terms = None,
    labels: Names = None,
    figsize: Size = None,
    ax: Any = None,
) -> tuple[Any, Any]:
    """Draw how many events there were in each period, stacked by their type.

    Args:
        bins: The number of equal periods. By default dates are counted by the hour, the day or the
            week, and numbers in about 50 periods.
        terms: The types of events to count; by default all.
    """
    times = event_times(check_history(history))
    edges, period = _periods(times, history.resolution, bins)
    types = [str(it) for it in history.event_types]
    if terms is not None and not types:
        raise InputError("terms chooses among the types of events, and these events have none")
    kinds, names = history._native.event_ids()[2], chosen(terms, types)
    figure, axes = panel(figsize, ax, (8, 3.2))
    places, below, bars = edges.searchsorted(times, "right") - 1, np.zeros(len(edges)), []
    for at, name in enumerate(names or [None]):
        own = places if name is None else places[kinds == types.index(name)]
        counts = np.bincount(own.clip(0, len(edges) - 2), minlength=len(edges) - 1)
        above, color = below + np.append(counts, counts[-1]), f"C{at}" if names else INK
        bars.append(axes.fill_between(edges, below, above, step="post", color=color, linewidth=0))
        below = above
    axes.set(ylabel=f"events {period}", ylim=(0, None), xlim=(edges[0], edges[-1]))
    time_axis(axes, times)
    if names:
        legend(axes, bars, [plain(it, labels) for it in names])
    return figure, axes


def _periods(times: Any, resolution: float, bins: object) -> tuple[Any, str]:
    """The bounds of the bars, and words for the length of one."""
    first, last = times.min(), times.max()
    count = _BARS if bins is None else arguments.whole(bins, "bins")
    if count > 100_000:
        raise InputError(f"bins is {count}, above the limit of 100,000")
    if not isinstance(times, pd.DatetimeIndex):
        length = (last - first) / count or 1
        if resolution and bins is None:
            # Bars with unequal numbers of a grid's steps would show waves that are not there.
            length = np.ceil(length / resolution) * resolution
            first -= resolution / 2
            count = int((last - first) // length) + 1
        return pd.Index(first + length * np.arange(count + 1)), f"per {length:.3g} units of time"
    if bins is not None and last > first:
        return pd.date_range(first, last, count + 1), "per period"
    gaps = times.unique().sort_values().diff().total_seconds().dropna()
    least = max(gaps.to_numpy().sum() / _MOST_BARS, 0.9 * min(gaps, default=0))
    name, code, _ = next((it for it in _PERIODS if it[2] >= least), _PERIODS[-1])
    # Periods follow the clock on the wall.
    bounds = pd.period_range(first.tz_localize(None), last.tz_localize(None), freq=code)
    edges = pd.period_range(bounds[0], bounds[-1] + 1).to_timestamp()
    is_summer = np.ones(len(edges), dtype=bool)
    return edges.tz_localize(times.tz, is_summer, "shift_forward").unique(), f"per {name}"


def plot_degrees(
    history: EventHistory,
    *,
    unique: bool = False,
    terms: Terms = None,
    labels: Names = None,
    figsize: Size = None,
    ax: Any = None,
) -> tuple[Any, Any]:
    """Draw the share of the actors who have at least so many events.

    Where a few actors have far more than the others, both axes are logarithmic.

    Args:
        unique: Count distinct partners in place of events.
        terms: "sent", "received" or both. An undirected history has only "degree".
    """
    found = degrees(check_history(history), arguments.flag(unique, "unique"))
    names, lines = chosen(terms, list(found)), []
    figure, axes = panel(figsize, ax, (5.5, 3.6))
    for name, color, style in zip(names, (INK, ACCENT), ("-", "--"), strict=False):
        values, counts = np.unique(found[name], return_counts=True)
        shares = counts[::-1].cumsum()[::-1] / counts.sum()
        lines += axes.plot(values, shares, style, color=color, drawstyle="steps-pre")
    every = np.concatenate([found[name] for name in names])
    if every.max() > 20 * max(np.median(every), 1):
        axes.set(xscale="log", yscale="log", xlim=(1, None))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_major_formatter("{x:g}")
    else:
        axes.set(ylim=(0, 1.03))
    axes.set(
        xlabel="partners" if unique else "events", ylabel="share of actors with at least as many"
    )
    if history.directed:
        axes.legend(lines, [plain(it, labels) for it in names], frameon=False)
    return figure, axes


def plot_mixing(
    history: EventHistory,
    variable: str,
    attr_actors: Any,
    *,
    shares: bool = False,
    terms: Terms = None,
    labels: Names = None,
    figsize: Size = None,
    ax: Any = None,
) -> tuple[Any, Any]:
    """Draw `mixing_table`, with darker cells for more events. `terms` chooses among the groups."""
    table = mixing_table(history, variable, attr_actors, shares=shares).rename(
        index=str, columns=str
    )
    groups = chosen(terms, table.index.tolist())
    values, names = table.loc[groups, groups].to_numpy(), [plain(it, labels) for it in groups]
    side = min(2.6 + 0.4 * len(names), 10)
    figure, axes = panel(figsize, ax, (side + 1, side))
    image = axes.imshow(values, cmap="Blues", vmin=0)
    figure.colorbar(image, ax=axes, shrink=0.7, label="share of the row" if shares else "events")
    size = _font_size(axes, len(names))
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(
        range(len(names)), names, fontsize=size, **slant if max(map(len, names)) > 3 else {}
    )
    axes.set_yticks(range(len(names)), names, fontsize=size)
    for (row, column), value in np.ndenumerate(values if len(names) <= _MOST_NUMBERED else []):
        text, is_dark = f"{value:.0%}" if shares else f"{value:,}", image.norm(value) > 0.6
        axes.text(
            column, row, text, ha="center", va="center", size=8, color="w" if is_dark else "k"
        )
    about = plain(variable, labels)
    sides = (
        (f"{about} of the sender", f"{about} of the receiver")
        if history.directed
        else (about, about)
    )
    axes.set(ylabel=sides[0], xlabel=sides[1])
    return figure, axes


def _font_size(axes: Any, n_labels: int) -> float:
    """The size in points at which the labels fit one above another."""
    return float(min(10, 0.8 * 72 * axes.bbox.height / axes.figure.dpi / max(n_labels, 1)))

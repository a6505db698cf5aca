"""The panels of a plot of diagnostics."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from remflow._render.canvas import (
    ACCENT,
    FEW,
    INK,
    MUTED,
    Size,
    draw_ranks_against_chance,
    grid,
    title_of,
)
from remflow._render.labels import Names
from remflow.errors import InputError
from remflow.estimate._diagnostics.results import Diagnostics

_MOST_QUANTILES = 2000


def draw_diagnostics(
    parts: Mapping[str, Diagnostics],
    panels: list[int],
    effects: Mapping[str, list[int]],
    labels: Names,
    figsize: Size,
    ax: Any,
) -> tuple[Any, Any]:
    drawings: list[tuple[str, Callable[[Any], None]]] = []
    for kind, part in parts.items():
        prefix = "" if kind in ("tie", "set") else f"{kind}::"
        if 1 in panels:
            drawings.append((f"{prefix}ranks", partial(_ranks, part)))
        if 1 in panels and len(part.waiting_residuals):
            drawings.append((f"{prefix}waiting times", partial(_waiting_times, part)))
        for k in effects[kind] if 2 in panels else []:
            if not np.isnan(part._over_time["estimates"][:, k]).all():
                drawings.append((prefix + part.fit.names[k], partial(_over_time, part, k)))
    if not drawings:
        raise InputError("there is nothing to draw: no chosen effect varies within a risk set")
    figure, all_axes = grid(len(drawings), figsize, ax)
    for axes, (title, draw) in zip(all_axes, drawings, strict=True):
        draw(axes)
        axes.set_title(title_of(title, labels), fontsize=11)
    return figure, all_axes


def _ranks(part: Diagnostics, axes: Any) -> None:
    draw_ranks_against_chance(axes, part.recall["per_event"])


def _waiting_times(part: Diagnostics, axes: Any) -> None:
    found = np.sort(part.waiting_residuals)
    expected = -np.log1p(-(np.arange(len(found)) + 0.5) / len(found))
    # Evenly along the axis, so that the tail keeps all its points.
    shown = np.unique(expected.searchsorted(np.linspace(0, expected[-1], _MOST_QUANTILES)))
    axes.plot(expected[shown], found[shown], ".", color=INK, markersize=4)
    axes.axline((0, 0), slope=1, color=ACCENT, linewidth=1, linestyle="--")
    axes.set(xlabel="quantile of Exp(1)", ylabel="waiting time x total rate")


def _over_time(part: Diagnostics, k: int, axes: Any) -> None:
    found, estimate = part._over_time, part.fit._estimates[k]
    # Several sequences run side by side, so the axis cannot count their events.
    has_sequences = bool(part.fit._stats.history._members)
    times, events = (
        found[it] if has_sequences else found[it] * len(part.ranks) + 0.5
        for it in ("shares", "event_shares")
    )
    centre, width = found["estimates"][:, k], 2 * found["errors"][:, k]
    if (counts := found["weights"][:, k] > 0).sum() <= FEW:
        values = estimate + found["scaled_residuals"][counts, k]
        axes.plot(events[counts], values, ".", color=MUTED, markersize=3)
    axes.fill_between(times, centre - width, centre + width, color=INK, alpha=0.2, linewidth=0)
    shown = ~np.isnan(centre)
    axes.plot(times[shown], centre[shown], color=INK)
    axes.axhline(estimate, color=ACCENT, linewidth=1, linestyle="--")
    axes.set(xlabel="share of each sequence" if has_sequences else "event", ylabel="coefficient")

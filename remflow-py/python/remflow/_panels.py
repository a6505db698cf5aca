"""The panels of a plot of diagnostics."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from remflow._canvas import ACCENT, FEW, INK, MUTED, draw_ranks, grid, plain
from remflow._diagnostics import Diagnostics
from remflow.errors import InputError

_BINS = 400
# The smoothing kernel's standard deviation, as a share of the events.
_BANDWIDTH = 0.05
_MOST_QUANTILES = 2000


def draw_diagnostics(
    parts: Mapping[str, Diagnostics],
    panels: list[int],
    effects: Mapping[str, list[int]],
    figsize: tuple[float, float] | None,
) -> tuple[Any, Any]:
    drawings: list[tuple[str, Callable[[Any], None]]] = []
    for kind, part in parts.items():
        prefix = "" if kind == "tie" else f"{kind}: "
        if 1 in panels:
            drawings.append((f"{prefix}ranks", partial(_ranks, part)))
        if 1 in panels and len(part.waiting_residuals):
            drawings.append((f"{prefix}waiting times", partial(_waiting_times, part)))
        varies = part._findings.fields["precisions"].any(axis=0)
        for k in (k for k in effects[kind] if 2 in panels and varies[k]):
            drawings.append((prefix + plain(part.fit.names[k]), partial(_residuals, part, k)))
    if not drawings:
        raise InputError("there is nothing to draw: no chosen effect varies within a risk set")
    figure, all_axes = grid(len(drawings), figsize)
    for axes, (title, draw) in zip(all_axes, drawings, strict=True):
        draw(axes)
        axes.set_title(title, fontsize=11)
    return figure, all_axes


def _ranks(part: Diagnostics, axes: Any) -> None:
    draw_ranks(axes, part.recall["per_event"])
    axes.axhline(0.5, color=ACCENT, linewidth=1, linestyle="--")


def _waiting_times(part: Diagnostics, axes: Any) -> None:
    found = np.sort(part.waiting_residuals)
    expected = -np.log1p(-(np.arange(len(found)) + 0.5) / len(found))
    # Evenly along the axis, so that the tail keeps all its points.
    shown = np.unique(expected.searchsorted(np.linspace(0, expected[-1], _MOST_QUANTILES)))
    axes.plot(expected[shown], found[shown], ".", color=INK, markersize=4)
    axes.axline((0, 0), slope=1, color=ACCENT, linewidth=1, linestyle="--")
    axes.set(xlabel="quantile of Exp(1)", ylabel="waiting time x total rate")


def _residuals(part: Diagnostics, k: int, axes: Any) -> None:
    """The coefficient plus the smoothed scaled residuals estimates the effect at each time."""
    rows, estimate = part.effect_processes.iloc[k :: len(part.fit.names)], part.fit._estimates[k]
    rows = rows[rows.weight > 0]
    count = min(len(part.ranks), _BINS)
    bins = (rows.event.to_numpy() - 1) * count // len(part.ranks)
    gaps = np.subtract.outer(np.arange(count), np.arange(count)) / max(_BANDWIDTH * count, 2)
    kernel = np.exp(-(gaps**2) / 2)
    weights, sums, squares = (
        np.bincount(bins, values, count)
        for values in (rows.weight, rows.residual, rows.residual**2)
    )
    # Beyond the events at which the statistic varies, there is nothing to smooth.
    inside = np.arange(bins.min(), bins.max() + 1)
    kernel = kernel[inside]
    total, events = kernel @ weights, (inside + 0.5) * len(part.ranks) / count + 0.5
    centre, width = estimate + kernel @ sums / total, 2 * np.sqrt(kernel**2 @ squares) / total
    if len(rows) <= FEW:
        axes.plot(rows.event, estimate + rows.scaled_residual, ".", color=MUTED, markersize=3)
    axes.fill_between(events, centre - width, centre + width, color=INK, alpha=0.2, linewidth=0)
    axes.plot(events, centre, color=INK)
    axes.axhline(estimate, color=ACCENT, linewidth=1, linestyle="--")
    axes.set(xlabel="event", ylabel="coefficient")

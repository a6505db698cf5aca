"""Plots. Each returns Matplotlib's `(figure, axes)` and shows nothing.

They share these options, as do the plotting methods of fits:

- `ax`: Matplotlib's axes to draw on, or a list with one for each panel.
- `terms`: the names of the terms to draw, in this order.
- `labels`: a dict from names to the text that is shown in their place.
- `figsize`: the width and the height of a new figure, in inches.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from remflow._render.canvas import FEW, Size, draw_ranks, draw_series, grid, legend, panel, plain
from remflow._render.labels import Names, Terms, chosen
from remflow.errors import InputTypeError
from remflow.estimate._base import ModelFit, check_fit, labelled_fits
from remflow.estimate._coefficient_plot import draw_coefficients
from remflow.estimate._diagnostics.results import ModelDiagnostics, check_diagnostics
from remflow.plotting._histories import (
    plot_degrees,
    plot_event_history,
    plot_events_over_time,
    plot_mixing,
)
from remflow.stats._tie import RemStats

__all__ = [
    "plot_coefficients",
    "plot_degrees",
    "plot_diagnostics",
    "plot_event_history",
    "plot_events_over_time",
    "plot_mixing",
    "plot_statistic",
]

_MOST_IN_LEGEND = 12


def plot_statistic(
    statistics: RemStats,
    effect: str | int,
    *,
    subset: Iterable[int] | None = None,
    labels: Names = None,
    figsize: Size = None,
    ax: Any = None,
) -> tuple[Any, Any]:
    """Draw one statistic against the number of the event, with a line for each row in `subset`.

    A row is given by its `risk_id` in `history.risksets`. `labels` may name those ids too.
    """
    if not isinstance(statistics, RemStats):
        raise InputTypeError("plot_statistic takes the statistics of a tie-oriented model")
    data = statistics.plot(effect, subset=subset)
    figure, axes = panel(figsize, ax, (9, 4.8))
    groups, lines = data["data"].groupby("risk_id"), []
    for _, rows in groups:
        marker = "." if len(rows) <= FEW else None
        lines += axes.plot(rows.event_id, rows.value, marker=marker, drawstyle="steps-post")
    axes.set(xlabel="event", ylabel=plain(data["effect"], labels))
    if len(groups) <= _MOST_IN_LEGEND:
        legend(axes, lines, [plain(it, labels) for it in groups.groups], "risk id")
    return figure, axes


def plot_coefficients(
    fit: ModelFit | Mapping[Any, ModelFit] | Sequence[ModelFit],
    *,
    terms: Terms = None,
    labels: Names = None,
    baselines: bool = True,
    exponentiate: bool = False,
    confidence: float = 0.95,
    figsize: Size = None,
    ax: Any = None,
) -> tuple[Any, Any]:
    """Draw the estimates with their intervals.

    Args:
        fit: One fit, or several in a list or in a dict by their labels.
        baselines: Whether baselines are drawn, if `terms` does not choose. They are often far from
            the other estimates, and then squeeze those together.
        exponentiate: Draw rate ratios, on a logarithmic axis.
        confidence: The level of the intervals.
    """
    return draw_coefficients(
        labelled_fits(fit) if isinstance(fit, Mapping | list | tuple) else {"": check_fit(fit)},
        terms=terms,
        labels=labels,
        baselines=baselines,
        exponentiate=exponentiate,
        confidence=confidence,
        figsize=figsize,
        ax=ax,
    )


def plot_diagnostics(
    value: ModelDiagnostics,
    *,
    terms: Terms = None,
    labels: Names = None,
    figsize: Size = None,
    ax: Any = None,
) -> tuple[Any, Any]:
    """Draw each event's probability and relative rank, in a row of two panels for each part.

    `terms` chooses among the parts, such as "sender" and "receiver".
    """
    parts = check_diagnostics(value)._components
    names = chosen(terms, list(parts))
    figure, axes = grid(2 * len(names), figsize, ax, default=(10, 4.2), columns=2)
    for name, (left, right) in zip(names, axes.reshape(-1, 2), strict=True):
        events, title = parts[name].recall["per_event"], plain(name, labels)
        draw_series(left, events.event.to_numpy(), parts[name].observed_probabilities)
        draw_ranks(right, events)
        left.set(title=title, xlabel="event", ylabel="probability", yscale="log")
        right.set(title=title)
    return figure, axes.reshape(-1, 2)

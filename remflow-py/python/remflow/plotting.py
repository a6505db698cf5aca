"""Plots. Each returns Matplotlib's `(figure, axes)` and shows nothing."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from remflow._render.canvas import FEW, INK, MUTED, draw_ranks, draw_series, plain, subplots
from remflow.errors import InputTypeError
from remflow.estimate._base import ModelFit, check_fit
from remflow.estimate._diagnostics.results import ModelDiagnostics, check_diagnostics
from remflow.history._event_history import EventHistory, check_history
from remflow.stats._tie import RemStats

__all__ = ["plot_coefficients", "plot_diagnostics", "plot_event_history", "plot_statistic"]

Size = tuple[float, float]

_MOST_IN_LEGEND = 12


def plot_event_history(
    history: EventHistory, *, actors: Sequence[Any] | None = None, figsize: Size = (9, 4.8)
) -> tuple[Any, Any]:
    """Draw an arrow for each event among `actors`, at most the 50 most active, against time."""
    data = check_history(history).plot(actors)
    events, labels = data["events"], data["actors"].actor.tolist()
    heights = np.zeros(history.N + 1)
    heights[history._ids_of(labels, "actors")] = np.arange(len(labels))
    senders, receivers = heights[events.sender_id], heights[events.receiver_id]
    figure, axes = subplots(figsize=figsize)
    crowding = max(len(events) / FEW, 1)
    head = {} if history.directed else {"headwidth": 1, "headlength": 0, "headaxislength": 0}
    axes.quiver(
        *(events.time, senders, np.zeros(len(events)), receivers - senders),
        angles="xy",
        scale_units="xy",
        scale=1,
        units="inches",
        width=max(0.02 / crowding**0.5, 0.006),
        color=INK,
        alpha=max(1 / crowding**0.5, 0.15),
        **{"headwidth": 5, **head},
    )
    axes.scatter(events.time, senders, s=max(12 / crowding, 1), color=INK, linewidths=0)
    size = min(10, 0.8 * 72 * figsize[1] / max(len(labels), 1))
    axes.set_yticks(range(len(labels)), list(map(plain, labels)), fontsize=size)
    axes.set(xlabel="time", ylabel="actor", ylim=(len(labels) - 0.5, -0.5))
    axes.grid(axis="y", color=MUTED, alpha=0.2)
    return figure, axes


def plot_statistic(
    statistics: RemStats,
    effect: str | int,
    *,
    subset: Iterable[int] | None = None,
    figsize: Size = (9, 4.8),
) -> tuple[Any, Any]:
    """Draw one statistic against the event id: a line for each risk id in `subset`."""
    if not isinstance(statistics, RemStats):
        raise InputTypeError("plot_statistic takes the statistics of a tie-oriented model")
    data = statistics.plot(effect, subset=subset)
    figure, axes = subplots(figsize=figsize)
    groups = data["data"].groupby("risk_id")
    for risk_id, rows in groups:
        marker = "." if len(rows) <= FEW else None
        axes.plot(rows.event_id, rows.value, marker=marker, drawstyle="steps-post", label=risk_id)
    axes.set(xlabel="event", ylabel=plain(data["effect"]))
    if len(groups) <= _MOST_IN_LEGEND:
        axes.legend(title="risk id", frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure, axes


def plot_coefficients(
    fit: ModelFit, *, confidence: float = 0.95, figsize: Size = (8, 4.8)
) -> tuple[Any, Any]:
    """Draw the estimates with their intervals."""
    return check_fit(fit)._plot_coefficients(confidence=confidence, figsize=figsize)


def plot_diagnostics(value: ModelDiagnostics, *, figsize: Size = (10, 4.2)) -> tuple[Any, Any]:
    """Draw each event's probability and relative rank, in a row of axes for each part."""
    parts = check_diagnostics(value)._components
    figure, axes = subplots(len(parts), 2, figsize=figsize, squeeze=False)
    for (name, part), (left, right) in zip(parts.items(), axes, strict=True):
        events = part.recall["per_event"]
        draw_series(left, events.event.to_numpy(), part.observed_probabilities)
        draw_ranks(right, events)
        left.set(title=name, xlabel="event", ylabel="probability", yscale="log")
        right.set(title=name)
    return figure, axes

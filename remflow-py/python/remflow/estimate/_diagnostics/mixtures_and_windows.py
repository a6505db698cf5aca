"""The diagnostics of mixtures and of moving windows."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from remflow._render.canvas import Size, draw_ranks_against_chance, grid, plain
from remflow._render.labels import Names, Terms, chosen
from remflow.errors import InputTypeError
from remflow.estimate._diagnostics import recall
from remflow.estimate._diagnostics.duration import DurationDiagnostics
from remflow.estimate._diagnostics.results import Diagnostics, Findings, ModelDiagnostics
from remflow.estimate._windows import RemEstimateWindow


class MixtureDiagnostics(Diagnostics):
    """Each level is in its likeliest class. `recall_by_component` splits `recall` by that class."""

    def __init__(self, fit: Any, findings: Findings) -> None:
        super().__init__(fit, findings)
        self.k, self.prior_probs = fit.k, fit.prior_probs
        events, classes = self.recall["per_event"], fit._classes_of_events
        tables = (events[classes == own].reset_index(drop=True) for own in range(fit.k))
        self.recall_by_component = {
            label: {"per_event": table, "summary": recall.summarised(table, findings.top_pct)}
            for label, table in zip(fit._labels, tables, strict=True)
        }

    def _keys(self) -> Mapping[str, str]:
        return {**super()._keys(), **{it: it for it in ("k", "prior_probs", "recall_by_component")}}


class DurationMixtureDiagnostics(MixtureDiagnostics, DurationDiagnostics):
    """The same for a duration model."""


class WindowDiagnostics(ModelDiagnostics):
    """The ranks of the events, with each coefficient interpolated between the windows.

    Attributes:
        recall: In a tie or a duration model, `per_event` and `summary`.
        start, end: The same for each process of a duration model.
        sender, receiver: In an actor model, a dict with the `recall` of that part.
    """

    _KEYS = ("recall", "sender", "receiver", "start", "end", "windows", "type")

    def __init__(self, fit: RemEstimateWindow, parts: dict[str, Diagnostics]) -> None:
        self.fit, self._parts, self.windows, self.type = fit, parts, fit.windows, fit.type
        whole = parts.get("tie")
        self.recall = whole and whole.recall
        self.start, self.end = (getattr(whole, f"recall_{it}", None) for it in ("start", "end"))
        self.sender, self.receiver = (
            {"recall": parts[kind].recall} if kind in parts else None
            for kind in ("sender", "receiver")
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.fit, {name: it._findings for name, it in self._parts.items()})

    @property
    def _components(self) -> dict[str, Diagnostics]:
        return self._parts

    def summary(self) -> dict[str, Any]:
        """Return the summary of each part."""
        return {name: part.summary() for name, part in self._parts.items()}

    def plot_data(self) -> pd.DataFrame:
        """Return the rows of each `per_event`, with their `component`."""
        recalls = {self.type if it == "tie" else it: own.recall for it, own in self._parts.items()}
        recalls |= {name: self[name] for name in ("start", "end") if self[name]}
        tables = {name: recall["per_event"] for name, recall in recalls.items()}
        joined: pd.DataFrame = pd.concat(tables, names=["component"])
        return joined.reset_index(0).reset_index(drop=True)

    def plot(
        self,
        *,
        terms: Terms = None,
        labels: Names = None,
        figsize: Size = None,
        ax: Any = None,
        **options: Any,
    ) -> tuple[Any, Any]:
        """Draw the ranks of each component, or of those in `terms`, over the events."""
        if options:
            raise InputTypeError(f"these diagnostics take no argument {next(iter(options))!r}")
        events = self.plot_data()
        names = chosen(terms, events.component.unique().tolist())
        figure, all_axes = grid(len(names), figsize, ax)
        for axes, name in zip(all_axes, names, strict=True):
            draw_ranks_against_chance(axes, events[events.component == name])
            axes.set_title(plain(name, labels))
        return figure, all_axes


def _restored(fit: RemEstimateWindow, findings: dict[str, Findings]) -> WindowDiagnostics:
    kind = DurationDiagnostics if fit.type == "duration" else Diagnostics
    parts = {name: kind(part, findings[name]) for name, part in fit._stand_ins().items()}
    return WindowDiagnostics(fit, parts)

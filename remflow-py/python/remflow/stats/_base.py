"""What the statistics of tie, actor and duration models share."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from remflow import _native
from remflow._formula import Formula
from remflow._render import markup
from remflow._util.containers import Keyed
from remflow.errors import InputError, InputTypeError
from remflow.history._event_history import EventHistory, check_history, history_of
from remflow.history._storable import Content, Storable
from remflow.stats._covariates import float_array

Floats = NDArray[np.float64]
Formulas = Mapping[str, Formula | None]


class ModelStats(Keyed, Storable):
    """Statistics in parts, each with a likelihood of its own. A model of senders may have two."""

    @classmethod
    def _of(
        cls,
        history: EventHistory,
        parts: Iterable[_native.Statistics],
        formulas: Formulas,
        notes: Mapping[str, Any],
    ) -> Self:
        """`notes` are plain values that the class needs beside the parts, and that are saved."""
        stats = cls.__new__(cls)
        stats._attach(history, parts, formulas, notes)
        return stats

    def _attach(
        self,
        history: EventHistory,
        parts: Iterable[_native.Statistics],
        formulas: Formulas,
        notes: Mapping[str, Any],
    ) -> None:
        self.history, self._formulas, self._notes = history, formulas, notes
        self._parts = {part.part(): part for part in parts}
        # Beside senders, sets take the place of an actor model's receivers.
        if "set" in self._parts and (len(self._parts) > 1 or notes.get("has_senders")):
            self._parts["receiver"] = self._parts.pop("set")
        self._sampled = any(part.sampling()[1] for part in self._parts.values())
        self._attached()

    def _attached(self) -> None:
        raise NotImplementedError

    def _content(self) -> Content:
        return Content(self.history, self)

    def _modelled_history(self) -> EventHistory:
        """The history without the carried columns that no effect reads, as a saved fit holds it."""
        preparation = self.history._preparation
        read = {
            "who_ended",
            *(it for part in self._parts.values() for it in part.event_variables()),
        }
        attributes = {name: it for name, it in preparation.attributes.items() if name in read}
        return history_of(self.history._native, replace(preparation, attributes=attributes))

    def _coefficient_names(self) -> tuple[list[str], list[slice]]:
        """Those of all parts, and where each part has its own."""
        names = [
            [f"{kind}::" * (kind in ("sender", "receiver")) + it for it in part.coefficient_names()]
            for kind, part in self._parts.items()
        ]
        cuts = [slice(*bounds) for bounds in pairwise(accumulate(map(len, names), initial=0))]
        return [name for own in names for name in own], cuts

    def _repr_html_(self) -> str:
        rows = [
            [kind, f"{len(part):,}", f"{max(part.sizes()):,}", ", ".join(part.names())]
            for kind, part in self._parts.items()
        ]
        return markup.table([["Statistics", "steps", "most rows", "names"], *rows])

    def _check_history(self, history: object) -> None:
        if not self.history._native.comes_from(check_history(history)._native):
            raise InputError(
                "these statistics come from another history: the events, times, actors or risk set "
                "differ. Call remstats on this history"
            )


def check_stats(stats: object) -> ModelStats:
    if not isinstance(stats, ModelStats):
        raise InputTypeError(
            f"stats must come from remstats() or RemStats; its type is {type(stats).__name__}"
        )
    return stats


@dataclass(frozen=True)
class Matrices:
    """One part's statistics as stored numbers. All indices count from 0."""

    part: str
    names: list[str]
    matrices: list[Floats]
    observed: list[list[int]]
    events: list[int] | None = None
    points: list[int] | None = None
    weights: list[Floats] | None = None
    ids: list[list[int]] | None = None

    def stored(self, history: EventHistory) -> _native.Statistics:
        return _native.Statistics.from_arrays(history._native, self, history._preparation.threads)


def float_arrays(values: Any, name: str, dimensions: int) -> list[Floats]:
    arrays = [float_array(item, name) for item in values]
    for index, array in enumerate(arrays):
        if array.ndim != dimensions:
            raise InputError(f"{name}[{index}] has {array.ndim} dimensions, not {dimensions}")
    return [np.require(array, requirements="A") for array in arrays]


def read_only(matrix: Floats) -> Floats:
    """A change would never reach the fit, so it is refused."""
    matrix.flags.writeable = False
    return matrix


def steps_of_events(part: _native.Statistics) -> NDArray[np.int64]:
    return np.repeat(np.arange(len(part)), [len(rows) for rows in part.observed()])


def block_diagonal(blocks: Sequence[Floats]) -> Floats:
    bounds = list(accumulate(map(len, blocks), initial=0))
    matrix = np.zeros((bounds[-1], bounds[-1]))
    for (start, end), block in zip(pairwise(bounds), blocks, strict=True):
        matrix[start:end, start:end] = block
    return matrix

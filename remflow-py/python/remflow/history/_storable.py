"""What histories, statistics and fits share: JSON and pickling."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from remflow import _native
from remflow.errors import InputError

if TYPE_CHECKING:
    from remflow.history._event_history import EventHistory


@dataclass(frozen=True)
class Content:
    """All that an object is made of."""

    history: "EventHistory"
    stats: Any = None
    fits: Sequence[_native.Fit] = ()
    seed: int | None = None
    # One part of an actor model's fit, and not a whole fit that has only this part.
    is_part: bool = False


class Storable:
    """Can be written as JSON or pickled."""

    # The package `_saving`, which sets this. It lies above every class that can be stored.
    _saving: ClassVar[Any]

    def _content(self) -> Content:
        raise NotImplementedError

    def to_json(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return versioned JSON, and write it to `path` if one is given. Floats are exact."""
        text: str = self._saving.to_json(self._content(), path)
        return text

    @classmethod
    def from_json(cls, text_or_path: str | os.PathLike[str]) -> Self:
        """Read what `to_json` wrote, here or in REMFlow. It runs no code from the text."""
        found = cls._saving.from_json(text_or_path)
        if not isinstance(found, cls):
            name = type(found).__name__
            raise InputError(f"this JSON holds a {name}; read it with {name}.from_json")
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return self._saving.unpickled, self._saving.pickled(self._content())

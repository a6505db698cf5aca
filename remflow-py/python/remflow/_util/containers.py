"""Lazy lists, and objects that can be read like a dict."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, SupportsIndex, TypeVar, overload

import numpy as np
import pandas as pd
from numpy.typing import NDArray

T = TypeVar("T")


class LazyList(Sequence[T]):
    """A read-only list whose items are computed when they are asked for."""

    def __init__(self, length: int, item: Callable[[int], T]) -> None:
        self._length, self._item = length, item

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> "LazyList[T]": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "T | LazyList[T]":
        if isinstance(index, slice):
            chosen = range(self._length)[index]
            return LazyList(len(chosen), lambda position: self._item(chosen[position]))
        if not -self._length <= operator.index(index) < self._length:
            raise IndexError(f"index {index} is out of range for {self._length} items")
        return self._item(operator.index(index) % self._length)

    def __iter__(self) -> Iterator[T]:
        return map(self._item, range(self._length))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"<lazy list of {self._length} items>"


class Keyed:
    """Gives `to_dict()` and `x[key]` from a mapping of keys to attribute names."""

    _KEYS: ClassVar[tuple[str, ...]] = ()

    def _keys(self) -> Mapping[str, str]:
        return {name: name for name in self._KEYS}

    def to_dict(self) -> dict[str, Any]:
        """Return the content as a dict. Long lists in it stay lazy."""
        return {key: getattr(self, name) for key, name in self._keys().items()}

    def __getitem__(self, key: str) -> Any:
        return getattr(self, self._keys()[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys())


def pick(labels: Sequence[Any], ids: NDArray[np.int64]) -> Any:
    """Labels of one type keep their dtype, and mixed ones stay as they are."""
    is_mixed = len(set(map(type, labels))) > 1
    return pd.Series(labels, dtype=object if is_mixed else None).array.take(ids)

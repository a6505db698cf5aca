"""Numbers, however their digits are grouped and whichever decimal mark they use."""

import re
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from remflow._input.messages import Unreadable

_SPACERS = " '\u2019\u00a0\u202f"
_GROUPING = {".": "," + _SPACERS, ",": "." + _SPACERS}
# Each pattern takes as many lines as read with its decimal mark. One pass over the joined
# column is much faster than one match per value.
_LINES = {
    mark: re.compile(
        rf"(?:(?:[+\-\u2212]?(?:(?:(?:\d++|[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})++)(?:[{mark}]\d*+)?"
        rf"|[{mark}]\d++)(?:e[+-]?\d++)?|inf|infinity)|nan)\n)*+",
        re.ASCII | re.IGNORECASE,
    )
    for mark, grouping in _GROUPING.items()
}


class AmbiguousNumber(Unreadable):
    """The column holds numbers, but which ones depends on the decimal mark."""


def looks_numeric(value: object) -> bool:
    return any(pattern.fullmatch(f"{value}\n") for pattern in _LINES.values())


def parse_numbers(values: NDArray[Any], decimal: str | None) -> NDArray[Any]:
    """Read stripped texts or Python numbers, as int64 if that is exact and else as float64."""
    content = infer_dtype(values)
    if content == "string":
        return _from_texts(values.tolist(), decimal)
    if content in ("integer", "floating", "mixed-integer-float", "boolean"):
        return _converted(values, whole=content == "integer")
    # A number among texts has its value already, and no say in their decimal mark.
    numeric = (int, float, Decimal, np.integer, np.floating, np.bool_)
    typed = [isinstance(v, numeric) and not isinstance(v, np.timedelta64) for v in values]
    texts = ["0" if done else str(value) for value, done in zip(values, typed, strict=True)]
    numbers = _from_texts(texts, decimal).astype(np.float64)
    numbers[typed] = _converted(values[typed], whole=False)
    return numbers


def _converted(values: NDArray[Any], *, whole: bool) -> NDArray[Any]:
    try:
        return values.astype(np.int64 if whole else np.float64)
    except (OverflowError, ValueError):  # too many digits; from text, floats saturate
        return np.array([float(str(value)) for value in values])


def _from_texts(texts: list[str], decimal: str | None) -> NDArray[Any]:
    if not texts:
        return np.empty(0)
    lines = "\n".join(texts) + "\n"
    if lines.count("\n") > len(texts):
        raise Unreadable(next(i for i, t in enumerate(texts) if "\n" in t), "is not a number")
    reach: dict[str, int] = {}
    for mark in decimal or ".,":
        match = _LINES[mark].match(lines)
        reach[mark] = match.end() if match else 0
        if reach[mark] == len(lines) and "," not in lines:
            break
    mark = max(reach, key=reach.__getitem__)
    if reach[mark] < len(lines):
        index = lines.count("\n", 0, reach[mark])
        if looks_numeric(texts[index]):
            raise Unreadable(index, f'is not a number with this column\'s mark, decimal="{mark}"')
        raise Unreadable(index, "is not a number; correct it, or list it in na_values=")
    if list(reach.values()) == [len(lines)] * 2:
        raise AmbiguousNumber(
            lines.count("\n", 0, lines.index(",")),
            'is ambiguous; pass decimal="," if the comma is a decimal mark, or decimal="." if it '
            "groups thousands",
        )
    plain = lines.translate(str.maketrans(mark + "\u2212", ".-", _GROUPING[mark]))
    if plain != lines:
        texts = plain.split("\n")[:-1]
    return _converted(np.array(texts, dtype=object), whole=not any(c in plain for c in ".eEnN"))

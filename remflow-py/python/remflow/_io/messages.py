"""Pieces of error messages."""

from collections.abc import Sequence


class Unreadable(Exception):
    """The core's complaint about the value at `index`; the caller knows its row and column."""

    def __init__(self, index: int, complaint: str, is_ambiguous: bool) -> None:
        self.index, self.complaint, self.is_ambiguous = index, complaint, is_ambiguous


def quoted(value: object) -> str:
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")


def listed(values: Sequence[object]) -> str:
    rest = f" and {len(values) - 10} more" if len(values) > 10 else ""
    return ", ".join(map(quoted, values[:10])) + rest

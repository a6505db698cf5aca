"""The reading options."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from remflow.errors import InputError, InputTypeError

EPOCHS = ("epoch_s", "epoch_ms", "epoch_us", "epoch_ns", "excel")
OF_FILES = ("encoding", "sep", "quote", "sheet")

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "encoding": ((str,), "the name of an encoding"),
    "sep": ((str,), "one character"),
    "decimal": ((str,), '"." or ","'),
    "sheet": ((str, int), "a name or a position from 0"),
    "columns": ((Mapping,), 'a mapping such as {"sender": "caller"}'),
    "dayfirst": ((bool,), "True or False"),
    "time_format": ((str,), f'a format such as "%d.%m.%Y %H:%M", "number" or one of {EPOCHS}'),
    "na_values": ((list, tuple, set, frozenset), 'a list such as ["NA"]'),
    "quote": ((str,), "one ASCII character or None"),
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a source. Each option is honoured or refused."""

    encoding: str | None = None
    sep: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    columns: Mapping[str, str | int | None] | None = None
    dayfirst: bool | None = None
    time_format: str | None = None
    na_values: Sequence[str] | None = None
    quote: str | None = '"'

    def __post_init__(self) -> None:
        for name, (types, expected) in _TYPES.items():
            value = getattr(self, name)
            if value is not None and not isinstance(value, types):
                raise InputTypeError(f"{name}= must be {expected}, not {type(value).__name__}")
        quote, columns = self.quote, (self.columns or {}).items()
        valid = {
            "sep": self.sep is None
            or (len(self.sep) == 1 and self.sep not in f"{quote or ''}\r\n\0"),
            "quote": quote is None or bool(re.fullmatch("[!-~]", quote)),
            "decimal": self.decimal in (None, ".", ","),
            "columns": all(
                isinstance(role, str)
                and (isinstance(it, str | None) or (type(it) is int and 0 <= it < 2**31))
                for role, it in columns
            ),
            "time_format": self.time_format in (None, "number", *EPOCHS)
            or "%" in str(self.time_format),
        }
        for name, is_valid in valid.items():
            if not is_valid:
                raise InputError(f"{name}= must be {_TYPES[name][1]}, not {getattr(self, name)!r}")
        if self.time_format is not None:
            self.refuse(["dayfirst"], "times read with time_format=")

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        return {name: it for name, it in vars(self).items() if it != getattr(ReadOptions, name)}

    def refuse(self, names: Collection[str], subject: str) -> None:
        """Raise if one of the named options is set, since it would do nothing."""
        for name in self.given().keys() & names:
            raise InputError(f"{name}= does not apply to {subject}; leave it out")


DEFAULTS = ReadOptions()


class TableSource:
    """A file or a table with its own reading options, for any argument that takes a table.

    The options are those of `remify`: `encoding`, `sep`, `quote`, `decimal`, `sheet`,
    `columns`, `dayfirst`, `time_format` and `na_values`. There they apply to the events alone.
    """

    def __init__(self, source: Any, **options: Any) -> None:
        if unknown := [name for name in options if name not in _TYPES]:
            raise InputTypeError(
                f"{unknown[0]!r} is none of the reading options {', '.join(_TYPES)}"
            )
        self._source, self._options = source, ReadOptions(**options)


@contextmanager
def advising_on(argument: str) -> Iterator[None]:
    """Where a message names a reading option, say how a table other than the events takes one."""
    try:
        yield
    except InputError as error:
        if re.search(rf"\b({'|'.join(_TYPES)})=", str(error)):
            error.args = (
                f"{error}. Options for this table go in {argument}=remflow.TableSource(file, ...), "
                f"or on the command line in --{argument.replace('_', '-')}-option",
            )
        raise

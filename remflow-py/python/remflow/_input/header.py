"""Which column plays which role."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from remflow._input.messages import listed, quoted
from remflow.errors import InputError

Kind = Literal["events", "spells", "dyads", "actors", "stays", "pauses", "clock", "plain"]

_NAME = {"name": ("name", "actor", "id", "actor_id")}
_DYAD = {
    "sender": ("sender", "actor1", "source", "from"),
    "receiver": ("receiver", "actor2", "target", "to", "recipient"),
    "type": ("type", "event_type"),
}
_EVENT = {
    **_DYAD,
    "time": ("time", "start_time", "event_time", "timestamp", "datetime", "date"),
    "weight": ("weight", "event_weight"),
}
_ALIASES: dict[Kind, dict[str, tuple[str, ...]]] = {
    "events": _EVENT,
    "spells": {
        **_EVENT,
        "time": ("time", "start_time", "start", *_EVENT["time"][2:]),
        "end": ("end", "end_time"),
        "duration": ("duration",),
        "who_ended": ("who_ended",),
    },
    "dyads": {**_DYAD, "time": ("time",)},
    "actors": {**_NAME, "time": ("time",)},
    "stays": {**_NAME, "enter": ("enter",), "exit": ("exit",)},
    "pauses": {"start": ("start", "start_time"), "end": ("end", "end_time")},
    "clock": {"time": _EVENT["time"]},
    "plain": {},
}
_IGNORED = re.compile(r"[\s_\-\ufeff]+")


def simplified(name: str) -> str:
    """Return a column name without what matching ignores."""
    return _IGNORED.sub("", name).casefold()


def position_of(name: str, header: Sequence[str], source: str) -> int:
    """Find a column that the user named; an exact match beats a loose one."""
    matches = [i for i, cell in enumerate(header) if cell == name]
    matches = matches or [i for i, c in enumerate(header) if simplified(c) == simplified(name)]
    if not matches:
        raise InputError(f"{source} has no column {quoted(name)}; its columns are {listed(header)}")
    if len(matches) > 1:
        raise InputError(_repeated(name, header, source))
    return matches[0]


def _repeated(name: str, header: Sequence[str], source: str) -> str:
    return (
        f"{source} has more than one column called {quoted(name)}: its header is "
        f"{listed(header)}. Rename one, or choose one with columns="
    )


class Roles:
    """The roles that a kind of table has, and the columns that the user chose for them."""

    def __init__(self, kind: Kind, columns: Mapping[str, str | int] | None) -> None:
        self.kind, self.is_events = kind, kind in ("events", "spells")
        self.aliases = _ALIASES[kind]
        self.needed: list[str] = [
            role for role in ("sender", "receiver", "name") if role in self.aliases
        ]
        self.needed += ["time"] * (kind == "clock") + ["start", "end"] * (kind == "pauses")
        columns = columns or {}
        self.named = {role: c for role, c in columns.items() if isinstance(c, str)}
        self.positions = {role: c for role, c in columns.items() if type(c) is int and c >= 0}
        for role in columns:
            if role not in self.aliases:
                known = listed(list(self.aliases))
                raise InputError(f"columns= has the unknown key {quoted(role)}; use {known}")
        if len(columns) not in (len(self.named), len(self.positions)):
            raise InputError("columns= must hold either column names or positions from 0")

    def is_header(self, cells: Sequence[str]) -> bool:
        """Tell whether a row names every needed column."""
        keys = {simplified(cell) for cell in cells}
        wanted = ([self.named[r]] if r in self.named else self.aliases[r] for r in self.needed)
        return all(keys.intersection(map(simplified, names)) for names in wanted)

    def numbered(self, width: int) -> list[str]:
        """Name the columns of a source that has no header."""
        roles = {position: role for role, position in self.positions.items()}
        return [roles.get(position, "") for position in range(width)]

    def assign(self, header: Sequence[str], source: str) -> dict[str, int]:
        """Return the position of each role that has a column."""
        found = {role: position_of(name, header, source) for role, name in self.named.items()}
        found |= self.positions
        if max(found.values(), default=-1) >= len(header):
            raise InputError(
                f"columns= asks for position {max(found.values())}, but {source} has "
                f"{len(header)} column(s), counted from 0"
            )
        if len(set(found.values())) < len(found):
            raise InputError("columns= gives one column two roles")
        free = ["" if i in found.values() else simplified(cell) for i, cell in enumerate(header)]
        for role, aliases in self.aliases.items():
            alias = next((key for key in map(simplified, aliases) if key in free), None)
            if role not in found and alias:
                if free.count(alias) > 1:
                    raise InputError(_repeated(header[free.index(alias)], header, source))
                found[role] = free.index(alias)
        if not all(role in found for role in self.needed):
            raise self.no_header(source, f"its columns are {listed(header)}")
        return found

    def no_header(self, source: str, seen: str) -> InputError:
        wanted = " and ".join(
            f"a {role} column ({self.named.get(role) or ', '.join(self.aliases[role])})"
            for role in self.needed
        )
        first = next(iter(self.needed), "name")
        advice = (
            f'Name each as in columns={{"{first}": "caller"}}, or give positions from 0 if there '
            f'is no header: columns={{"{first}": 0, ...}}'
        )
        return InputError(f"{source} needs {wanted}, but {seen}. {advice}")

    def no_rows(self, source: str) -> InputError:
        return InputError(f"{source} has no {'events' if self.is_events else 'rows'}")

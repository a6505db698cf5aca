"""Refuses flags that contradict each other, and an output that is also an input."""

import argparse
import os
from collections.abc import Mapping, Sequence
from typing import Any

from remflow.errors import InputError

_OUTPUTS = ("save", "output")


class Source(str):
    """The value of a flag that names a file to read."""


def source_of(text: str) -> str:
    # argparse also converts its mark for a file that is left out, and must find it again.
    return text if text == argparse.SUPPRESS else Source(text)


class Once(argparse.Action):
    """Stores a value. A second, different one is an error, where argparse would take the last."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: Any,
        option_string: str | None = None,
    ) -> None:
        value, given = self.value(values, str(option_string)), vars(parser).setdefault("given", {})
        if self.dest in given and given[self.dest][0] != value:
            parser.error(f"{option_string} contradicts the earlier {given[self.dest][1]}")
        given[self.dest] = (value, option_string)
        setattr(namespace, self.dest, value)

    def value(self, values: Any, flag: str) -> Any:
        return self.const if self.nargs == 0 else values


class Switch(Once, argparse.BooleanOptionalAction):
    """The same for a pair such as --directed and --no-directed."""

    def value(self, values: Any, flag: str) -> Any:
        return not flag.startswith("--no-")


def settings_of(pairs: Sequence[tuple[str, Any]], name: str) -> dict[str, Any]:
    """The items NAME=VALUE of a flag."""
    settings: dict[str, Any] = {}
    for key, value in pairs:
        if key in settings and settings[key] != value:
            raise InputError(f"--{name.replace('_', '-')} gives {key} two values")
        settings[key] = value
    return settings


def check_outputs(options: Mapping[str, Any]) -> None:
    """Links and other spellings of a path count as the same file."""
    of_networks = [word for words in options.get("networks", []) for word in words[1:]]
    sources = [it for it in (*options.values(), *of_networks) if isinstance(it, Source)]
    for name in options.keys() & _OUTPUTS:
        for source in sources:
            if _is_same_file(options[name], source):
                raise InputError(f"--{name} would overwrite the input {source}; name another file")


def _is_same_file(*paths: str) -> bool:
    try:
        return os.path.samefile(*map(os.path.expanduser, paths))
    except (OSError, ValueError):
        return False

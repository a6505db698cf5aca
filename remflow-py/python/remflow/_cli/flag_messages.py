"""Rewords a message about Python's arguments for the command line.

`name=`, `name=<literal>` and a name with an underscore become the flag that sets `name`, so a new
flag or message needs no entry here.
"""

import argparse
import ast
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from remflow._cli.flag_checks import Source
from remflow._cli.flags import READING

# The core does not escape an apostrophe, so a label ends at the last of a run of closing quotes.
_TEXT = r"""(?:'.*?'(?![\w'])(?![^']*[^\s'"=([{]'(?!\w))|".*?"(?!\w))"""
_INNER = rf"(?:(?>{_TEXT})|[^][(){{}}])"
_BRACKETS = rf"[\[({{](?:{_INNER}|[\[({{]{_INNER}*+[])}}])*+[])}}]"
_LITERAL = rf"{_TEXT}|{_BRACKETS}|(?:True|False|None|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)\b"

# Advice that these rules would miss.
_PHRASES = {
    " of remify": " of 'remflow fit'",
    " to remstats, or build the effect in code": "",
    "remify was given no sequence=": "the events were not split with --sequence",
    "tie_effects": "--effects",
    "event_attr=": "--event-attributes",
    "n_events or until": "--n-events or --until",
    "fit.for_sequence()": "--for-sequence",
    "such as (7, 30)": "such as 7 30",
    "['sender', 'receiver'] for": "sender receiver for",
}

# The first that matches counts. Those without a group are matched so that they stay as they are.
_PIECES = [
    f"(?P<phrase>{'|'.join(map(re.escape, _PHRASES))})",
    r"\b\w+ has no argument '(?P<refused>\w+)'",
    r"\b(?P<table>\w+)=(?:remflow\.)?TableSource(?:\(file, \.\.\.\))?(?:, or on the .*?-option)?",
    rf"(?<!\w){_TEXT}",  # a label
    rf"\b\w+(?=\(){_BRACKETS}",  # an effect
    r"\b\w+(?:, \w+){2,}(?![\w=(])",  # a list of statistics, or of the names in NAME=VALUE
    r"\bevent_\w+(?![\w=])",  # the statistic of event('weight')
    rf"(?<![\w./-])(?P<name>\w+)=(?:(?P<value>{_LITERAL})(?: or (?P<other>False))?|(?![\w=]))",
    r"(?<![\w./-])(?P<word>\w+(?:_\w+|WAIC))(?![\w=(]|\.\w)",
]
_PIECE = re.compile("|".join(_PIECES), re.DOTALL)


class Wording:
    """Rewords the messages of a command whose flags have given `options`."""

    def __init__(self, command: argparse.ArgumentParser, options: Mapping[str, Any]) -> None:
        self._flags = {it.dest: it for it in reversed(command._actions) if it.option_strings}
        groups = [it for it in command._action_groups if it.title == READING]
        self._reading = {it.dest for group in groups for it in group._group_actions}
        self._files = {
            name: Path(it).name for name, it in options.items() if isinstance(it, Source)
        }
        # What the user has typed in a path, a label or a formula is never taken for an argument.
        self._typed = re.sub(r"\s*=", "=", repr(list(options.values())))
        if re.search(r"\bmemory(_value)?=", self._typed):
            self._typed += " memory= memory_value="
        if "mixture" in options:
            self._typed += " random="

    def __call__(self, message: str) -> str:
        table = self._table_of(message)
        return _PIECE.sub(lambda piece: self._reworded(piece, table), message)

    def _reworded(self, piece: re.Match[str], table: str | None) -> str:
        if piece["phrase"] and piece["phrase"] not in self._typed:
            return _PHRASES[piece["phrase"]]
        if piece["refused"] in self._flags:
            return f"{self._flag(piece['refused'])} does not apply here"
        if f"{piece['table']}_option" in self._flags:
            return self._flag(f"{piece['table']}_option")
        name = piece["name"] or piece["word"]
        if name not in self._flags or (piece["word"] or f"{name}=") in self._typed:
            return piece[0]
        literals = [piece["value"], *filter(None, [piece["other"]])]
        if table and name in self._reading:
            return " or ".join(self._table_option(table, name, it) for it in literals)
        return " or ".join(self._flag(name, it) for it in literals)

    def _table_of(self, message: str) -> str | None:
        """The table that it is about, if not the events. Flags such as --sep apply only to them."""
        tables = [piece["table"] for piece in _PIECE.finditer(message)]
        named = [
            name
            for name, file in self._files.items()
            if re.search(rf"(?<![\w.-]){re.escape(file)}(?![\w=-])", message)
        ]
        tables += [] if "edgelist" in named else named
        return next((it for it in tables if f"{it}_option" in self._flags), None)

    def _table_option(self, table: str, name: str, literal: str | None) -> str:
        value = ",".join(_words(_value(literal))) if literal else ""
        return f"{self._flag(f'{table}_option')} {name}={value and _quoted(value)}"

    def _flag(self, name: str, literal: str | None = None) -> str:
        flag, *opposite = (it for it in self._flags[name].option_strings if it.startswith("--"))
        if literal is None:
            return flag
        if self._flags[name].nargs == 0:
            return flag if _value(literal) else opposite[0] if opposite else f"no {flag}"
        if not (words := _words(_value(literal))):
            return f"{flag} without a value"
        # argparse would take any other word with a leading dash for a flag.
        joint = "=" if re.match(r"-(?![\d.]+$).", words[0]) else " "
        return flag + joint + " ".join(map(_quoted, words))


def _value(literal: str) -> Any:
    try:
        # In {"sender": 0, ...}, the dots are no Python.
        return ast.literal_eval(literal.replace(", ...}", "}"))
    except (ValueError, SyntaxError):
        return literal[1:-1]


def _words(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{key}={'' if it is None else _words(it)[0]}" for key, it in value.items()]
    if isinstance(value, list | tuple):
        return [word for it in value for word in _words(it)]
    if value is None or isinstance(value, bool):
        return [str(value).lower()]
    return ["..." if value is ... else str(value)]


def _quoted(word: str) -> str:
    if not word.isprintable():
        return "$" + repr(word)
    # A mark alone would read as punctuation of the sentence.
    return f"'{word}'" if word in (",", ".", ":") else shlex.quote(word)

"""Rewords a message about Python's arguments for the command line.

`name=` and `name=<literal>` become the flag whose destination is `name`, so a new flag or message
needs no entry here. Quoted text, file names and calls such as `inertia(memory='decay')` stay.
"""

import argparse
import ast
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from remflow._flag_checks import OUTPUTS, Source
from remflow._flags import READING

# The core does not escape an apostrophe in a label, so a quote ends only where a word does.
_TEXT = r"""(?:'.*?'|".*?")(?!\w)"""
_INNER = rf"(?:(?>{_TEXT})|[^][(){{}}])"
_BRACKETS = rf"[\[({{](?:{_INNER}|[\[({{]{_INNER}*+[])}}])*+[])}}]"
_LITERAL = rf"{_TEXT}|{_BRACKETS}|(?:True|False|None|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)\b"

# Advice in which no argument is spelled out.
_PHRASES = {
    ", as with .dt.total_seconds()": "",
    " to remstats, or build the effect in code": "",
    " of remify": " of 'remflow fit'",
    "remify was given": "the history has",
    "fit.for_sequence()": "--for-sequence",
    "['sender', 'receiver'] for": "sender receiver for",
}

_PIECES = [
    r"(?P<phrase>" + "|".join(map(re.escape, _PHRASES)) + ")",
    r"\b\w+ has no argument '(?P<refused>\w+)'",
    r"(?<=such as )(?P<example>\([\d., ]+\))",
    rf"(?<!\w){_TEXT}",
    rf"\b(?P<table>\w+)=(?:remflow\.)?TableSource(?P<call>{_BRACKETS})?"
    r"(?:,? or on the command line in --[\w-]+)?",
    rf"\b\w+(?=\(){_BRACKETS}",
    rf"(?<![\w-])(?P<name>\w+)=(?:(?P<value>{_LITERAL})(?P<other> or (?:True|False)\b)?|(?![\w=]))",
    # A list of what may stand in a formula or in NAME=VALUE.
    r"\b\w+(?:, \w+){2,}(?![\w=(])",
    r"(?<![\w./-])(?P<bare>\w+(?:_\w+|WAIC))(?:(?P<joint> or | and )(?P<next>\w+))?(?![\w=(]|\.\w)",
]

# A formula can give an effect its own value of these.
_OF_EFFECTS = ("memory", "memory_value")


class Wording:
    """Rewords the messages of one command, whose flags have given `options`."""

    def __init__(self, commands: Mapping[str, argparse.ArgumentParser], options: Mapping[str, Any]):
        self._commands, self._own = commands, options["command"]
        self._files = {
            name: {str(value), Path(value).name} - {""}
            for name, value in options.items()
            if isinstance(value, Source) or name in OUTPUTS
        }
        self._formulas = " ".join(it for name, it in options.items() if name.endswith("effects"))
        names = sorted(set().union(*self._files.values()), key=len, reverse=True)
        files = [rf"(?<!\w){re.escape(name)}(?![\w=])" for name in names if not name.isalpha()]
        self._pieces = re.compile("|".join([*files, *_PIECES]), re.DOTALL)
        groups = commands[self._own]._action_groups
        self._reading = {
            it.dest for own in groups if own.title == READING for it in own._group_actions
        }

    def __call__(self, message: str) -> str:
        table, kept = self._table_of(message), self._arguments_of_effect(message)
        is_mixture = re.search(r"\bmixture\b", message)

        def reworded(piece: re.Match[str]) -> str:
            name, value = piece["name"], piece["value"]
            if {name, piece["bare"]} & kept:
                return piece[0]
            if name == "random" and value and is_mixture:
                return f"--mixture random={value}"
            if name in self._reading and table:
                return self._table_option(table, name, value) + (piece["other"] or "").lower()
            return self._piece(piece) or piece[0]

        return self._pieces.sub(reworded, message)

    def _piece(self, piece: re.Match[str]) -> str | None:
        if piece["phrase"]:
            return _PHRASES[piece["phrase"]]
        if piece["example"]:
            return " ".join(_words(_value(piece["example"])))
        if piece["table"]:
            given = re.findall(rf"(\w+)=({_LITERAL})", piece["call"] or "")
            options = [self._table_option(piece["table"], *it) for it in given]
            return " ".join(options) or self._flag(f"{piece['table']}_option")
        if flag := self._flag(piece["refused"]):
            return f"{flag} does not apply here"
        if flag := self._flag(piece["bare"]):
            return flag + (piece["joint"] or "") + (self._flag(piece["next"]) or piece["next"] or "")
        if flag := self._flag(piece["name"], piece["value"]):
            other = piece["other"] and self._flag(piece["name"], piece["other"].split()[1])
            return f"{flag} or {other}" if other else flag
        return None

    def _flag(self, name: str | None, literal: str | None = None) -> str | None:
        for command in [self._own, *self._commands]:
            for action in self._commands[command]._actions:
                if action.dest == name and action.option_strings:
                    where = "" if command == self._own else f" (of 'remflow {command}')"
                    return _written(action, literal) + where
        return None

    def _table_option(self, table: str, name: str, literal: str | None) -> str:
        words = [] if literal is None else _words(_value(literal))
        return f"{self._flag(f'{table}_option')} {name}={_quoted(','.join(words)) if words else ''}"

    def _table_of(self, message: str) -> str | None:
        """The table that it is about, if not the events. Flags such as --sep apply only to them."""
        pieces = list(self._pieces.finditer(message))
        texts = {piece[0].strip("'\"") for piece in pieces}
        named = [name for name, spellings in self._files.items() if spellings & texts]
        tables = [piece["table"] for piece in pieces if piece["table"]]
        tables += [] if "edgelist" in named else named
        return next((it for it in tables if self._flag(f"{it}_option")), None)

    def _arguments_of_effect(self, message: str) -> set[str]:
        """If it is about an effect with a memory of its own, the flags would not help."""
        effect = re.match(r"(?:\w+: )?(\w+)\(\): ", message)
        calls = re.findall(rf"\b{effect[1]}\s*({_BRACKETS})", self._formulas) if effect else []
        is_own = any(re.search(rf"\b({'|'.join(_OF_EFFECTS)})\s*=", call) for call in calls)
        return set(_OF_EFFECTS) if is_own else set()


def _value(literal: str) -> Any:
    try:
        # In {"sender": 0, ...}, the dots are no Python.
        return ast.literal_eval(literal.replace(", ...}", ", ...: ...}"))
    except (ValueError, SyntaxError):
        return literal.strip("'\"")


def _words(value: Any) -> list[str]:
    if isinstance(value, dict):
        return ["..." if key is ... else f"{key}={_words(it)[0]}" for key, it in value.items()]
    if isinstance(value, list | tuple | set):
        return [word for it in value for word in _words(it)]
    if value is ...:
        return ["..."]
    return [str(value).lower() if value is None or isinstance(value, bool) else str(value)]


def _quoted(word: str) -> str:
    if not word.isprintable():
        return "$'" + word.encode("unicode_escape").decode().replace("'", r"\'") + "'"
    # A mark alone would read as punctuation of the sentence.
    return f"'{word}'" if word in (",", ".", ":") else shlex.quote(word)


def _written(action: argparse.Action, literal: str | None) -> str:
    flag, *opposite = (it for it in action.option_strings if it.startswith("--"))
    if literal is None:
        return flag
    value = _value(literal)
    if action.nargs == 0:
        return flag if value else opposite[0] if opposite else f"no {flag}"
    if not (words := _words(value)):
        return f"{flag} without a value"
    # argparse would take any other word with a leading dash for a flag.
    joint = "=" if re.match(r"-(?![\d.]+$).", words[0]) else " "
    return flag + joint + " ".join(map(_quoted, words))

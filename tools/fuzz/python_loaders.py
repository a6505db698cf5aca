"""Fuzzes the Python side of `from_json`, with REMFlow's files and with the notes of our own."""

import json
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import atheris

with atheris.instrument_imports(include=["remflow"]):
    import remflow._saving

ODD: list[Any] = [
    None,
    True,
    0,
    1,
    2,
    -1,
    0.5,
    1e308,
    2**31,
    2**64,
    "",
    "x",
    "manual",
    "actor",
    [],
    {},
]


def places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Only the first and last items of a list, or the many rows would take nearly all changes."""
    keys = value if isinstance(value, dict) else {0, len(value) - 1} if value else []
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def mutated(data: bytes, max_size: int, seed: int) -> bytes:
    rng = random.Random(seed)
    with suppress(ValueError, TypeError, IndexError):
        found = list(places(document := json.loads(data)))
        (owner, key), (other, other_key) = rng.choices(found, k=2)
        owner[key] = json.loads(json.dumps(rng.choice([other[other_key], *rng.choices(ODD, k=3)])))
        if rng.random() < 0.1:
            del owner[key]
        if rng.random() < 0.95:
            return json.dumps(document).encode()[:max_size]
    return bytes(atheris.Mutate(data, max_size))


def load(data: bytes) -> None:
    if data.startswith(b"{"):
        with suppress(remflow.RemflowError):
            found: Any = remflow._saving.from_json(data.decode(errors="replace"))
            str(found)
            if isinstance(history := getattr(found, "history", found), remflow.EventHistory):
                str(history.events.shape)


if __name__ == "__main__":
    warnings.simplefilter("ignore", remflow.RemflowWarning)
    atheris.Setup(sys.argv, load, custom_mutator=mutated)
    atheris.Fuzz()

"""Checks of the Python types of options. The core checks their values."""

import math
import numbers
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from remflow.errors import InputError, InputTypeError

_LARGEST = 2**63 - 1


def choice(value: object, name: str, known: Sequence[str] | None = None) -> str:
    """Take a string, or a list of just one."""
    if isinstance(value, list | tuple):
        if len(value) != 1:
            raise InputError(f"{name} takes one value, not a list of {len(value)}")
        (value,) = value
    if not isinstance(value, str):
        raise InputTypeError(f"{name} must be a string, not {type(value).__name__}")
    if known is not None and value not in known:
        import difflib

        nearest = difflib.get_close_matches(value[:80], known, n=1)
        advice = f"; did you mean {nearest[0]!r}?" if nearest else "."
        raise InputError(
            f"unknown {name} {value[:80]!r}{advice} The choices are {', '.join(map(repr, known))}"
        )
    return unicode(value)


def unicode(text: str) -> str:
    """Python keeps undecodable bytes in text as lone surrogates, which are no Unicode."""
    try:
        text.encode()
    except UnicodeEncodeError:
        shown = ascii(text[:80])
        raise InputError(f"{shown} is not valid Unicode; read it with its true encoding") from None
    return text


def names(value: object, name: str) -> list[str]:
    """Take one name of a statistic, or several."""
    given = [value] if isinstance(value, str) else value
    found: list[Any] = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(it, str) for it in found):
        raise InputTypeError(f"{name} must be a list of the names of statistics")
    return found


def flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{name} must be True or False, not {type(value).__name__}")
    return bool(value)


def number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputTypeError(f"{name} must be a number, not {type(value).__name__}")
    try:
        return float(value)
    except OverflowError:
        raise InputError(f"{name} is beyond the range of a float") from None


def whole(value: object, name: str, *, least: int = 1) -> int:
    real = number(value, name)
    exact = int(value) if isinstance(value, numbers.Integral) else real
    if not (least <= exact <= _LARGEST and real.is_integer()):
        raise InputError(f"{name} is {value}; it must be a whole number from {least} to 2^63 - 1")
    return int(exact)


def whole_or_all(value: object, name: str) -> int | None:
    """None and infinity set no bound."""
    return None if value is None or number(value, name) == math.inf else whole(value, name)


def threads(ncores: object) -> int | None:
    return None if ncores is None else whole(ncores, "ncores")


def seed_or_random(seed: object) -> int:
    if seed is None:
        return int(np.random.default_rng().integers(2**62))
    return whole(seed, "seed", least=0)


def client(value: object) -> object:
    """Whoever has a Dask client has imported Dask, so others need not have it installed."""
    if not isinstance(value, getattr(sys.modules.get("distributed"), "Client", ())):
        raise InputTypeError(
            f"client must be a dask.distributed.Client; its type is {type(value).__name__}"
        )
    return value

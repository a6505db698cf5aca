"""Hands options on to the functions that take them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from remflow.errors import InputTypeError


def split_options(options: Mapping[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    """Those that `function` takes."""
    return {it: options[it] for it in inspect.signature(function).parameters if it in options}


def refuse_unknown(caller: str, options: Mapping[str, Any], *functions: Callable[..., Any]) -> None:
    known = {name for function in functions for name in split_options(options, function)}
    if unknown := [name for name in options if name not in known]:
        raise InputTypeError(f"{caller} has no argument {unknown[0]!r}")


def bound(function: Callable[..., Any], *given: Any, **options: Any) -> dict[str, Any]:
    """All arguments of a call with `given`, and with those of `options` that it takes."""
    call = inspect.signature(function).bind(*given, **split_options(options, function))
    call.apply_defaults()
    return call.arguments

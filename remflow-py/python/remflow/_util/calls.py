"""Hands options on to the functions that take them."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast, get_type_hints

from remflow.errors import InputTypeError

Function = TypeVar("Function", bound=Callable[..., Any])

_signature = functools.cache(inspect.signature)


def with_defaults(kind: type) -> Callable[[Function], Function]:
    """Complete the `**options` of a function from their `TypedDict`, and show them in its help.

    An option's default is None, unless it is declared as `Annotated[type, default]`.
    """
    hints = get_type_hints(kind, include_extras=True)
    defaults = {name: getattr(hint, "__metadata__", [None])[0] for name, hint in hints.items()}

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def call(*given: Any, **options: Any) -> Any:
            refuse_unknown(function.__name__, options, call)
            return function(*given, **defaults | options)

        own, keyword = inspect.signature(function), inspect.Parameter.KEYWORD_ONLY
        shown = [inspect.Parameter(name, keyword, default=it) for name, it in defaults.items()]
        call.__signature__ = own.replace(parameters=[*own.parameters.values()][:-1] + shown)  # type: ignore[attr-defined]
        return cast(Function, call)

    return decorate


def split_options(options: Mapping[str, Any], function: Callable[..., Any]) -> dict[str, Any]:
    """Those that `function` takes."""
    return {it: options[it] for it in _signature(function).parameters if it in options}


def refuse_unknown(caller: str, options: Mapping[str, Any], *functions: Callable[..., Any]) -> None:
    known = {name for function in functions for name in split_options(options, function)}
    if unknown := [name for name in options if name not in known]:
        raise InputTypeError(f"{caller} has no argument {unknown[0]!r}")


def bound(function: Callable[..., Any], *given: Any, **options: Any) -> Any:
    """All arguments of a call with `given`, and with those of `options` that it takes."""
    call = _signature(function).bind(*given, **split_options(options, function))
    call.apply_defaults()
    return call.arguments

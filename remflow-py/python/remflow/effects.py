"""One builder for each effect, such as `inertia(scaling="std")`, made from the core's registry."""

import inspect
import textwrap
from collections.abc import Callable
from functools import cache
from numbers import Real
from typing import Any

from remflow._formula import REGISTRY, Effect, as_text

__all__ = list(REGISTRY)


def _builder(entry: dict[str, Any]) -> Callable[..., Effect]:
    def build(*args: Any, **kwargs: Any) -> Effect:
        if entry["family"] == "Algebra":
            # A number in the place of the expression is one, as in tv(1).
            args = (*(str(it) if isinstance(it, Real) else it for it in args[:1]), *args[1:])
            args, kwargs = tuple(map(as_text, args)), {k: as_text(it) for k, it in kwargs.items()}
        effect = Effect(entry["name"], args, tuple(kwargs.items()))
        # Naming the column checks the arguments, so a mistake shows on the line that makes it.
        _ = effect.statistic_name
        return effect

    kinds = {True: inspect.Parameter.POSITIONAL_OR_KEYWORD, False: inspect.Parameter.KEYWORD_ONLY}
    parameters = [
        inspect.Parameter(name, kinds[is_positional], default=default)
        for name, _, default, is_positional in entry["parameters"]
    ]
    build.__signature__ = inspect.Signature(parameters, return_annotation=Effect)
    build.__name__ = build.__qualname__ = entry["name"]
    build.__doc__ = _help(entry)
    return build


def _help(entry: dict[str, Any]) -> str:
    row = "the set J of L members" if entry["is_of_sets"] else "the row of sender i and receiver j"
    lines = [entry["summary"], "", f"Its value on {row} is `{entry['value']}`."]
    lines += [f"Under `scaling='prop'` it is `{entry['proportion']}`."] * bool(entry["proportion"])
    lines += ["The manual's page on effects explains the notation."]
    lines += [f"The definition follows {entry['source']}."] * bool(entry["source"])
    lines += [f"It is deprecated; write `{entry['replacement']}`."] * bool(entry["replacement"])
    described = [
        _wrapped(f"{name}: {about}")
        for (name, *_), about in zip(entry["parameters"], entry["about"], strict=True)
    ]
    return "\n".join([*lines, "", "Args:", *described])


# This runs on import, and most effects share their parameters.
@cache
def _wrapped(text: str) -> str:
    return textwrap.fill(text, 88, initial_indent=" " * 4, subsequent_indent=" " * 8)


globals().update({name: _builder(entry) for name, entry in REGISTRY.items()})

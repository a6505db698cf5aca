"""Warnings that point at the user's own line."""

import inspect
import warnings

from remflow.errors import RemflowWarning


def warn(message: str, category: type[Warning] = RemflowWarning) -> None:
    """Issue a warning from the nearest calling frame outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "remflow":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def relay(found: list[tuple[str, str]]) -> None:
    """Issue the warnings that the core returned as data."""
    categories = {"deprecated": DeprecationWarning, "future": FutureWarning}
    for kind, message in found:
        warn(message, categories.get(kind, RemflowWarning))

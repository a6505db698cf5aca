"""The options `terms=` and `labels=` of plots and tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from remflow._util import arguments
from remflow.errors import InputError, InputTypeError

Terms = str | Iterable[str] | None
Names = Mapping[Any, str] | None


def chosen(terms: Terms, names: Sequence[str]) -> list[str]:
    """The `terms` in the user's order, or all `names`."""
    if terms is None:
        return list(names)
    if not (wanted := dict.fromkeys(arguments.names(terms, "terms"))):
        raise InputError("terms is empty")
    return [arguments.choice(it, "term", list(names) or [""]) for it in wanted]


def label_of(term: object, labels: Names) -> str:
    """The label of a statistic also serves in a product, and in either part of an actor model."""
    if not isinstance(labels, Mapping | None):
        raise InputTypeError(f"labels must be a dict, not {type(labels).__name__}")
    if not labels or term in labels:
        return str(labels[term] if labels else term)
    part, separator, name = str(term).rpartition("::")
    if name not in labels and all(it in labels for it in name.split(":")):
        name = " \N{MULTIPLICATION SIGN} ".join(str(labels[it]) for it in name.split(":"))
    return part + separator + str(labels.get(name, name))

"""What a table of several fits must say about comparing them."""

from collections.abc import Sequence
from itertools import combinations

from remflow import _native
from remflow.estimate._base import ModelFit


def likelihoods(fits: Sequence[ModelFit]) -> tuple[list[int], str]:
    """For each fit a number from 1, shared by those whose criteria compare; and what differs."""
    firsts: list[ModelFit] = []
    numbers, differences = [], []
    for fit in fits:
        found = [_native.likelihood_difference(it._fitted, fit._fitted) for it in firsts]
        if None not in found:
            firsts.append(fit)
            differences += found
        numbers.append(found.index(None) + 1 if None in found else len(firsts))
    return numbers, "; ".join(map(str, dict.fromkeys(differences)))


def unlike_terms(fits: Sequence[ModelFit]) -> list[str]:
    """The names that stand for different statistics in different fits."""
    columns: dict[str, list[tuple[_native.Statistics, int]]] = {}
    for fit in fits:
        for part in fit._components.values():
            for at, name in enumerate(part.names):
                columns.setdefault(fit._prefix(part) + name, []).append((part._part, at))
    return [
        name
        for name, own in columns.items()
        if any(
            one.is_defined_like(at, *other) is False for (one, at), other in combinations(own, 2)
        )
    ]

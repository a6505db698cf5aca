"""The dense array of a model: memory, transforms, scaling, types and products around the twins."""

import itertools
import math
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
from brute_force.past import Past
from brute_force.twins import TWINS

TRANSFORMS = {
    # Below 1e-20, log(1 + x) is x to the precision of a float, and 1 + x would lose it.
    "log1p": lambda x: x if x < 1e-20 else math.log1p(x),
    "sqrt": lambda x: Decimal(x).sqrt() if isinstance(x, Decimal) else math.sqrt(x),
    "binary": lambda x: int(x > 0),
}


@dataclass
class Term:
    effect: str
    options: dict = field(default_factory=dict)

    def __repr__(self):
        return f"{self.effect}({', '.join(f'{k}={v!r}' for k, v in self.options.items())})"

    @property
    def label(self):
        """The column's name before any suffix for types."""
        options = self.options
        if "name" in options:
            return options["name"]
        label = "sp.unique" if self.effect == "spUnique" else self.effect
        label += f"_{options['variable']}" if "variable" in options else ""
        label += ".unique" if options.get("unique") else ""
        label += f".{options['transform']}" if "transform" in options else ""
        if "memory" in options:
            lengths = np.atleast_1d(options.get("memory_value", []))
            label += "_".join([f".{options['memory']}", *(f"{length:g}" for length in lengths)])
        return label


def term(effect, **options):
    return Term(effect, options)


def standardised(values, number):
    values = [number(value) for value in values]
    # Sums that are equal on paper can differ in their last digit.
    if max(values) - min(values) <= max(map(abs, values)) / 10**13:
        return [0] * len(values)
    mean = sum(values) / len(values)
    variance = sum((value - mean) ** 2 for value in values) / (len(values) - 1)
    deviation = TRANSFORMS["sqrt"](variance)
    return [(value - mean) / deviation for value in values]


class TimePoint:
    def __init__(self, history, rows, m, memory, number):
        self.history, self.rows, self.m = history, rows, m
        self.memory, self.number, self.pasts = memory, number, {}

    def values(self, term, kind=None):
        """The finished value on each row, from past events of one type or of all."""
        options = term.options
        memory = self.memory
        if "memory" in options:
            memory = (options["memory"], options.get("memory_value"))
        twin = TWINS[term.effect]
        key = (memory, kind, twin.family == "active")
        if key not in self.pasts:
            self.pasts[key] = Past(self.history, self.m, *memory, kind, self.number, active=key[2])
        past = self.pasts[key]
        values = [twin.value(past, row.sender, row.receiver, options) for row in self.rows]
        if "transform" in options:
            values = list(map(TRANSFORMS[options["transform"]], values))
        if options.get("scaling") == "std":
            values = standardised(values, self.number)
        return np.array(values, dtype=float)

    def has_type(self, kind):
        return np.array([row.type == kind for row in self.rows])

    def columns(self, term):
        twin, split = TWINS[term.effect], term.options.get("consider_type", "ignore")
        if twin.family == "columns":
            columns = twin.value(self.history, self.m, self.rows)
            return [(term.label + suffix, np.array(x)) for suffix, x in columns.items()]
        if split == "ignore":
            return [(term.label, self.values(term))]
        by_type = [(f"{term.label}.{c}", self.values(term, c)) for c in self.history.types]
        if split == "separate":
            return by_type
        return [
            (f"{name}.{d}", x * self.has_type(d)) for name, x in by_type for d in self.history.types
        ]

    def as_factor(self, term):
        if TWINS[term.effect].family == "columns":
            return self.columns(term)
        if term.options.get("consider_type") == "interact":
            own = sum(self.values(term, c) * self.has_type(c) for c in self.history.types)
            return [(term.label, own)]
        return [(term.label, self.values(term))]

    def products(self, factors):
        return [
            (":".join(name for name, _ in chosen), math.prod(x for _, x in chosen))
            for chosen in itertools.product(*map(self.as_factor, factors))
        ]

    def matrix(self, terms, products, *, baseline):
        """The names, and the rows by columns."""
        columns = [("baseline", np.ones(len(self.rows)))] if baseline else []
        for each in terms:
            columns += self.columns(each)
        for positions in products:
            columns += self.products([terms[position] for position in positions])
        names = [name for name, _ in columns]
        counts = [names[: at + 1].count(name) for at, name in enumerate(names)]
        names = [name if n == 1 else f"{name}#{n}" for name, n in zip(names, counts, strict=True)]
        return names, np.column_stack([values for _, values in columns])


def dense_design(history, terms, products=(), *, memory="full", memory_value=None, number=float):
    """The names, and the array of all time points by rows by columns.

    Each of `products` lists positions in `terms`, in rising order.
    """
    matrices = []
    for m in range(len(history.times)):
        point = TimePoint(history, history.rows, m, (memory, memory_value), number)
        names, matrix = point.matrix(terms, products, baseline=not history.ordinal)
        matrices.append(matrix)
    return names, np.array(matrices, dtype=float)

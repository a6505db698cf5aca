"""Effects and formulas as Python objects."""

import datetime
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from remflow import _native
from remflow._util import arguments
from remflow.errors import InputError, InputTypeError

REGISTRY = {entry["name"]: entry for entry in _native.effects()}

_MOST_TERMS = 10_000

Call = tuple[str, list[Any], list[tuple[str, Any]]]


@dataclass(frozen=True)
class Effect:
    """One term of a model: an effect with its arguments, or the product of `components`.

    The builders, such as `inertia()`, make effects. `+` and `*` combine them into a `Formula`.
    Any name serves as the label of a column that you computed yourself.
    """

    name: str
    args: tuple[Any, ...] = ()
    kwargs: tuple[tuple[str, Any], ...] = ()
    components: tuple["Effect", ...] = ()

    def __add__(self, other: "Effect | Formula | str") -> "Formula":
        return Formula((self,)) + other

    def __radd__(self, other: str) -> "Formula":
        return formula(other) + self

    def __mul__(self, other: "Effect | Formula | str") -> "Formula":
        return Formula((self,)) * other

    @property
    def statistic_name(self) -> str:
        """The name of its column, before any suffix for types."""
        if self.components:
            return ":".join(factor.statistic_name for factor in self.components)
        if self.name not in REGISTRY:
            return self.name
        return _native.column_name(native_call(self, lambda *_: []))

    @property
    def canonical_call(self) -> str:
        """The effect as a formula spells it, without its tables."""
        return str(self)

    def __str__(self) -> str:
        if self.components:
            return ":".join(map(str, self.components))
        shown = [("", value) for value in self.args]
        shown += [(f"{key}=", value) for key, value in self.kwargs]
        data = _data_parameters(self)
        parts = [
            f"{key}{value!r}"
            for (key, value), is_data in zip(shown, data, strict=True)
            if not is_data
        ]
        return f"{self.name}({', '.join(parts)})" if parts else self.name


@dataclass(frozen=True)
class Formula:
    """The terms of a model. `intercept` is False if the baseline is dropped."""

    terms: tuple[Effect, ...]
    intercept: bool | None = None

    def __add__(self, other: "Effect | Formula | str") -> "Formula":
        other = formula(other)
        intercepts = {self.intercept, other.intercept} - {None}
        return Formula((*self.terms, *other.terms), all(intercepts) if intercepts else None)

    def __radd__(self, other: str) -> "Formula":
        return formula(other) + self

    def __mul__(self, other: "Effect | Formula | str") -> "Formula":
        other = formula(other)
        if (count := len(self.terms) * len(other.terms)) > _MOST_TERMS:
            raise InputError(f"the product has {count} terms, above the limit of {_MOST_TERMS}")
        products = (_product(a, b) for a in self.terms for b in other.terms)
        return self + other + Formula(tuple(products))

    def canonical(self) -> dict[str, Any]:
        """Return the intercept, and each term as text."""
        return {"intercept": self.intercept, "terms": [str(term) for term in self.terms]}

    def __str__(self) -> str:
        terms = ["-1"] * (self.intercept is False) + [str(term) for term in self.terms]
        return "~ " + " + ".join(terms or ["1"])


def formula(x: str | Effect | Formula) -> Formula:
    """Turn text such as "~ inertia() * send('age')", or an effect, into a `Formula`."""
    if isinstance(x, Formula):
        return x
    if isinstance(x, Effect):
        return Formula((x,))
    if not isinstance(x, str):
        raise InputTypeError(
            f"effects must be text, an Effect or a Formula, not {type(x).__name__}"
        )
    calls, interactions, intercept = _native.parse_formula(arguments.unicode(x))
    effects = [Effect(name, args, tuple(kwargs)) for name, args, kwargs in calls]
    products = [_product(*(effects[at] for at in factors)) for factors in interactions]
    return Formula((*effects, *products), intercept)


def formula_of_canonical(canonical: Mapping[str, Any]) -> Formula:
    """The inverse of `Formula.canonical`, but for tables. What does not parse stays a label."""

    def term(text: str) -> Effect:
        try:
            return formula(text).terms[-1]
        except (InputError, IndexError):
            return Effect(text)

    return Formula(tuple(map(term, canonical["terms"])), canonical["intercept"])


def without_data(model: Formula) -> Formula:
    """The same with None for each table and matrix."""

    def bare(effect: Effect) -> Effect:
        values = [*effect.args, *(value for _, value in effect.kwargs)]
        pairs = zip(values, _data_parameters(effect), strict=True)
        values, count = [None if is_data else value for value, is_data in pairs], len(effect.args)
        named = tuple(zip((key for key, _ in effect.kwargs), values[count:], strict=True))
        return Effect(
            effect.name, tuple(values[:count]), named, tuple(map(bare, effect.components))
        )

    return Formula(tuple(map(bare, model.terms)), model.intercept)


def factors_of(effect: Effect) -> tuple[Effect, ...]:
    return effect.components or (effect,)


def _product(*effects: Effect) -> Effect:
    factors = tuple(factor for effect in effects for factor in factors_of(effect))
    return Effect(":".join(factor.name for factor in factors), components=factors)


def _parameter_names(effect: Effect) -> list[str]:
    """For each argument, positional ones first, the parameter that it is for."""
    parameters = REGISTRY.get(effect.name, {}).get("parameters", [])
    positional = [name for name, _, _, is_positional in parameters if is_positional]
    positional += ["an argument"] * len(effect.args)
    return positional[: len(effect.args)] + [key for key, _ in effect.kwargs]


def _data_parameters(effect: Effect) -> list[bool]:
    """For each argument, whether it is a table or matrix."""
    parameters = REGISTRY.get(effect.name, {}).get("parameters", [])
    data = {name for name, kind, _, _ in parameters if kind == "data"}
    return [name in data for name in _parameter_names(effect)]


def as_text(value: object) -> object:
    """An effect that stands for an expression, as the text of one."""
    if not isinstance(value, Effect):
        return value
    if value.components or any(_data_parameters(value)):
        raise InputError(
            "an expression takes text, or one effect without a table of its own; pass the table "
            "to remstats"
        )
    return str(value)


def native_call(effect: Effect, convert_data: Callable[[str, Any, Any], Any]) -> Call:
    """The effect for the core. `convert_data` gets a parameter, its value and the variable."""
    names = _parameter_names(effect)
    given = [*effect.args, *(value for _, value in effect.kwargs)]
    variable = dict(zip(names, given, strict=True)).get("variable")
    values = [
        convert_data(name, value, variable)
        if is_data and value is not None
        else literal(value, name)
        for name, value, is_data in zip(names, given, _data_parameters(effect), strict=True)
    ]
    count = len(effect.args)
    return effect.name, values[:count], list(zip(names[count:], values[count:], strict=True))


def literal(value: object, name: str, *, nested: bool = False) -> Any:
    """A plain argument, in the types that the core takes."""
    if isinstance(value, np.timedelta64):
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, datetime.timedelta) and value < datetime.timedelta(0):
        raise InputError(f"{name} is negative")
    if value is None or isinstance(value, bool | str | datetime.timedelta):
        return arguments.unicode(value) if isinstance(value, str) else value
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, list | tuple) and not nested:
        return [literal(item, name, nested=True) for item in value]
    raise InputTypeError(f"{name} cannot be of type {type(value).__name__}")

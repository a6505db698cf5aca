"""The formulas and the options of `remstats`, for the core."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypedDict

from remflow._formula import Formula, factors_of, formula, literal, native_call
from remflow._util import arguments
from remflow.errors import InputError
from remflow.stats._covariates import Converter
from remflow.stats._networks import native_networks

SAMPLE_SIZES = {"guided": 100, "uniform": 10}
FORMULAS = {
    "tie": ["tie"],
    "actor": ["sender", "receiver"],
    "duration": ["start", "end"],
    "coordination": ["tie"],
    "hyper": ["sender", "tie"],
}
_TABLES = ("attr_actors", "attr_dyads", "attr_clock")


class StatisticsOptions(TypedDict, total=False):
    """The options of `remstats` that apply to all effects."""

    memory: Annotated[str, "full"]
    memory_value: Any
    psi_start: Annotated[float, 1]
    psi_end: Annotated[float, 1]
    first: Annotated[int, 2]
    last: Annotated[float | None, math.inf]
    display_progress: Annotated[bool, False]
    sampling: Annotated[bool | Literal["guided", "uniform"], False]
    samp_num: int | None
    seed: int | None
    attr_actors: Any
    attr_dyads: Any
    attr_clock: Any
    networks: Mapping[str, Any] | None
    missing: Annotated[Literal["error", "mean", "absent"], "error"]


def formulas_of(model: str, call: Mapping[str, Any]) -> dict[str, Formula]:
    """From the arguments `*_effects` of `remstats`, for a history of `model`."""
    given = {name: call[f"{name}_effects"] for names in FORMULAS.values() for name in names}
    if model == "hyper" and given["tie"] is None:
        given["tie"] = given.pop("receiver")
    wanted = " or ".join(f"{name}_effects" for name in FORMULAS[model])
    formulas = {name: formula(value) for name, value in given.items() if value is not None}
    if others := [name for name in formulas if name not in FORMULAS[model]]:
        raise InputError(
            f"{others[0]}_effects does not apply to a history of the {model} model; use {wanted}"
        )
    if not formulas:
        raise InputError(f"{wanted} is missing; give a formula such as '~ inertia()'")
    return formulas


def _set_sampling(call: StatisticsOptions) -> tuple[int, int]:
    """The draws and the seed for sets. A fit that asks for no sample repeats exactly."""
    size, seed = call["samp_num"], call["seed"]
    return SAMPLE_SIZES["guided"] if size is None else arguments.whole(
        size, "samp_num"
    ), 0 if seed is None else arguments.seed_or_random(seed)


def _sampling(
    call: StatisticsOptions, convention: str, has_sets: bool
) -> tuple[bool, int, int] | None:
    """Whether the sample is guided, its size and its seed."""
    kind, size = call["sampling"], call["samp_num"]
    size = None if size is None else arguments.whole(size, "samp_num")
    if not isinstance(kind, str):
        if not arguments.flag(kind, "sampling"):
            # REMFlow's calls pass its default even where they do not sample.
            if size not in (None, SAMPLE_SIZES["uniform"]) and not has_sets:
                raise InputError("samp_num applies only with sampling=True")
            return None
        kind = "uniform" if convention == "remstats" else "guided"
    if kind not in SAMPLE_SIZES:
        raise InputError(f"sampling is {kind!r}; it must be True, False, 'guided' or 'uniform'")
    if has_sets:
        return kind == "guided", *_set_sampling(call)
    return kind == "guided", size or SAMPLE_SIZES[kind], arguments.seed_or_random(call["seed"])


def statistics_options(
    call: StatisticsOptions, convert: Converter, convention: str
) -> dict[str, Any]:
    has_sets = convert.history is not None and convert.history.model == "hyper"
    return {
        **{name: arguments.number(call.get(name), name) for name in ("psi_start", "psi_end")},
        "memory": arguments.choice(call["memory"], "memory"),
        "memory_value": literal(call["memory_value"], "memory_value"),
        "first": arguments.whole(call["first"], "first"),
        "last": arguments.whole_or_all(call["last"], "last"),
        "sampling": _sampling(call, convention, has_sets),
        "set_sampling": _set_sampling(call) if has_sets else None,
        **{it: None if call.get(it) is None else convert(it, call.get(it)) for it in _TABLES},
        "networks": native_networks(call["networks"], convert.history),
        "missing": arguments.choice(call["missing"], "missing"),
        "attr_events": convert.carried_attributes(),
        "display_progress": arguments.flag(call["display_progress"], "display_progress"),
    }


def native_terms(model: Formula, convert: Converter) -> tuple[list[list[Any]], bool]:
    calls = [[native_call(factor, convert) for factor in factors_of(term)] for term in model.terms]
    return calls, model.intercept is not False

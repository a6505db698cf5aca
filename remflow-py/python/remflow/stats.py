"""Statistics: formulas, the builders of effects, and `remstats`."""

import math
import sys
from collections.abc import Sequence
from typing import Any

from remflow import _arguments as arguments
from remflow import _native, effects
from remflow._covariates import Converter
from remflow._event_history import EventHistory
from remflow._formula import Effect, Formula, factors_of, formula, literal, native_call
from remflow._remstats import RemStats, TomStats, check_history
from remflow._warn import relay
from remflow.effects import *  # noqa: F403
from remflow.errors import InputError, InputTypeError

__all__ = [
    "Effect",
    "Formula",
    "RemStats",
    "TomStats",
    "actor_effects",
    "formula",
    "observed_risk_index",
    "remstats",
    "tie_effects",
    "tomstats",
]
__all__ += effects.__all__

tie_effects = actor_effects = formula

Effects = str | Effect | Formula

_DEFAULT_SAMPLE = 10


def remstats(
    history: EventHistory,
    tie_effects: Effects | None = None,
    *,
    sender_effects: Effects | None = None,
    receiver_effects: Effects | None = None,
    start_effects: Effects | None = None,
    end_effects: Effects | None = None,
    memory: str | Sequence[str] = "full",
    memory_value: Any = None,
    psi_start: float = 1,
    psi_end: float = 1,
    first: int = 2,
    last: float | None = math.inf,
    display_progress: bool = False,
    sampling: bool = False,
    samp_num: int = _DEFAULT_SAMPLE,
    seed: int | None = None,
    attr_actors: Any = None,
    attr_dyads: Any = None,
) -> TomStats:
    """Follow the effects of a model through a history.

    Only what changes from one time point to the next is stored, so this is cheap even where the
    array of all statistics would take terabytes.

    Args:
        history: From `remify`.
        tie_effects: A formula such as "~ inertia() + otp(scaling='std')", or effects joined by `+`.
        memory: "full", "window", "decay" or "interval", for the effects without their own.
        memory_value: The window's length, the half-life or the interval's two ages, in units of
            the history's clock. With date-times it may also be "36h" or a `timedelta`.
        first, last: The time points to score, from 1 and inclusive. Earlier ones are only past.
        display_progress: Show progress at once, not after a second, and report the end.
        sampling, samp_num, seed: Keep `samp_num` rows per time point: the observed ones and a
            random draw of the others, fixed by `seed`.
        attr_actors, attr_dyads: Attributes, for the effects without a table of their own.
    """
    check_history(history)
    other_models = {
        "sender_effects": sender_effects is not None,
        "receiver_effects": receiver_effects is not None,
        "start_effects": start_effects is not None,
        "end_effects": end_effects is not None,
        "psi_start": psi_start != 1,
        "psi_end": psi_end != 1,
    }
    for name, is_given in other_models.items():
        if is_given:
            raise InputError(f"{name} does not apply to a tie-oriented history; use tie_effects")
    if tie_effects is None:
        raise InputError("tie_effects is missing; give a formula such as '~ inertia()'")
    sample = (
        arguments.whole(samp_num, "samp_num"),
        arguments.seed_or_random(seed) if sampling else 0,
    )
    if not arguments.flag(sampling, "sampling") and samp_num != _DEFAULT_SAMPLE:
        raise InputError("samp_num applies only with sampling=True")

    model, convert = formula(tie_effects), Converter(history)
    options = {
        "intercept": model.intercept,
        "memory": arguments.choice(memory, "memory"),
        "memory_value": literal(memory_value, "memory_value"),
        "first": arguments.whole(first, "first"),
        "last": arguments.whole_or_all(last, "last"),
        "sampling": sample if sampling else None,
        "attr_actors": None if attr_actors is None else convert("attr_actors", attr_actors),
        "attr_dyads": None if attr_dyads is None else convert("attr_dyads", attr_dyads),
        "attr_events": convert.carried_attributes(),
        "display_progress": arguments.flag(display_progress, "display_progress"),
    }
    products = [
        [native_call(factor, convert) for factor in factors_of(term)] for term in model.terms
    ]
    native = _native.Statistics(history._native, products, options, history._preparation.threads)
    relay(native.warnings())
    if display_progress:
        print(f"remflow: statistics done for {len(native):,} time points", file=sys.stderr)
    return TomStats(history, native, model, sampled=bool(sampling))


def tomstats(
    effects: Any = None, *more: Any, reh: EventHistory | None = None, **options: Any
) -> TomStats:
    """`remstats` with R's arguments: `tomstats(effects, reh=history)`, or the history first."""
    given = [
        value
        for value in (effects, *more, reh, options.pop("tie_effects", None))
        if value is not None
    ]
    histories = [value for value in given if isinstance(value, EventHistory)]
    models = [value for value in given if not isinstance(value, EventHistory)]
    if len(histories) != 1 or len(models) != 1:
        raise InputTypeError("tomstats takes one formula and one history from remify()")
    return remstats(histories[0], models[0], **options)


def observed_risk_index(history: EventHistory, event_index: int) -> int:
    """Return the row, from 0, of an event in `history.risksets[event_index]`."""
    index = arguments.whole(event_index, "event_index", least=0)
    position = check_history(history)._native.position(index)
    if position is None:
        raise InputError(f"event_index is {index}, but the history has {history.E} events")
    return position

"""Statistics: formulas, the builders of effects, and `remstats`."""

import sys
from typing import Any, Unpack, overload

from remflow import _native, effects
from remflow._formula import Effect, Formula, formula
from remflow._util import arguments
from remflow._util.calls import with_defaults
from remflow._util.warnings import relay
from remflow.effects import *  # noqa: F403
from remflow.errors import InputError, InputTypeError
from remflow.history._event_history import EventHistory, HyperHistory, check_history, history_of
from remflow.stats._actor import AomStats
from remflow.stats._base import ModelStats
from remflow.stats._classes import stack_stats, stats_of
from remflow.stats._covariates import Converter
from remflow.stats._duration import RemStatsDuration
from remflow.stats._hyper import HyperStats
from remflow.stats._networks import Network, network
from remflow.stats._options import (
    FORMULAS,
    StatisticsOptions,
    formulas_of,
    native_terms,
    statistics_options,
)
from remflow.stats._picking import bind_remstats, select_stats
from remflow.stats._stacks import AomStatsStacked, RemStatsStacked, RemStatsStackedDuration
from remflow.stats._tie import RemStats, TomStats, TomStatsSampled

__all__ = [
    "AomStats",
    "AomStatsStacked",
    "Effect",
    "Formula",
    "HyperStats",
    "Network",
    "RemStats",
    "RemStatsDuration",
    "RemStatsStacked",
    "RemStatsStackedDuration",
    "TomStats",
    "TomStatsSampled",
    "actor_effects",
    "aomstats",
    "bind_remstats",
    "formula",
    "is_remstats_durem",
    "network",
    "observed_risk_index",
    "remstats",
    "select_stats",
    "stack_stats",
    "tie_effects",
    "tomstats",
]
__all__ += effects.__all__

tie_effects = actor_effects = formula

Effects = str | Effect | Formula


@overload
def remstats(  # type: ignore[overload-overlap]
    history: HyperHistory,
    tie_effects: Effects | None = ...,
    *,
    sender_effects: Effects | None = ...,
    **options: Unpack[StatisticsOptions],
) -> HyperStats: ...
@overload
def remstats(
    history: EventHistory, tie_effects: Effects, **options: Unpack[StatisticsOptions]
) -> TomStats: ...
@overload
def remstats(
    history: EventHistory,
    *,
    sender_effects: Effects | None = ...,
    receiver_effects: Effects | None = ...,
    **options: Unpack[StatisticsOptions],
) -> AomStats: ...
@overload
def remstats(
    history: EventHistory,
    *,
    start_effects: Effects | None = ...,
    end_effects: Effects | None = ...,
    **options: Unpack[StatisticsOptions],
) -> RemStatsDuration: ...
@with_defaults(StatisticsOptions)
def remstats(
    history: EventHistory,
    tie_effects: Effects | None = None,
    *,
    sender_effects: Effects | None = None,
    receiver_effects: Effects | None = None,
    start_effects: Effects | None = None,
    end_effects: Effects | None = None,
    **options: Unpack[StatisticsOptions],
) -> ModelStats:
    """Follow the effects of a model through a history.

    Only what changes from one time point to the next is stored, so this is cheap even where the
    array of all statistics would take terabytes. The result is a `TomStats`, an `AomStats`, a
    `RemStatsDuration` or a `HyperStats`, as the history's model is.

    Args:
        history: From `remify`.
        tie_effects: A formula such as "~ inertia() + otp(scaling='std')", or effects joined by `+`.
            In a history of hyperevents, these are the effects on the sets.
        sender_effects, receiver_effects: In an actor model, the effects on who sends next and on
            whom that sender chooses. Either may be left out. Directed hyperevents take the first.
        start_effects, end_effects: The same for the starts and the ends of a duration model.
        psi_start, psi_end: There, an ended event weighs (its length + 1) to this power.
        memory: "full", "window", "decay" or "interval", for the effects without their own.
        memory_value: The window's length, the half-life or the interval's two ages, in units of
            the history's clock. With date-times it may also be "36h" or a `timedelta`. A half-life
            may be "estimate". More than two ages give a column for each interval.
        first, last: The time points to score, from 1 and inclusive. Earlier ones are only past.
        display_progress: Show progress at once, not after a second, and report the end.
        sampling, samp_num, seed: Keep the observed rows and a random draw of the others, fixed by
            `seed`. True means "guided": `samp_num` draws per time point, 100 by default, whose fit
            estimates that of the full risk set. "uniform" keeps `samp_num` rows, 10 by default, and
            is what True means under convention="remstats". Sets that can be neither summed nor
            listed are drawn even without `sampling`, by default with the seed 0.
        attr_actors, attr_dyads, attr_clock: Covariates, for effects without their own table.
        networks: Further pasts by name, each a `network` or its table, for `network=` in effects.
        missing: A missing attribute of an actor is an "error"; or it is the "mean" of the others,
            and a level of its own among categories; or the actor is "absent", and so not at risk.
    """
    given = {
        "tie_effects": tie_effects,
        "sender_effects": sender_effects,
        "receiver_effects": receiver_effects,
    }
    given |= {"start_effects": start_effects, "end_effects": end_effects}
    formulas = formulas_of(check_history(history)._settings["model"], given)
    convert = Converter(history)
    settings = statistics_options(options, convert, history.convention)
    terms = {name: native_terms(model, convert) for name, model in formulas.items()}
    if settings["missing"] == "absent":
        both = [terms.get(name) for name in FORMULAS[history._settings["model"]]]
        modelled = history._native.modelled([*both, None][:2], settings)
        history = history_of(modelled, history._preparation)
    if history.model == "hyper":
        terms = {
            name: terms[own] for name, own in (("sender", "sender"), ("set", "tie")) if own in terms
        }
    pairs = {name: [own, None] for name, own in terms.items()}
    notes = {}
    if history.duration:
        pairs = {"duration": [terms.get("start"), terms.get("end")]}
        notes = {name: settings[name] for name in ("psi_start", "psi_end")}
    parts = [
        _native.Statistics(history._native, part, pair, settings, history._preparation.threads)
        for part, pair in pairs.items()
    ]
    relay(list(dict.fromkeys(warning for part in parts for warning in part.warnings())))
    if options["display_progress"]:
        print(f"remflow: statistics done for {len(parts[0]):,} time points", file=sys.stderr)
    return stats_of(history, parts, formulas, notes)


def _history_and_formulas(given: list[Any], function: str) -> tuple[EventHistory, list[Any]]:
    histories = [value for value in given if isinstance(value, EventHistory)]
    models = [value for value in given if value is not None and not isinstance(value, EventHistory)]
    if len(histories) != 1 or len(models) > 1:
        raise InputTypeError(f"{function} takes one formula and one history from remify()")
    return histories[0], models


def tomstats(
    effects: Any = None, *more: Any, reh: EventHistory | None = None, **options: Any
) -> TomStats:
    """`remstats` with R's arguments: `tomstats(effects, reh=history)`, or the history first."""
    given = [effects, *more, reh, options.pop("tie_effects", None)]
    history, models = _history_and_formulas(given, "tomstats")
    if not models:
        raise InputTypeError("tomstats takes one formula and one history from remify()")
    return remstats(history, models[0], **options)


def aomstats(
    effects: Any = None,
    *more: Any,
    reh: EventHistory | None = None,
    sender_effects: Effects | None = None,
    receiver_effects: Effects | None = None,
    **options: Any,
) -> AomStats:
    """The same for an actor model. `effects` means `receiver_effects`."""
    history, models = _history_and_formulas([effects, *more, reh, receiver_effects], "aomstats")
    if history.model != "actor":
        raise InputError("aomstats needs a history from remify(..., model='actor')")
    of_receivers = models[0] if models else None
    return remstats(
        history, sender_effects=sender_effects, receiver_effects=of_receivers, **options
    )


def is_remstats_durem(x: object) -> bool:
    """Tell whether `x` holds the statistics of a duration model."""
    return isinstance(x, RemStatsDuration)


def observed_risk_index(history: EventHistory, event_index: int) -> int:
    """Return the row, from 0, of an event in `history.risksets[event_index]`."""
    index = arguments.whole(event_index, "event_index", least=0)
    check_history(history)._refuse_sequences("observed_risk_index")
    if history.model == "hyper":
        raise InputError("observed_risk_index does not apply to sets, which have no numbers")
    position = history._native.position(index)
    if position is None:
        raise InputError(f"event_index is {index}, but the history has {history.E} events")
    return position

"""Simulation from coefficients, held-out evaluation and goodness of fit."""

import numbers
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from remflow import _native
from remflow._io import labels_of
from remflow._util import arguments
from remflow._util.calls import bound, refuse_unknown, split_options
from remflow._util.warnings import relay
from remflow.errors import InputError, InputTypeError
from remflow.estimate._base import ModelFit, check_fit
from remflow.estimate._calls import prepared, remstimate
from remflow.estimate._forecasts import SequenceForecast, is_given_sender, simulated
from remflow.forecasting._goodness import GoodnessOfFit
from remflow.history import remify
from remflow.history._event_history import EventHistory, Preparation, check_history, history_of
from remflow.history._options import history_options
from remflow.stats import Effects, remstats
from remflow.stats._base import ModelStats
from remflow.stats._covariates import Converter, float_array
from remflow.stats._options import FORMULAS, formulas_of, native_terms, statistics_options

__all__ = ["GoodnessOfFit", "SequenceForecast", "evaluate", "gof", "simulate"]

_OF_HISTORIES = (
    *("directed", "ordinal", "model", "riskset", "manual_riskset", "extend_riskset_by_type"),
    *("duration", "dur_directed_end", "dur_type_exclusive", "two_mode", "presence"),
    *("actors", "senders", "receivers", "pauses", "resolution", "overlap", "convention"),
    "repeats",
)
_OF_STATISTICS = (
    *("sender_effects", "receiver_effects", "start_effects", "end_effects", "memory"),
    *("memory_value", "psi_start", "psi_end", "attr_actors", "attr_dyads", "attr_clock"),
    *("networks", "missing"),
)
_BASELINES = ["uniform", "frequency", "recency"]


def _by_argument(effects: Any) -> dict[str, Any]:
    """A formula, or a dict of them for the parts of a model, as arguments of `remstats`."""
    if not isinstance(effects, Mapping):
        return {} if effects is None else {"tie_effects": effects}
    if not _is_of_parts(effects):
        raise InputError(
            "a dict of one model's formulas has 'sender' and 'receiver', or 'start' and 'end'"
        )
    return {f"{name}_effects": value for name, value in effects.items()}


def _is_of_parts(effects: Mapping[Any, Any]) -> bool:
    return any(set(effects) <= set(FORMULAS[model]) for model in ("actor", "duration"))


def simulate(
    effects: Effects | Mapping[str, Effects] | None,
    coef: Mapping[str, float] | Sequence[float],
    *,
    actors: Any = None,
    n_events: int | None = None,
    until: float | None = None,
    seed: int | None = None,
    event_types: Sequence[Any] | None = None,
    sizes: int | Sequence[int] | None = None,
    blocked_actors: Any = None,
    client: Any = None,
    **options: Any,
) -> pd.DataFrame:
    """Draw a history from given coefficients, as a table of `time`, `sender` and `receiver`.

    Args:
        effects: A formula; or a dict with "sender" and "receiver" for an actor model, or with
            "start" and "end" for a duration model.
        coef: A dict by the names of the statistics, or a sequence in their order. Without a
            baseline, time is ordinal: 1, 2, 3 and so on.
        actors: Their labels, or a count N for the labels 1 to N. A two-mode history has `senders`
            and `receivers` instead.
        n_events, until: It ends with the first of these, and needs one.
        event_types: The types of a risk set that is extended by type.
        sizes: Makes the events hyperevents, each with a size that is drawn from these. Directed
            ones have uniform senders, unless `effects` is a dict with "sender" and "receiver".
        blocked_actors: Actors who take no part.
        client: A `dask.distributed.Client`. The one run then takes place on a worker.
        options: Those of `remify` on who is at risk, and those of `remstats` on the effects.
    """
    if unknown := [name for name in options if name not in (*_OF_HISTORIES, *_OF_STATISTICS)]:
        raise InputTypeError(f"simulate has no argument {unknown[0]!r}")
    options |= _by_argument(effects) | {"actors": actors}
    for name in ("actors", "senders", "receivers"):
        if isinstance(options.get(name), numbers.Real):
            _native.check_size(0, count := arguments.whole(options[name], name))
            options[name] = range(1, count + 1)
    implied = {
        "model": "hyper"
        if sizes is not None
        else "actor"
        if "sender_effects" in options
        else "tie",
        "duration": "start_effects" in options,
        "two_mode": "senders" in options,
        "extend_riskset_by_type": event_types is not None,
    }
    options, is_named = implied | options, isinstance(coef, Mapping | pd.Series)
    types = None if event_types is None else labels_of(event_types, argument="event_types")
    model, labels = _blank_model(options, types.texts if types else [])
    of_rates = "sender::baseline" if "sender_effects" in options else "baseline"
    baselines = {"baseline.start", "baseline.end"} if options["duration"] else {of_rates}
    baselines &= set(model.names())
    given: Any = dict(coef) if is_named else float_array(coef, "coef").ravel().tolist()  # type: ignore[arg-type]
    has_baseline = (
        baselines & set(given) if is_named else baselines and len(given) >= len(model.names())
    )
    if not has_baseline and "ordinal" not in options:
        options["ordinal"] = True
        model, labels = _blank_model(options, types.texts if types else [])
    if is_named:
        if set(given) != set(model.names()):
            raise InputError(
                f"coef has {list(given)[:20]}, but the statistics are {model.names()[:20]}"
            )
        given = [arguments.number(given[name], f"coef[{name!r}]") for name in model.names()]
    relay(model.warnings())
    history = history_of(model.history(), Preparation(labels, types.values if types else ()))
    of_sets = None if sizes is None else [arguments.whole(it, "sizes") for it in np.ravel(sizes)]
    build = partial(_finished, model, given, of_sets)
    if client is not None:
        build = partial(_rebuilt, options, types.texts if types else [], given, of_sets)
    events = simulated(build, history, n_events, until, seed, blocked_actors, client)
    return events.drop(columns="sim")


def _finished(
    model: _native.Forecast, coef: list[float], sizes: list[int] | None
) -> _native.Forecast:
    return (model if sizes is None else model.with_sizes(sizes)).with_coefficients(coef)


def _rebuilt(options: Mapping[str, Any], types: list[str], *rest: Any) -> _native.Forecast:
    return _finished(_blank_model(options, types)[0], *rest)


def _blank_model(
    options: Mapping[str, Any], types: list[str]
) -> tuple[_native.Forecast, list[Any]]:
    of_history = history_options(**split_options(bound(remify, None, **options), history_options))
    call, convert = bound(remstats, None, **options), Converter(None)
    formulas = formulas_of(of_history.model, call)
    terms = [
        native_terms(formulas[it], convert) for it in FORMULAS[of_history.model] if it in formulas
    ]
    types, of_statistics = (
        _native.canonical_labels(types),
        statistics_options(call, convert, "continuous"),
    )
    model = _native.Forecast.of_formulas(terms, of_history, types, of_statistics)
    return model, of_history.labels()


def evaluate(
    history: EventHistory,
    effects: Any = None,
    *,
    holdout: float = 0.2,
    folds: int = 1,
    k: int | Sequence[int] = (1, 10, 100),
    given: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Fit on the earlier time points, and score the later events beside three baselines.

    The result has a row for each `model`, with its scored `events`, its `log_score` (the mean
    log-probability), `mrr` (the mean of 1 / rank) and `recall_at_<k>`. The baselines give all rows
    equal chances, or rank them by the number or by the time of their past events.

    Args:
        effects: A formula as `simulate` takes it, or a dict of such by the models' labels.
        holdout: The share of the time points that is held out, from the last back.
        folds: They are cut into this many blocks, with a new fit before each.
        given: With "sender", each event is ranked only among the rows of its own sender.
        options: Those of `remstats` and of `remstimate`.
    """
    check_history(history)
    refuse_unknown("evaluate", options, remstats, remstimate)
    if taken := options.keys() & {"stats", "last", "tie_effects"}:
        raise InputError(
            f"{min(taken)} does not apply to evaluate, which takes effects and holdout"
        )
    is_tie = FORMULAS[history._settings["model"]] == ["tie"]
    is_several = isinstance(effects, Mapping) and (is_tie or not _is_of_parts(effects))
    formulas = dict(effects) if is_several else {"fit": effects}
    if not formulas or any(label in _BASELINES for label in formulas):
        raise InputError(f"effects must have at least one model, and none labelled as {_BASELINES}")
    models = {
        label: remstats(**bound(remstats, history, **options | _by_argument(model)))
        for label, model in formulas.items()
    }
    return held_out_scores(models, options, holdout, folds, k, given)


def held_out_scores(
    statistics: Mapping[Any, ModelStats],
    options: Mapping[str, Any],
    holdout: float,
    folds: int = 1,
    k: int | Sequence[int] = (1, 10, 100),
    given: str | None = None,
) -> pd.DataFrame:
    """The table of `evaluate`, from each model's statistics and the options of `remstimate`."""
    models = []
    for stats in statistics.values():
        where, settings, _ = prepared(**bound(remstimate, stats.history, stats, **options))
        models.append(list(zip(stats._parts.values(), settings, strict=True)))
    ranks = list(
        dict.fromkeys(arguments.whole(it, "k") for it in (k if isinstance(k, Sequence) else [k]))
    )
    share, blocks = arguments.number(holdout, "holdout"), arguments.whole(folds, "folds")
    held_out = (share, blocks, ranks, is_given_sender(given))
    with where:
        rows, warnings = _native.evaluate(models, held_out, where)
    relay(warnings)
    columns = ["events", "log_score", "mrr", *(f"recall_at_{rank}" for rank in ranks)]
    table = pd.DataFrame([(*row[:3], *row[3]) for row in rows], columns=columns)
    table.insert(0, "model", [*statistics, *_BASELINES])
    return table


def gof(
    fit: ModelFit | SequenceForecast,
    *,
    nsim: int = 100,
    seed: int | None = None,
    ncores: int | None = None,
) -> GoodnessOfFit:
    """Simulate the fitted events `nsim` times, and compare summaries of them with the observed."""
    runs, threads = arguments.whole(nsim, "nsim"), arguments.threads(ncores)
    model = (fit if isinstance(fit, SequenceForecast) else check_fit(fit))._forecast()
    points, warnings = model.goodness_of_fit(runs, arguments.seed_or_random(seed), threads)
    relay(warnings)
    return GoodnessOfFit(points, runs)

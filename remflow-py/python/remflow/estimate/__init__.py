"""Fitting: `remstimate` and its kin, `fit_rem`, the likelihood and the criteria."""

import math
from collections.abc import Mapping
from typing import Any, cast

from remflow._util import arguments
from remflow._util.calls import refuse_unknown, split_options
from remflow._util.warnings import warn
from remflow.backends import Backend
from remflow.errors import InputError
from remflow.estimate._actor_fit import ActorRemEstimate
from remflow.estimate._attribute import RemTribute, remtribute
from remflow.estimate._base import ModelFit, check_fit
from remflow.estimate._bayesian import RemEstimateBayesian
from remflow.estimate._calls import (
    dlcrem,
    frailty_rem,
    remfrailty,
    remixture,
    rempenalty,
    remstimate,
    remwindow,
)
from remflow.estimate._classes import RemEstimateDurationGlmnet
from remflow.estimate._comparisons import likelihoods
from remflow.estimate._diagnostics.calls import diagnostics
from remflow.estimate._diagnostics.duration import DurationDiagnostics
from remflow.estimate._diagnostics.mixtures_and_windows import MixtureDiagnostics, WindowDiagnostics
from remflow.estimate._diagnostics.results import ActorDiagnostics, Diagnostics
from remflow.estimate._fit import RemEstimate, RemEstimateDuration
from remflow.estimate._fixed_effects import RemEstimateFixed
from remflow.estimate._likelihood import Likelihood, LogLikelihood, Plan, loglik, plan
from remflow.estimate._mixture import RemEstimateMixture
from remflow.estimate._penalised import RemEstimateGlmnet, RemEstimateShrinkage
from remflow.estimate._random_effects import RemEstimateGLMM
from remflow.estimate._windows import RemEstimateWindow
from remflow.history import remify
from remflow.stats import Effects, remstats
from remflow.stats._networks import networks_of

__all__ = [
    "AIC",
    "AICC",
    "BIC",
    "WAIC",
    "ActorDiagnostics",
    "ActorRemEstimate",
    "Diagnostics",
    "DurationDiagnostics",
    "Likelihood",
    "LogLikelihood",
    "MixtureDiagnostics",
    "Plan",
    "RemEstimate",
    "RemEstimateBayesian",
    "RemEstimateDuration",
    "RemEstimateDurationGlmnet",
    "RemEstimateFixed",
    "RemEstimateGLMM",
    "RemEstimateGlmnet",
    "RemEstimateMixture",
    "RemEstimateShrinkage",
    "RemEstimateWindow",
    "RemTribute",
    "WindowDiagnostics",
    "bic_table",
    "diagnostics",
    "dlcrem",
    "fit_rem",
    "frailty_rem",
    "loglik",
    "plan",
    "remfrailty",
    "remixture",
    "rempenalty",
    "remstimate",
    "remtribute",
    "remwindow",
]

_DEFAULT_EFFECTS = "~ inertia() + reciprocity()"


def fit_rem(
    edgelist: Any,
    effects: Effects | None = None,
    *,
    backend: str | Backend = "auto",
    **options: Any,
) -> RemEstimate | ActorRemEstimate:
    """Call `remify`, `remstats` and `remstimate`, each with the options that it takes.

    Unlike in `remify`, time is ordinal unless `ordinal=False`. `effects` are those of a tie model,
    by default "~ inertia() + reciprocity()", or those on the sets of hyperevents. Other models take
    the formulas of `remstats`.
    """
    options = {"ordinal": True, **options}
    refuse_unknown("fit_rem", options, remify, remstats, remstimate)
    taken = [split_options(options, function) for function in (remify, remstats, remstimate)]
    # A network may weigh the events by a column, which the history must then carry.
    networks = networks_of(options.get("networks")).values()
    weights = [it.weight for it in networks if it.with_events or it.table is None]
    if columns := [it for it in weights if isinstance(it, str) and it != "weight"]:
        carried = taken[0].get("event_attributes") or []
        carried = [carried] if isinstance(carried, str) else carried
        taken[0]["event_attributes"] = list(dict.fromkeys([*carried, *columns]))
    history = remify(edgelist, **taken[0])
    if effects is not None or not any(name.endswith("_effects") for name in options):
        if "tie_effects" in options:
            raise InputError("effects and tie_effects mean the same; give one of them")
        is_of_ties = history.model not in ("actor", "hyper") and not history.duration
        taken[1]["tie_effects"] = _DEFAULT_EFFECTS if effects is None and is_of_ties else effects
    stats: Any = remstats(history, **taken[1])
    return cast(
        "RemEstimate | ActorRemEstimate", remstimate(history, stats, backend=backend, **taken[2])
    )


def AIC(fit: ModelFit | RemTribute) -> float:
    """Return Akaike's criterion. Like the others, it sums over the parts of an actor model."""
    return fit.AIC if isinstance(fit, RemTribute) else _with_criteria(fit).AIC


def AICC(fit: ModelFit, n: int | None = None) -> float:
    """Return Akaike's criterion corrected for `n` observations, by default the time points."""
    if n is None:
        return _with_criteria(fit).AICC
    parts = _with_criteria(fit)._components.values()
    return sum(part._native.aicc_for(arguments.whole(n, "n")) for part in parts)


def BIC(fit: ModelFit | RemTribute, n: int | None = None) -> float:
    """Return the Bayesian criterion for `n` observations: the time points, or a mixture's rows."""
    if n is None:
        return fit.BIC if isinstance(fit, RemTribute) else _with_criteria(fit).BIC
    parts = _with_criteria(fit)._components.values()
    return sum(part._native.bic_for(arguments.whole(n, "n")) for part in parts)


def _with_criteria(fit: object) -> ModelFit:
    if any(part.method == "HMC" for part in check_fit(fit)._components.values()):
        raise InputError("AIC, AICC and BIC do not apply to a Bayesian fit; use WAIC=True")
    return check_fit(fit)


def WAIC(fit: ModelFit) -> float:
    """Return the widely applicable criterion of a fit that was made with `WAIC=True`."""
    value = check_fit(fit).WAIC
    if value is None:
        raise InputError("this fit has no WAIC; call remstimate with WAIC=True")
    return value


def bic_table(*fits: Any) -> list[dict[str, Any]]:
    """List `model` (1, 2, ...) and `BIC` for some fits, or for one list or dict of them.

    Mixtures alone give `k`, `BIC` and `delta_BIC`, the best first. Beside other fits, their BIC
    counts time points as those do. If the fits differ in their data or their likelihood, there is
    a warning, and each row has `comparable` False and a number for its `likelihood`.
    """
    given: Any = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping | list | tuple) else fits
    models = [
        _with_criteria(fit) for fit in (given.values() if isinstance(given, Mapping) else given)
    ]
    if not models:
        raise InputError("bic_table needs at least one fit")
    numbers, differences = likelihoods(models)
    if differences:
        warn(f"these BIC are not comparable: the fits to compare differ in {differences}")
    marks = [{"comparable": False, "likelihood": it} if differences else {} for it in numbers]
    if all(fit.coef.ndim == 2 for fit in models):
        best = math.nan if differences else min(fit.BIC for fit in models)
        rows = [
            {"k": fit.coef.shape[1], "BIC": fit.BIC, "delta_BIC": fit.BIC - best, **mark}
            for fit, mark in zip(models, marks, strict=True)
        ]
        return sorted(rows, key=lambda row: (row.get("likelihood", 1), row["BIC"]))
    return [{"model": at + 1, "BIC": _plain_bic(it), **marks[at]} for at, it in enumerate(models)]


def _plain_bic(fit: ModelFit) -> float:
    return sum(
        part._native.bic_for(part.df_null) if isinstance(part, RemEstimateMixture) else part.BIC
        for part in fit._components.values()
    )

"""Fitting: `remstimate`, `fit_rem`, the likelihood and the criteria."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from remflow import _arguments as arguments
from remflow import _native
from remflow._actor_estimate import ActorRemEstimate, fit_of
from remflow._diagnose import diagnostics
from remflow._diagnostics import ActorDiagnostics, Diagnostics
from remflow._duration_diagnostics import DurationDiagnostics
from remflow._event_history import EventHistory
from remflow._likelihood import Likelihood, LogLikelihood, Options, Plan, loglik, plan
from remflow._model_fit import ModelFit, check_fit
from remflow._model_stats import ModelStats
from remflow._remestimate import RemEstimate, RemEstimateDuration
from remflow._warn import relay, warn
from remflow.backends import Backend
from remflow.errors import InputError, InputTypeError
from remflow.history import remify
from remflow.stats import Effects, remstats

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
    "Plan",
    "RemEstimate",
    "RemEstimateDuration",
    "bic_table",
    "diagnostics",
    "fit_rem",
    "loglik",
    "plan",
    "remstimate",
]

_WAIC_DRAWS = 100
_DEFAULT_EFFECTS = "~ inertia() + reciprocity()"


def remstimate(
    history: EventHistory,
    stats: ModelStats,
    *,
    approach: str | Sequence[str] = "frequentist",
    random: Any = None,
    penalty: Any = None,
    mixture: Any = None,
    engine: str = "auto",
    bayes: Mapping[str, Any] | None = None,
    seed: int | None = None,
    ncores: int | None = None,
    WAIC: bool = False,
    backend: str | Backend = "auto",
    method: str | None = None,
    riskset_chunk_size: int | None = None,
    evaluator: str = "auto",
    ties: str = "auto",
    max_iterations: int = 200,
    nsimWAIC: int | None = None,
) -> Any:
    """Fit a model by maximum likelihood.

    Constant or collinear statistics are errors. If the likelihood has no maximum, there is a
    warning and `fit.converged` is false. The result is a `RemEstimate`, an `ActorRemEstimate` or
    a `RemEstimateDuration`, as the history's model is.

    Args:
        history, stats: From `remify` and `remstats`.
        ncores: The number of threads; by default all cores. It never changes a result.
        backend: "cpu" (tuned), "ndarray" (plain, for checking), "cuda" or "cuda:N". "auto" takes
            a GPU only for work that is long enough to gain from it.
        riskset_chunk_size: The most rows of a dense array that a GPU holds at a time. By default
            an array is streamed to it only if it does not fit.
        evaluator: "auto", "incremental", "sweep" or "dense". All give the same result.
        ties: For simultaneous events in ordinal time: "exact", "breslow" or "efron". "auto" is
            exact up to 10,000 rows per risk set, and Breslow above that.
        WAIC, nsimWAIC, seed: Also compute WAIC, from 100 or `nsimWAIC` draws fixed by `seed`.
            `bayes={"nsimWAIC": ...}` means the same.
        max_iterations: The most Newton steps.
        approach, method, engine: "frequentist"; "MLE" or "BFGS"; "auto" or "scipy". All of these
            mean Newton's method.
    """
    options = Options(stats, backend, evaluator, ties, ncores, riskset_chunk_size)
    stats._check_history(history)
    arguments.choice(engine, "engine", ["auto", "scipy"])
    approach = arguments.choice(approach, "approach", ["frequentist", "Bayesian"])
    method = None if method is None else arguments.choice(method, "method", ["MLE", "BFGS", "HMC"])
    arguments.refuse_unsupported(
        "an estimator beyond maximum likelihood",
        approach=approach == "Bayesian" and method is None,
        method=method == "HMC",
        random=random is not None,
        penalty=penalty is not None,
        mixture=mixture is not None,
    )
    draws = _waic_draws(arguments.flag(WAIC, "WAIC"), bayes, nsimWAIC)
    seed = None if seed is None and draws is None else arguments.seed_or_random(seed)
    waic = None if draws is None or seed is None else (draws, seed)
    limit = arguments.whole(max_iterations, "max_iterations")
    fits = [_native.fit(part, options, waic, limit) for part in stats._parts.values()]
    relay([warning for fit in fits for warning in fit.warnings()])
    return fit_of(stats, fits, seed)


def _waic_draws(is_wanted: bool, bayes: object, draws: object) -> int | None:
    if bayes is not None:
        if not isinstance(bayes, Mapping):
            raise InputTypeError(f"bayes must be a dict, not {type(bayes).__name__}")
        if others := [key for key in bayes if key != "nsimWAIC"]:
            raise InputError(f"bayes has {others[:10]}, which do not apply to maximum likelihood")
        if bayes and draws is not None:
            raise InputError("nsimWAIC is given twice")
        draws = bayes.get("nsimWAIC", draws)
    if draws is None:
        return _WAIC_DRAWS if is_wanted else None
    if not is_wanted:
        raise InputError("nsimWAIC applies only with WAIC=True")
    return arguments.whole(draws, "nsimWAIC")


def fit_rem(
    edgelist: Any,
    effects: Effects | None = None,
    *,
    backend: str | Backend = "auto",
    **options: Any,
) -> Any:
    """Call `remify`, `remstats` and `remstimate`, each with the options that it takes.

    Unlike in `remify`, time is ordinal unless `ordinal=False`. `effects` are those of a tie model,
    by default "~ inertia() + reciprocity()"; other models take the formulas of `remstats`.
    """
    options = {"ordinal": True, **options}
    taken = [
        {name: options[name] for name in inspect.signature(function).parameters if name in options}
        for function in (remify, remstats, remstimate)
    ]
    if unknown := [name for name in options if not any(name in names for names in taken)]:
        raise InputTypeError(f"fit_rem has no argument {unknown[0]!r}")
    history = remify(edgelist, **taken[0])
    if effects is not None or not any(name.endswith("_effects") for name in options):
        if "tie_effects" in options:
            raise InputError("effects and tie_effects mean the same; give one of them")
        is_of_ties = history.model == "tie" and not history.duration
        taken[1]["tie_effects"] = _DEFAULT_EFFECTS if effects is None and is_of_ties else effects
    return remstimate(history, remstats(history, **taken[1]), backend=backend, **taken[2])


def AIC(fit: ModelFit) -> float:
    """Return Akaike's criterion. Like the others, it sums over the parts of an actor model."""
    return check_fit(fit).AIC


def AICC(fit: ModelFit, n: int | None = None) -> float:
    """Return Akaike's criterion corrected for `n` observations, by default the time points."""
    if n is None:
        return check_fit(fit).AICC
    parts = check_fit(fit)._components.values()
    return sum(part._native.aicc_for(arguments.whole(n, "n")) for part in parts)


def BIC(fit: ModelFit, n: int | None = None) -> float:
    """Return the Bayesian criterion for `n` observations, by default the time points."""
    if n is None:
        return check_fit(fit).BIC
    parts = check_fit(fit)._components.values()
    return sum(part._native.bic_for(arguments.whole(n, "n")) for part in parts)


def WAIC(fit: ModelFit) -> float:
    """Return the widely applicable criterion of a fit that was made with `WAIC=True`."""
    value = check_fit(fit).WAIC
    if value is None:
        raise InputError("this fit has no WAIC; call remstimate with WAIC=True")
    return value


def bic_table(*fits: Any) -> list[dict[str, Any]]:
    """List `model` (1, 2, ...) and `BIC` for some fits, or for one list or dict of them.

    There is a warning if the fits differ in their data or in the kind of likelihood.
    """
    given: Any = fits[0] if len(fits) == 1 and isinstance(fits[0], Mapping | list | tuple) else fits
    models = [check_fit(fit) for fit in (given.values() if isinstance(given, Mapping) else given)]
    if not models:
        raise InputError("bic_table needs at least one fit")
    if any(_scored(fit) != _scored(models[0]) for fit in models[1:]):
        warn("these fits differ in their data or their likelihood, so their BIC do not compare")
    return [{"model": number, "BIC": fit.BIC} for number, fit in enumerate(models, 1)]


def _scored(fit: ModelFit) -> list[Any]:
    """What a likelihood is the probability of."""
    return [
        (
            (kind, part._stats.history._native, part.sampled),
            (part._part.points().tolist(), part._part.sizes()),
            part.metadata["ties"] if part.metadata["n_events"] > part.df_null else None,
        )
        for kind, part in fit._components.items()
    ]

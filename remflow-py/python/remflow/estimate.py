"""Fitting: `remstimate`, `fit_rem`, the likelihood and the criteria."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from remflow import _arguments as arguments
from remflow import _native
from remflow._event_history import EventHistory
from remflow._likelihood import Likelihood, LogLikelihood, Options, Plan, loglik, plan
from remflow._remestimate import RemEstimate
from remflow._remstats import RemStats, check_history
from remflow._warn import relay
from remflow.backends import Backend
from remflow.errors import InputError, InputTypeError
from remflow.history import remify
from remflow.stats import Effects, remstats

__all__ = [
    "AIC",
    "AICC",
    "BIC",
    "WAIC",
    "Likelihood",
    "LogLikelihood",
    "Plan",
    "RemEstimate",
    "fit_rem",
    "loglik",
    "plan",
    "remstimate",
]

_WAIC_DRAWS = 100


def remstimate(
    history: EventHistory,
    stats: RemStats,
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
) -> RemEstimate:
    """Fit a model by maximum likelihood.

    Constant or collinear statistics are errors. If the likelihood has no maximum, there is a
    warning and `fit.converged` is false.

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
    if check_history(history)._native != stats.history._native:
        raise InputError(
            "these statistics come from another history: the events, times, actors or risk set "
            "differ. Call remstats on this history"
        )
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
    native = _native.fit(stats._native, options, waic, limit)
    relay(native.warnings())
    return RemEstimate(native, stats, seed)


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
    effects: Effects = "~ inertia() + reciprocity()",
    *,
    backend: str | Backend = "auto",
    **options: Any,
) -> RemEstimate:
    """Call `remify`, `remstats` and `remstimate`, each with the options that it takes.

    Unlike in `remify`, time is ordinal unless `ordinal=False`.
    """
    options = {"ordinal": True, **options}
    taken = [
        {name: options[name] for name in inspect.signature(function).parameters if name in options}
        for function in (remify, remstats, remstimate)
    ]
    if unknown := [name for name in options if not any(name in names for names in taken)]:
        raise InputTypeError(f"fit_rem has no argument {unknown[0]!r}")
    history = remify(edgelist, **taken[0])
    return remstimate(history, remstats(history, effects, **taken[1]), backend=backend, **taken[2])


def _checked(fit: object) -> RemEstimate:
    if not isinstance(fit, RemEstimate):
        raise InputTypeError(f"fit must come from remstimate(); its type is {type(fit).__name__}")
    return fit


def AIC(fit: RemEstimate) -> float:
    """Return Akaike's criterion."""
    return _checked(fit).AIC


def AICC(fit: RemEstimate, n: int | None = None) -> float:
    """Return Akaike's criterion corrected for `n` observations, by default the time points."""
    return (
        _checked(fit).AICC if n is None else _checked(fit)._native.aicc_for(arguments.whole(n, "n"))
    )


def BIC(fit: RemEstimate, n: int | None = None) -> float:
    """Return the Bayesian criterion for `n` observations, by default the time points."""
    return (
        _checked(fit).BIC if n is None else _checked(fit)._native.bic_for(arguments.whole(n, "n"))
    )


def WAIC(fit: RemEstimate) -> float:
    """Return the widely applicable criterion of a fit that was made with `WAIC=True`."""
    value = _checked(fit).WAIC
    if value is None:
        raise InputError("this fit has no WAIC; call remstimate with WAIC=True")
    return value

"""`remstimate`, and the functions that choose one of its estimators."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypedDict, Unpack, overload

import numpy as np

from remflow import _native
from remflow._util import arguments
from remflow._util.calls import bound, refuse_unknown, with_defaults
from remflow._util.warnings import relay, warn
from remflow.backends import Backend
from remflow.errors import InputError, InputTypeError, UnsupportedError
from remflow.estimate._actor_fit import ActorRemEstimate, fit_of
from remflow.estimate._base import ModelFit
from remflow.estimate._fit import RemEstimate
from remflow.estimate._likelihood import Options
from remflow.estimate._settings import Request, Settings, given, merged
from remflow.estimate._windows import RemEstimateWindow
from remflow.history._event_history import EventHistory, check_history
from remflow.stats import AomStats, RemStats, RemStatsDuration
from remflow.stats._base import ModelStats

_BAYES = ("nsim", "burnin", "nchains", "thin", "L", "epsilon", "init", "prior", "nsimWAIC")


class FitOptions(TypedDict, total=False):
    """The options of `remstimate`."""

    approach: str | None
    fixed: str | Sequence[str] | Mapping[str, str | None] | None
    random: str | Mapping[str, str | None] | None
    penalty: Mapping[str, Any] | None
    mixture: Mapping[str, Any] | None
    engine: Annotated[str, "auto"]
    bayes: Mapping[str, Any] | None
    seed: int | None
    ncores: int | None
    WAIC: Annotated[bool, False]
    backend: Annotated[str | Backend, "auto"]
    method: str | None
    riskset_chunk_size: int | None
    evaluator: Annotated[str, "auto"]
    ties: Annotated[str, "auto"]
    max_iterations: Annotated[int, 200]
    cluster: str | Sequence[str] | None
    client: Any
    nsim: int | None
    burnin: int | None
    nchains: int | None
    thin: int | None
    L: int | None
    epsilon: float | None
    init: Any
    prior: Mapping[str, Any] | None
    nsimWAIC: int | None


@overload
def remstimate(
    history: EventHistory, stats: AomStats, **options: Unpack[FitOptions]
) -> ActorRemEstimate: ...
@overload
def remstimate(
    history: EventHistory, stats: RemStats | RemStatsDuration, **options: Unpack[FitOptions]
) -> RemEstimate: ...
@overload
def remstimate(
    history: EventHistory, stats: ModelStats, **options: Unpack[FitOptions]
) -> ModelFit: ...
@with_defaults(FitOptions)
def remstimate(
    history: EventHistory, stats: ModelStats, **options: Unpack[FitOptions]
) -> ModelFit | dict[str, ModelFit]:
    """Fit a model, by default by maximum likelihood.

    Constant or collinear statistics are errors, unless a prior or a penalty identifies them. If
    the fit does not converge, there is a warning and `fit.converged` is false. The result is a
    `RemEstimate` or one of its subclasses, or an `ActorRemEstimate` that holds two.

    Args:
        history, stats: From `remify` and `remstats`.
        approach: "frequentist", the default, or "Bayesian". `method` says the same by "MLE",
            "BFGS" or "HMC". `engine` is "auto" or "scipy", which mean the same.
        bayes: `nsim` (2000 per chain), `burnin` (1000), `nchains` (2), `thin` (1), `init`, `prior`
            (`mean` and `vcov`), and `L` and `epsilon` for fixed steps in place of the No-U-Turn
            sampler. Each may also be a keyword. `init` has a row for each chain. By default the
            prior is flat for baselines and N(0, 100) for slopes.
        fixed: Groups whose levels each get a free intercept, such as "sender + receiver", "actor"
            or "sender.office". An actor model also takes a dict, as for `random`.
        random: Random effects, such as "~ (1 | actor1) + (1 + inertia | dyad)". An actor model
            also takes a dict for "sender" and "receiver"; its group is `actor`.
        penalty: As in `rempenalty`.
        mixture: `random`, `k`, `concomitant`, `nrep`, `maxiter` and `tol`, as in `remixture`.
        seed: Fixes all that is drawn at random, for any number of threads.
        WAIC, nsimWAIC: Also compute WAIC, from 100 normal draws or from all posterior draws, or
            from `nsimWAIC` of them.
        ncores: The number of threads; by default all cores. It never changes a result.
        backend: "cpu" (tuned), "ndarray" (plain, for checking), "cuda" or "cuda:N". "auto" takes
            a GPU for long work, if there is one, and else the CPU.
        riskset_chunk_size: The most rows of a dense array that a GPU holds at a time. By default
            an array is streamed to it only if it does not fit.
        evaluator: "auto", "incremental", "sweep" or "dense". All give the same result.
        ties: For simultaneous events in ordinal time: "exact", "breslow" or "efron". "auto" is
            Breslow's rule; under convention="remstats" it is exact up to 10,000 rows per risk set.
        max_iterations: The most Newton steps.
        cluster: "time", "sender", "receiver", "dyad", "actor" or "sequence", for standard errors
            that allow for dependence within those. ["sender", "receiver"] is two-way.
        client: A `dask.distributed.Client`, whose workers then share each pass on `backend`.
    """
    mixture = given(options["mixture"], "mixture")
    if isinstance(counts := mixture.get("k"), list | tuple | range | np.ndarray):
        if not len(counts):
            raise InputError("k is empty")
        return {
            f"k{k}": remstimate(history, stats, **options | {"mixture": mixture | {"k": k}})
            for k in dict.fromkeys(arguments.whole(k, "k") for k in counts)
        }
    where, settings, seed = prepared(history, stats, **options)
    with where:
        parts = zip(stats._parts.values(), settings, strict=True)
        fits = [_native.fit(part, where, own) for part, own in parts]
    relay(list(dict.fromkeys(warning for fit in fits for warning in fit.warnings())))
    return fit_of(stats, fits, seed)


def prepared(
    history: EventHistory, stats: ModelStats, **call: Unpack[FitOptions]
) -> tuple[Options, list[Settings], int | None]:
    """From all arguments of `remstimate`: where to compute, how to fit each part, and the seed."""
    names = ("evaluator", "ties", "ncores", "riskset_chunk_size", "client")
    options = Options(stats, call["backend"], *map(call.get, names))
    stats._check_history(history)
    if options.workers and any(call.get(it) is not None for it in ("fixed", "random", "mixture")):
        raise UnsupportedError("client does not apply to fixed or random effects or mixtures")
    arguments.choice(call["engine"], "engine", ["auto", "scipy"])
    request = Request(
        stats,
        is_bayesian=_is_bayesian(call["approach"], call["method"]),
        bayes=merged(call["bayes"], "bayes", **{name: call.get(name) for name in _BAYES}),
        has_waic=arguments.flag(call["WAIC"], "WAIC"),
        **{name: call.get(name) for name in ("fixed", "random", "penalty", "mixture", "seed")},
    )
    return options, request.settings(call["max_iterations"], call["cluster"]), request.seed


def _is_bayesian(approach: object, method: object) -> bool:
    said = set()
    if approach is not None:
        said.add(arguments.choice(approach, "approach", ["frequentist", "Bayesian"]) == "Bayesian")
    if method is not None:
        said.add(arguments.choice(method, "method", ["MLE", "BFGS", "HMC"]) == "HMC")
    if len(said) > 1:
        raise InputError(f"approach={approach!r} contradicts method={method!r}; give one of them")
    return True in said


def rempenalty(
    history: EventHistory,
    stats: ModelStats,
    *,
    approach: str | None = None,
    alpha: float | None = None,
    prior: str | None = None,
    nfolds: int | None = None,
    lambda_select: str | None = None,
    penalty: Mapping[str, Any] | None = None,
    **options: Any,
) -> Any:
    """Fit the elastic net or, with `approach="Bayesian"`, shrink the estimate by a prior.

    Args:
        alpha: From 0, the ridge, to 1, the lasso and the default.
        nfolds, lambda_select: The folds of cross-validation (10), and whether it takes the largest
            lambda within one standard error of the least loss ("1se", the default), or "min".
        prior: "horseshoe", the default, "lasso" or "ridge".
        penalty: Those, and `lambda`, `foldid`, `penalized` and `unpenalized`. Statistics whose
            values are all 0 or 1 are spared unless they are in `penalized`.
        options: Those of `remstimate`.
    """
    chosen = {"alpha": alpha, "prior": prior, "nfolds": nfolds, "lambda_select": lambda_select}
    penalty = merged(penalty, "penalty", **chosen)
    return remstimate(history, stats, approach=approach, penalty=penalty, **options)


def remfrailty(
    history: EventHistory, stats: ModelStats, *, approach: str | None = None, **options: Any
) -> Any:
    """Fit random intercepts for senders and for receivers, or for undirected dyads.

    They differ by process in a duration model, and by type in a risk set that is extended by
    type. The options are those of `remstimate`.
    """
    if "random" in options:
        raise InputTypeError("remfrailty chooses the random effects; give your own to remstimate")
    if check_history(history).model in ("actor", "hyper"):
        return remstimate(history, stats, approach=approach, random="~ (1 | actor)", **options)
    if not history.directed:
        warn("an undirected history has no senders and receivers, so the dyads get the intercepts")
    is_typed = history.extend_riskset_by_type and history.C > 1
    suffix = ":process" * history.duration + ":type" * is_typed
    groups = ["actor1", "actor2"] if history.directed else ["dyad"]
    random = "~ " + " + ".join(f"(1 | {group}{suffix})" for group in groups)
    return remstimate(history, stats, approach=approach, random=random, **options)


def frailty_rem(history: EventHistory, stats: ModelStats, **options: Any) -> Any:
    """The deprecated name of `remfrailty`."""
    warn("frailty_rem is deprecated; use remfrailty", DeprecationWarning)
    return remfrailty(history, stats, **options)


def remixture(
    history: EventHistory,
    stats: ModelStats,
    *,
    random: str | Mapping[str, str],
    k: int | Sequence[int] = 2,
    concomitant: Any = None,
    nrep: int = 3,
    maxiter: int = 200,
    tol: float = 1e-7,
    **options: Any,
) -> Any:
    """Fit a mixture: each level of a group is in one of `k` classes, with their own coefficients.

    Args:
        random: The group, as in "~ (1 | dyad)".
        k: A list gives a dict of fits, "k1", "k2" and so on, for `bic_table`.
        concomitant: What predicts the class: names of statistics, as in "~ same_team", or other
            statistics of the same history. Each must have one value for each level.
        nrep, maxiter, tol: The random starts, the most rounds of each, and the relative change of
            the log-likelihood at which they stop.
        options: Those of `remstimate`.
    """
    if "mixture" in options:
        raise InputTypeError("remixture takes the items of mixture as keywords")
    own = {"random": random, "k": k, "concomitant": concomitant, "nrep": nrep}
    return remstimate(history, stats, mixture=own | {"maxiter": maxiter, "tol": tol}, **options)


def dlcrem(
    history: EventHistory,
    stats: ModelStats,
    *,
    k: int | Sequence[int] = 2,
    nrep: int = 3,
    **options: Any,
) -> Any:
    """Fit latent classes of dyads. The options are those of `remixture`."""
    if "random" in options:
        raise InputTypeError("dlcrem groups by dyad; give your own random to remixture")
    return remixture(history, stats, random="~ (1 | dyad)", k=k, nrep=nrep, **options)


def remwindow(
    history: EventHistory,
    stats: ModelStats,
    *,
    n_windows: int | None = None,
    window_width: int | None = None,
    step_size_window: int | None = None,
    start_point: int = 1,
    min_events: int = 50,
    approach: str | None = None,
    parallel: bool = False,
    ncores_window: int = 1,
    **options: Any,
) -> RemEstimateWindow:
    """Refit a model on windows of its time points. The statistics keep the whole history.

    Args:
        n_windows: Equal windows, by default 5; fewer, with a warning, if one would have under
            `min_events` time points or under 20 for each coefficient.
        window_width, step_size_window: Instead, the time points of a window and those from one
            start to the next, by default the width. The last window ends with the data.
        start_point: Where the first starts among the scored time points, from 1.
        parallel, ncores_window: Fit `ncores_window` windows side by side. Each fit already uses
            all threads, and no result depends on it.
        options: Those of `remstimate`, but for `mixture`.
    """
    if window_width is not None and n_windows is not None:
        raise InputError("n_windows applies only without window_width")
    at_once = arguments.whole(ncores_window, "ncores_window")
    if not arguments.flag(parallel, "parallel") and at_once != 1:
        raise InputError("ncores_window applies only with parallel=True")
    windows = {
        "count": 5 if n_windows is None else arguments.whole(n_windows, "n_windows"),
        "width": arguments.whole_or_all(window_width, "window_width"),
        "step": arguments.whole_or_all(step_size_window, "step_size_window"),
        "start": arguments.whole(start_point, "start_point"),
        "fewest": arguments.whole(min_events, "min_events"),
        "at_once": at_once,
    }
    refuse_unknown("remwindow", options, remstimate)
    where, settings, seed = prepared(
        **bound(remstimate, history, stats, approach=approach, **options)
    )
    with where:
        fits = _native.fit_windows(list(stats._parts.values()), windows, where, settings)
    relay(fits.warnings())
    return RemEstimateWindow(fits, stats, seed, "auto" if window_width is None else "manual")

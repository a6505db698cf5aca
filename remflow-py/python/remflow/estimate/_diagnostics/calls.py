"""The function `diagnostics`."""

from remflow import _native
from remflow._util import arguments
from remflow.errors import InputError
from remflow.estimate._base import ModelFit, check_fit
from remflow.estimate._diagnostics.duration import DurationDiagnostics
from remflow.estimate._diagnostics.mixtures_and_windows import (
    DurationMixtureDiagnostics,
    MixtureDiagnostics,
    WindowDiagnostics,
)
from remflow.estimate._diagnostics.results import ActorDiagnostics, Diagnostics, Findings
from remflow.estimate._fit import RemEstimate
from remflow.estimate._mixture import RemEstimateMixture
from remflow.estimate._windows import RemEstimateWindow
from remflow.history._event_history import EventHistory, check_history
from remflow.stats._base import ModelStats, check_stats

# By whether the model has durations, and whether it is a mixture.
_CLASSES: dict[tuple[bool, bool], type[Diagnostics]] = {
    (False, False): Diagnostics,
    (True, False): DurationDiagnostics,
    (False, True): MixtureDiagnostics,
    (True, True): DurationMixtureDiagnostics,
}


def diagnostics(
    fit: ModelFit | RemEstimateWindow,
    history: EventHistory | None = None,
    stats: ModelStats | None = None,
    *,
    top_pct: float = 0.05,
    surprise_threshold: float = 0.2,
    k: float = 10.0,
    ncores: int | None = None,
) -> Diagnostics | ActorDiagnostics | WindowDiagnostics:
    """Rank each fitted event among the rows at risk, and compute its residuals.

    It runs on the CPU whatever the fit's backend, and never builds the dense array. The result
    is a `Diagnostics`, an `ActorDiagnostics` or a `DurationDiagnostics`, or a subclass. Random
    effects count at their modes, and each level of a mixture is in its likeliest class.

    Args:
        history, stats: The fit knows its own. Others are an error.
        top_pct: The share of the best ranks that counts as the top.
        surprise_threshold: The share of the worst ranks in which an event is a surprise.
        k: In moving windows, a coefficient whose standard error is above k times its median is
            left out of the interpolation.
        ncores: The number of threads; by default all cores. It never changes a result.
    """
    check_data(fit if isinstance(fit, RemEstimateWindow) else check_fit(fit), history, stats)
    top, worst = _share(top_pct, "top_pct"), _share(surprise_threshold, "surprise_threshold")

    def of(part: RemEstimate) -> Diagnostics:
        fields = _native.diagnose(*part._predictor, arguments.threads(ncores))
        kind = _CLASSES[part._kind == "duration", isinstance(part, RemEstimateMixture)]
        return kind(part, Findings(fields, top, worst, arguments.threads(ncores)))

    if isinstance(fit, RemEstimateWindow):
        varying = fit._interpolated(arguments.number(k, "k"))
        return WindowDiagnostics(fit, {name: of(part) for name, part in varying.items()})
    if arguments.number(k, "k") != 10:
        raise InputError("k applies only to fits in moving windows")
    if isinstance(fit, RemEstimate):
        return of(fit)
    return ActorDiagnostics(fit, {name: of(part) for name, part in fit._components.items()})


def _share(value: object, name: str) -> float:
    if not 0 < (share := arguments.number(value, name)) <= 1:
        raise InputError(f"{name} is {value}; it must be a fraction above 0, such as 0.05")
    return share


def check_data(fit: ModelFit | RemEstimateWindow, history: object, stats: object) -> None:
    if history is not None and check_history(history)._native != fit._stats.history._native:
        raise InputError(
            "the fit comes from another history; diagnostics describe the fitted events"
        )
    given = (fit._stats if stats is None else check_stats(stats))._parts
    if not all(
        kind in given and part.is_like(given[kind]) for kind, part in fit._stats._parts.items()
    ):
        raise InputError(
            "the fit comes from other statistics; diagnostics describe the fitted ones"
        )

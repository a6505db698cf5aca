"""The function `diagnostics`."""

from typing import Any

from remflow import _arguments as arguments
from remflow import _native
from remflow._diagnostics import ActorDiagnostics, Diagnostics, Findings
from remflow._duration_diagnostics import DurationDiagnostics
from remflow._event_history import EventHistory, check_history
from remflow._model_fit import ModelFit, check_fit
from remflow._model_stats import ModelStats, check_stats
from remflow._remestimate import RemEstimate
from remflow.errors import InputError


def diagnostics(
    fit: ModelFit,
    history: EventHistory | None = None,
    stats: ModelStats | None = None,
    *,
    top_pct: float = 0.05,
    surprise_threshold: float = 0.2,
    k: float = 10.0,
    ncores: int | None = None,
) -> Any:
    """Rank each fitted event among the rows at risk, and compute its residuals.

    It runs on the CPU whatever the fit's backend, and never builds the dense array. The result
    is a `Diagnostics`, an `ActorDiagnostics` or a `DurationDiagnostics`.

    Args:
        history, stats: The fit knows its own. Others are an error.
        top_pct: The share of the best ranks that counts as the top.
        surprise_threshold: The share of the worst ranks in which an event is a surprise.
        k: Applies only to fits in moving windows.
        ncores: The number of threads; by default all cores. It never changes a result.
    """
    check_data(check_fit(fit), history, stats)
    shares = [_share(top_pct, "top_pct"), _share(surprise_threshold, "surprise_threshold")]
    if arguments.number(k, "k") != 10:
        raise InputError("k applies only to fits in moving windows")
    parts = {}
    for name, part in fit._components.items():
        fields = _native.diagnose(part._part, part.coef.tolist(), arguments.threads(ncores))
        kind = DurationDiagnostics if part._kind == "duration" else Diagnostics
        parts[name] = kind(part, Findings(fields, *shares))
    return (
        next(iter(parts.values())) if isinstance(fit, RemEstimate) else ActorDiagnostics(fit, parts)
    )


def _share(value: object, name: str) -> float:
    if not 0 < (share := arguments.number(value, name)) <= 1:
        raise InputError(f"{name} is {value}; it must be a fraction above 0, such as 0.05")
    return share


def check_data(fit: ModelFit, history: object, stats: object) -> None:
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

"""Times one model from its events to its estimates, and checks it against NumPy."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from measuring import MIB, Row, peak_host_mib, spread, timed, times_of
from workloads import Floats

import remflow

# NumPy checks the last time points, up to this many values.
CHECKED_VALUES = 40_000_000


@contextmanager
def empty_kernel_cache() -> Iterator[None]:
    """Makes kernels compile, unless the caller has chosen a cache."""
    with tempfile.TemporaryDirectory() as empty:
        folder = os.environ.get("REMFLOW_CACHE_DIR", empty)
        with mock.patch.dict(os.environ, REMFLOW_CACHE_DIR=folder):
            yield


def differences(actual: tuple[Any, Any], expected: tuple[Any, Any]) -> Row:
    """Of a value and a gradient, relative to the largest entry."""
    return {
        f"{part}_difference": float(np.abs(got - want).max() / (np.abs(want).max() or 1))
        for part, got, want in zip(("likelihood", "gradient"), actual, expected, strict=True)
    }


def _in_numpy(stats: remflow.RemStats, beta: Floats) -> tuple[float, Floats]:
    value, gradient = 0.0, np.zeros(len(beta))
    for x, row in zip(stats.stats, stats.observed_indices, strict=True):
        eta = x @ beta
        weight = np.exp(eta - eta.max())
        value += eta[row] - eta.max() - np.log(weight.sum())
        gradient += x[row] - weight @ x / weight.sum()
    return value, gradient


def _against_numpy(
    history: remflow.EventHistory, effects: str, first: int, fit: remflow.RemEstimate
) -> Row:
    points = min(CHECKED_VALUES // (history.D * len(fit.coef) or 1), history.M - first + 1)
    if points == 0 or len(fit.coef) == 0:
        return {"checked_time_points": 0}
    stats = remflow.remstats(history, effects, first=history.M - points + 1)
    # At the estimate itself the gradient is 0, and no relative difference exists.
    beta, ran = fit.coef / 2, fit.metadata
    backend = remflow.Backend(ran["backend"], ran["device"])
    there = remflow.loglik(stats, beta, backend=backend, evaluator=ran["evaluator"])
    expected = _in_numpy(stats, beta)
    return {"checked_time_points": points, **differences((there.value, there.gradient), expected)}


def measure_fit(
    table: pd.DataFrame,
    actors: int,
    effects: str,
    backend: str,
    *,
    repeats: int,
    riskset: str = "full",
    first: int = 2,
    ncores: int | None = None,
) -> Row:
    """Time is ordinal, and no two events of `table` are simultaneous.

    The phases add up to the total. `repeats` further passes are timed at the estimate.
    """
    _, start = timed(lambda: remflow.resolve_backend(backend))
    history, reading = timed(
        lambda: remflow.remify(
            table, ordinal=True, actors=range(actors), riskset=riskset, ncores=ncores
        )
    )

    def design() -> tuple[remflow.RemStats, remflow.Plan]:
        stats = remflow.remstats(history, effects, first=first)
        return stats, remflow.plan(stats, backend=backend, ncores=ncores)

    (stats, plan), designing = timed(design)
    ran = remflow.Backend(plan.backend, plan.device)
    with empty_kernel_cache():
        usage = remflow.Likelihood(stats, backend=ran, ncores=ncores).usage
        # The fit finds its kernels in the cache, and sends the design again.
        fit, fitting = timed(lambda: remflow.remstimate(history, stats, backend=ran, ncores=ncores))
        host, likelihood = peak_host_mib(), remflow.Likelihood(stats, backend=ran, ncores=ncores)
    warmup, *passes = times_of(1 + repeats, lambda: likelihood(fit.coef))
    return {
        **{"selector": backend, "backend": plan.backend, "device": plan.device},
        **{"simd": plan.simd, "threads": ncores or plan.threads, "evaluator": plan.evaluator},
        **{"actors": actors, "events": len(table), "statistics": len(fit.coef)},
        **{"effects": effects, "riskset": riskset, "riskset_size": plan.rows, "cells": plan.cells},
        "start_seconds": start,
        "history_seconds": reading,
        "statistics_seconds": designing,
        "compile_seconds": usage["compile_seconds"],
        "transfer_seconds": usage["transfer_seconds"],
        "fit_seconds": fitting - usage["transfer_seconds"],
        "total_seconds": start + reading + designing + usage["compile_seconds"] + fitting,
        "includes_compilation": True,
        **{"passes": fit.metadata["passes"], "converged": fit.converged},
        "log_likelihood": fit.log_likelihood,
        **spread(warmup, passes),
        "peak_host_mib": host,
        "peak_device_mib": usage["device_bytes"] / MIB or None,
        **_against_numpy(history, effects, first, fit),
    }

"""The likelihood at given coefficients, and what computing it takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _arguments as arguments
from remflow import _native
from remflow._covariates import float_array
from remflow._remstats import RemStats
from remflow.backends import Backend, selector
from remflow.errors import InputError, InputTypeError


@dataclass(frozen=True)
class LogLikelihood:
    """The value, the score and the negative Hessian.

    A value beyond the range of a float is -inf, and its derivatives are then NaN.
    """

    value: float
    gradient: NDArray[np.float64]
    information: NDArray[np.float64]


@dataclass(frozen=True)
class Plan:
    """How a likelihood will be computed.

    Attributes:
        evaluator: "incremental", "sweep" or "dense".
        rows: The rows of the largest risk set.
        cells: The most rows with values of their own at one time point. Others are summed in bulk.
        memory_bytes: An estimate for a fit, the statistics included.
        seconds_per_pass: A rough estimate. A fit takes about ten passes.
        threads: How many threads a pass can keep busy.
    """

    backend: str
    device: str
    simd: str
    threads: int
    evaluator: str
    rows: int
    cells: int
    memory_bytes: int
    seconds_per_pass: float

    def __str__(self) -> str:
        return (
            f"{self.evaluator} evaluator on {self.backend} "
            f"(SIMD: {self.simd}, threads: {self.threads})\n"
            f"{self.cells:,} cells among {self.rows:,} rows\n"
            f"about {self.memory_bytes / 2**20:,.1f} MiB, and {self.seconds_per_pass:.2g} s a pass"
        )


def native_options(
    stats: object, backend: str | Backend, evaluator: object, ties: object, ncores: object
) -> tuple[str, str, str, int | None]:
    if not isinstance(stats, RemStats):
        raise InputTypeError(
            f"stats must come from remstats() or RemStats; its type is {type(stats).__name__}"
        )
    evaluator, ties = arguments.choice(evaluator, "evaluator"), arguments.choice(ties, "ties")
    return selector(backend), evaluator, ties, arguments.threads(ncores)


def loglik(
    stats: RemStats,
    coef: Any,
    *,
    backend: str | Backend = "auto",
    evaluator: str = "auto",
    ties: str = "auto",
    ncores: int | None = None,
) -> LogLikelihood:
    """Compute the log-likelihood, its score and its information in one pass.

    `coef` is in the order of `fit.names`, or is a dict or Series by name. The other arguments
    are those of `remstimate`.
    """
    options = native_options(stats, backend, evaluator, ties, ncores)
    if isinstance(coef, Mapping) or (
        isinstance(coef, pd.Series) and coef.index.inferred_type == "string"
    ):
        names = stats._native.names()
        if sorted(map(str, coef.keys())) != sorted(names) or len(set(names)) < len(names):
            raise InputError(f"coef must have exactly one value for each of {names[:10]}")
        coef = [coef[name] for name in names]
    values = np.atleast_1d(float_array(coef, "coef"))
    if values.ndim != 1:
        raise InputError(f"coef has {values.ndim} dimensions; it must be a vector")
    return LogLikelihood(*_native.log_likelihood(stats._native, values.tolist(), options))


def plan(
    stats: RemStats,
    *,
    backend: str | Backend = "auto",
    evaluator: str = "auto",
    ties: str = "auto",
    ncores: int | None = None,
) -> Plan:
    """Say which evaluator a fit will use, on how many cells, and about what that takes."""
    options = native_options(stats, backend, evaluator, ties, ncores)
    return Plan(**_native.plan(stats._native, options))

"""The likelihood at given coefficients, and what computing it takes."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._util import arguments
from remflow.backends import Backend, selector
from remflow.errors import InputError, InputTypeError
from remflow.estimate._settings import clusters_of
from remflow.stats._base import ModelStats, block_diagonal, check_stats
from remflow.stats._covariates import float_array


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
    """How a likelihood will be computed; for an actor model, its two parts together.

    Attributes:
        evaluator: "incremental", "sweep" or "dense".
        rows: The rows of the largest risk set.
        cells: The most rows with values of their own at one time point. Others are summed in bulk.
        memory_bytes: An estimate for a fit, the statistics included.
        device_memory_bytes: The same for the memory of a GPU.
        seconds, seconds_per_pass: Rough estimates for a maximum likelihood fit and for one pass.
        costliest, cheaper: From `plan`, unless the fit is short: the statistic that costs most,
            and a way to write it that takes less time; else None.
        threads: How many threads a pass can keep busy.
        advice: What to do instead, if the fit is out of reach here, or why the CPU has taken over
            from a GPU; else None.
    """

    backend: str
    device: str
    simd: str
    threads: int
    evaluator: str
    rows: int
    cells: int
    memory_bytes: int
    device_memory_bytes: int
    seconds_per_pass: float
    seconds: float = 0.0
    costliest: str | None = None
    cheaper: str | None = None
    advice: str | None = None

    def __str__(self) -> str:
        where = f"{self.backend} (SIMD: {self.simd}, threads: {self.threads})"
        memory = f"{self.memory_bytes / 2**20:,.1f} MiB"
        if self.backend == "cuda":
            where = self.device
            memory += f" here, {self.device_memory_bytes / 2**20:,.1f} MiB on the GPU"
        return (
            f"{self.evaluator} evaluator on {where}\n"
            f"{self.cells:,} cells among {self.rows:,} rows\n"
            f"about {memory}, and {self.seconds:,.{0 if self.seconds > 9 else 2}f} s for a fit, "
            f"at {self.seconds_per_pass:.2g} s a pass"
            + (f"\n{self.costliest} costs most: {self.cheaper}" if self.costliest else "")
            + (f"\n{self.advice}" if self.advice else "")
        )


class Options:
    """What all calls that compute a likelihood take, with their types checked."""

    def __init__(
        self,
        stats: object,
        backend: str | Backend,
        evaluator: object,
        ties: object,
        ncores: object,
        chunk: object,
        client: object = None,
    ) -> None:
        history = check_stats(stats).history
        self.backend, self.threads = selector(backend), arguments.threads(ncores)
        self.evaluator = arguments.choice(evaluator, "evaluator")
        self.ties = arguments.choice(ties, "ties")
        self.riskset_chunk_size = arguments.whole_or_all(chunk, "riskset_chunk_size")
        self.workers = None
        if client is not None:
            arguments.client(client)
            from remflow.backends._dask import Workers

            self.workers = Workers(client, history._native, self.backend)

    def __enter__(self) -> None:
        """Around a call into the core: if it fails or is interrupted, Dask's workers are freed."""

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and self.workers:
            self.workers.close()


def _joined(parts: Sequence[tuple[float, Any, Any]]) -> LogLikelihood:
    """The parts of an actor model share no coefficient."""
    if len(parts) == 1:
        return LogLikelihood(*parts[0])
    values, gradients, informations = zip(*parts, strict=True)
    return LogLikelihood(sum(values), np.concatenate(gradients), block_diagonal(informations))


def _joined_plan(parts: Sequence[dict[str, Any]]) -> Plan:
    def joined(name: str) -> Any:
        values = [part[name] for part in parts]
        if not isinstance(values[0], int | float):
            return " and ".join(dict.fromkeys(filter(None, values))) or values[0]
        return max(values) if name in ("threads", "rows", "cells") else sum(values)

    slowest = max(parts, key=lambda part: part["seconds"])
    blame = {name: slowest[name] for name in ("costliest", "cheaper")}
    return Plan(**{name: joined(name) for name in parts[0]} | blame)


def _vectors(coef: Any, names: list[str], cuts: list[slice]) -> list[list[float]]:
    """One for each part of the model."""
    if isinstance(coef, Mapping) or (
        isinstance(coef, pd.Series) and coef.index.inferred_type == "string"
    ):
        if sorted(map(str, coef.keys())) != sorted(names) or len(set(names)) < len(names):
            raise InputError(f"coef must have exactly one value for each of {names[:10]}")
        coef = [coef[name] for name in names]
    values = np.atleast_1d(float_array(coef, "coef"))
    if values.ndim != 1:
        raise InputError(f"coef has {values.ndim} dimensions; it must be a vector")
    if len(values) != len(names):
        raise InputError(
            f"{len(values)} coefficients are given for {len(names)} statistics: {names[:10]}"
        )
    return [values[cut].tolist() for cut in cuts]


class Likelihood:
    """`loglik` for many calls: all that does not depend on the coefficients is done once.

    On a GPU or on Dask workers, it holds its design there until it is deleted.

    Attributes:
        names: The order of the coefficients.
        plan: How it is computed.
    """

    _prepare: Any = _native.Likelihood

    def __init__(
        self,
        stats: ModelStats,
        *,
        backend: str | Backend = "auto",
        evaluator: str = "auto",
        ties: str = "auto",
        ncores: int | None = None,
        riskset_chunk_size: int | None = None,
        client: Any = None,
    ) -> None:
        options = Options(stats, backend, evaluator, ties, ncores, riskset_chunk_size, client)
        with options:
            self._parts = [self._prepare(part, options) for part in stats._parts.values()]
        self.names, self._cuts = stats._coefficient_names()
        self.plan = _joined_plan([part.plan() for part in self._parts])

    def __call__(self, coef: Any) -> LogLikelihood:
        """Run one pass."""
        return self.each([coef])[0]

    def each(self, coefs: Iterable[Any]) -> list[LogLikelihood]:
        """Run a pass for each vector, or each row of a table. A GPU takes many in one launch."""
        if isinstance(coefs, pd.DataFrame):
            coefs = [row for _, row in coefs.iterrows()]
        if not isinstance(coefs, Iterable):
            raise InputTypeError(f"coefs must hold vectors; its type is {type(coefs).__name__}")
        vectors = [_vectors(coef, self.names, self._cuts) for coef in coefs]
        found = [part.at_each([own[at] for own in vectors]) for at, part in enumerate(self._parts)]
        return [_joined(parts) for parts in zip(*found, strict=True)]

    @property
    def usage(self) -> dict[str, float]:
        """What it has taken of a GPU so far: seconds to compile and transfer, bytes, launches."""
        parts = [part.usage() for part in self._parts]
        return {name: sum(part[name] for part in parts) for name in parts[0]}


class SingleLikelihood(Likelihood):
    """The dense kernel in float32. It serves the benchmarks, and is too coarse for a fit."""

    _prepare = _native.Likelihood.float32


def loglik(
    stats: ModelStats,
    coef: Any,
    *,
    backend: str | Backend = "auto",
    evaluator: str = "auto",
    ties: str = "auto",
    ncores: int | None = None,
    riskset_chunk_size: int | None = None,
) -> LogLikelihood:
    """Compute the log-likelihood, its score and its information in one pass.

    `coef` is in the order of `fit.names`, or is a dict or Series by name. The other arguments
    are those of `remstimate`.
    """
    options = Options(stats, backend, evaluator, ties, ncores, riskset_chunk_size)
    pairs = zip(stats._parts.values(), _vectors(coef, *stats._coefficient_names()), strict=True)
    return _joined([_native.log_likelihood(part, vector, options) for part, vector in pairs])


def plan(
    stats: ModelStats,
    *,
    backend: str | Backend = "auto",
    evaluator: str = "auto",
    ties: str = "auto",
    ncores: int | None = None,
    riskset_chunk_size: int | None = None,
    cluster: str | Sequence[str] | None = None,
) -> Plan:
    """Say which evaluator a fit will use, on how many cells, and about what that takes.

    The fit is by maximum likelihood, and the arguments are those of `remstimate`. The time includes
    the work for `cluster`, but the memory does not.
    """
    options = Options(stats, backend, evaluator, ties, ncores, riskset_chunk_size)
    by = clusters_of(cluster)
    return _joined_plan([_native.plan(part, options, by) for part in stats._parts.values()])

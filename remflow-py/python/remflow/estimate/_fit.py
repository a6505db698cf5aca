"""A fitted model with one likelihood."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._util import arguments
from remflow._util.containers import LazyList
from remflow._util.results import COLUMNS, decoded, tidied
from remflow.estimate._base import ModelFit
from remflow.history._storable import Content
from remflow.stats._base import Floats, ModelStats, steps_of_events
from remflow.stats._stacks import RemStatsStackedDuration

_METADATA = [
    *("backend", "device", "n_events", "n_observations", "evaluator", "ties", "simd", "threads"),
    *("cells", "rows", "passes", "stop", "n_unscored", "cluster", "n_clusters"),
]


class RemEstimate(ModelFit):
    """The maximum-likelihood estimate of a tie model, or of one part of an actor model.

    Attributes:
        names, coef, se, covariance: The statistics, their coefficients and their uncertainty.
        log_likelihood, gradient, hessian: The value, the score and the information (the negative
            Hessian) at the estimate.
        converged: Whether the estimate is a maximum, with finite standard errors.
        AIC, AICC, BIC: Their n, `df_null`, is the number of time points or of choices.
        WAIC: None unless `remstimate` was given `WAIC=True`.
        model, estimator: The kind of history, and "likelihood", "posterior", "elastic_net",
            "shrinkage", "random" or "mixture".
        metadata: What ran: `backend`, `evaluator`, `ties`, `passes` and more.
    """

    _METHOD, _APPROACH, _TITLE = "MLE", "Frequentist", "maximum likelihood"
    _COLUMNS: tuple[str, ...] = (
        "estimate",
        "std_error",
        "statistic",
        "p_value",
        "conf_low",
        "conf_high",
    )

    def __init__(self, native: _native.Fit, stats: ModelStats, seed: int | None) -> None:
        self._native, self._stats = native, stats
        ((self._kind, self._part),) = stats._parts.items()
        fields = native.fields()
        self.names: list[str] = fields["names"]
        self._take_estimates(fields)
        # A mixture reshapes `coef`.
        self._estimates = self.coef
        self._half_lives: list[tuple[str, float, float, float]] = fields["half_lives"]
        self._smooths: list[tuple[str, float, float, float, int, float]] = fields["smooths"]
        self.WAIC: float | None = fields["WAIC"]
        self.converged: bool = fields["converged"]
        self.iterations: int = fields["iterations"]
        self.df_null: int = fields["n_observations"]
        count = float(np.nan_to_num(fields["parameters"], nan=len(self.names)))
        self.df_model: float = count if self._smooths else int(count)
        self.df_residual = self.df_null - self.df_model
        self.estimator: str = fields["estimator"]
        self.sampled, self.ordinal = stats._sampled, self._part.is_ordinal()
        self.model, self.method, self.approach = stats.history.model, self._METHOD, self._APPROACH
        self.metadata: dict[str, Any] = {key: fields[key] for key in _METADATA} | {
            "precision": "float64",
            "timing": "ordinal" if self.ordinal else "exact",
            "seed": seed,
        }
        for details in (decoded(native.details()) or {}).values():
            self._take(details)

    def _take(self, details: Any) -> None:
        """Read what the estimator adds."""
        raise NotImplementedError

    def _remarks(self) -> list[str]:
        """The lines that the estimator adds below the table."""
        return []

    @cached_property
    def _predictor(self) -> tuple[_native.Statistics, list[float]]:
        """Statistics and coefficients that give each row's fitted log rate."""
        return self._native.predictor(self._part)

    @property
    def _components(self) -> dict[str, "RemEstimate"]:
        return {"tie" if self._kind == "duration" else self._kind: self}

    def _content(self) -> Content:
        stats, seed = self._stats, self.metadata["seed"]
        return Content(stats.history, stats, [self._native], seed, is_part=True)

    @cached_property
    def observed_indices(self) -> tuple[int, ...]:
        """For each scored event, its row in the risk set."""
        return tuple(row for rows in self._part.observed() for row in rows)

    @property
    def event_probabilities(self) -> Sequence[Floats]:
        """For each scored event, every row's share of the total rate, computed when it is read."""
        steps, (part, coef) = self._steps, self._predictor
        return LazyList(len(steps), lambda event: part.probabilities(steps[event], coef))

    @cached_property
    def _steps(self) -> NDArray[np.int64]:
        return steps_of_events(self._part)

    def tidy(self, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Return one row per coefficient, with a z test and a normal interval.

        `exponentiate` turns the estimate and its limits into rate ratios; the standard error
        stays on the log scale. `prob_zero` approximates the posterior probability of no effect.
        A smooth term has one row, with a chi-square as its `statistic`, and adds a column `df`.
        """
        table = tidied(self._native.table(arguments.number(conf_level, "conf_level")), exponentiate)
        freedom = {term: df for term, df, *_ in self._smooths}
        return table.assign(df=[freedom.get(it, 1.0) for it in table.term]) if freedom else table

    @property
    def _coefficients_by_name(self) -> dict[str, float]:
        return self._by_name(self.coef)

    def _by_name(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.names, values.tolist(), strict=True))

    def summary(self) -> dict[str, Any]:
        """Return the estimates and the criteria as a dict."""
        criteria = ("AIC", "AICC", "BIC", "null.deviance", "residual.deviance", "model.deviance")
        return {
            "coefficients": self._by_name(self.coef),
            "std_error": None if self.se is None else self._by_name(self.se),
            "log_likelihood": self.log_likelihood,
            **{key: self[key] for key in (*criteria, "converged")},
            **({} if self.WAIC is None else {"WAIC": self.WAIC}),
            "backend": self.metadata["backend"],
            "device": self.metadata["device"],
        }

    def _keys(self) -> Mapping[str, str]:
        keys = [
            *("loglik", "se", "vcov", "gradient", "hessian", "AIC", "AICC", "BIC", "converged"),
            *("iterations", "sampled", "null.deviance", "residual.deviance", "model.deviance"),
            *("df.null", "df.model", "df.residual", *([] if self.WAIC is None else ["WAIC"])),
        ]
        return {"coefficients": "_coefficients_by_name"} | {
            key: key.replace(".", "_") for key in keys
        }


class RemEstimateDuration(RemEstimate):
    """The estimate of a duration model: the effects on starts, and then those on ends."""

    @cached_property
    def stacked_data(self) -> RemStatsStackedDuration:
        """The statistics in long form."""
        stats, parts = self._stats, [self._predictor[0] if self._half_lives else self._part]
        return RemStatsStackedDuration(
            stats._of(stats.history, parts, stats._formulas, stats._notes)
        )

    @cached_property
    def fitted_values(self) -> Floats:
        """For each row of that, the expected number of events; in ordinal time, its probability."""
        part, coef = self._predictor
        if not self.ordinal:
            return _native.row_residuals(part, coef)[0]
        _native.check_memory(
            "a probability for every row", 16.0 * sum(part.sizes()), "see event_probabilities"
        )
        return np.concatenate([part.probabilities(step, coef) for step in range(len(part))])

    def summary(self) -> dict[str, Any]:
        """Return the criteria, and the table of coefficients as `coefsTab` and `coefficients`."""
        columns = dict(
            zip(COLUMNS, ["Estimate", "Std. Error", "z value", "Pr(>|z|)"], strict=False)
        )
        table = self.tidy()[list(columns)].rename(columns=columns)
        table.index = pd.Index(self.tidy().term.tolist())
        return super().summary() | {
            "coefsTab": table,
            "coefficients": table,
            "loglik": self.loglik,
            "deviance": self.residual_deviance,
            "iterations": self.iterations,
        }

    def _keys(self) -> Mapping[str, str]:
        return {**super()._keys(), "stacked_data": "stacked_data"}

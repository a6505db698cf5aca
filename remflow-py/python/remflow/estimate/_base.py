"""What the fits of all models share."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from remflow import _native
from remflow._util import arguments
from remflow._util.containers import Keyed
from remflow._util.results import ChiSquareTest
from remflow.errors import InputError, InputTypeError
from remflow.estimate._coefficient_plot import draw_coefficients
from remflow.estimate._forecasts import Forecasting, SequenceForecast
from remflow.estimate._printing import html, report
from remflow.estimate._term_effects import TermEffects
from remflow.history._storable import Storable
from remflow.stats._base import Floats

_ESTIMATES = (
    *("coef", "se", "covariance", "gradient", "hessian", "log_likelihood", "AIC", "AICC", "BIC"),
    "sampling_se",
    *("null_deviance", "residual_deviance", "model_deviance"),
)


class ModelFit(Keyed, Storable, Forecasting, TermEffects):
    """A fitted model. It prints as a table."""

    names: list[str]
    coef: Floats
    se: Any
    sampling_se: Any
    covariance: Any
    gradient: Floats
    hessian: Floats
    log_likelihood: float
    null_deviance: float
    residual_deviance: float
    model_deviance: float
    converged: bool
    AIC: float
    AICC: float
    BIC: float
    WAIC: float | None
    metadata: dict[str, Any]

    def _take_estimates(self, fields: dict[str, Any]) -> None:
        vars(self).update({name: fields[name] for name in _ESTIMATES})
        self._model_test = ChiSquareTest(*fields["model_test"])

    def tidy(self, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Return one row per coefficient, with a z test and a normal interval."""
        raise NotImplementedError

    @property
    def _fitted(self) -> list[tuple[_native.Statistics, _native.Fit]]:
        return [(part._part, part._native) for part in self._components.values()]

    @property
    def _prefixes(self) -> list[str]:
        return list(map(self._prefix, self._components.values()))

    @property
    def half_lives(self) -> pd.DataFrame:
        """Those that were estimated, in units of the clock, with 95% Wald intervals on log h."""
        parts = self._components.values()
        rows = [(self._prefix(it) + term, *rest) for it in parts for term, *rest in it._half_lives]
        return pd.DataFrame(rows, columns=["term", "estimate", "conf_low", "conf_high"])

    def glance(self) -> pd.DataFrame:
        """Return the size of the data and the criteria as one row, missing where meaningless."""
        parts = list(self._components.values())
        is_posterior = parts[0].method == "HMC"
        row = {
            "events": self.metadata["n_events"],
            "time_points": len(set(parts[0]._part.points().tolist())),
            "actors": self._stats.history.N,
            "parameters": sum(part.df_model for part in parts),
            "log_likelihood": math.nan if is_posterior else self.log_likelihood,
            **{name: getattr(self, name) for name in ("AIC", "AICC", "BIC")},
            "WAIC": math.nan if self.WAIC is None else self.WAIC,
            "null_deviance": sum(part.null_deviance for part in parts),
            "converged": self.converged,
        }
        return pd.DataFrame([row])

    @property
    def model_test(self) -> ChiSquareTest:
        """The likelihood-ratio test against the model with the baselines alone.

        It is NaN but for maximum likelihood without clusters, and in exact time without a baseline.
        """
        return self._model_test

    @property
    def model_p_value(self) -> float:
        """The p-value of `model_test`."""
        return self.model_test.p_value

    def wald_test(self, terms: str | Sequence[str]) -> ChiSquareTest:
        """Test whether the coefficients of `terms` are all 0, by the fit's covariance."""
        wanted = [
            arguments.choice(it, "term", self.names or [""])
            for it in arguments.names(terms, "terms")
        ]
        if not wanted:
            raise InputError("terms is empty")
        parts = [
            (part._native, [name for name in part.names if self._prefix(part) + name in wanted])
            for part in self._components.values()
        ]
        return ChiSquareTest(*_native.wald_test(parts))

    def for_sequence(self, label: Any) -> SequenceForecast:
        """Return what predicts, scores and simulates one of the history's sequences."""
        return SequenceForecast(self, label)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit with the data that it uses to one JSON file, whole or not at all."""
        if path is None:
            raise InputTypeError("path must be a path, not NoneType")
        self.to_json(path)

    @property
    def coefficients(self) -> Floats:
        """The same as `coef`."""
        return self.coef

    @property
    def vcov(self) -> Any:
        """The same as `covariance`."""
        return self.covariance

    @property
    def loglik(self) -> float:
        """The same as `log_likelihood`."""
        return self.log_likelihood

    def plot(
        self, *, reh: Any = None, stats: Any = None, diagnostics: Any = None, **options: Any
    ) -> tuple[Any, Any]:
        """Draw the coefficients with their intervals, and return `(figure, axes)`.

        Given the history `reh`, `stats` or `diagnostics`, it draws the diagnostics instead.
        The options are those of `plot_coefficients`, or of the diagnostics' `plot`. Baselines are
        left out unless `baselines=True`.
        """
        # The diagnostics of a fit are built on the fit.
        from remflow.estimate._diagnostics import calls, results

        if reh is None and stats is None and diagnostics is None:
            return draw_coefficients({"": self}, **options)
        calls.check_data(self, reh, stats)
        if diagnostics is None:
            diagnostics = calls.diagnostics(self)
        found = results.check_diagnostics(diagnostics)
        found._check_fit(self)
        return found.plot(**options)

    def __repr__(self) -> str:
        return report(self)

    def _repr_html_(self) -> str:
        return html(self)


def check_fit(fit: object) -> ModelFit:
    if not isinstance(fit, ModelFit):
        raise InputTypeError(f"fit must come from remstimate(); its type is {type(fit).__name__}")
    return fit


def labelled_fits(fits: object) -> dict[Any, ModelFit]:
    """From a dict of fits by label, or a list, whose fits are numbered."""
    if isinstance(fits, list | tuple):
        fits = {f"Model {number}": fit for number, fit in enumerate(fits, 1)}
    if not isinstance(fits, Mapping):
        raise InputTypeError(f"fits must be a dict or a list of fits, not {type(fits).__name__}")
    if not fits:
        raise InputError("there must be at least one fit")
    return {label: check_fit(fit) for label, fit in fits.items()}

"""The results of the elastic net and of Bayesian shrinkage."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from remflow._render.canvas import ACCENT, INK, MUTED, Size, legend, panel, plain
from remflow._render.labels import Names, Terms, chosen
from remflow._render.layouts import one_line
from remflow.errors import InputError
from remflow.estimate._fit import RemEstimate
from remflow.stats._base import Floats

_MOST_IN_LEGEND = 20


def _spared(names: list[str], details: Mapping[str, Any]) -> list[str]:
    pairs = zip(names, details["is_penalised"], strict=True)
    return [name for name, is_penalised in pairs if not is_penalised]


def _not_penalised(names: list[str]) -> list[str]:
    return [one_line(f"Not penalised: {', '.join(names)}")] if names else []


class RemEstimateGlmnet(RemEstimate):
    """The elastic net. It has no standard errors, so `se` and `covariance` are None.

    Attributes:
        lambda_value: The lambda of `coef`.
        lambda_min, lambda_1se: What cross-validation found; None if lambda was given.
        path: The coefficients, with a row for each lambda.
        cv: For each `lambda`, the held-out `loss`, its `std_error` and the `nonzero` coefficients.
        unpenalized: The statistics that were spared.
        AIC, AICC, BIC: They count the coefficients that are not 0.
    """

    _METHOD, _TITLE, _COLUMNS = "GLMNET", "elastic net", ("estimate",)

    def _take(self, details: Any) -> None:
        self.se = self.covariance = None
        self.alpha, self.lambda_value = float(details["alpha"]), float(details["lambda"])
        self.lambda_select: str | None = details["rule"]
        self.unpenalized = _spared(self.names, details)
        self.penalty = {"alpha": self.alpha, "lambda": self.lambda_value}
        lambdas, found = details["lambdas"], details["validation"]
        self.path = pd.DataFrame(
            details["coefficients"], pd.Index(lambdas, name="lambda"), self.names
        )
        self.cv, self.lambda_min, self.lambda_1se = None, None, None
        if found:
            nonzero = np.count_nonzero(details["coefficients"], axis=1)
            losses = {"loss": found["loss"], "std_error": found["error"], "nonzero": nonzero}
            self.cv = pd.DataFrame({"lambda": lambdas, **losses})
            self.lambda_min = float(lambdas[found["least"]])
            self.lambda_1se = float(lambdas[found["within_one_error"]])
            self.metadata["nfolds"] = found["folds"]

    def _remarks(self) -> list[str]:
        line = f"alpha {self.alpha:g}; lambda {self.lambda_value:.4g}"
        if self.cv is not None:
            line += f", by {self.metadata['nfolds']}-fold cross-validation ({self.lambda_select})"
        return [line, *_not_penalised(self.unpenalized)]

    def plot_path(
        self, *, terms: Terms = None, labels: Names = None, figsize: Size = None, ax: Any = None
    ) -> tuple[Any, Any]:
        """Draw each penalised coefficient, or those of `terms`, against lambda."""
        penalised = [it for it in self.names if it not in self.unpenalized]
        shown = penalised if terms is None else chosen(terms, self.names)
        figure, axes = self._against_lambda("coefficient", figsize, ax)
        lines = [axes.plot(self.path.index, self.path[name])[0] for name in shown]
        axes.axhline(0, color=MUTED, linewidth=1, zorder=0)
        if len(shown) <= _MOST_IN_LEGEND:
            legend(axes, lines, [plain(name, labels) for name in shown])
        return figure, axes

    def plot_cv(self, *, figsize: Size = None, ax: Any = None) -> tuple[Any, Any]:
        """Draw the held-out loss, with one standard error, against lambda."""
        figure, axes = self._against_lambda("held-out deviance per row", figsize, ax)
        cv: Any = self.cv
        low, high = cv.loss - cv.std_error, cv.loss + cv.std_error
        axes.fill_between(cv["lambda"], low, high, color=INK, alpha=0.2, linewidth=0)
        axes.plot(cv["lambda"], cv.loss, color=INK)
        return figure, axes

    def _against_lambda(self, label: str, figsize: Size, ax: Any) -> tuple[Any, Any]:
        if self.cv is None:
            raise InputError("this fit has one lambda and no path; leave lambda out")
        figure, axes = panel(figsize, ax)
        axes.axvline(self.lambda_min, color=ACCENT, linewidth=1, linestyle=":")
        axes.axvline(self.lambda_1se, color=ACCENT, linewidth=1, linestyle="--")
        axes.set(xlabel="lambda (dotted: min, dashed: 1se)", ylabel=label, xscale="log")
        return figure, axes

    def summary(self) -> dict[str, Any]:
        """Return the estimates, the criteria and the penalty as a dict."""
        own = ("alpha", "lambda", "lambda_min", "lambda_1se", "unpenalized")
        return super().summary() | {key: self[key] for key in own}

    def _keys(self) -> Mapping[str, str]:
        own = {key: key for key in ("alpha", "lambda_min", "lambda_1se", "unpenalized", "penalty")}
        return {**super()._keys(), **own, "lambda": "lambda_value", "lambda_sel": "lambda_select"}


class RemEstimateShrinkage(RemEstimate):
    """The estimate under a shrinkage prior.

    Attributes:
        coef, posterior_sd: The marginal posterior modes and standard deviations.
        selected: For each statistic, whether its central 95% interval excludes 0.
        estimates: A table of those, beside the maximum-likelihood estimate.
        draws: Draws by coefficients. There are none if the posterior is normal.
        log_likelihood: That of the maximum-likelihood estimate.
    """

    _METHOD, _APPROACH, _TITLE = "SHRINKEM", "Bayesian", "posterior modes under shrinkage"
    _COLUMNS = ("estimate", "std_error", "conf_low", "conf_high")

    def _take(self, details: Any) -> None:
        self.shrinkage_type: str = details["prior"]
        self.lambda_value: float | None = details["lambda"]
        self.unpenalized = _spared(self.names, details)
        self.posterior_sd: Floats = self.se
        self.draws: Floats = details["draws"]
        table = self.tidy()
        self.selected = ((table.conf_low > 0) | (table.conf_high < 0)).to_numpy()
        columns = {
            "input.est": details["unshrunk"],
            "input.sd": details["unshrunk_errors"],
            "shrunk.mode": self.coef,
            "posterior.sd": self.se,
            "nonzero": self.selected,
        }
        self.estimates = pd.DataFrame(columns, index=self.names)

    def _remarks(self) -> list[str]:
        scale = "" if self.lambda_value is None else f" with lambda {self.lambda_value:g}"
        return [f"Prior: {self.shrinkage_type}{scale}", *_not_penalised(self.unpenalized)]

    def summary(self) -> dict[str, Any]:
        """Return the estimates, the criteria and the prior as a dict."""
        own = {"estimates": self.estimates, "unpenalized": self.unpenalized}
        return super().summary() | {"type": self.shrinkage_type, **own}

    def _keys(self) -> Mapping[str, str]:
        own = ("shrinkage_type", "estimates", "selected", "unpenalized")
        return {**super()._keys(), **{key: key for key in own}}

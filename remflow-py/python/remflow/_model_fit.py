"""What the fits of all models share."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from remflow._containers import Keyed
from remflow._model_stats import Floats, ModelStats
from remflow._storable import Storable
from remflow._tables import report
from remflow.errors import InputTypeError

if TYPE_CHECKING:
    from remflow._remestimate import RemEstimate


class ModelFit(Keyed, Storable):
    """A fitted model. It prints as a table."""

    names: list[str]
    coef: Floats
    se: Any
    covariance: Any
    log_likelihood: float
    converged: bool
    AIC: float
    AICC: float
    BIC: float
    WAIC: float | None
    metadata: dict[str, Any]
    _stats: ModelStats

    @property
    def _components(self) -> "dict[str, RemEstimate]":
        """The fit of each likelihood: "tie", or "sender" and "receiver"."""
        raise NotImplementedError

    def tidy(self, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Return one row per coefficient, with a z test and a normal interval."""
        raise NotImplementedError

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
        The options are those of `plot_coefficients`, or of the diagnostics' `plot`.
        """
        from remflow import _diagnose, _diagnostics, plotting

        if reh is None and stats is None and diagnostics is None:
            return plotting.plot_coefficients(self, **options)
        _diagnose.check_data(self, reh, stats)
        if diagnostics is None:
            diagnostics = _diagnose.diagnostics(self)
        found = _diagnostics.check_diagnostics(diagnostics)
        found._check_fit(self)
        return found.plot(**options)

    def __repr__(self) -> str:
        return report(self)


def check_fit(fit: object) -> ModelFit:
    if not isinstance(fit, ModelFit):
        raise InputTypeError(f"fit must come from remstimate(); its type is {type(fit).__name__}")
    return fit

"""Plain tables of fits and diagnostics, with rows for each part of a model."""

import pandas as pd

from remflow._util import arguments
from remflow.estimate._base import ModelFit, check_fit
from remflow.estimate._diagnostics.results import ModelDiagnostics, check_diagnostics
from remflow.reporting._model_table import model_table

__all__ = ["coefficient_table", "diagnostic_table", "fit_table", "model_table"]


def coefficient_table(fit: ModelFit, *, digits: int | None = 4) -> pd.DataFrame:
    """Return `component`, `effect`, `estimate` and `std_error`. `digits=None` does not round."""
    rows = [
        (name, *row)
        for name, part in check_fit(fit)._components.items()
        for row in part.tidy()[["term", "estimate", "std_error"]].itertuples(index=False)
    ]
    return _rounded(
        pd.DataFrame(rows, columns=["component", "effect", "estimate", "std_error"]), digits
    )


def fit_table(fit: ModelFit, *, digits: int | None = 4) -> pd.DataFrame:
    """Return the size, the criteria and the outcome of each part.

    `events` is the n of the criteria: time points, or the choices of a receiver model.
    """
    rows = [
        {
            "component": name,
            "events": part.df_null,
            "parameters": part.df_model,
            **{key: getattr(part, key) for key in ("log_likelihood", "AIC", "BIC", "converged")},
            "backend": part.metadata["backend"],
        }
        for name, part in check_fit(fit)._components.items()
    ]
    return _rounded(pd.DataFrame(rows), digits)


def diagnostic_table(value: ModelDiagnostics, *, digits: int | None = 4) -> pd.DataFrame:
    """Return how likely and how highly ranked the events of each part were. 0 is the best rank."""
    return _rounded(check_diagnostics(value)._table(), digits)


def _rounded(table: pd.DataFrame, digits: object) -> pd.DataFrame:
    return table if digits is None else table.round(arguments.whole(digits, "digits", least=0))

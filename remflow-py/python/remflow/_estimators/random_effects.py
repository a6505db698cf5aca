"""A fit with random effects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow._layouts import aligned, one_line
from remflow._model_stats import block_diagonal
from remflow._remestimate import RemEstimate
from remflow._tables import number


def index_of(group: str, levels: NDArray[np.int64]) -> "pd.Index[Any]":
    """The ids of the levels, from 1. A process is "start" or "end"."""
    factors = group.split(":")
    columns = [
        np.array(["start", "end"], dtype=object)[ids] if factor == "process" else ids + 1
        for factor, ids in zip(factors, levels.T, strict=True)
    ]
    if len(factors) == 1:
        index: pd.Index[Any] = pd.Index(columns[0], name=group)
        return index
    return pd.MultiIndex.from_arrays(columns, names=factors)


class RemEstimateGLMM(RemEstimate):
    """A model with normal random effects. `log_likelihood` is the Laplace approximation.

    Attributes:
        random_effects: From a key such as "actor1::(Intercept)" to the modes, by the levels' ids.
        variance_components: The variance for each of those keys.
        random_covariance: The covariances of all of them, as a table.
    """

    _METHOD, _TITLE = "GLMM", "random effects (Laplace)"

    def _take(self, details: Any) -> None:
        self.random_effects: dict[str, pd.Series[float]] = {}
        for term in details:
            index = index_of(term["group"], term["levels"])
            for name, modes in zip(term["names"], term["modes"].T, strict=True):
                key = f"{term['group']}::{name}"
                self.random_effects[key] = pd.Series(modes, index, name=key)
        keys, matrix = (
            list(self.random_effects),
            block_diagonal([it["covariance"] for it in details]),
        )
        self.random_covariance = pd.DataFrame(matrix, keys, keys)
        self.variance_components = pd.Series(np.diag(matrix), keys)
        self.metadata["sums_by_level"] = "cpu"

    def _remarks(self) -> list[str]:
        matrix, deviations = self.random_covariance.to_numpy(), self.variance_components**0.5
        correlations = matrix / np.outer(deviations, deviations)
        rows = [["random effect", "levels", "variance", "std. dev.", "correlation"]]
        for at, (key, modes) in enumerate(self.random_effects.items()):
            related = " ".join(f"{it:.2f}" for it in correlations[at, :at] if it)
            numbers = map(number, (matrix[at, at], deviations.iloc[at]))
            rows.append([one_line(key), f"{len(modes):,}", *numbers, related])
        shown = rows if any(row[-1] for row in rows[1:]) else [row[:-1] for row in rows]
        return [*map(str.rstrip, aligned(shown, "  ")), ""]

    def summary(self) -> dict[str, Any]:
        """Return the estimates, the criteria and the variances as a dict."""
        return super().summary() | {"variance_components": self.variance_components}

    def _keys(self) -> Mapping[str, str]:
        return {**super()._keys(), **{it: it for it in ("random_effects", "variance_components")}}

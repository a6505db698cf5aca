"""A fit with random effects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from remflow._render.layouts import aligned, one_line
from remflow.estimate._fit import RemEstimate
from remflow.estimate._levels import index_of, name_of
from remflow.estimate._printing import number
from remflow.stats._base import block_diagonal


class RemEstimateGLMM(RemEstimate):
    """A model with normal random effects. `log_likelihood` is the Laplace approximation.

    Attributes:
        random_effects: From a key such as "actor1::(Intercept)" to the modes, by label.
        variance_components: The variance for each of those keys.
        random_covariance: The covariances of all of them, as a table.
        singular: The keys of the terms with a variance of 0, or with fully correlated effects.
    """

    _METHOD, _TITLE = "GLMM", "random effects (Laplace)"

    def _take(self, details: Any) -> None:
        self.random_effects: dict[str, pd.Series[float]] = {}
        self.singular: list[str] = []
        for term in details:
            index = index_of(self._stats.history, term["group"], term["levels"])
            for name, modes in zip(term["names"], term["modes"].T, strict=True):
                key = f"{name_of(term['group'])}::{name}"
                self.random_effects[key] = pd.Series(modes, index, name=key)
                self.singular += [key] * term["is_singular"]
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
        lines = list(map(str.rstrip, aligned(shown, "  ")))
        if self.singular:
            keys = ", ".join(self.singular)
            lines.append(one_line(f"Singular fit: a variance of 0 or a full correlation in {keys}"))
        return [*lines, ""]

    def summary(self) -> dict[str, Any]:
        """Return the estimates, the criteria and the variances as a dict."""
        return super().summary() | {key: self[key] for key in ("variance_components", "singular")}

    def _keys(self) -> Mapping[str, str]:
        own = ("random_effects", "variance_components", "singular")
        return {**super()._keys(), **{key: key for key in own}}

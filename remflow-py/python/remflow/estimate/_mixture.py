"""A fitted mixture."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow.estimate._fit import RemEstimate
from remflow.estimate._levels import index_of, name_of
from remflow.stats._base import Floats


class RemEstimateMixture(RemEstimate):
    """Latent classes, the largest first. They have no standard errors, so `se` is None.

    Attributes:
        k, coef: The number of classes, and statistics by classes.
        intercepts: In ordinal time, each class's intercept less that of the first. It is None in
            exact time and in a model of sets.
        prior_probs: The share of the levels in each class.
        grouping, group_levels: The group, and the labels of its levels.
        posterior, assignments: Levels by classes, and each level's likeliest class, from 1.
        concomitant_coef: For each predictor of the class, its log odds against the first class.
        BIC: Its n is the number of rows of all risk sets, or in a model of sets that of the events.
    """

    _METHOD, _TITLE, _COLUMNS = "MIXREM", "finite mixture", ("estimate",)

    def _take(self, details: Any) -> None:
        self.se = self.covariance = None
        self.coef, self.k = details["coefficients"], len(details["shares"])
        self.intercepts: Floats | None = (
            details["intercepts"] if len(details["intercepts"]) else None
        )
        self.prior_probs: Floats = details["shares"]
        self.posterior: Floats = details["posterior"]
        self.grouping = name_of(details["group"])
        levels = index_of(self._stats.history, details["group"], details["levels"])
        self.assignments = pd.Series(self.posterior.argmax(axis=1) + 1, levels, name="class")
        self._labels = [f"Component.{number + 1}" for number in range(self.k)]
        self.concomitant_coef = pd.DataFrame(
            details["concomitant"], details["concomitant_names"], self._labels
        )
        self.metadata["sums_by_level"] = "cpu"

    @property
    def group_levels(self) -> tuple[Any, ...]:
        return tuple(self.assignments.index.tolist())

    @property
    def _classes_of_events(self) -> NDArray[np.int64]:
        return np.array(self._native.classes_of_events(self._part))

    def _remarks(self) -> list[str]:
        shares = ", ".join(f"{share:.3f}" for share in self.prior_probs)
        lines = [f"Shares of the {len(self.posterior):,} levels of {self.grouping}: {shares}"]
        if self.intercepts is not None:
            lines.append("Their intercepts: " + ", ".join(f"{it:.4f}" for it in self.intercepts))
        if len(self.concomitant_coef) > 1 and self.k > 1:
            odds = self.concomitant_coef.iloc[:, 1:].rename(columns=lambda it: f"class{it[10:]}")
            lines += ["Log odds against class1:", odds.to_string(float_format="{:.4f}".format)]
        return lines

    def summary(self) -> dict[str, Any]:
        """Return the classes and the criteria as a dict."""
        return {
            "k": self.k,
            "prior_probs": pd.Series(self.prior_probs, self._labels),
            "coefficients": pd.DataFrame(self.coef, self.names, self._labels),
            "log_likelihood": self.log_likelihood,
            **{key: self[key] for key in ("AIC", "BIC", "converged", "iterations")},
        }

    def _keys(self) -> Mapping[str, str]:
        own = ("k", "prior_probs", "posterior", "assignments", "grouping", "group_levels")
        return {**super()._keys(), "coefficients": "coef", **{key: key for key in own}}

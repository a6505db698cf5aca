"""A fit with fixed effects."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from remflow._render.layouts import aligned, one_line
from remflow.estimate._fit import RemEstimate
from remflow.estimate._levels import index_of, name_of


class RemEstimateFixed(RemEstimate):
    """A model with a free intercept for each level of some groups.

    Attributes:
        fixed_effects: From a group such as "sender" to its intercepts, by label. A level without
            events has minus infinity. Their mean over the events is 0.
    """

    _TITLE = "maximum likelihood with fixed effects"

    def _take(self, details: Any) -> None:
        self.fixed_effects: dict[str, pd.Series[float]] = {}
        for term in details["terms"]:
            name = name_of(term["group"])
            index = index_of(self._stats.history, term["group"], term["levels"])
            self.fixed_effects[name] = pd.Series(term["values"], index, name=name)
        self.metadata["sums_by_level"] = "cpu"

    def _remarks(self) -> list[str]:
        rows = [["fixed effect", "levels", "without events"]]
        for name, values in self.fixed_effects.items():
            rows.append([one_line(name), f"{len(values):,}", f"{np.isinf(values).sum():,}"])
        return [*aligned(rows, "  "), ""]

    def _keys(self) -> Mapping[str, str]:
        return {**super()._keys(), "fixed_effects": "fixed_effects"}

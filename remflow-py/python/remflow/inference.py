"""Tests of fitted models."""

import pandas as pd

from remflow import _native
from remflow._util.results import ChiSquareTest
from remflow.estimate._base import ModelFit, check_fit

__all__ = ["ChiSquareTest", "lr_test", "test_constant_effects"]


def lr_test(small: ModelFit, large: ModelFit) -> ChiSquareTest:
    """Test a model against a larger one that holds it, by the ratio of their likelihoods.

    Fits of different data or likelihoods are refused. Statistics are matched by what they are,
    not by their names.
    """
    return ChiSquareTest(*_native.lr_test(check_fit(small)._fitted, check_fit(large)._fitted))


def test_constant_effects(fit: ModelFit) -> pd.DataFrame:
    """Test whether each effect changes with the rank of time (Grambsch and Therneau 1994).

    The table has `term`, `statistic`, `df` and `p_value`, and a last row "GLOBAL" for all together.
    """
    terms, together = _native.test_constant_effects(check_fit(fit)._fitted)
    prefixes = fit._prefixes
    rows = [(prefixes[part] + term, *test) for part, term, test in terms]
    return pd.DataFrame(
        [*rows, ("GLOBAL", *together)], columns=["term", "statistic", "df", "p_value"]
    )


# pytest would take it for a test in any module that imports it.
test_constant_effects.__test__ = False  # type: ignore[attr-defined]

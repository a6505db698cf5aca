"""Tests of fitted models."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from remflow import _native
from remflow._formula import formula
from remflow._util.results import ChiSquareTest
from remflow.errors import InputError
from remflow.estimate._base import ModelFit, check_fit
from remflow.stats._base import ModelStats
from remflow.stats._covariates import Converter
from remflow.stats._options import FORMULAS, native_terms

__all__ = ["ChiSquareTest", "lr_test", "score_test", "test_constant_effects"]


def lr_test(small: ModelFit, large: ModelFit) -> ChiSquareTest:
    """Test a model against a larger one that holds it, by the ratio of their likelihoods.

    Fits of different data or likelihoods are refused. Statistics are matched by what they are,
    not by their names.
    """
    return ChiSquareTest(*_native.lr_test(check_fit(small)._fitted, check_fit(large)._fitted))


def score_test(fit: ModelFit, candidates: Any) -> pd.DataFrame:
    """Test each term of `candidates` for whether the model needs it, without fitting it.

    The table has `term`, `statistic`, `df` and `p_value`, with the strongest evidence first.

    Args:
        candidates: A formula, which takes the options and tables of the fit's statistics. An actor
            model takes a dict for "sender" and "receiver", and a duration model one for "start"
            and "end". For other options or tables, give the result of `remstats`.
    """
    parts = {part._kind: part for part in check_fit(fit)._components.values()}
    statistics = _statistics_of(candidates, fit._stats)
    if lacking := statistics.keys() - parts.keys():
        raise InputError(f"there are candidates for the {min(lacking)} model, but the fit has none")
    rows = [
        (fit._prefix(parts[kind]) + term, *test)
        for kind, own in statistics.items()
        for term, test in _native.score_test(parts[kind]._part, parts[kind]._native, own)
    ]
    table = pd.DataFrame(rows, columns=["term", "statistic", "df", "p_value"])
    return table.sort_values("p_value", kind="stable", ignore_index=True)


def _statistics_of(candidates: Any, like: ModelStats) -> Mapping[str, _native.Statistics]:
    if isinstance(candidates, ModelStats):
        return candidates._parts
    names = FORMULAS["duration"] if like.history.duration else list(like._parts)
    if not isinstance(candidates, Mapping) and len(names) == 1:
        candidates = {names[0]: candidates}
    if not (isinstance(candidates, Mapping) and candidates and set(candidates) <= set(names)):
        raise InputError(f"candidates must be a dict with formulas for some of {names}")
    convert = Converter(like.history)
    terms = {name: native_terms(formula(own), convert) for name, own in candidates.items()}
    if like.history.duration:
        return {"duration": like._parts["duration"].with_formulas(list(map(terms.get, names)))}
    return {name: like._parts[name].with_formulas([own, None]) for name, own in terms.items()}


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

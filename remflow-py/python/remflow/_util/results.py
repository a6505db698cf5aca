"""The core's results as arrays and tables."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from remflow._util import arguments
from remflow._util.containers import Keyed

COLUMNS = ["estimate", "std_error", "statistic", "p_value", "conf_low", "conf_high", "prob_zero"]

_SMALLEST_P = 1e-16


def probability(value: float) -> str:
    if value < _SMALLEST_P:
        return f"<{_SMALLEST_P:g}"
    return f"{value:.4f}" if value >= 1e-4 else f"{value:.1e}"


@dataclass(frozen=True)
class ChiSquareTest(Keyed):
    """A test whose `statistic` has `df` degrees of freedom."""

    _KEYS = ("statistic", "df", "p_value")

    statistic: float
    df: int
    p_value: float

    def __str__(self) -> str:
        p = probability(self.p_value)
        return (
            f"chi-square {self.statistic:,.2f} on {self.df} df, p {p if p[0] == '<' else '= ' + p}"
        )


def decoded(text: str) -> Any:
    """JSON, in which the core's arrays become NumPy's."""

    def array(fields: dict[str, Any]) -> Any:
        if fields.keys() != {"v", "dim", "data"}:
            return fields
        is_whole = bool(fields["data"]) and isinstance(fields["data"][0], int)
        return np.array(fields["data"], np.int64 if is_whole else float).reshape(fields["dim"])

    return json.loads(text, object_hook=array)


def tidied(rows: Sequence[tuple[str, list[float]]], exponentiate: object) -> pd.DataFrame:
    table = pd.DataFrame([numbers for _, numbers in rows], columns=COLUMNS, dtype=float)
    if arguments.flag(exponentiate, "exponentiate"):
        for column in ("estimate", "conf_low", "conf_high"):
            with np.errstate(over="ignore"):
                table[column] = np.exp(table[column])
    table.insert(0, "term", [term for term, _ in rows])
    return table

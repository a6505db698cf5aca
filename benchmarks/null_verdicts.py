"""Whether independent z statistics look standard normal, one group of them at a time."""

from statistics import NormalDist

import numpy as np
import pandas as pd
from measuring import Row

LEVEL = 0.05
CRITICAL = NormalDist().inv_cdf(1 - LEVEL / 2)

# At most this chance that standard normal z fail any check of the whole study.
FALSE_ALARM = 0.01

# The columns whose values make a group. Small groups show a large fault, and large ones a small.
GROUPINGS = {
    "cells": ["effect", "model", "memory", "likelihood", "times"],
    "effects": ["effect"],
    "settings": ["model", "likelihood", "times"],
    "memories": ["memory", "likelihood", "times"],
}


def binomial_limits(trials: int, chance: float) -> tuple[int, int]:
    """The number of rejections is outside these with at most that chance."""
    counts = np.arange(1, trials + 1)
    ratios = np.log((trials + 1 - counts) / counts * LEVEL / (1 - LEVEL))
    totals = np.exp(trials * np.log1p(-LEVEL) + np.append(0, ratios.cumsum())).cumsum()
    low, high = totals.searchsorted([chance / 2, 1 - chance / 2])
    return int(low), int(high)


def verdict(z: "pd.Series[float]", chance: float) -> Row:
    """`chance` is shared by the two checks. A fit that gave no z fails the group."""
    found = z.dropna().to_numpy()
    if not (count := len(found)):
        return {"fits": len(z), "failed fits": len(z), "passes": False}
    rejections, mean = int((np.abs(found) > CRITICAL).sum()), float(found.mean())
    low, high = binomial_limits(count, chance / 2)
    limit = NormalDist().inv_cdf(1 - chance / 4) / count**0.5
    return {
        "fits": len(z),
        "failed fits": len(z) - count,
        "rejected": rejections / count,
        "rejected limits": [low / count, high / count],
        "mean z": mean,
        "mean z limit": limit,
        "sd z": float(found.std(ddof=1)) if count > 1 else None,
        "passes": count == len(z) and low <= rejections <= high and abs(mean) <= limit,
    }


def verdicts(table: pd.DataFrame, columns: list[str]) -> list[Row]:
    """Bonferroni's rule shares the false alarms among the groupings, then among their groups."""
    groups = table.groupby(columns, sort=False)
    chance = FALSE_ALARM / len(GROUPINGS) / len(groups)
    return [dict(zip(columns, key, strict=True)) | verdict(own.z, chance) for key, own in groups]

"""Histories whose rates fade between events, drawn by thinning in plain NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from workloads import LOG1P, Floats, formula

WINDOW, HALF_LIFE = 8, 4

# Dyads are numbered sender * actors + receiver.
Dyads = NDArray[np.int64]


@dataclass(frozen=True)
class Process:
    """`statistics` makes two tables of senders by receivers from the past's ages and dyads.

    `coefficients` are the baseline and their two slopes. `options` give remflow the same model.
    """

    statistics: Callable[[Floats, Dyads, int], tuple[Floats, Floats]]
    coefficients: list[float]
    options: dict[str, Any]


def _inertia_and_reciprocity(weights: Floats, dyads: Dyads, actors: int) -> tuple[Floats, Floats]:
    logs = np.log1p(np.bincount(dyads, weights, actors**2)).reshape(actors, actors)
    return logs, logs.T


def in_window(ages: Floats, dyads: Dyads, actors: int) -> tuple[Floats, Floats]:
    return _inertia_and_reciprocity((ages <= WINDOW).astype(float), dyads, actors)


def decayed(ages: Floats, dyads: Dyads, actors: int) -> tuple[Floats, Floats]:
    return _inertia_and_reciprocity(np.exp2(-ages / HALF_LIFE), dyads, actors)


def recencies(ages: Floats, dyads: Dyads, actors: int) -> tuple[Floats, Floats]:
    latest = np.zeros(actors**2)
    np.maximum.at(latest, dyads, 1 / (ages + 1))
    of_dyads = latest.reshape(actors, actors)
    return of_dyads, of_dyads.max(axis=1, keepdims=True)


_COUNTS = {"tie_effects": formula(["inertia", "reciprocity"], LOG1P)}
PROCESSES = {
    "window": Process(
        in_window, [-5, 1.5, 1], _COUNTS | {"memory": "window", "memory_value": WINDOW}
    ),
    "decay": Process(
        decayed, [-5, 1.5, 1], _COUNTS | {"memory": "decay", "memory_value": HALF_LIFE}
    ),
    "recency": Process(
        recencies, [-5, 2, 1], {"tie_effects": formula(["recencyContinue", "recencySendSender"])}
    ),
}


def thinned(
    process: Process, actors: int, events: int, random: np.random.Generator
) -> pd.DataFrame:
    """The slopes are positive and the statistics only fall, so a rate bounds all later ones."""
    times, dyads = np.zeros(events), np.zeros(events, dtype=np.int64)
    baseline, first_slope, second_slope = process.coefficients
    base_rates = np.exp(baseline) * (1 - np.eye(actors))

    def running_totals(time: float, count: int) -> Floats:
        first, second = process.statistics(time - times[:count], dyads[:count], actors)
        rates: Floats = base_rates * np.exp(first_slope * first + second_slope * second)
        return rates.cumsum()

    time = 0.0
    for count in range(events):
        totals, height = running_totals(time, count), np.inf
        while height >= totals[-1]:
            time += random.exponential() / totals[-1]
            height = random.random() * totals[-1]
            totals = running_totals(time, count)
        times[count], dyads[count] = time, totals.searchsorted(height, side="right")
    return pd.DataFrame({"time": times, "sender": dyads // actors, "receiver": dyads % actors})

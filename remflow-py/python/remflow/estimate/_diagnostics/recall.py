"""Tables of how highly a model ranked the events that happened."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow._util.containers import pick
from remflow.history._event_history import EventHistory


def per_event(standings: Mapping[str, NDArray[Any]]) -> pd.DataFrame:
    probabilities = np.exp(standings["log_probability"])
    return pd.DataFrame(
        {
            "event": np.arange(1, len(probabilities) + 1),
            "rel_rank": standings["rel_rank"],
            "cum_prob": standings["cum_prob"],
            "obs_prob": probabilities,
            "prob_ratio": probabilities * standings["rows"],
            "log_loss": -standings["log_probability"],
        }
    )


def summarised(events: pd.DataFrame, top_pct: float) -> dict[str, float]:
    summary = {
        "mean_rel_rank": events.rel_rank.mean(),
        "median_rel_rank": events.rel_rank.median(),
        "mean_cum_prob": events.cum_prob.mean(),
        "mean_prob_ratio": events.prob_ratio.mean(),
        "mean_log_loss": events.log_loss.mean(),
        "top_pct": top_pct,
        "top_pct_prop": (events.rel_rank <= top_pct).mean(),
    }
    return {name: float(value) for name, value in summary.items()}


def is_surprise(events: pd.DataFrame, threshold: float) -> "pd.Series[bool]":
    # In floats, 1 - 0.7 is above the rank 3 / 10.
    return events.rel_rank >= 1 - threshold - 2 * np.finfo(float).eps


def surprises(events: pd.DataFrame, threshold: float) -> pd.DataFrame:
    found = events[is_surprise(events, threshold)]
    return found.sort_values("rel_rank", ascending=False, kind="stable", ignore_index=True)


def offenders(events: pd.DataFrame, owners: NDArray[Any], threshold: float) -> pd.DataFrame:
    """`owners` has the dyad or the actor of every scored event."""
    of_events = owners[events.event.to_numpy() - 1]
    groups = is_surprise(events, threshold).groupby(of_events, sort=False)
    table = groups.agg(n_surprises="sum", n_total="size", prop="mean").rename_axis("id")
    order = ["n_surprises", "prop"]
    return table.reset_index().sort_values(order, ascending=False, ignore_index=True)


def owners_of(history: EventHistory, kind: str, ids: NDArray[np.int64]) -> NDArray[Any]:
    """The label of the actor, or a text for the dyad, of each row."""
    # Actors of different sequences may share a label.
    sequences = history._sequence_column(2).get("sequence")
    prefixes = None if sequences is None else np.array([f"{it}: " for it in sequences], object)
    if kind in ("sender", "receiver"):
        labels = np.asarray(pick(history._labels, ids), dtype=object)
        return labels if prefixes is None else prefixes[ids] + labels.astype(str).astype(object)
    senders, receivers, _ = history._native.rows_with_ids(ids)
    names = np.array(history._native.actors(), dtype=object)
    is_start = ids < history._first_end_id
    is_directed = np.where(is_start, history.directed, history._settings["dur_directed_end"])
    firsts = (names if prefixes is None else prefixes + names)[senders]
    return np.asarray(firsts + np.where(is_directed, " -> ", " -- ") + names[receivers])


def sets_of(history: EventHistory, points: NDArray[np.int64]) -> NDArray[Any]:
    """A text for each scored event of some time points, in a history of sets."""
    scored = history._native.scorable()
    events = history.events.iloc[scored[np.isin(history._native.points()[scored], points)]]
    texts = events["receivers" if history.directed else "members"].map(
        lambda it: ", ".join(map(str, it))
    )
    texts = events.sender.astype(str) + " -> " + texts if history.directed else texts
    return (events.sequence.astype(str) + ": " + texts if history._members else texts).to_numpy(
        object
    )

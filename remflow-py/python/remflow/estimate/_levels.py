"""The levels of a group, by the user's labels."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._util.containers import pick
from remflow.history._event_history import EventHistory


def name_of(group: Any) -> str:
    """The core gives a group as its name, or as a dict if it has attributes."""
    return group if isinstance(group, str) else str(group["name"])


def index_of(history: EventHistory, group: Any, levels: NDArray[np.int64]) -> "pd.Index[Any]":
    """A dyad takes two parts of the index. Actors of several sequences come with their sequence."""
    others = {
        "type": history.event_types,
        "process": ["start", "end"],
        "sequence": history._sequence_labels,
    }
    columns: dict[str, Any] = {}
    actors = None
    factors = name_of(group).split(":")
    attributes = [None] * len(factors) if isinstance(group, str) else group["attributes"]
    for factor, attribute, ids in zip(factors, attributes, levels.T, strict=True):
        if attribute:
            columns[factor] = pick(attribute["labels"], ids)
            continue
        if factor in others:
            columns[factor] = pick(others[factor], ids)
            continue
        sides = {factor: ids}
        if factor == "dyad":
            pairs = np.array(_native.dyads_of_levels(history._native, ids.tolist()), np.int64)
            sides = {"actor1": pairs[:, 0], "actor2": pairs[:, 1]}
        for side, actors in sides.items():
            columns[side] = pick(history._labels, actors)
    if history._members and actors is not None and "sequence" not in columns:
        columns = {"sequence": history._sequence_column(2)["sequence"].take(actors), **columns}
    if len(columns) == 1:
        index: pd.Index[Any] = pd.Index(*columns.values(), name=name_of(group), tupleize_cols=False)
        return index
    return pd.MultiIndex.from_arrays(list(columns.values()), names=list(columns))

"""Tables that are built from a history on demand: its risk set, and those for plots."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow._util.containers import pick
from remflow._util.warnings import warn
from remflow.errors import UnsupportedError

if TYPE_CHECKING:
    from remflow.history._event_history import EventHistory

_MOST_PLOTTED = 50


def riskset_table(history: "EventHistory") -> pd.DataFrame:
    senders, receivers, kinds, dyads = history._native.riskset_ids(history._preparation.threads)
    columns = {
        "risk_id": np.arange(1, history.D + 1),
        "sender_id": senders + 1,
        "receiver_id": receivers + 1,
        "sender": pick(history._labels, senders),
        "receiver": pick(history._labels, receivers),
        "dyad_id": dyads + 1,
    }
    if history.extend_riskset_by_type:
        columns |= {"event_type": pick(history.event_types, kinds), "type_id": kinds + 1}
    return pd.DataFrame(columns, copy=False)


def riskset_info(history: "EventHistory") -> dict[str, Any]:
    decode = history.riskset_decode
    if decode == "labels" and history._preparation.max_decode < history.D:
        warn(f"the risk set has {history.D} rows, more than riskset_max_decode; it is given as ids")
        decode = "ids"
    names = {
        "labels": {"sender": "actor1", "receiver": "actor2", "event_type": "type"},
        "ids": {"sender_id": "actor1ID", "receiver_id": "actor2ID", "type_id": "typeID"},
    }
    included = None
    if decode in names:
        renamed = {"dyad_id": "dyadID", **names[decode]}
        included = history._riskset.filter(items=list(renamed)).rename(columns=renamed)
    return {
        "mode": history.riskset_mode,
        "decode": decode,
        "with_type": history.extend_riskset_by_type,
        "riskset_idx": history._riskset["dyad_id"].to_numpy(copy=True),
        "included": included,
    }


def plotted_ids(history: "EventHistory", actors: Sequence[Any] | None) -> NDArray[np.int64]:
    """The ids, from 1, of `actors` or of all; at most the most active ones."""
    if history.model == "hyper":
        raise UnsupportedError("this plot shows dyads; remify makes those with model='tie'")
    history._refuse_sequences("a plot")
    ids = (
        np.arange(1, history.N + 1)
        if actors is None
        else pd.unique(history._ids_of(actors, "actors"))
    )
    if len(ids) <= _MOST_PLOTTED:
        return ids
    warn(f"of {len(ids)} actors, only the {_MOST_PLOTTED} most active are kept")
    ends = history.events[["sender_id", "receiver_id"]].to_numpy().ravel()
    activity = np.bincount(ends, minlength=history.N + 1)[ids]
    return ids[np.argsort(-activity, kind="stable")[:_MOST_PLOTTED]]


def plot_tables(history: "EventHistory", ids: NDArray[np.int64]) -> dict[str, pd.DataFrame]:
    events = history.events
    events = events[events.sender_id.isin(ids) & events.receiver_id.isin(ids)]
    sent, received = (
        np.bincount(events[side], minlength=history.N + 1)[ids]
        for side in ("sender_id", "receiver_id")
    )
    dyads = events.groupby(["sender", "receiver"], sort=False).size()
    return {
        "events": events.copy(),
        "actors": pd.DataFrame(
            {"actor": pick(history._labels, ids - 1), "sent": sent, "received": received}
        ),
        "dyads": dyads.reset_index(name="events"),
        "waiting_times": pd.DataFrame(
            {"event_id": events.event_id, "waiting_time": events.time.diff()}
        )[: 0 if history.ordinal else None],
    }

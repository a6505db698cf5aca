"""Counts that describe the events: when they happened, whose they were, and in which groups."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._io import advising_on, read_table
from remflow._io.messages import listed
from remflow._util import arguments
from remflow.errors import InputError
from remflow.history._event_history import EventHistory, check_history

Ids = NDArray[np.int64]

_MOST_GROUPS = 1000


def event_times(history: EventHistory) -> "pd.Index[Any]":
    """When each event began, as a date or as the user's number."""
    first, *rest = (
        it._shown_times()[it._native.points()] for it in history._sequences or [history]
    )
    return first.append(rest)


def _dyads(history: EventHistory) -> tuple[Ids, Ids]:
    """The actors of each event. A set gives its sender with each receiver, or each two members."""
    senders, receivers, *_ = history._native.event_ids()
    if history.model != "hyper":
        return senders, receivers
    members, sizes = history._native.members()
    if history.directed:
        return senders.repeat(sizes), members
    _native.check_memory("listing all pairs", 50.0 * (sizes**2).sum(), "use fewer events")
    rows = pd.DataFrame({"event": np.arange(history.E).repeat(sizes), "actor": members})
    pairs = rows.merge(rows, on="event").query("actor_x < actor_y")
    return pairs.actor_x.to_numpy(), pairs.actor_y.to_numpy()


def degrees(history: EventHistory, unique: bool) -> dict[str, Ids]:
    """For each side, the number of events or of distinct partners of each of its actors."""
    senders, receivers, *_ = history._native.event_ids()
    if unique:
        senders, receivers = np.unique(_dyads(history), axis=1)
    elif history.model == "hyper":
        senders, receivers = (
            senders[: None if history.directed else 0],
            history._native.members()[0],
        )
    sent, received = (np.bincount(it, minlength=history.N) for it in (senders, receivers))
    if history.two_mode:
        is_sender = history._is_of_first_mode()
        return {"sent": sent[is_sender], "received": received[~is_sender]}
    return {"sent": sent, "received": received} if history.directed else {"degree": sent + received}


def mixing_table(
    history: EventHistory, variable: str, attr_actors: Any, *, shares: bool = False
) -> pd.DataFrame:
    """Count the events from each group of actors (the rows) to each group (the columns).

    An undirected history gives a symmetric table. A hyperevent counts once for each receiver, or
    for each two members. Actors without a value form the group "(missing)".

    Args:
        variable, attr_actors: The column that has the groups, and its table. An actor's group must
            not change.
        shares: Divide each row by its sum.
    """
    groups, levels = _groups(check_history(history), variable, attr_actors)
    senders, receivers = _dyads(history)
    cells = groups[senders] * len(levels) + groups[receivers]
    counts = np.bincount(cells, minlength=len(levels) ** 2).reshape(len(levels), -1)
    counts = counts if history.directed else counts + counts.T - np.diag(np.diag(counts))
    table = pd.DataFrame(counts, levels, levels)
    if history.directed:
        table = table.rename_axis(index="sender", columns="receiver")
    return table.div(table.sum(axis=1), axis=0) if arguments.flag(shares, "shares") else table


def _groups(history: EventHistory, variable: str, source: Any) -> tuple[Ids, list[Any]]:
    """Each actor's place among the levels, and those."""
    with advising_on("attr_actors"):
        table = read_table(source, argument="attr_actors", kind="actors")
        found = table.attribute(table.find(arguments.choice(variable, "variable")))
        names = table.labels(str(table.role("name")))
    if isinstance(found, np.ndarray):
        cells, order = pd.Series(found).convert_dtypes().astype(object), None
    else:
        cells = pd.Series(found.spread(np.array(found.values, object), None))
        order = found.values if found.is_ordered else None
    ids = names.spread(np.array(_native.canonical_labels(names.texts), object), None)
    rows = pd.DataFrame({"id": ids, "level": cells}).dropna().drop_duplicates()
    rows = rows[rows.id.isin(history._native.actors())]
    if len(changing := rows.id[rows.id.duplicated()].unique()):
        examples = listed(list(changing[:3]))
        raise InputError(f"{variable!r} has several values for {examples}; keep one for each actor")
    if rows.empty:
        raise InputError(f"{table.source} has {variable!r} for no actor of the history")
    of_actors = rows.set_index("id").level.reindex(history._native.actors())
    seen = set(rows.level)
    levels = [
        it for it in order or sorted(seen, key=lambda it: (isinstance(it, str), it)) if it in seen
    ]
    if len(levels) > _MOST_GROUPS:
        raise InputError(
            f"{variable!r} has {len(levels)} values, above the limit of {_MOST_GROUPS} groups"
        )
    places = pd.Index(levels, dtype=object).get_indexer(pd.Index(of_actors, dtype=object))
    return np.where(places < 0, len(levels), places), levels + ["(missing)"] * bool(
        (places < 0).any()
    )

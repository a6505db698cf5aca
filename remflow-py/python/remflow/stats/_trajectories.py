"""The values of one statistic, as tables for plots."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._util import arguments
from remflow.errors import InputError, InputTypeError
from remflow.stats._base import steps_of_events

if TYPE_CHECKING:
    from remflow.stats._tie import RemStats

# The step, the row's id and the value.
Values = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]


def plot_data(
    stats: "RemStats", effect: object, by: str, subset: object, count: int
) -> dict[str, Any]:
    """Without a `subset`, the first `count` ids of the kind `by` are taken."""
    column = _column(stats.names, effect)
    wanted = None if subset is None else _ids(subset)
    read = _of_dyads if by == "dyads" else _at_time_points
    steps, ids, values = read(stats, column, wanted, count)
    observed = stats._native.observed_ids() * len(stats.stats) + steps_of_events(stats._native)
    table = {
        "event_id": np.array(stats.event_indices)[steps] + 1,
        "risk_id": ids + 1,
        "value": values,
        "observed": np.isin(ids * len(stats.stats) + steps, observed),
    }
    return {"effect": stats.names[column], "by": by, "data": pd.DataFrame(table)}


def _ids(subset: object) -> list[int]:
    """From 0."""
    given = subset if isinstance(subset, Iterable) else [subset]
    if not (ids := sorted({arguments.whole(item, "an item of subset") - 1 for item in given})):
        raise InputError("subset is empty")
    return ids


def _column(names: Sequence[str], effect: object) -> int:
    effects = [column for column, name in enumerate(names) if name != "baseline"]
    if not effects:
        raise InputError("there is no effect besides the baseline")
    if isinstance(effect, str):
        return names.index(arguments.choice(effect, "effect", [names[at] for at in effects]))
    if isinstance(effect, bool) or not isinstance(effect, int | np.integer):
        raise InputTypeError(f"effect must be a name or a position, not {type(effect).__name__}")
    if not 1 <= effect <= len(effects):
        raise InputError(f"effect is {effect}, but there are {len(effects)} besides the baseline")
    return effects[effect - 1]


def _of_dyads(stats: "RemStats", column: int, wanted: list[int] | None, count: int) -> Values:
    if wanted is None:
        in_sample = (int(row) - 1 for rows in stats.sample_map for row in rows)
        found: set[int] = set()
        for row in in_sample if stats.sample_map else range(max(stats._native.sizes())):
            if len(found) == count:
                break
            found.add(row)
        wanted = sorted(found)
    values = stats._native.trajectories(column - sum(at < column for at in stats._dropped), wanted)
    is_present = ~np.isnan(values)
    if absent := np.array(wanted)[~is_present.any(axis=0)].tolist():
        raise InputError(f"subset holds the risk id {absent[0] + 1}, which is in no matrix")
    steps, rows = np.nonzero(is_present)
    return steps, np.array(wanted)[rows], values[is_present]


def _at_time_points(stats: "RemStats", column: int, wanted: list[int] | None, count: int) -> Values:
    events = stats.event_indices
    if absent := sorted(set(wanted or []) - set(events)):
        raise InputError(
            f"subset holds the event id {absent[0] + 1}, with which no selected time point begins"
        )
    steps = np.flatnonzero(np.isin(events, wanted or events[:count]))
    sizes = np.array(stats._native.sizes())[steps]
    _native.check_memory(
        "a table of all rows at these time points", 80.0 * sizes.sum(), "use by='dyads'"
    )
    ids = np.concatenate([stats._native.row_ids(step) for step in steps])
    values = np.concatenate([stats.stats[step][:, column].copy() for step in steps.tolist()])
    return np.repeat(steps, sizes), ids, values

"""The columns that say when, and by whom, each event was ended."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from remflow import _native
from remflow._io import Labels, Table, spans_of
from remflow._io.messages import listed, quoted
from remflow.errors import InputError

_ENDERS = ["actor1", "actor2"]


def read_ends(table: Table, starts: NDArray[Any]) -> tuple[Any, Any]:
    """The times of the ends and None, or None and the lengths of the events."""
    if (column := table.role("end")) is not None:
        return table.times(column), None
    if (column := table.role("duration")) is None:
        raise InputError(
            f"duration=True needs a column end, end_time or duration, but {table.source} has "
            f"{listed(table.names)}; name it with columns={{'end': ...}}"
        )
    if (spans := spans_of(table.column(column))) is None:
        return None, table.numbers(column)
    if starts.dtype.kind != "M":
        raise InputError(
            f"column {quoted(column)} of {table.source} holds time spans, but the times are "
            "numbers; convert it to their unit, as with .dt.total_seconds()"
        )
    return starts + spans, None


def who_ended(table: Table, senders: Labels, history: _native.History) -> dict[str, Any]:
    """The checked column, if there is one. It follows the actors that the history has swapped."""
    if (column := table.role("who_ended")) is None:
        return {}
    labels = table.labels(column)
    texts = [text.strip() for text in labels.texts]
    for code, text in enumerate(texts):
        if text not in (*_ENDERS, "", "NA"):
            raise InputError(
                f"{table.source}, row {table.rows[(labels.codes == code).argmax()]}: who_ended is "
                f"{quoted(text)}; it must be 'actor1', 'actor2' or missing"
            )
    sides = np.array([_ENDERS.index(text) if text in _ENDERS else -1 for text in [*texts, ""]])
    sides, rows = sides[labels.codes], history.input_rows()
    given = np.array(_native.canonical_labels(senders.texts))[senders.codes[rows]]
    swapped = rows[
        (given != np.array(history.actors())[history.event_ids()[0]]) & (sides[rows] >= 0)
    ]
    sides[swapped] = 1 - sides[swapped]
    return {"who_ended": np.array([*_ENDERS, None], dtype=object)[sides]}

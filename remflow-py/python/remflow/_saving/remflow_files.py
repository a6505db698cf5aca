"""Reads the JSON of REMFlow, whose `schema_version` is 1. Its statistics keep their numbers."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from remflow._formula import formula_of_canonical
from remflow.errors import InputError, RemflowWarning
from remflow.history import remify
from remflow.history._event_history import EventHistory, history_of
from remflow.history._storable import Storable
from remflow.stats._base import Matrices, ModelStats, float_arrays
from remflow.stats._classes import stats_of
from remflow.stats._tie import RemStats

Json = Mapping[str, Any]


def read_remflow(document: Json) -> Storable:
    readers = {
        "remflow.remstats": _of_ties,
        "remflow.aomstats": _of_actors,
        "remflow.remstats_duration": _of_durations,
    }
    if document["schema"] == "remflow.event_history":
        return _history(document)
    if document["schema"] not in readers:
        raise InputError(f"the schema {document['schema']!r:.80} is unknown")
    history = _history(document["history"])
    if (np.diff(history._native.input_rows()) != 1).any() or history._settings[
        "input_length"
    ] > history.E:
        raise InputError(
            "these statistics were computed on events that are out of order; "
            "call remstats on the history again"
        )
    return readers[document["schema"]](history, document)


def _frame(table: Json) -> pd.DataFrame:
    fields = table["schema"]["fields"]
    frame = pd.DataFrame(table["data"], columns=[field["name"] for field in fields], dtype=object)
    for field in fields:
        if field["type"] == "datetime":
            frame[field["name"]] = pd.to_datetime(frame[field["name"]], format="ISO8601")
    return frame


def _history(saved: Json) -> EventHistory:
    events, riskset = _frame(saved["events"]), saved["riskset_mode"]
    options = {
        name: saved[name] for name in ("directed", "ordinal", "model", "duration", "riskset_decode")
    }
    options |= {name: value for name, value in saved["durem"].items() if name.startswith("dur_")}
    if riskset == "active_saturated" and saved["model"] == "tie":
        riskset = "full"  # which is what REMFlow builds under that name
    if riskset == "manual":
        if not saved["risksets"]:
            raise InputError("this history was saved without its manual risk set")
        options["manual_riskset"] = _frame(saved["risksets"][0]).filter(
            ["sender", "receiver", "event_type"]
        )
    own = [*EventHistory.EVENT_COLUMNS, *(["end", "who_ended"] if saved["duration"] else [])]
    attributes = [name for name in events.columns if name not in own]
    roles = {"time": "time", "sender": "sender", "receiver": "receiver"}
    # Attributes must not be taken for types or weights, whatever they are called.
    kinds = events.event_type if events.event_type.notna().any() else None
    hidden = {name: f"attribute {at}" for at, name in enumerate(attributes)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(actors|manual)", RemflowWarning)
        history = remify(
            events.drop(columns=["event_type", "event_weight"]).rename(columns=hidden),
            actors=_frame(saved["actors"]).sort_values("actor_id").actor,
            riskset=riskset,
            extend_riskset_by_type=saved["extend_riskset_by_type"]
            and len(saved["event_types"]) > 1,
            event_type=kinds,
            event_weight=events.event_weight if saved["weighted"] else None,
            attach_riskset=bool(saved["risksets"]),
            event_attributes=list(hidden.values()),
            columns=roles,
            time_format=None if events.time.dtype.kind == "M" else "number",
            na_values=[],
            convention="remstats",
            **options,
        )
    shown = {alias: name for name, alias in hidden.items()}
    carried = {shown.get(name, name): it for name, it in history._preparation.attributes.items()}
    return history_of(history._native, replace(history._preparation, attributes=carried))


def _of_ties(history: EventHistory, saved: Json) -> ModelStats:
    optional = ("event_indices", "observed_index_groups", "sample_map", "sampling_weights")
    model = formula_of_canonical(saved["formula"])
    stats = RemStats(
        history,
        saved["statistics"],
        saved["names"],
        model,
        saved["observed_indices"],
        **{name: saved[name] for name in optional},
    )
    notes = {**stats._notes, "is_computed": saved["class"] != "RemStats"}
    return stats_of(history, [stats._native], stats._formulas, notes)


def _of_actors(history: EventHistory, saved: Json) -> ModelStats:
    parts = []
    if saved["sender_names"]:
        matrices = float_arrays(saved["sender_stats"], "sender_stats", 2)
        ids = [(history.sender_riskset - 1).tolist()] * len(matrices)
        rows, events = saved["observed_sender_groups"], saved["event_indices"]
        parts.append(Matrices("sender", saved["sender_names"], matrices, rows, events, ids=ids))
    if saved["receiver_names"]:
        matrices = float_arrays(saved["receiver_choice_stats"], "receiver_choice_stats", 2)
        ids = [np.flatnonzero(mask).tolist() for mask in saved["receiver_choice_masks"]]
        matrices = [matrix[rows] for matrix, rows in zip(matrices, ids, strict=True)]
        chosen = saved["receiver_choice_observed_indices"]
        rows = [[own.index(actor)] for own, actor in zip(ids, chosen, strict=True)]
        events = saved["receiver_choice_event_indices"]
        parts.append(Matrices("receiver", saved["receiver_names"], matrices, rows, events, ids=ids))
    return stats_of(history, [part.stored(history) for part in parts], {}, {})


def _of_durations(history: EventHistory, saved: Json) -> ModelStats:
    stack = _frame(saved["stacked"]).infer_objects()
    stack["id"] = stack["dyad"] - 1 + history.D * (stack["process"] == "end")
    stack = stack.sort_values(["time_index", "process"], ascending=[True, False], kind="stable")
    steps = [rows for _, rows in stack.groupby("time_index")]
    given = Matrices(
        "duration",
        saved["stat_names"],
        [rows[saved["stat_names"]].to_numpy(dtype=float) for rows in steps],
        [
            np.repeat(np.arange(len(rows)), rows["obs"].clip(upper=history.E)).tolist()
            for rows in steps
        ],
        points=[int(rows["time_index"].iloc[0]) - 1 for rows in steps],
        ids=[rows["id"].tolist() for rows in steps],
    )
    formulas = {
        name: formula_of_canonical(saved[f"{name}_formula"])
        for name in ("start", "end")
        if saved[f"{name}_formula"]
    }
    notes = {name: float(saved[name]) for name in ("psi_start", "psi_end")}
    return stats_of(history, [given.stored(history)], formulas, notes)

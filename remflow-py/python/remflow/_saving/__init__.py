"""JSON and pickles. The core writes the data; the notes beside it hold what only Python knows."""

import json
import math
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow import _native
from remflow._formula import Formula, formula_of_canonical, without_data
from remflow._io.writing import write_whole
from remflow._saving import old_pickles
from remflow._saving.remflow_files import read_remflow
from remflow._util.warnings import warn
from remflow.errors import InputError, InputTypeError, MissingFileError, RemflowError
from remflow.estimate import ActorRemEstimate, RemEstimate
from remflow.estimate._actor_fit import fit_of
from remflow.history._event_history import EventHistory, Preparation, history_of
from remflow.history._storable import Content, Storable
from remflow.stats._base import Formulas, ModelStats
from remflow.stats._classes import stats_of

# Each label is saved as the core's text and one of these letters.
_LETTERS = {str: "s", int: "i", float: "f", bool: "b"}
_READERS: dict[str, Callable[[str], Any]] = {"s": str, "i": int, "f": float, "b": "True".__eq__}
_OPTIONS = {"attach_riskset": bool, "decode": str, "max_decode": int}

Storable._saving = sys.modules[__name__]
old_pickles.serve_modules()


def to_json(content: Content, path: object) -> str:
    if not (path is None or isinstance(path, str | os.PathLike)):
        raise InputTypeError(f"path must be a path, not {type(path).__name__}")
    formulas = content.stats._formulas if content.stats else {}
    notes = {
        "history": _history_notes(_history(content)),
        "formulas": {
            name: model.canonical()
            for name, model in formulas.items()
            if isinstance(model, Formula)
        },
    }
    text = _text(content, notes)
    if path is not None:
        write_whole(Path(path), text)
    return text


def from_json(source: object) -> Any:
    if not isinstance(source, str | os.PathLike):
        raise InputTypeError(f"from_json takes JSON or a path, not {type(source).__name__}")
    text = source.lstrip("\ufeff \t\r\n") if isinstance(source, str) else ""
    if text.startswith(("{", "[")):
        return _parsed(text)
    text = _read(path := Path(source).expanduser())
    try:
        return _parsed(text)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def load(
    path: str | os.PathLike[str],
) -> RemEstimate | ActorRemEstimate | EventHistory | ModelStats:
    """Read a fit, a history or statistics that `save` or `to_json` wrote. It runs no code."""
    if not isinstance(path, str | os.PathLike):
        raise InputTypeError(f"path must be a path, not {type(path).__name__}")
    return cast("RemEstimate | ActorRemEstimate | EventHistory | ModelStats", from_json(Path(path)))


def _parsed(text: str) -> Storable:
    try:
        if _native.schema_version(text) == 1:
            return read_remflow(json.loads(text))
        return _restored(text, None, None)
    except (RemflowError, MemoryError, Warning):
        raise
    except Exception as error:  # pandas and NumPy fail on such content in many ways
        raise InputError(
            f"this JSON is damaged: {type(error).__name__}: {str(error)[:200]}"
        ) from None


def pickled(content: Content) -> tuple[Any, ...]:
    """Labels and formulas go through pickle, which keeps more types than JSON does."""
    formulas = content.stats._formulas if content.stats else {}
    bare = {
        name: without_data(it) if isinstance(it, Formula) else it for name, it in formulas.items()
    }
    return _text(content, {}), vars(_history(content)._preparation), bare


def _history(content: Content) -> EventHistory:
    return content.stats._modelled_history() if content.stats and content.fits else content.history


def unpickled(text: str, preparation: Mapping[str, Any], formulas: Formulas) -> Storable:
    """Stored pickles call this by its module and name, so both stay."""
    return _restored(text, Preparation(**preparation), formulas)


def _text(content: Content, notes: dict[str, Any]) -> str:
    stats = content.stats
    if stats:
        notes |= {"statistics": stats._notes, "seed": content.seed, "is_part": content.is_part}
    parts = list(stats._parts.values()) if stats else []
    return _native.to_json(content.history._native, parts, list(content.fits), json.dumps(notes))


def _restored(text: str, preparation: Preparation | None, formulas: Formulas | None) -> Storable:
    native, parts, fits, written = _native.from_json(text, None)
    # What Rust programs save has no notes of ours.
    notes = found if isinstance(found := json.loads(written), dict) else {}
    if preparation is None:
        preparation = (
            _preparation(native, notes["history"]) if "history" in notes else Preparation()
        )
    history = history_of(native, preparation)
    if not parts:
        return history
    if formulas is None:
        formulas = {
            name: formula_of_canonical(it) for name, it in notes.get("formulas", {}).items()
        }
    stats = stats_of(history, parts, formulas, notes.get("statistics", {}))
    return (
        fit_of(stats, fits, notes.get("seed"), is_part=bool(notes.get("is_part")))
        if fits
        else stats
    )


def _history_notes(history: EventHistory) -> dict[str, Any]:
    preparation = history._preparation
    return {
        "actors": _letters(history._labels),
        "types": _letters(history.event_types),
        **({"sequences": _letters(history._sequence_labels)} if history._members else {}),
        "only_type": None if history.event_types else _cells([preparation.only_type])[0],
        "attributes": [[name, *_column(values)] for name, values in preparation.attributes.items()],
        "levels": {name: _cells(list(own)) for name, own in preparation.levels.items()},
        **{name: getattr(preparation, name) for name in (*_OPTIONS, "reading")},
    }


def _preparation(native: _native.History, notes: Mapping[str, Any]) -> Preparation:
    names = {"actors": native.actors(), "types": native.types()}
    names["sequences"] = [str(own.sequence_label()) for own in native.sequences()]
    actors, types, sequences = (
        [_READERS[letter](name) for letter, name in zip(notes.get(key, ""), own, strict=True)]
        for key, own in names.items()
    )
    length = native.settings()["input_length"]
    attributes = {
        name: np.array(cells, dtype=np.int64 if "64[" in dtype else dtype)
        .view(dtype)
        .reshape(length)
        for name, dtype, cells in notes["attributes"]
    }
    options: dict[str, Any] = {name: kind(notes[name]) for name, kind in _OPTIONS.items()}
    return Preparation(
        actors,
        types,
        notes["only_type"],
        attributes,
        sequence_labels=sequences,
        reading=dict(notes.get("reading", {})),
        levels={name: list(own) for name, own in notes.get("levels", {}).items()},
        **options,
    )


def _letters(labels: Sequence[Any]) -> str:
    _warn_of_texts([label for label in labels if type(label) not in _LETTERS])
    return "".join(_LETTERS.get(type(label), "s") for label in labels)


def _column(values: NDArray[Any]) -> tuple[str, list[Any]]:
    if values.dtype.kind in "mM":
        return str(values.dtype), values.view(np.int64).tolist()
    if values.dtype.kind in "biuf":
        return str(values.dtype), [it if math.isfinite(it) else str(it) for it in values.tolist()]
    return "object", _cells(np.where(pd.isna(values), None, values).tolist())  # type: ignore[call-overload]


def _cells(values: list[Any]) -> list[Any]:
    def is_exact(value: Any) -> bool:
        return (
            value is None
            or isinstance(value, str)
            or (type(value) in _LETTERS and abs(value) < 2**63)
        )

    values = [
        value.item() if isinstance(value, np.number | np.bool_) else value for value in values
    ]
    _warn_of_texts([value for value in values if not is_exact(value)])
    return [value if is_exact(value) else str(value) for value in values]


def _warn_of_texts(values: list[Any]) -> None:
    if values:
        warn(f"JSON holds values such as {values[0]!r:.60} as text; pickle keeps their type")


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise MissingFileError(
            f"{str(path)[:200]!r} is neither JSON nor an existing file"
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(
            f"{str(path)[:200]!r} cannot be read as JSON: {str(error)[:200]}"
        ) from None

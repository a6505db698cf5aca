"""What a fit says about later events, as tables."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from remflow import _native
from remflow._io import ReadOptions, labels_of
from remflow._util import arguments
from remflow._util.containers import pick
from remflow._util.warnings import relay
from remflow.errors import InputError, InputTypeError
from remflow.history._event_history import EventHistory, HyperHistory
from remflow.history._event_table import read_later
from remflow.history._options import one_time
from remflow.stats._base import ModelStats

_ALL = 2**62
_EVENT_BYTES = 150.0


class Forecasting:
    """The methods of a fit that run it forward. They work on the CPU, on the full risk set."""

    _stats: ModelStats

    @property
    def _fitted(self) -> list[tuple[_native.Statistics, _native.Fit]]:
        raise NotImplementedError

    @property
    def _history(self) -> EventHistory:
        return self._stats.history

    @property
    def _has_sets(self) -> bool:
        return any(part.part() == "set" for part in self._stats._parts.values())

    @cached_property
    def _model(self) -> _native.Forecast:
        return _native.Forecast.of_fits(self._fitted, None)

    def _forecast(self) -> _native.Forecast:
        relay(self._model.warnings())
        return self._model

    def predict(
        self,
        events: Any = None,
        *,
        top_k: int | None = 10,
        sender: Any = None,
        size: int | None = None,
        at: Any = None,
        blocked_actors: Any = None,
    ) -> pd.DataFrame:
        """Return the likeliest next events with their `probability` and, in exact time, `rate`.

        Args:
            events: Further events after the fitted history, read as that was.
            top_k: How many; None for all.
            sender: Makes the probabilities conditional on this sender. Directed sets need one.
            size: In a model of sets, their size; by default the commonest.
            at: When. By default a median gap between time points after the end of observation.
            blocked_actors: Actors who take no part.
        """
        history = self._history
        senders = _texts(sender, "sender")
        if sender is not None and len(senders) != 1:
            raise InputError("sender must be one actor")
        found, warnings = self._forecast().predict(
            None if events is None else read_later(events, history).native,
            arguments.whole_or_all(top_k, "top_k") or _ALL,
            (next(iter(senders), None), None if size is None else arguments.whole(size, "size")),
            _time(at, "at", history),
            _texts(blocked_actors, "blocked_actors"),
        )
        relay(warnings)
        table = _labelled(found, history, history.extend_riskset_by_type, self._has_sets)
        if list(self._stats._parts) == ["sender"]:
            del table["receiver"]
        has_rates = not (history.ordinal or self._has_sets) and list(self._stats._parts) != [
            "receiver"
        ]
        return pd.DataFrame(
            table | {it: found[it] for it in ["probability", "rate"][: 1 + has_rates]}
        )

    def score(
        self, events: Any, *, given: str | None = None, candidates: Any = None
    ) -> pd.DataFrame:
        """Return the `log_prob` and the `rank` of each later event, given all before its time.

        Rank 1 is best, and equal rows share their mean rank. Both are missing for an event whose
        row was not at risk. A duration model has a row for each start and each end. A set is scored
        among those of its size and its sender.

        Args:
            given: With "sender", an event is ranked only among the rows of its own sender.
            candidates: For each event, a list of receivers. It is then ranked among itself and
                the rows from its sender to those.
        """
        history = self._history
        later = read_later(events, history)
        found, warnings = self._forecast().score(
            later.native, is_given_sender(given), _candidates(candidates)
        )
        relay(warnings)
        time, rows = later.table.role("time"), found["input_row"]
        times = {} if time is None else {"time": later.table.times(time)[rows]}
        table = times | _labelled(found, history, history.C > 1, self._has_sets)
        return pd.DataFrame(table | {name: found[name] for name in ("log_prob", "rank")})

    def simulate(
        self,
        n_events: int | None = None,
        *,
        until: Any = None,
        start: str = "end",
        nsim: int = 1,
        seed: int | None = None,
        blocked_actors: Any = None,
        draw_coef: bool = False,
        ncores: int | None = None,
        client: Any = None,
    ) -> pd.DataFrame:
        """Return simulated events, with the number of their run, from 1, in `sim`.

        Args:
            n_events, until: A run ends with the first of these. It needs one.
            start: "end" continues the fitted history, and "empty" begins without a past.
            nsim, seed: The number of runs, which `seed` fixes for any `ncores`.
            blocked_actors: Actors who take no part, as an intervention.
            draw_coef: Draw each run's coefficients from the fit's covariance or posterior.
            client: A `dask.distributed.Client`, whose workers then share the runs.
        """
        self._forecast()
        options = {"start": start, "nsim": nsim, "draw_coef": draw_coef, "ncores": ncores}
        build = partial(getattr, self, "_model")
        return simulated(
            build, self._history, n_events, until, seed, blocked_actors, client, **options
        )


class SequenceForecast(Forecasting):
    """A fit of several sequences, run forward from one of them. `fit.for_sequence` makes it."""

    def __init__(self, fit: Forecasting, label: Any) -> None:
        self._fit, self._label, self._stats = fit, label, fit._stats
        sequences = self._stats.history._sequences
        if not sequences:
            raise InputError("this fit has no sequences; remify was given no sequence=")
        names = [str(own._native.sequence_label()) for own in sequences]
        (name,) = _native.canonical_labels([str(label)])
        self._index = names.index(arguments.choice(name, "the sequence", names))

    @property
    def _history(self) -> EventHistory:
        return self._stats.history._sequences[self._index]

    @cached_property
    def _model(self) -> _native.Forecast:
        return _native.Forecast.of_fits(self._fit._fitted, self._index)

    def __reduce__(self) -> tuple[Any, ...]:
        return SequenceForecast, (self._fit, self._label)

    def __repr__(self) -> str:
        return f"Forecast of sequence {self._label!r}: predict(), score(), simulate(), gof()"


def simulated(
    build: Callable[[], _native.Forecast],
    history: EventHistory,
    n_events: object,
    until: object,
    seed: object,
    blocked_actors: object,
    client: object,
    *,
    start: object = "empty",
    nsim: object = 1,
    draw_coef: object = False,
    ncores: object = None,
) -> pd.DataFrame:
    runs = {
        "n_events": None if n_events is None else arguments.whole(n_events, "n_events"),
        "until": _time(until, "until", history),
        "start": arguments.choice(start, "start"),
        "nsim": arguments.whole(nsim, "nsim"),
        "first_run": 0,
        "seed": arguments.seed_or_random(seed),
        "blocked_actors": _texts(blocked_actors, "blocked_actors"),
        "draw_coef": arguments.flag(draw_coef, "draw_coef"),
        "threads": arguments.threads(ncores),
    }
    found, warnings = build().simulate(runs) if client is None else _spread(client, build, runs)
    relay(warnings)
    is_whole = history.ordinal and not (found["time"] % 1).any()
    table = {"time": found["time"].astype(np.int64) if is_whole else found["time"]}
    table |= _labelled(found, history, history.C > 1, True)
    table |= {"event_weight": found["weight"]} if history.weighted else {}
    table |= {"end": found["end"]} if history.duration else {}
    if 0 < len(found["instant"]) == len(found["time"]):
        table["datetime"] = found["instant"].view("datetime64[ns]")
    table["sim"] = np.repeat(np.arange(1, len(found["lengths"]) + 1), found["lengths"])
    return pd.DataFrame(table)


def _spread(
    client: object, build: Callable[[], _native.Forecast], runs: Mapping[str, Any]
) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    arguments.client(client)
    from remflow.backends import _dask

    size = _EVENT_BYTES * runs["nsim"] * (runs["n_events"] or 1)
    _native.check_memory("the simulated events", size, "ask for fewer")
    blocks, warnings = zip(*_dask.simulate(client, build, runs), strict=True)
    columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    return columns, list(dict.fromkeys(warning for own in warnings for warning in own))


def _labelled(
    found: Mapping[str, Any], history: EventHistory, has_types: bool, has_sets: bool
) -> dict[str, Any]:
    table = {side: pick(history._labels, found[side]) for side in ("sender", "receiver")}
    if has_sets and isinstance(history, HyperHistory):
        table = history._actor_columns(found["sender"], found["members"], found["size"])
    if has_types:
        table["event_type"] = pick(history.event_types, found["type"])
    if history.duration and "is_end" in found:
        table["process"] = pick(["start", "end"], found["is_end"].astype(np.int64))
    return table


def is_given_sender(given: object) -> bool:
    return given is not None and bool(arguments.choice(given, "given", ["sender"]))


def _candidates(candidates: Any) -> tuple[Any, list[int]] | None:
    """All receivers in one column, and how many each event has."""
    if candidates is None:
        return None
    rows = candidates.to_numpy(object) if isinstance(candidates, pd.DataFrame) else candidates
    is_list = pd.api.types.is_list_like
    if isinstance(rows, Mapping) or not (is_list(rows) and all(map(is_list, rows := list(rows)))):
        raise InputTypeError("candidates must have a list of receivers for each event")
    if not (receivers := [it for row in rows for it in row]):
        raise InputError("candidates has no receivers")
    return labels_of(receivers, argument="candidates"), list(map(len, rows))


def _time(value: object, name: str, history: EventHistory) -> int | float | None:
    reading = history._preparation.reading
    return one_time(value, name, ReadOptions(dayfirst=reading.get("dayfirst")))


def _texts(actors: Any, name: str) -> list[str]:
    actors = [actors] if np.isscalar(actors) else actors
    if actors is None or (isinstance(actors, list | tuple | set) and not actors):
        return []
    labels = labels_of(list(actors) if isinstance(actors, set) else actors, argument=name)
    if (labels.codes < 0).any():
        raise InputError(f"{name} has a missing value")
    return labels.texts

"""Work on a Dask cluster.

All that a worker holds is the result of a task whose inputs the scheduler keeps, so Dask itself
rebuilds what is lost with a worker. This module is imported only when a client is given.
"""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import cycle
from typing import Any
from weakref import WeakValueDictionary

import dask
import distributed

from remflow import _native, _nvrtc
from remflow.errors import BackendUnavailable, InputError

# A cluster that scales on demand may have no worker yet.
_WAIT_SECONDS = 60


class Crew:
    """A client's workers, as the core's remote backend sees them."""

    def __init__(self, client: Any, history: _native.History, backend: str) -> None:
        self._client, self._history, self._backend = _checked(client), history, backend
        # Folds and chains ask for the same designs, and an engine for the same as its plan.
        self._held: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
        self._lock = threading.Lock()

    @cached_property
    def _workers(self) -> list[str]:
        return _workers(self._client)

    @cached_property
    def _events(self) -> Any:
        return _sent(self._client, _native.to_json(self._history, [], [], "null"))

    def size(self) -> int:
        return len(self._workers)

    def assign(self, portions: list[list[str]]) -> "Stations":
        with self._lock:
            futures = []
            for worker, (design, rules) in zip(self._workers, portions, strict=False):
                built = self._task(worker, _Design, self._events, design)
                futures.append((built, self._task(worker, _Station, built, rules, self._backend)))
            return Stations(self._client, futures)

    def _task(self, worker: str, function: Callable[..., Any], source: Any, *texts: str) -> Any:
        if (future := self._held.get(key := (source.key, *texts))) is None:
            where = {"workers": [worker], "allow_other_workers": True}
            future = self._client.submit(function, source, *texts, pure=False, **where)
            self._held[key] = future
        return future


class Stations:
    """The portions of one likelihood. Their workers keep them as long as this object lives."""

    def __init__(self, client: Any, futures: list[tuple[Any, Any]]) -> None:
        self._client, self._futures = client, futures

    def plans(self) -> list[str]:
        return self._ask(_Station.plan)

    def answers(self, request: list[float]) -> list[list[float]]:
        return self._ask(_Station.answer, request=tuple(request))

    def _ask(self, method: Callable[..., Any], **arguments: Any) -> list[Any]:
        stations = [station for _, station in self._futures]
        return list(
            self._client.gather(self._client.map(method, stations, pure=False, **arguments))
        )


class _Design:
    """The statistics of one portion. If Dask moves them, they are built again."""

    def __init__(self, events: str, design: str) -> None:
        self._inputs = events, design
        history = _native.from_json(events, _threads())[0]
        self.native = _native.Station.statistics(history, design, _threads())

    def __reduce__(self) -> tuple[Any, ...]:
        return _Design, self._inputs

    def __sizeof__(self) -> int:
        """By this Dask sends a task to the design, and not the design to a task."""
        return self.native.bytes()


class _Station:
    def __init__(self, design: _Design, rules: str, backend: str) -> None:
        self._inputs = design, rules, backend
        _nvrtc.offer_wheels()
        self._native = _native.Station(design.native, rules, backend, _threads())

    def __reduce__(self) -> tuple[Any, ...]:
        return _Station, self._inputs

    def __sizeof__(self) -> int:
        return int(json.loads(self.plan())["memory_bytes"])

    def plan(self) -> str:
        return self._native.plan()

    def answer(self, request: Sequence[float]) -> list[float]:
        return self._native.answer(list(request))


def simulate(
    client: Any, build: Callable[[], _native.Forecast], runs: Mapping[str, Any]
) -> list[Any]:
    """The results of consecutive blocks of the runs, one for each worker."""
    workers, count = _workers(_checked(client)), runs["nsim"]
    size, builder = -(-count // len(workers)), _sent(client, build)
    blocks = [
        client.submit(
            _simulate,
            builder,
            {**runs, "first_run": first, "nsim": min(size, count - first)},
            pure=False,
            workers=[worker],
            allow_other_workers=True,
        )
        for worker, first in zip(cycle(workers), range(0, count, size))
    ]
    return list(client.gather(blocks))


def _simulate(build: Callable[[], _native.Forecast], runs: Mapping[str, Any]) -> Any:
    return build().simulate({**runs, "threads": _threads()})


def _checked(client: Any) -> Any:
    if client.asynchronous:
        raise InputError("client must not be asynchronous")
    if client.status != "running":
        raise InputError(f"client is {client.status}; start another")
    return client


def _workers(client: Any) -> list[str]:
    try:
        client.wait_for_workers(1, timeout=_WAIT_SECONDS)
    except TimeoutError:
        raise BackendUnavailable(
            f"the Dask cluster has no worker after {_WAIT_SECONDS} s"
        ) from None
    return sorted(client.nthreads())


def _sent(client: Any, value: Any) -> Any:
    """Unlike scattered data, the input of a task outlives every worker."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(_same, value, pure=False)


def _same(value: Any) -> Any:
    return value


def _threads() -> int:
    try:
        return int(distributed.get_worker().state.nthreads)
    except ValueError:  # Dask unpickles outside of any task.
        return 1

"""Hands work to a Dask cluster. This module is imported only when a client is given.

Each portion of a likelihood is tied to one worker, which builds and keeps it. If that worker is
lost, another builds the portion again from the events, which the scheduler keeps.
"""

import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from typing import Any
from weakref import WeakValueDictionary

import dask

from remflow import _native
from remflow.backends import _dask_parts
from remflow.backends._dask_cluster import Cluster, PartLost, workers_keep_dying

# A portion that is too large would end every worker that tries it.
_MOST_LOSSES = 3


class Workers:
    """A client's workers, as the core's remote backend sees them."""

    def __init__(self, client: Any, history: _native.History, backend: str) -> None:
        self.cluster, self._history, self._backend = Cluster(client), history, backend
        self._events: Any = None
        # The worker of each portion.
        self._places: list[str] = []
        # Folds and chains ask for the same designs, and an engine for the same as its plan.
        self._held: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
        self._lock = threading.Lock()

    def size(self) -> int:
        if not self._places:
            workers = self.cluster.workers()
            with self._lock:
                self._places = self._places or workers
        return len(self._places)

    def assign(self, portions: list[list[str]]) -> "Shards":
        return Shards(self, portions)

    def built(self, portions: list[list[str]]) -> list[tuple[str, Any, Any]]:
        """For each portion, its worker and the futures of its design and of its shard."""
        with self._lock:
            self.cluster.check()
            if self._events is None:
                text = _native.to_json(self._history, [], [], "null")
                self._events = _sent(self.cluster.client, text)
            found = []
            for worker, (text, rules) in zip(self._places, portions, strict=False):
                design = self._task(worker, _dask_parts.design, self._events, text)
                shard = self._task(worker, _dask_parts.shard, design, rules, self._backend)
                found.append((worker, design, shard))
            return found

    def _task(self, worker: str, function: Callable[..., Any], source: Any, *texts: str) -> Any:
        if (future := self._held.get(key := (worker, source.key, *texts))) is None:
            submit = self.cluster.client.submit
            future = self._held[key] = submit(function, source, *texts, pure=False, workers=worker)
        return future

    def replace(self, failed: set[str]) -> None:
        """Has the portions of lost and of `failed` workers built anew, by those with the fewest."""
        able = self.cluster.workers()
        with self._lock:
            for at, worker in enumerate(self._places):
                if worker not in able:
                    self._places[at] = min(able, key=self._places.count)
            for key in list(self._held):
                if key[0] in failed or key[0] not in able:
                    self._held.pop(key, None)

    def close(self) -> None:
        """Frees the workers now. After Ctrl-C, the core and the traceback still hold futures."""
        self.cluster.stop("the call has ended")
        with self._lock:
            for future in filter(None, [*self._held.values(), self._events]):
                future.release()


class Shards:
    """The portions of one likelihood. Their workers keep them as long as this object lives."""

    def __init__(self, workers: Workers, portions: list[list[str]]) -> None:
        self._workers, self._portions = workers, portions
        self._built = workers.built(portions)

    def plans(self) -> list[str]:
        return self._ask(_dask_parts.plan)

    def answers(self, request: list[float]) -> list[list[float]]:
        return self._ask(_dask_parts.answer, request=tuple(request))

    def _ask(self, method: Callable[..., Any], **arguments: Any) -> list[Any]:
        cluster, losses = self._workers.cluster, Counter[int]()
        # By portion: the key of the shard that was asked, and the future of its result.
        asked: dict[int, tuple[str, Any]] = {}
        try:
            while True:
                self._built = built = self._workers.built(self._portions)
                for at, (worker, _, shard) in enumerate(built):
                    if at in asked:
                        if asked[at][0] == shard.key:
                            continue
                        asked[at][1].release()
                        losses[at] += 1
                    if losses[at] > _MOST_LOSSES:
                        raise workers_keep_dying()
                    where = {"pure": False, "workers": worker}
                    future = cluster.client.submit(method, shard, **where, **arguments)
                    asked[at] = shard.key, future
                workers, futures = [it[0] for it in built], [it[1] for it in asked.values()]
                try:
                    return cluster.results(futures, needed=workers)
                except PartLost:
                    pairs = zip(workers, futures, strict=True)
                    self._workers.replace({worker for worker, it in pairs if it.status == "error"})
        finally:
            _release([future for _, future in asked.values()])


def simulate(
    client: Any, build: Callable[[], _native.Forecast], runs: Mapping[str, Any]
) -> list[Any]:
    """The results of consecutive blocks of the runs, one for each worker."""
    cluster = Cluster(client)
    workers, count = cluster.workers(), runs["nsim"]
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
    try:
        return cluster.results(blocks)
    finally:
        _release([builder, *blocks])


def _simulate(build: Callable[[], _native.Forecast], runs: Mapping[str, Any]) -> Any:
    return build().simulate({**runs, "threads": _dask_parts.threads()})


def _release(futures: Sequence[Any]) -> None:
    """A wait that was given up would hold them for ever."""
    for future in futures:
        future.release()


def _sent(client: Any, value: Any) -> Any:
    """Unlike scattered data, the input of a task outlives every worker."""
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        return client.submit(_same, value, pure=False)


def _same(value: Any) -> Any:
    return value

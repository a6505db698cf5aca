"""The tasks of a fit on a Dask worker, and the parts that they build.

Dask would spill a large result to disk, and a part can only be stored as the way to build it
again. So parts stay outside Dask's data, and the result of a task is only the key of its part.
"""

import threading
from collections.abc import Sequence
from typing import Any

import distributed
from distributed.utils import sync

from remflow import _native
from remflow.backends import _nvrtc
from remflow.backends._dask_cluster import PartLost

_installing = threading.Lock()


class Parts(distributed.WorkerPlugin):
    """Keeps each part until the worker forgets the task that built it."""

    name = "remflow-parts"

    def __init__(self, worker: Any) -> None:
        self._worker = worker
        self.built: dict[str, Any] = {}

    def keep(self, part: Any) -> str:
        self.built[key := self._worker.get_current_task()] = part
        return str(key)

    def get(self, key: str) -> Any:
        if (part := self.built.get(key)) is None:
            raise PartLost
        return part

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "forgotten":
            self.built.pop(key, None)

    def teardown(self, worker: Any) -> None:
        self.built.clear()


def _parts() -> Parts:
    # A plugin that the client registers would go to all later workers, which may lack remflow.
    worker: Any = distributed.get_worker()
    with _installing:
        if Parts.name not in worker.plugins:
            sync(worker.loop, worker.plugin_add, plugin=Parts(worker), name=Parts.name)
    parts: Parts = worker.plugins[Parts.name]
    return parts


def threads() -> int:
    return int(distributed.get_worker().state.nthreads)


def design(events: str, text: str) -> str:
    """Builds the statistics of one portion."""
    history = _native.from_json(events, threads())[0]
    return _parts().keep(_native.Shard.statistics(history, text, threads()))


def shard(design_key: str, rules: str, backend: str) -> str:
    _nvrtc.offer_wheels()
    return _parts().keep(_native.Shard(_parts().get(design_key), rules, backend, threads()))


def plan(shard_key: str) -> Any:
    return _parts().get(shard_key).plan()


def answer(shard_key: str, request: Sequence[float]) -> Any:
    return _parts().get(shard_key).answer(list(request))

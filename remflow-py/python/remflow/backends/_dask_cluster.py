"""Waits for a Dask cluster, as long as it shows signs of life. Dask itself would wait for ever."""

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import distributed

from remflow.errors import BackendUnavailable, InputError

# Time enough to start a worker, or to replace one.
WAIT_SECONDS = 30.0
POLL_SECONDS = 0.5

_NO_SCHEDULER = "the connection to the scheduler is lost; start another client"


class PartLost(Exception):
    """The worker that had built a part is gone, or no longer has it."""


class Cluster:
    """A client, and what has been heard of its workers since the last result."""

    def __init__(self, client: Any) -> None:
        if client.asynchronous:
            raise InputError("client must not be asynchronous")
        if client.status != "running":
            raise InputError(f"client is {client.status}; start another")
        self.client = client
        # By address: the scheduler's stamp of the latest heartbeat, and when it was seen here.
        self._heard: dict[str | None, tuple[float, float]] = {}
        self._lock = threading.Lock()
        self._reason_to_stop: str | None = None

    def stop(self, reason: str) -> None:
        """Ends the waits of all threads, and all later ones."""
        self._reason_to_stop = self._reason_to_stop or reason

    def check(self) -> None:
        if self.client.status != "running":
            self.stop(_NO_SCHEDULER)
        if self._reason_to_stop:
            raise BackendUnavailable(self._reason_to_stop)

    def workers(self) -> list[str]:
        """Those that can work. If there is none, it waits for one."""
        while True:
            listed = self._listed()
            silences = self._silences(listed)
            if able := sorted(it for it in listed if silences[it] < WAIT_SECONDS):
                return able
            if min(silences.values()) >= WAIT_SECONDS:
                raise BackendUnavailable(_why_none(listed))
            time.sleep(POLL_SECONDS)

    def results(self, futures: Sequence[Any], needed: Collection[str] = ()) -> list[Any]:
        """Raises `PartLost` if one of the `needed` workers goes in the meantime."""
        self.check()
        gathering = self.client.gather(list(futures), asynchronous=True)
        outcome = asyncio.run_coroutine_threadsafe(gathering, self.client.loop.asyncio_loop)
        while not concurrent.futures.wait([outcome], POLL_SECONDS).done:
            if not set(self.workers()).issuperset(needed):
                raise PartLost
        try:
            found = list(outcome.result())
        except concurrent.futures.CancelledError:
            self.check()
            raise BackendUnavailable("the scheduler is lost, or has cancelled the work") from None
        except distributed.KilledWorker:
            raise workers_keep_dying() from None
        with self._lock:
            self._heard.clear()
        return found

    def _listed(self) -> Any:
        self.check()
        try:
            # `scheduler_info` has no time limit, and lists only a few workers.
            about = self.client.sync(self.client.scheduler.identity, callback_timeout=WAIT_SECONDS)
        except (OSError, RuntimeError):
            self.stop(_NO_SCHEDULER)
        self.check()
        return about["workers"]

    def _silences(self, listed: Mapping[str, Any]) -> dict[str | None, float]:
        """The seconds since each worker was fit to work, and under None since the wait began."""
        with self._lock:
            now = time.monotonic()
            self._heard.setdefault(None, (0.0, now))
            for address, worker in listed.items():
                stamp, _ = self._heard.setdefault(address, (worker["last_seen"], now))
                if stamp != worker["last_seen"] and not _is_stalled(worker):
                    self._heard[address] = worker["last_seen"], now
            return {address: now - seen for address, (_, seen) in self._heard.items()}


def _is_stalled(worker: Mapping[str, Any]) -> bool:
    """A worker that is short of memory finishes its tasks, but starts no others."""
    counts = worker["metrics"].get("task_counts", {})
    return worker["status"] == "paused" and not counts.get("executing")


def _why_none(listed: Mapping[str, Any]) -> str:
    if any(map(_is_stalled, listed.values())):
        return (
            f"the workers have paused for {WAIT_SECONDS:g} s, as they do when short of memory; "
            "raise their memory limit, or add workers"
        )
    return f"no worker has been available for {WAIT_SECONDS:g} s; start workers and try again"


def workers_keep_dying() -> BackendUnavailable:
    return BackendUnavailable(
        "the same part of the work has lost one worker after another; if their logs show that "
        "memory ran out, raise their memory limit, or add workers"
    )

"""Dask workers that are short of memory, leave or are interrupted. They are threads of the test."""

import _thread
import contextlib
import gc
import signal
import threading
import time
from collections import Counter
from weakref import WeakSet

import numpy as np
import pytest
from helpers.events import uniform_events
from helpers.messages import refused
from helpers.simulated import EFFECTS

import remflow
from remflow import _native

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")

HISTORY = remflow.remify(uniform_events(20, 2000))
STATS = remflow.remstats(HISTORY, EFFECTS)
ZERO = np.zeros(len(STATS.names))


@contextlib.contextmanager
def cluster_of(workers, **memory):
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    options |= {"processes": False, "protocol": "tcp://"}
    limits = {"spill": False, "pause": False, **memory}
    with (
        dask.config.set({f"distributed.worker.memory.{name}": it for name, it in limits.items()}),
        distributed.LocalCluster(n_workers=workers, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def eventually(condition):
    """The limit only guards against a hang."""
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.1)
    return False


@pytest.fixture
def spy(monkeypatch):
    """Counts what the workers build and answer."""
    native = _native.Shard

    class Spy:
        counts, alive, before_an_answer = Counter(), WeakSet(), staticmethod(lambda: None)

        @staticmethod
        def statistics(*arguments):
            Spy.counts["designs"] += 1
            return native.statistics(*arguments)

        def __init__(self, *arguments):
            self.counts["shards"] += 1
            self.alive.add(self)
            self.shard = native(*arguments)

        def plan(self):
            return self.shard.plan()

        def answer(self, request):
            self.counts["answers"] += 1
            self.before_an_answer()
            return self.shard.answer(request)

        @classmethod
        def is_freed(cls):
            gc.collect(0)
            return not cls.alive

    monkeypatch.setattr(_native, "Shard", Spy)
    return Spy


@pytest.fixture
def short_wait(monkeypatch):
    monkeypatch.setattr("remflow.backends._dask_cluster.WAIT_SECONDS", 3.0)


def test_parts_above_the_spilling_threshold_are_built_once(spy):
    with cluster_of(2, target=1e-9) as client:
        likelihood = remflow.Likelihood(STATS, client=client)
        values = {likelihood(ZERO).value for _ in range(4)}
        assert all(worker.data.disk for worker in client.cluster.workers.values())
        assert (len(values), spy.counts) == (1, {"designs": 2, "shards": 2, "answers": 8})
        del likelihood
        assert eventually(spy.is_freed)


@pytest.mark.parametrize("estimate", [remflow.remstimate, remflow.remwindow])
def test_a_fit_ends_once_all_workers_have_gone(spy, short_wait, estimate):
    def leave():
        if spy.counts["answers"] > 2:
            worker = distributed.get_worker()
            worker.loop.add_callback(worker.close, executor_wait=False)

    spy.before_an_answer = staticmethod(leave)
    with cluster_of(2) as client, refused("no worker", kind=remflow.BackendUnavailable):
        estimate(HISTORY, STATS, client=client)


def test_a_likelihood_goes_on_when_a_worker_comes_back(short_wait):
    with cluster_of(1) as client:
        likelihood = remflow.Likelihood(STATS, client=client)
        before = likelihood(ZERO)
        client.cluster.scale(0)
        assert eventually(lambda: not client.nthreads())
        with refused("no worker", kind=remflow.BackendUnavailable):
            likelihood(ZERO)
        client.cluster.scale(1)
        client.wait_for_workers(1)
        assert np.array_equal(likelihood(ZERO).information, before.information)


def test_a_simulation_does_not_wait_for_ever_for_a_first_worker(short_wait):
    with cluster_of(0) as client, refused("no worker", kind=remflow.BackendUnavailable):
        remflow.simulate("psABBA", [2], actors=4, n_events=9, client=client)


def test_workers_that_pause_for_want_of_memory_end_a_fit(short_wait):
    with cluster_of(1, pause=1e-9) as client:
        assert eventually(lambda: client.cluster.workers[0].status.name == "paused")
        with refused("paused", "memory", kind=remflow.BackendUnavailable):
            remflow.remstimate(HISTORY, STATS, client=client)


def test_a_pass_may_take_longer_than_the_wait(spy, short_wait):
    spy.before_an_answer = staticmethod(lambda: time.sleep(5))
    with cluster_of(1) as client:
        value = remflow.Likelihood(STATS, client=client)(ZERO).value
    assert (value, spy.counts["answers"]) == (pytest.approx(remflow.loglik(STATS, ZERO).value), 1)


def test_ctrl_c_frees_the_workers_and_leaves_the_client_usable(spy, request):
    # A process that was started in the background inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    is_heard = threading.Event()

    def interrupt():
        if spy.counts["answers"] == 2:
            _thread.interrupt_main()
            is_heard.wait(60)

    spy.before_an_answer = staticmethod(interrupt)
    with cluster_of(1) as client:
        with pytest.raises(KeyboardInterrupt) as kept_as_in_a_notebook:
            remflow.remstimate(HISTORY, STATS, client=client)
        is_heard.set()
        assert eventually(spy.is_freed), kept_as_in_a_notebook
        assert remflow.remstimate(HISTORY, STATS, client=client).converged

"""Workers of a local Dask cluster give the results of one process."""

import contextlib
import os
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers.events import uniform_events
from helpers.messages import refused
from helpers.simulated import EFFECTS, classrooms, statistics_of, varied_events

import remflow

distributed = pytest.importorskip("distributed")

EVENTS = classrooms()
ONE = EVENTS[EVENTS.room == 30]
INERTIA = "~ inertia(transform='log1p')"
TIES = {"tie_effects": EFFECTS}
MODELS = {
    "exact": {"tie_effects": EFFECTS + " + otp(scaling='std') + psABBA + recencyContinue"},
    "ties": {"ordinal": True, "aggregate_time": 2, **TIES},
    "decay": {"memory": "decay", "memory_value": 9, "first": 7, "last": 80, **TIES},
    "sampled": {"sampling": True, "seed": 1, **TIES},
    "clock": {
        "tie_effects": INERTIA + " + clock('night')",
        "attr_clock": {"time": [0, 20, 45], "night": [0, 1, 0]},
    },
    "presence": {"presence": "first_event", **TIES},
    "actor": {"model": "actor", "sender_effects": "~ outdegreeSender", "receiver_effects": EFFECTS},
    "duration": {"duration": True, "start_effects": EFFECTS, "end_effects": INERTIA},
    "networks": {
        "tie_effects": "~ inertia(network='back') + offset(log1p(inertia)) + I(since(inertia) < 4)",
        "networks": {"back": ONE.rename(columns={"sender": "receiver", "receiver": "sender"})},
    },
    "coordination": {
        "model": "coordination",
        "directed": False,
        "ordinal": True,
        "tie_effects": INERTIA,
    },
    "criteria": {"WAIC": True, "seed": 1, **TIES},
}


@contextlib.contextmanager
def local_cluster(workers):
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    with (
        distributed.LocalCluster(n_workers=workers, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def client():
    with local_cluster(2) as client:
        yield client


def assert_same(spread, local, tolerance=1e-10):
    pd.testing.assert_frame_equal(spread, local, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("sequence", [None, "room"])
@pytest.mark.parametrize("model", MODELS)
def test_fits(client, model, sequence):
    options = {"ordinal": False, "sequence": sequence, **MODELS[model]}
    spread, local = (
        remflow.fit_rem(EVENTS if sequence else ONE, client=it, **options) for it in (client, None)
    )
    assert_same(spread.tidy(), local.tidy())
    assert_same(spread.glance(), local.glance())
    assert "2 workers" in spread.metadata["device"]


def test_folds_chains_and_windows(client):
    stats = statistics_of(varied_events())
    history, chain = stats.history, {"nsim": 10, "burnin": 0, "L": 3, "epsilon": 0.01}
    for call in [
        lambda it: remflow.remstimate(history, stats, client=it, method="HMC", bayes=chain, seed=1),
        lambda it: remflow.remstimate(history, stats, client=it, penalty={"nfolds": 3}, seed=1),
        lambda it: remflow.remwindow(history, stats, client=it, n_windows=3),
    ]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(R-hat|effective)")
            assert_same(call(client).tidy(), call(None).tidy(), 1e-8)
    assert_same(*(remflow.evaluate(history, EFFECTS, folds=2, client=it) for it in (client, None)))


def test_simulations(client):
    fit = remflow.fit_rem(ONE, EFFECTS, ordinal=False)
    own = remflow.fit_rem(EVENTS, EFFECTS, sequence="room").for_sequence(4)
    for call in [
        lambda it: fit.simulate(20, nsim=5, seed=1, draw_coef=True, client=it),
        lambda it: own.simulate(20, nsim=1, seed=1, client=it),
        lambda it: remflow.simulate("psABBA", [2], actors=4, n_events=9, seed=1, client=it),
    ]:
        assert call(client).equals(call(None))


def test_workers_let_go_of_a_finished_fit(client):
    remflow.fit_rem(ONE, client=client)
    for _ in range(200):
        if not any(client.has_what().values()):
            return
        time.sleep(0.05)
    pytest.fail(f"the workers still hold {client.has_what()}")


def test_refusals(client):
    stats = statistics_of(varied_events())
    own = remflow.RemStats(
        stats.history, list(stats.stats), stats.names, None, stats.observed_indices
    )
    with refused("Client", kind=TypeError):
        remflow.remstimate(stats.history, stats, client="tcp://127.0.0.1:8786")
    with refused("client", "random", kind=NotImplementedError):
        remflow.remfrailty(stats.history, stats, client=client)
    with refused("client", "matrices"):
        remflow.remstimate(stats.history, own, client=client)
    with refused("incremental"):
        remflow.fit_rem(ONE, "recencyContinue", evaluator="incremental", client=client)


class Killer(distributed.WorkerPlugin):
    """Kills the first worker that starts a third pass, and notes it in a file."""

    def __init__(self, path):
        self.path, self.passes = path, 0

    def transition(self, key, start, finish, **_):
        self.passes += finish == "executing" and key.startswith("answer")
        if self.passes == 3:
            with contextlib.suppress(FileExistsError):
                self.path.touch(exist_ok=False)
                os._exit(1)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_worker_killed_in_mid_fit_changes_no_bit(workers, tmp_path):
    events = uniform_events(20, 2000)
    with local_cluster(workers) as client:
        calm = remflow.fit_rem(events, EFFECTS, client=client)
        client.register_plugin(Killer(tmp_path / "killed"))
        disturbed = remflow.fit_rem(events, EFFECTS, client=client)
    assert (tmp_path / "killed").exists()
    assert np.array_equal(disturbed.coef, calm.coef)
    assert np.array_equal(disturbed.covariance, calm.covariance)

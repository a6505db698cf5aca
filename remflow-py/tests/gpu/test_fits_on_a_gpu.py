"""What a user of `backend="cuda"` can rely on."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers.arrays import assert_identical
from helpers.compare import assert_same_likelihood
from helpers.events import conversation_events, uniform_events
from helpers.messages import refused

import remflow
from remflow._cli import main

THREE = "~ outdegreeSender() + indegreeReceiver() + inertia()"
BETA = np.array([0.1, -0.1, 0.3])


@pytest.fixture(scope="module")
def history():
    events = uniform_events(25, 300)
    tied = events.assign(time=events["time"] // 1).drop_duplicates()
    return remflow.remify(tied, ordinal=True)


@pytest.fixture(params=["sweep", "dense"])
def stats(request, history):
    sampled = {"sampling": "uniform", "seed": 1} if request.param == "dense" else {}
    return remflow.remstats(history, THREE, **sampled)


@pytest.mark.parametrize("ties", ["exact", "breslow", "efron"])
def test_a_fit_with_waic_equals_that_of_the_cpu(history, stats, ties):
    options = {"ties": ties, "WAIC": True, "nsimWAIC": 70, "seed": 3}
    on_gpu, on_cpu = (
        remflow.remstimate(history, stats, backend=name, **options) for name in ("cuda", "cpu")
    )
    assert on_gpu.converged
    np.testing.assert_allclose(on_gpu.coef, on_cpu.coef, rtol=1e-7)
    np.testing.assert_allclose(on_gpu.covariance, on_cpu.covariance, rtol=1e-7)
    np.testing.assert_allclose(on_gpu.WAIC, on_cpu.WAIC, rtol=1e-10)


@pytest.mark.parametrize("name", ["cuda", "cuda:0", "jax:gpu"])
def test_results_name_the_gpu(history, stats, name):
    backend = remflow.resolve_backend(name)
    assert (backend.name, backend.device) == ("cuda", remflow.plan(stats, backend=name).device)
    assert backend.device == remflow.available_backends()["cuda"]["devices"][0]
    metadata = remflow.remstimate(history, stats, backend=backend).metadata
    assert (metadata["backend"], metadata["device"]) == ("cuda", backend.device)


def test_a_pass_moves_only_the_coefficients_and_the_results(stats):
    on_gpu = remflow.Likelihood(stats, backend="cuda")
    before, _, after = on_gpu.usage, on_gpu(BETA), on_gpu.usage
    assert after["uploaded_bytes"] - before["uploaded_bytes"] == 3 * 8
    # A sweep also reports, in a bit for each step, which sums it must do again.
    marks = 256 // 8 if on_gpu.plan.evaluator == "sweep" else 0
    assert after["downloaded_bytes"] - before["downloaded_bytes"] == (1 + 3 + 6) * 8 + marks


def test_many_vectors_share_a_launch_and_change_no_bit(stats):
    one_by_one, at_once = (remflow.Likelihood(stats, backend="cuda") for _ in range(2))
    betas = np.outer(np.linspace(-3, 3, 9), BETA)
    for beta, together in zip(betas, at_once.each(betas), strict=True):
        assert_identical(together, one_by_one(beta))
    assert len(betas) * at_once.usage["launches"] == one_by_one.usage["launches"]


def test_a_run_repeats_exactly_in_any_order_and_from_any_thread(stats, monkeypatch):
    first = remflow.loglik(stats, BETA, backend="cuda")
    monkeypatch.setenv("STAND_IN_ORDER", "reverse")
    made_elsewhere = [remflow.Likelihood(stats, backend="cuda") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        for again in pool.map(lambda _: made_elsewhere.pop()(BETA), range(4)):
            assert_identical(again, first)
    unused = [remflow.Likelihood(stats, backend="cuda")]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(unused.clear).result()
    assert_identical(remflow.loglik(stats, BETA, backend="cuda"), first)


def test_constant_and_collinear_statistics_are_named(history):
    people = pd.DataFrame({"name": range(25), "flat": 0.1})
    constant = remflow.remstats(history, "~ inertia() + send('flat')", attr_actors=people)
    with refused("constant", "send_flat"):
        remflow.remstimate(history, constant, backend="cuda")
    degrees = "~ indegreeSender() + outdegreeSender() + totaldegreeSender()"
    with refused("collinear", "totaldegreeSender"):
        remflow.remstimate(history, remflow.remstats(history, degrees), backend="cuda")


def test_what_a_gpu_refuses(stats):
    with refused("incremental", "cuda"):
        remflow.loglik(stats, BETA, backend="cuda", evaluator="incremental")
    with refused("cuda:99", "cuda:0", kind=remflow.BackendUnavailable):
        remflow.loglik(stats, BETA, backend="cuda:99")


def test_the_command_line_lists_the_gpu(capsys):
    assert main(["backends"]) == 0
    assert f"cuda     {remflow.resolve_backend('cuda').device}" in capsys.readouterr().out


def test_dask_workers_find_the_compiler(history):
    stats = remflow.remstats(history, THREE)
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        remote = remflow.Likelihood(stats, backend="cuda", client=client)
        assert "cuda:0" in remote.plan.device
        assert_same_likelihood(remote(BETA), remflow.loglik(stats, BETA, backend="cpu"))


FORK = """
import json, os, remflow
history = remflow.remify({"time": [1, 2, 3], "sender": list("aba"), "receiver": list("bab")})
stats = remflow.remstats(history, "~ 1")
ready = remflow.Likelihood(stats, backend="cuda")
if os.fork() == 0:
    for call in (lambda: ready([0]), lambda: remflow.loglik(stats, [0], backend="cuda")):
        try:
            call()
        except remflow.BackendUnavailable as error:
            print(json.dumps(str(error)), flush=True)
    os._exit(0)
os.wait()
print(ready([0]).value)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_is_told_to_spawn():
    printed = subprocess.check_output([sys.executable, "-c", FORK], timeout=120)
    *messages, value = map(json.loads, printed.splitlines())
    assert ["spawn" in message for message in messages] == [True, True]
    assert value == pytest.approx(-4)


def test_kernels_are_cached_and_a_damaged_entry_is_made_again(stats, tmp_path, monkeypatch):
    monkeypatch.setenv("REMFLOW_CACHE_DIR", str(tmp_path))

    def run():
        result = remflow.loglik(stats, BETA, backend="cuda")
        return result, {path: path.stat().st_ino for path in tmp_path.glob("*.cubin")}

    (first, written), (_, reused) = run(), run()
    assert len(written) == 2
    assert reused == written
    assert all("registers" in path.with_suffix(".log").read_text() for path in written)
    whole = {path: path.read_bytes() for path in written}
    for kept, path in zip((5, 2000), written, strict=True):
        path.write_bytes(whole[path][:kept])
    assert_identical(run()[0], first)
    assert {path: path.read_bytes() for path in written} == whole


def test_a_long_fit_starts_from_a_share_of_the_steps(pretend):
    history = remflow.remify(conversation_events(12, 13_000), ordinal=True)
    stats = remflow.remstats(history, THREE.replace("()", "(transform='log1p')"))
    whole = remflow.remstimate(history, stats, backend="cuda")
    pretend("CLOCK", 1000)
    started = remflow.remstimate(history, stats, backend="cuda")
    assert started.metadata["passes"] < whole.metadata["passes"]
    np.testing.assert_allclose(started.coef, whole.coef, rtol=1e-7)

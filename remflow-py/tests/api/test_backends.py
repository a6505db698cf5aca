"""The names of backends, and what happens when one is absent."""

import pytest
from helpers.messages import refused

import remflow

RUNS_ON = dict.fromkeys(("auto", "cpu", "numpy", "jax", "jax:cpu"), "cpu")
RUNS_ON["ndarray"] = "ndarray"


@pytest.mark.parametrize(("asked", "name"), RUNS_ON.items())
def test_results_report_the_backend_that_ran(history, stats, asked, name):
    backend = remflow.resolve_backend(asked)
    assert backend.name == name
    assert remflow.available_backends()[asked] == {"available": True, "devices": [backend.device]}
    for given in (asked, backend):
        metadata = remflow.remstimate(history, stats, backend=given).metadata
        assert (metadata["backend"], metadata["device"]) == (name, backend.device)


@pytest.mark.parametrize("name", ["cuda", "cuda:0", "cuda:7", "jax:gpu"])
def test_an_absent_gpu_is_an_error_and_no_fallback(history, stats, name):
    assert remflow.available_backends()["cuda"]["available"] is False
    assert issubclass(remflow.BackendUnavailable, RuntimeError)
    with refused(name, kind=remflow.BackendUnavailable):
        remflow.remstimate(history, stats, backend=name)


@pytest.mark.parametrize("name", ["cpus", "", "cuda:x", "cuda:-1", "jax:tpu"])
def test_an_unknown_backend(name):
    with refused("backend", name):
        remflow.resolve_backend(name)


def test_the_plain_backend_refuses_a_sparse_evaluator(stats):
    with refused("ndarray", "sweep", kind=(ValueError, NotImplementedError)):
        remflow.loglik(stats, [0, 0, 0], backend="ndarray", evaluator="sweep")

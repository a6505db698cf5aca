"""The names of backends, and what happens when one is absent."""

import pytest
from helpers.messages import refused

import remflow
from remflow._cli import main
from remflow.backends import _nvrtc

HAS_GPU = remflow.available_backends()["cuda"]["available"]
RUNS_ON = dict.fromkeys(("cpu", "numpy", "jax:cpu", "auto", "jax"), "cpu")
RUNS_ON["ndarray"] = "ndarray"


@pytest.mark.parametrize(("asked", "name"), RUNS_ON.items())
def test_results_report_the_backend_that_ran(history, stats, asked, name):
    backend = remflow.resolve_backend(asked)
    assert backend.name == ("auto" if HAS_GPU and asked in ("auto", "jax") else name)
    devices = backend.device.split(" or ")
    assert remflow.available_backends()[asked] == {"available": True, "devices": devices}
    for given in (asked, backend):
        metadata = remflow.remstimate(history, stats, backend=given).metadata
        assert (metadata["backend"], metadata["device"]) == (name, "cpu")


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
@pytest.mark.parametrize("name", ["cuda", "cuda:0", "cuda:7", "jax:gpu"])
def test_an_absent_gpu_is_an_error_and_no_fallback(history, stats, name):
    assert issubclass(remflow.BackendUnavailable, RuntimeError)
    with refused(name, "cannot run here", kind=remflow.BackendUnavailable):
        remflow.remstimate(history, stats, backend=name)


@pytest.mark.parametrize("name", ["cpus", "", "cuda:x", "cuda:-1", "jax:tpu"])
def test_an_unknown_backend(name):
    with refused("backend", name):
        remflow.resolve_backend(name)


def test_the_plain_backend_refuses_a_sparse_evaluator(stats):
    with refused("ndarray", "sweep", kind=(ValueError, NotImplementedError)):
        remflow.loglik(stats, [0, 0, 0], backend="ndarray", evaluator="sweep")


def test_the_command_line_lists_every_name_with_its_devices_or_what_is_missing(capsys):
    assert main(["backends"]) == 0
    listed = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert list(listed) == list(remflow.available_backends())
    assert listed["numpy"] == "cpu"
    assert listed["cuda"].startswith("cuda:0" if HAS_GPU else "unavailable: backend 'cuda'")


@pytest.mark.parametrize(
    ("major", "folder", "builtins", "compiler"),
    [
        (13, "cu13/lib", "libnvrtc-builtins.so.13.0", "libnvrtc.so.13"),
        (12, "cuda_nvrtc/lib", "libnvrtc-builtins.so.12.9", "libnvrtc.so.12"),
        (13, "cu13/bin/x86_64", "nvrtc-builtins64_130.dll", "nvrtc64_130_0.dll"),
        (12, "cuda_nvrtc/bin", "nvrtc-builtins64_129.dll", "nvrtc64_120_0.dll"),
    ],
)
def test_nvrtc_is_found_as_nvidias_wheels_lay_it_out(tmp_path, major, folder, builtins, compiler):
    folder = tmp_path / "nvidia" / folder
    folder.mkdir(parents=True)
    for name in (builtins, compiler):
        (folder / name).touch()
        (folder / name.replace(".", ".alt.", 1)).touch()
    found = _nvrtc.installed([str(tmp_path / "absent"), str(tmp_path)])
    assert list(found) == [(major, [str(folder / builtins), str(folder / compiler)])]

"""Where likelihoods are computed."""

from dataclasses import dataclass
from typing import Any

from remflow import _native
from remflow._util import arguments
from remflow.backends import _nvrtc
from remflow.errors import BackendUnavailable

__all__ = ["Backend", "available_backends", "resolve_backend"]


@dataclass(frozen=True)
class Backend:
    """A backend that can run here. It is accepted wherever its name is."""

    name: str
    device: str


class NumpyBackend(Backend):
    """REMFlow's name for the backend "cpu"."""

    def __init__(self) -> None:
        super().__init__(*_native.describe_backend(selector("numpy")))


class JaxBackend(Backend):
    """REMFlow's name for "auto", "cpu" or "cuda", by `device`. It needs no JAX."""

    def __init__(self, device: str = "auto") -> None:
        device = arguments.choice(device, "device", ["auto", "cpu", "gpu"])
        name = "jax" if device == "auto" else f"jax:{device}"
        super().__init__(*_native.describe_backend(selector(name)))


ArrayBackend = Backend


def resolve_backend(backend: str | Backend = "auto") -> Backend:
    """Return what "auto", "cpu", "ndarray", "cuda", "cuda:N" or an alias stands for.

    "auto" is the CPU, but takes a GPU for long work where that promises to be faster.
    """
    return Backend(*_native.describe_backend(selector(backend)))


def available_backends() -> dict[str, dict[str, Any]]:
    """Say for each name and alias whether it is `available`, on which `devices`, or why not.

    It takes no memory on any GPU.
    """
    found: dict[str, dict[str, Any]] = {}
    for name in _native.backend_names():
        try:
            backend = resolve_backend(name)
            gpus = [gpu["device"] for gpu in _native.gpus()] if backend.name == "cuda" else None
            found[name] = {"available": True, "devices": gpus or backend.device.split(" or ")}
        except BackendUnavailable as error:
            found[name] = {"available": False, "devices": [], "reason": str(error)}
    return found


def selector(backend: str | Backend) -> str:
    _nvrtc.offer_wheels()
    if not isinstance(backend, Backend):
        return arguments.choice(backend, "backend")
    # A GPU's description starts with its selector.
    return backend.device.partition(" ")[0] if backend.name == "cuda" else backend.name

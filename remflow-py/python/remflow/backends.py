"""Where likelihoods are computed."""

from dataclasses import dataclass
from typing import Any

from remflow import _arguments as arguments
from remflow import _native
from remflow.errors import BackendUnavailable

__all__ = ["Backend", "BackendUnavailable", "available_backends", "resolve_backend"]


@dataclass(frozen=True)
class Backend:
    """A backend that can run here. It is accepted wherever its name is."""

    name: str
    device: str


def resolve_backend(backend: str | Backend = "auto") -> Backend:
    """Return what "auto", "cpu", "ndarray" or an alias such as "numpy" stands for."""
    return Backend(*_native.describe_backend(selector(backend)))


def available_backends() -> dict[str, dict[str, Any]]:
    """Say for each name and alias whether it is `available`, and on which `devices`."""
    found: dict[str, dict[str, Any]] = {}
    for name in _native.backend_names():
        try:
            found[name] = {"available": True, "devices": [resolve_backend(name).device]}
        except BackendUnavailable as error:
            found[name] = {"available": False, "devices": [], "reason": str(error)}
    return found


def selector(backend: str | Backend) -> str:
    return backend.name if isinstance(backend, Backend) else arguments.choice(backend, "backend")

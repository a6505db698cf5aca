"""Finds the compiler of CUDA kernels in NVIDIA's wheels, where the loader does not look."""

import functools
from importlib.machinery import PathFinder
from pathlib import Path

from remflow import _native

_FOLDERS = {13: "cu13/lib", 12: "cuda_nvrtc/lib"}


@functools.cache
def offer_wheels() -> None:
    """Tell the GPU backend about them. It opens none until a GPU is needed."""
    package = PathFinder.find_spec("nvidia")
    for root in (package.submodule_search_locations if package else None) or []:
        for major, folder in _FOLDERS.items():
            # The compiler does not find its builtins unless they are open already.
            names = [f"libnvrtc-builtins.so.{major}.*", f"libnvrtc.so.{major}"]
            files = [str(file) for name in names for file in Path(root, folder).glob(name)]
            if files:
                _native.offer_nvrtc(major, files)

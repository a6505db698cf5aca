"""Finds the compiler of CUDA kernels in NVIDIA's wheels, where the loader does not look."""

import functools
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from remflow import _native

# The major version, the folder, the builtins and the compiler, for Linux and then for Windows.
_WHEELS = [
    (13, "cu13/lib", "libnvrtc-builtins.so.13.*", "libnvrtc.so.13"),
    (12, "cuda_nvrtc/lib", "libnvrtc-builtins.so.12.*", "libnvrtc.so.12"),
    (13, "cu13/bin/x86_64", "nvrtc-builtins64_13?.dll", "nvrtc64_130_0.dll"),
    (12, "cuda_nvrtc/bin", "nvrtc-builtins64_12?.dll", "nvrtc64_120_0.dll"),
]


@functools.cache
def offer_wheels() -> None:
    """Tell the GPU backend about them. It opens none until a GPU is needed."""
    for major, files in installed(sys.path):
        _native.offer_nvrtc(major, files)


def installed(roots: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """The major version of each copy, and its files in the order in which to open them."""
    for root in roots:
        for major, folder, builtins, compiler in _WHEELS:
            path = Path(root, "nvidia", folder, compiler)
            # Unlike the method of a path, this raises nothing in a folder that cannot be read.
            if os.path.isfile(path):
                # The compiler does not find its builtins unless they are open already.
                files = [*path.parent.glob(builtins), path]
                yield major, [str(file.absolute()) for file in files]

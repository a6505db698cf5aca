"""Which copy of NVRTC compiles the kernels. A process chooses once, so each case has its own."""

import os
import subprocess
import sys

import pytest

from remflow.backends import _nvrtc

pytestmark = pytest.mark.usefixtures("pretend")

ONE_PASS = """
import remflow
history = remflow.remify({"time": [1, 2, 3], "sender": list("aba"), "receiver": list("bab")})
print(remflow.loglik(remflow.remstats(history, "~ 1"), [0], backend="cuda").value)
"""


def value_with(variable, folder):
    paths = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))
    command = [sys.executable, "-c", ONE_PASS]
    return float(subprocess.check_output(command, env={**os.environ, variable: paths}, timeout=120))


def test_a_library_on_the_loaders_path_does_not_displace_the_wheel(tmp_path):
    if not any(_nvrtc.installed(sys.path)):
        pytest.skip("needs NVRTC from a wheel")
    # It loads, and has none of NVRTC's functions.
    empty = ["g++", "-shared", "-x", "c++", os.devnull, "-o", tmp_path / "libnvrtc.so"]
    subprocess.run(empty, check=True)
    assert value_with("LD_LIBRARY_PATH", tmp_path) == pytest.approx(-4)


def test_a_damaged_wheel_is_passed_over(tmp_path):
    folder = tmp_path / "nvidia/cu13/lib"
    folder.mkdir(parents=True)
    (folder / "libnvrtc.so.13").write_text("cut short")
    assert value_with("PYTHONPATH", tmp_path) == pytest.approx(-4)

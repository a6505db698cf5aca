"""The command line as a program whose output goes to a pipe or a device."""

import os
import re
import subprocess
import sys

import pytest

from remflow._cli import main

needs_a_full_disk = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


@pytest.fixture
def predict(tmp_path):
    (path := tmp_path / "e.csv").write_text("time,from,to\n1,李,b\n2,b,李\n3,李,b\n", "utf-8")
    return ["predict", str(path), "--effects", "~ 1"]


def run(words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    command = [sys.executable, "-m", "remflow", *words]
    return subprocess.run(command, timeout=120, check=False, **options)


def test_both_streams_are_utf8(predict):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "李".encode() in run(predict, env=environment).stdout
    assert "王".encode() in run([*predict, "--sender", "王"], env=environment).stderr


@needs_a_full_disk
@pytest.mark.parametrize("flags", [[], ["--help"]])
def test_a_full_disk_is_one_line(predict, flags):
    with open("/dev/full", "wb") as full:
        done = run([*predict, *flags], stdout=full)
    assert done.returncode == 2
    assert re.fullmatch(b"remflow: error: the output cannot be written: .+\n", done.stderr)


@needs_a_full_disk
def test_an_error_keeps_its_status_if_it_cannot_be_told(predict):
    with open("/dev/full", "wb") as full:
        assert run([*predict, "--frist"], stderr=full).returncode == 2


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe as another error")
def test_a_reader_that_has_left_is_no_error(predict):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = run(predict, stdout=pipe)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_closed_output_is_an_error(predict, capsys, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        assert main(predict) == 2
    assert "closed" in capsys.readouterr().err

"""Long calls release the interpreter, stop on Ctrl-C and show progress only on a terminal."""

import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import remflow

pty = pytest.importorskip("pty", reason="Windows has neither SIGINT nor terminals of this kind")
termios = pytest.importorskip("termios")

# Only a guard against a hang; it is no measure of speed.
PATIENCE = 60
# Progress appears after one second.
BEYOND_THE_QUIET = 1.5


@contextmanager
def running(seconds, *calls, stderr=subprocess.PIPE):
    command = [sys.executable, Path(__file__).with_name("long_calls.py"), str(seconds), *calls]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=stderr, env=environment, bufsize=0
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def wait_for(stream):
    assert select.select([stream], [], [], PATIENCE)[0], "the program wrote nothing"


def next_line(child):
    wait_for(child.stdout)
    return child.stdout.readline().strip()


def interrupt(child):
    assert next_line(child) == b"running"
    child.send_signal(signal.SIGINT)
    return next_line(child)


def test_ctrl_c_stops_each_call_and_leaves_its_objects_usable():
    calls = ["loglik", "fit", "waic", "diagnostics", "statistics"]
    calls += ["chains", "folds", "random", "mixture", "windows"]
    calls += ["simulate", "gof", "evaluate", "half-life"]
    with running(0.3, *calls) as child:
        assert {call: interrupt(child) for call in calls} == dict.fromkeys(calls, b"usable")
        assert child.wait(PATIENCE) == 0


def test_a_pipe_gets_no_progress():
    with running(BEYOND_THE_QUIET, "fit") as child:
        assert interrupt(child) == b"usable"
        assert child.communicate(timeout=PATIENCE) == (b"", b"")


def test_a_terminal_gets_progress():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    try:
        with running(0.1, "fit", stderr=terminal) as child:
            shown = b""
            while b"%" not in shown:
                wait_for(screen)
                shown += os.read(screen, 4096)
            assert b"remflow" in shown
            assert interrupt(child) == b"usable"
    finally:
        os.close(screen)
        os.close(terminal)


def test_ctrl_c_while_labels_are_converted_stays_what_it_is():
    class Label:
        def __str__(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        remflow.remify({"time": [1], "sender": [Label()], "receiver": ["b"]}, na_values=[])

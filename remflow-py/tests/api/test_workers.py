"""Fits in threads and in worker processes equal those of the main thread."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.events import uniform_events

FORK = pytest.param("fork", marks=pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"))


@pytest.mark.parametrize("how", ["threads", FORK, "spawn"])
def test_workers(how, tmp_path):
    events = uniform_events(12, 3000)
    events.assign(
        sender="p" + events.sender.astype(str), receiver="p" + events.receiver.astype(str)
    ).to_csv(path := tmp_path / "events.csv", index=False)
    command = [sys.executable, Path(__file__).with_name("workers.py"), how, path]
    assert subprocess.check_output(command, text=True, timeout=200) == "equal\n"

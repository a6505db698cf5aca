"""The threads of polars do not survive a fork, and a child that waits for them hangs.

Such a child has a new interpreter read its files.
"""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from remflow._input.header import Roles
from remflow._input.options import ReadOptions
from remflow.errors import InputError, RemflowError

if TYPE_CHECKING:
    from remflow._input.frames import Grid

_is_stuck = False


def _note_fork() -> None:
    global _is_stuck
    _is_stuck = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def polars_is_stuck() -> bool:
    return _is_stuck


def read_file(path: Path, roles: Roles, options: ReadOptions) -> "Grid":
    from remflow._input import files, frames

    if not _is_stuck:
        return files.read_file(path, roles, options)
    reader = subprocess.run(
        [sys.executable, "-c", f"import {__name__} as forks; forks.serve()"],
        input=pickle.dumps((path, roles, options)),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        check=False,
    )
    if reader.returncode:
        raise InputError(f"{path.name} cannot be read in a forked worker; read it before the fork")
    if isinstance(found := pickle.loads(reader.stdout), RemflowError):
        raise found
    header, rows, columns, untyped = found
    return frames.Grid(header, rows, columns.__getitem__, untyped)


def serve() -> None:
    """Answer one request on standard input with the file's cells, or with its error."""
    try:
        grid = read_file(*pickle.load(sys.stdin.buffer))
        columns = [grid.column(at) for at in range(len(grid.header))]
        pickle.dump((grid.header, grid.rows, columns, grid.untyped), sys.stdout.buffer)
    except RemflowError as error:
        pickle.dump(error, sys.stdout.buffer)

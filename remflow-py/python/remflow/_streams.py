"""The command line's standard output and standard error."""

import errno
import io
import os
import sys
from contextlib import suppress
from typing import TextIO


class OutputError(Exception):
    """Standard output does not take the result."""


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # The name of a file may hold bytes that are no text.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def show(text: str) -> None:
    try:
        if sys.stdout is None:
            raise OSError(errno.EBADF, "it is closed")
        _write(sys.stdout, text)
    except OSError as error:
        raise OutputError(f"the output cannot be written: {error.strerror or error}") from error


def tell(kind: str, message: str) -> bool:
    """Writes one line to standard error, and says whether that worked."""
    try:
        if sys.stderr is not None:
            _write(sys.stderr, f"remflow: {kind}: {' '.join(message.splitlines())}")
    except OSError:
        return False
    return True


def _write(stream: TextIO, text: str) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError:
        # Python would fail again when it flushes at exit.
        with suppress(OSError), open(os.devnull, "wb") as nothing:
            os.dup2(nothing.fileno(), stream.fileno())
        raise

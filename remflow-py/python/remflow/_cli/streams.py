"""The command line's standard output and standard error."""

import io
import os
import sys
from contextlib import suppress
from typing import TextIO

from remflow.errors import InputError


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # The name of a file may hold bytes that are no text.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def show(text: str) -> None:
    if sys.stdout is None:
        raise InputError("the output cannot be written: it is closed")
    try:
        _write(sys.stdout, text)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"the output cannot be written: {error.strerror or error}") from None


def tell(kind: str, message: str) -> None:
    """Writes one line to standard error. If that fails, there is nowhere to say so."""
    if sys.stderr is not None:
        with suppress(OSError):
            _write(sys.stderr, f"remflow: {kind}: {' '.join(message.splitlines())}")


def _write(stream: TextIO, text: str) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError:
        # Python would fail again when it flushes at exit.
        with suppress(OSError), open(os.devnull, "wb") as nothing:
            os.dup2(nothing.fileno(), stream.fileno())
        raise

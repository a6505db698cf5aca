"""A progress bar for notebooks. It needs no widgets."""

import sys
from html import escape
from typing import Any


class NotebookBar:
    """One output of the running cell, which is redrawn in place."""

    def __init__(self, handle: Any) -> None:
        self._handle, self._text = handle, ""

    def draw(self, stage: str, percent: int, seconds: int) -> None:
        # Each update is a message to the browser, so none is sent without a change.
        if (text := f"remflow: {stage} {percent}% {seconds} s") != self._text:
            bar = f'<progress max="100" value="{percent}"></progress> {escape(text)}'
            self._handle.update({"text/plain": text, "text/html": bar}, raw=True)
            self._text = text

    def clear(self) -> None:
        self._handle.update({"text/plain": ""}, raw=True)


def notebook_bar() -> NotebookBar | None:
    """Return a bar if this process is the kernel of a notebook."""
    ipython: Any = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    return NotebookBar(ipython.display.display({"text/plain": ""}, raw=True, display_id=True))

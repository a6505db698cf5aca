"""Tables as HTML. All text is escaped."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import pandas as pd


def table(
    rows: Sequence[Sequence[str]], above: Sequence[str] = (), below: Sequence[str] = ()
) -> str:
    """The first row and the first column are headings, and lines of text go above and below."""
    head = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in rows[0])
    body = [
        f'<tr><th scope="row">{escape(name)}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for name, *cells in rows[1:]
    ]
    lines = ["<table>", f"<thead><tr>{head}</tr></thead>", "<tbody>", *body, "</tbody>", "</table>"]
    return "\n".join([*paragraph(above), *lines, *paragraph(below)])


def paragraph(lines: Sequence[str]) -> list[str]:
    return [f"<p>{'<br>'.join(escape(line) for line in lines if line)}</p>"] if any(lines) else []


def facts(title: str, found: Mapping[str, Any], below: Sequence[str] = ()) -> str:
    def text(value: Any) -> str:
        return f"{value:,}" if type(value) is int else str(value)

    rows = [[name.replace("_", " "), text(value)] for name, value in found.items()]
    return table([[title, ""], *rows], below=below)


def cells_of_frame(found: pd.DataFrame) -> list[list[str]]:
    def text(value: Any) -> str:
        return "" if pd.isna(value) else f"{value:.6g}" if isinstance(value, float) else str(value)

    return [list(map(str, found.columns)), *(list(map(text, it)) for it in found.itertuples(False))]


def frame(found: pd.DataFrame, above: Sequence[str] = ()) -> str:
    return table(cells_of_frame(found), above)

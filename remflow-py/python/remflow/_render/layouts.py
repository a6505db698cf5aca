"""Cells as text, Markdown, LaTeX or HTML. Users' labels stay text in each.

A layout takes the rows with the header first, the rows above which a rule is drawn, and notes.
"""

import re
from collections.abc import Callable, Sequence

import pandas as pd

from remflow._render import markup

Rows = Sequence[Sequence[str]]

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After a line break, these would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
    **{character: "\\" + character for character in "&%$#_{}"},
}


def one_line(label: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(label))


def aligned(rows: Rows, separator: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        separator.join([term.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
        for term, *numbers in rows
    ]


def _ruled(lines: Sequence[str], rules: Sequence[int], rule: str) -> list[str]:
    ruled = [[rule] * (at in (0, 1, *rules)) + [line] for at, line in enumerate(lines)]
    return [*(line for own in ruled for line in own), rule]


def text(rows: Rows, rules: Sequence[int] = (), notes: Sequence[str] = ()) -> str:
    lines = aligned(rows, "  ")
    return "\n".join(map(str.rstrip, [*_ruled(lines, rules, "-" * len(lines[0])), *notes]))


def markdown(rows: Rows, rules: Sequence[int] = (), notes: Sequence[str] = ()) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", cell)

    cells = [list(map(escaped, row)) for row in rows]
    cells.insert(1, [":--", *["--:"] * (len(cells[0]) - 1)])
    below = ["", " ".join(map(escaped, notes))] if notes else []
    return "\n".join([*(f"| {line} |" for line in aligned(cells, " | ")), *below])


def latex(rows: Rows, rules: Sequence[int] = (), notes: Sequence[str] = ()) -> str:
    def escaped(cell: str) -> str:
        return re.sub(r"^-(?=\d)", "$-$", cell.translate(str.maketrans(_LATEX)))

    lines = [line + r" \\" for line in aligned([list(map(escaped, row)) for row in rows], " & ")]
    count = len(rows[0])
    below = [rf"\multicolumn{{{count}}}{{l}}{{\footnotesize {escaped(it)}}} \\" for it in notes]
    begin = rf"\begin{{tabular}}{{l{'r' * (count - 1)}}}"
    return "\n".join([begin, *_ruled(lines, rules, r"\hline"), *below, r"\end{tabular}"])


def html(rows: Rows, rules: Sequence[int] = (), notes: Sequence[str] = ()) -> str:
    return markup.table(rows, below=notes)


def csv(table: pd.DataFrame) -> str:
    def guarded(cell: object) -> object:
        """A spreadsheet would run a cell that starts with one of these as a formula."""
        return re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", cell) if isinstance(cell, str) else cell

    texts = {name: own.map(guarded) for name, own in table.items() if own.dtype.kind == "O"}
    return table.assign(**texts).to_csv(index=False, lineterminator="\n").rstrip("\n")  # type: ignore[arg-type]


LAYOUTS: dict[str, Callable[..., str]] = {
    "text": text,
    "markdown": markdown,
    "latex": latex,
    "html": html,
}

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
_NUMBER = re.compile(r"[-(]?\d[\d,]*(?P<decimals>(\.\d+)?)(\)|\**)")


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


def _latex_text(cell: str) -> str:
    return re.sub(r"^-(?=\d)", "$-$", cell.translate(str.maketrans(_LATEX)))


def _latex_column(cells: Sequence[str]) -> list[str]:
    """Aligns the decimal points of a right-aligned column, without any package.

    Shorter numbers get invisible decimals, and stars and brackets take no width.
    """
    numbers = [_NUMBER.fullmatch(cell) for cell in cells]
    most = max((len(it["decimals"]) for it in numbers if it), default=0)

    def aligned_cell(cell: str, number: re.Match[str] | None) -> str:
        body = cell.rstrip("*") if cell[:1].isdigit() or cell.startswith("-") else cell
        after = f"$^{{{cell[len(body) :]}}}$" * (body != cell)
        if number and body.endswith(")"):
            body, after = body[:-1], ")"
        padding = ("." + "0" * most)[len(number["decimals"]) : most] if number else ""
        return (
            _latex_text(body)
            + rf"\rlap{{{after}}}" * bool(after)
            + rf"\hphantom{{{padding}}}" * bool(padding)
        )

    return list(map(aligned_cell, cells, numbers))


def latex(rows: Rows, rules: Sequence[int] = (), notes: Sequence[str] = ()) -> str:
    terms, *columns = zip(*rows, strict=True)
    cells = [[_latex_text(it[0]), *_latex_column(it[1:])] for it in columns]
    escaped = list(zip(map(_latex_text, terms), *cells, strict=True))
    lines = [line + r" \\" for line in aligned(escaped, " & ")]
    raised = (
        re.sub(r"((?:\{\*\})+) p \\textless\{\}", r"$^{\1}\\,p<$", _latex_text(it)) for it in notes
    )
    below = [rf"\multicolumn{{{len(rows[0])}}}{{l}}{{\footnotesize {it}}} \\" for it in raised]
    begin = r"\begin{tabular}{l" + r"r@{\hspace{1.6em}}" * len(columns) + "}"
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

"""A fit as text, for people and for other programs. Users' labels stay text in every format."""

import json
import math
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from remflow._model_fit import ModelFit
    from remflow._remestimate import RemEstimate

_COUNTS = "{events:,} events at {steps:,} time points, {actors:,} actors, {rows}"
_HEADINGS = {
    "tie": ("Tie-oriented relational event model", _COUNTS),
    "sender": ("Actor-oriented model of senders", _COUNTS),
    "receiver": (
        "Actor-oriented model of receivers",
        "{events:,} choices, {actors:,} actors, up to {rows}",
    ),
    "duration": (
        "Relational event model with durations",
        "{events:,} starts and ends at {steps:,} time points, {actors:,} actors, up to {rows}",
    ),
}
_SMALLEST_P = 1e-16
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


def number(value: float) -> str:
    return f"{value:.4f}" if value == 0 or 0.01 <= abs(value) < 1e6 else f"{value:.3e}"


def _probability(value: float) -> str:
    if value < _SMALLEST_P:
        return f"<{_SMALLEST_P:g}"
    return f"{value:.4f}" if value >= 1e-4 else f"{value:.1e}"


_SHOWN: dict[str, tuple[str, Callable[[float], str]]] = {
    "estimate": ("estimate", number),
    "std_error": ("std. error", number),
    "statistic": ("z", "{:.2f}".format),
    "p_value": ("p", _probability),
    "prob_zero": ("Pr(=0)", _probability),
    "conf_low": ("2.5%", number),
    "conf_high": ("97.5%", number),
    "r_hat": ("R-hat", "{:.3f}".format),
    "ess_bulk": ("eff. size", "{:,.0f}".format),
}


def cells_of(table: "pd.DataFrame", columns: Sequence[str]) -> list[list[str]]:
    """The header, and a row for each term of a tidy table."""
    rows = [
        [one_line(row["term"]), *(_SHOWN[column][1](row[column]) for column in columns)]
        for row in table.to_dict("records")
    ]
    return [["term", *(_SHOWN[column][0] for column in columns)], *rows]


def one_line(label: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(label))


def _cells(fit: "ModelFit", escape: Callable[[str], str] = str) -> list[list[str]]:
    rows = cells_of(fit.tidy(), next(iter(fit._components.values()))._COLUMNS)
    return [[escape(cell) for cell in row] for row in rows]


def aligned(rows: list[list[str]], separator: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        separator.join([term.ljust(widths[0]), *map(str.rjust, numbers, widths[1:])])
        for term, *numbers in rows
    ]


def report(fit: "ModelFit") -> str:
    """For each part: the model, the table of coefficients and the criteria."""
    return "\n\n".join(map(_report_of_part, fit._components.values()))


def _report_of_part(fit: "RemEstimate") -> str:
    about, history = fit.metadata, fit._stats.history
    title, counts = _HEADINGS[fit._kind]
    rows = f"{about['rows']:,} {'sampled rows' if fit.sampled else 'rows at risk'}"
    lines = [
        f"{title}, {about['timing']} time, {fit._TITLE}",
        counts.format(events=about["n_events"], steps=fit.df_null, actors=history.N, rows=rows),
    ]
    if about["ties"] and about["n_events"] > fit.df_null:
        lines.append(f"Simultaneous events: ties='{about['ties']}'")
    lines += ["", *aligned(_cells(fit), "  "), ""]
    lines += [*fit._remarks(), *_criteria(fit)]
    if fit.sampled and not fit.ordinal and fit.se is not None:
        lines.append("The standard errors leave out the noise from sampling")
    outcome = "Converged" if fit.converged else f"NOT CONVERGED ({about['stop']})"
    lines.append(
        f"{outcome} after {fit.iterations} iterations "
        f"({about['evaluator']} evaluator, {about['backend']} backend)"
    )
    if "sums_by_level" in about:
        lines[-1] += "; sums by level on the CPU"
    return "\n".join(lines)


def _criteria(fit: "RemEstimate") -> list[str]:
    if fit.method == "HMC":
        return [] if fit.WAIC is None else [f"WAIC {fit.WAIC:,.2f}"]
    criteria = {"AIC": fit.AIC, "AICC": fit.AICC, "BIC": fit.BIC, "WAIC": fit.WAIC}
    known = [f"{name} {value:,.2f}" for name, value in criteria.items() if value is not None]
    lines = ["; ".join([f"Log-likelihood {fit.log_likelihood:,.2f}", *known])]
    if fit.method == "MLE":
        lines.append(
            f"Deviance {fit.residual_deviance:,.2f}; null deviance {fit.null_deviance:,.2f}"
        )
        if fit.df_model:
            p = _probability(fit.model_p_value)
            lines[-1] += f" (chi-square on {fit.df_model} df, p {p if p[0] == '<' else '= ' + p})"
    return lines


def markdown(fit: "ModelFit") -> str:
    cells = _cells(fit, lambda cell: re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", cell))
    cells.insert(1, [":--", *["--:"] * (len(cells[0]) - 1)])
    return "\n".join(f"| {line} |" for line in aligned(cells, " | "))


def latex(fit: "ModelFit") -> str:
    cells = _cells(fit, lambda cell: cell.translate(str.maketrans(_LATEX)))
    header, *rows = (line + r" \\" for line in aligned(cells, " & "))
    columns = "l" + "r" * (len(cells[0]) - 1)
    rule = r"\hline"
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", rule, header, rule, *rows, rule, r"\end{tabular}"]
    )


def csv(fit: "ModelFit") -> str:
    table = fit.tidy()
    # A spreadsheet would run a cell that starts with one of these as a formula.
    table["term"] = [re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", name) for name in table.term]
    return table.to_csv(index=False, lineterminator="\n").rstrip("\n")


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_text(fit: "ModelFit") -> str:
    rows = [
        {key: _finite(value) for key, value in row.items()} for row in fit.tidy().to_dict("records")
    ]
    names = ["converged", "log_likelihood", "AIC", "AICC", "BIC", "WAIC", "null_deviance"]
    fields = {name: _finite(getattr(fit, name)) for name in [*names, "residual_deviance"]}
    return json.dumps({"coefficients": rows, **fields, "metadata": fit.metadata}, indent=2)


FORMATS = {"text": report, "csv": csv, "json": json_text, "markdown": markdown, "latex": latex}

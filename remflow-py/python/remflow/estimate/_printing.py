"""A fit as text, for people and for other programs. Users' labels stay text in every format."""

import json
import math
from collections.abc import Callable, Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from remflow._render import layouts, markup
from remflow._render.layouts import aligned, one_line
from remflow._util.results import probability

if TYPE_CHECKING:
    import pandas as pd

    from remflow.estimate._base import ModelFit
    from remflow.estimate._fit import RemEstimate

_COUNTS = "{events:,} events at {steps:,} time points, {actors:,} actors, {rows}"
_HEADINGS = {
    "tie": ("Tie-oriented relational event model", _COUNTS),
    "sender": ("Actor-oriented model of senders", _COUNTS),
    "receiver": (
        "Actor-oriented model of receivers",
        "{events:,} choices, {actors:,} actors, up to {rows}",
    ),
    "set": ("Relational hyperevent model", "{events:,} events, {actors:,} actors"),
    "duration": (
        "Relational event model with durations",
        "{events:,} starts and ends at {steps:,} time points, {actors:,} actors, up to {rows}",
    ),
}


def number(value: float) -> str:
    return f"{value:.4f}" if value == 0 or 0.001 <= abs(value) < 1e6 else f"{value:.3e}"


_SHOWN: dict[str, tuple[str, Callable[[float], str]]] = {
    "estimate": ("estimate", number),
    "std_error": ("std. error", number),
    "statistic": ("z", "{:.2f}".format),
    "df": ("df", "{:.2f}".format),
    "p_value": ("p", probability),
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


def _cells(fit: "ModelFit") -> list[list[str]]:
    table, columns = fit.tidy(), next(iter(fit._components.values()))._COLUMNS
    if "df" not in table:
        return cells_of(table, columns)
    rows = cells_of(table, ["estimate", "std_error", "df", "statistic", "p_value"])
    rows[0][4] = "z or chi-square"
    return [[row[0], *("" if it == "nan" else it for it in row[1:])] for row in rows]


def report(fit: "ModelFit") -> str:
    """For each part: the model, the table of coefficients and the criteria."""
    return "\n\n".join(
        "\n".join([*_above(part), "", *aligned(_cells(part), "  "), "", *_below(part)])
        for part in fit._components.values()
    )


def html(fit: "ModelFit") -> str:
    def of(part: "RemEstimate") -> str:
        remarks = escape("\n".join(part._remarks()).strip())
        table = markup.table(_cells(part), _above(part)) + f"\n<pre>{remarks}</pre>" * bool(remarks)
        return "\n".join([table, *markup.paragraph(_below(part)[len(part._remarks()) :])])

    return "\n".join(map(of, fit._components.values()))


def _above(fit: "RemEstimate") -> list[str]:
    about, history = fit.metadata, fit._stats.history
    title, counts = _HEADINGS[fit._part.part()]
    title = "Coordination model" if history.model == "coordination" else title
    varies = history.presence or history._members or history._settings.get("has_closures")
    most = "up to " if varies and fit._kind in ("tie", "sender") else ""
    rows = f"{most}{about['rows']:,} {'sampled rows' if fit.sampled else 'rows at risk'}"
    lines = [
        f"{title}, {about['timing']} time, {fit._TITLE}",
        counts.format(events=about["n_events"], steps=fit.df_null, actors=history.N, rows=rows),
    ]
    if history._members:
        lines[-1] += f", {len(history._members):,} sequences"
    if about["ties"] and about["n_events"] > fit.df_null:
        lines.append(f"Simultaneous events: ties='{about['ties']}'")
    if about["n_unscored"]:
        lines.append(
            f"{about['n_unscored']:,} more events are not scored: an actor was not at risk"
        )
    return lines + list(map(one_line, fit._native.remarks()))


def _below(fit: "RemEstimate") -> list[str]:
    about, lines = fit.metadata, fit._remarks()
    for term, estimate, low, high in fit._half_lives:
        length = f"{estimate:.4g} {fit._stats.history._native.unit()}"
        lines.append(one_line(f"Half-life of {term}: {length} (95% from {low:.4g} to {high:.4g})"))
    lines += _criteria(fit)
    if about["cluster"]:
        count = f"{about['n_clusters']:,}{' or more' * (' and ' in about['cluster'])}"
        lines.append(f"Standard errors from {count} clusters by {about['cluster']}")
    if fit.sampling_se is not None and fit.se is not None:
        share = np.max(fit.sampling_se / fit.se, initial=0)
        lines.append(f"Standard errors include the Monte Carlo error, at most {share:.2f} of each")
    elif (
        fit.sampled
        and fit._part.is_weighted()
        and fit._part.part() != "set"
        and fit.se is not None
        and not about["cluster"]
    ):
        lines.append("The standard errors leave out the noise from sampling")
    outcome = "Converged" if fit.converged else f"NOT CONVERGED ({about['stop']})"
    lines.append(
        f"{outcome} after {fit.iterations} iteration{'s' * (fit.iterations != 1)} "
        f"({about['evaluator']} evaluator, {about['backend']} backend)"
    )
    if "sums_by_level" in about:
        lines[-1] += "; sums by level on the CPU"
    return lines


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
        if not math.isnan((test := fit.model_test).p_value):
            lines[-1] += f" ({test})"
    return lines


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def records(table: "pd.DataFrame") -> list[dict[Any, Any]]:
    return [{key: _finite(it) for key, it in row.items()} for row in table.to_dict("records")]


def json_text(fit: "ModelFit") -> str:
    names = ["converged", "log_likelihood", "AIC", "AICC", "BIC", "WAIC", "null_deviance"]
    fields = {name: _finite(getattr(fit, name)) for name in [*names, "residual_deviance"]}
    tables = {"coefficients": records(fit.tidy()), "half_lives": records(fit.half_lives)}
    return json.dumps({**tables, **fields, "metadata": fit.metadata}, indent=2)


FORMATS: dict[str, Callable[["ModelFit"], str]] = {
    "text": report,
    "csv": lambda fit: layouts.csv(fit.tidy()),
    "json": json_text,
    "markdown": lambda fit: layouts.markdown(_cells(fit)),
    "latex": lambda fit: layouts.latex(_cells(fit)),
    "html": html,
}

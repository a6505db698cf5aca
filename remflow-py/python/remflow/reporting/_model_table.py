"""Models side by side, for a paper."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from remflow._render.labels import Names, Terms, chosen, label_of
from remflow._render.layouts import LAYOUTS, one_line
from remflow._util import arguments
from remflow.errors import InputError
from remflow.estimate._base import ModelFit, labelled_fits
from remflow.estimate._comparisons import likelihoods, unlike_terms

_STARS = (0.05, 0.01, 0.001)
_CRITERIA = {"log_likelihood": "Log-likelihood", "AIC": "AIC", "BIC": "BIC", "WAIC": "WAIC"}

# By term, an estimate and what stands below it.
Cells = dict[str, tuple[str, str]]


class _Table(str):
    """Text, which a notebook displays as a table."""

    html: str

    def _repr_html_(self) -> str:
        return self.html

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(str(self))


def model_table(
    fits: Mapping[Any, ModelFit] | Sequence[ModelFit],
    format: str = "text",
    exponentiate: bool = False,
    *,
    terms: Terms = None,
    labels: Names = None,
    digits: int = 3,
) -> str:
    """Return fits side by side: estimates over their standard errors, the events and the criteria.

    Notes say if criteria are not comparable, or if one name stands for different statistics. The
    result is text in the chosen format. A notebook displays it as a table; `print` shows the text.

    Args:
        fits: By label. A list is numbered.
        format: "text", "markdown", "latex" or "html". Labels and names are escaped for it.
        exponentiate: Show rate ratios. The standard errors stay on the log scale.
        terms: The terms to show, in this order; by default all. A note counts the others.
        labels: A dict from the names of terms to the text that is shown in their place.
        digits: The decimals of estimates and errors.
    """
    layout = LAYOUTS[arguments.choice(format, "format", list(LAYOUTS))]
    fits = labelled_fits(fits)
    if arguments.whole(digits, "digits", least=0) > 17:
        raise InputError(f"digits is {digits}; a float has at most 17")
    models = list(fits.values())
    estimates = [_estimates(fit, exponentiate, digits) for fit in models]
    half_lives = [_half_lives(fit, labels) for fit in models]
    names = chosen(terms, _keys(estimates))
    rows = [["", *map(one_line, fits)]]
    rows += [row for it in names for row in _two_rows(label_of(it, labels), it, estimates)]
    rows += [row for it in _keys(half_lives) for row in _two_rows(it, it, half_lives)]
    totals, rules = [_totals(fit) for fit in models], [len(rows)]
    rows += [[name, *(own.get(name, "") for own in totals)] for name in _keys(totals)]
    what = "Rate ratios, with standard errors of their logs" if exponentiate else "Standard errors"
    notes = [f"{what} in parentheses.", "* p < 0.05, ** p < 0.01, *** p < 0.001"]
    notes += ["Half-lives have 95% intervals."] * any(half_lives)
    if hidden := len(_keys(estimates)) - len(names):
        notes.append(f"{hidden} further term{' is' if hidden == 1 else 's are'} not shown.")
    numbers, differences = likelihoods(models)
    if differences:
        rows.append(["Likelihood", *(f"({number})" for number in numbers)])
        notes.append("Criteria are not comparable between likelihoods with different numbers.")
        notes.append(f"Those differ in {differences}.")
    if unlike := [label_of(it, labels) for it in unlike_terms(models)]:
        notes.append(one_line(f"Arguments, memory or data differ by model: {', '.join(unlike)}."))
    table = _Table(layout(rows, rules, notes))
    table.html = LAYOUTS["html"](rows, rules, notes)
    return table


def _two_rows(label: str, key: str, columns: Sequence[Cells]) -> list[list[str]]:
    first, second = zip(*(own.get(key, ("", "")) for own in columns), strict=True)
    return [[one_line(label), *first], *([["", *second]] if any(second) else [])]


def _keys(columns: Sequence[Mapping[Any, Any]]) -> list[Any]:
    return list(dict.fromkeys(key for column in columns for key in column))


def _estimates(fit: ModelFit, exponentiate: bool, digits: int) -> Cells:
    def number(value: float) -> str:
        is_hidden = value != 0 and not 0.5 * 10**-digits <= abs(value) < 1e6
        return f"{value:.1e}" if is_hidden else f"{value:.{digits}f}"

    cells = {}
    for row in fit.tidy(exponentiate=exponentiate).to_dict("records"):
        stars = "*" * sum(row["p_value"] < level for level in _STARS)
        error = "" if math.isnan(row["std_error"]) else f"({number(row['std_error'])})"
        is_smooth = "df" in row and math.isnan(row["estimate"])
        estimate = f"{row['df']:.1f} df" if is_smooth else number(row["estimate"])
        cells[row["term"]] = (estimate + stars, error)
    return cells


def _half_lives(fit: ModelFit, labels: Names) -> Cells:
    unit = fit._stats.history._native.unit()
    return {
        f"Half-life of {label_of(term, labels)}, in {unit}": (
            f"{it:.4g}",
            f"[{low:.4g}, {high:.4g}]",
        )
        for term, it, low, high in fit.half_lives.itertuples(index=False)
    }


def _totals(fit: ModelFit) -> dict[str, str]:
    found, parts = fit.glance().to_dict("records")[0], fit._components.values()
    totals = {"Events": f"{found['events']:,}"}
    for part in parts:
        if clusters := part.metadata["cluster"]:
            totals["Errors clustered by"] = clusters
        for key, variance in getattr(part, "variance_components", {}).items():
            totals[one_line(f"Variance of {fit._prefix(part)}{key}")] = (
                f"{variance:.4g}" + " (singular)" * (key in getattr(part, "singular", ()))
            )
    totals |= {
        it: f"{found[key]:,.1f}" for key, it in _CRITERIA.items() if math.isfinite(found[key])
    }
    return totals if fit.converged else totals | {"Converged": "no"}

"""Models side by side, for a paper."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from remflow._render.layouts import LAYOUTS, one_line
from remflow._util import arguments
from remflow.errors import InputError, InputTypeError
from remflow.estimate._base import ModelFit, check_fit
from remflow.estimate._comparisons import likelihoods, unlike_terms

_STARS = (0.05, 0.01, 0.001)
_CRITERIA = {"log_likelihood": "Log-likelihood", "AIC": "AIC", "BIC": "BIC", "WAIC": "WAIC"}


def model_table(
    fits: Mapping[Any, ModelFit] | Sequence[ModelFit],
    format: str = "text",
    exponentiate: bool = False,
    *,
    digits: int = 3,
) -> str:
    """Return fits side by side: estimates over their standard errors, the events and the criteria.

    Notes say if criteria are not comparable, or if one name stands for different statistics.

    Args:
        fits: By label. A list is numbered.
        format: "text", "markdown", "latex" or "html". Labels and names are escaped for it.
        exponentiate: Show rate ratios. The standard errors stay on the log scale.
        digits: The decimals of estimates and errors.
    """
    layout = LAYOUTS[arguments.choice(format, "format", list(LAYOUTS))]
    if isinstance(fits, list | tuple):
        fits = {f"Model {number}": fit for number, fit in enumerate(fits, 1)}
    if not isinstance(fits, Mapping):
        raise InputTypeError(f"fits must be a dict or a list of fits, not {type(fits).__name__}")
    if not fits or arguments.whole(digits, "digits", least=0) > 17:
        raise InputError("model_table needs at least one fit, and at most 17 digits")
    models = [check_fit(fit) for fit in fits.values()]
    estimates = [_estimates(fit, exponentiate, digits) for fit in models]
    rows = [["", *map(one_line, fits)]]
    for key in sorted(_keys(estimates), key=lambda key: key[0]):
        first, second = zip(*(own.get(key, ("", "")) for own in estimates), strict=True)
        rows += [[one_line(key[1]), *first], *([["", *second]] if any(second) else [])]
    totals, rules = [_totals(fit) for fit in models], [len(rows)]
    rows += [[name, *(own.get(name, "") for own in totals)] for name in _keys(totals)]
    what = "Rate ratios, with standard errors of their logs" if exponentiate else "Standard errors"
    notes = [f"{what} in parentheses.", "* p < 0.05, ** p < 0.01, *** p < 0.001"]
    notes += ["Half-lives have 95% intervals."] * any(len(fit.half_lives) for fit in models)
    numbers, differences = likelihoods(models)
    if differences:
        rows.append(["Likelihood", *(f"({number})" for number in numbers)])
        notes.append("Criteria are not comparable between likelihoods with different numbers.")
        notes.append(f"Those differ in {differences}.")
    if unlike := unlike_terms(models):
        notes.append(one_line(f"Arguments, memory or data differ by model: {', '.join(unlike)}."))
    return layout(rows, rules, notes)


def _keys(columns: Sequence[Mapping[Any, Any]]) -> list[Any]:
    return list(dict.fromkeys(key for column in columns for key in column))


def _estimates(fit: ModelFit, exponentiate: bool, digits: int) -> dict[Any, tuple[str, str]]:
    """By whether it is a half-life, and the term."""

    def number(value: float) -> str:
        is_hidden = value != 0 and not 0.5 * 10**-digits <= abs(value) < 1e6
        return f"{value:.1e}" if is_hidden else f"{value:.{digits}f}"

    cells = {}
    for row in fit.tidy(exponentiate=exponentiate).to_dict("records"):
        stars = "*" * sum(row["p_value"] < level for level in _STARS)
        error = "" if math.isnan(row["std_error"]) else f"({number(row['std_error'])})"
        is_smooth = "df" in row and math.isnan(row["estimate"])
        estimate = f"{row['df']:.1f} df" if is_smooth else number(row["estimate"])
        cells[False, row["term"]] = (estimate + stars, error)
    for term, estimate, low, high in fit.half_lives.itertuples(index=False):
        cells[True, f"Half-life of {term}"] = (f"{estimate:.4g}", f"[{low:.4g}, {high:.4g}]")
    return cells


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

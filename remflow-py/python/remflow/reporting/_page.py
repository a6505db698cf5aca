"""One self-contained page about a fit."""

import base64
import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from html import escape, unescape
from typing import Any

from remflow import _native
from remflow._render import markup
from remflow.errors import InputError, RemflowError
from remflow.estimate._base import ModelFit
from remflow.estimate._diagnostics.calls import diagnostics
from remflow.forecasting import gof, held_out_scores
from remflow.history._audit import audit
from remflow.reporting import diagnostic_table

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff;
       max-width: 58rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d0d7de }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: 1rem 0 }
th, td { padding: 0.25rem 0.75rem; text-align: right; border-bottom: 1px solid #e6e9ed }
th:first-child, #data td { text-align: left }
tbody th { font-weight: normal }
#data tbody th { white-space: nowrap }
img { max-width: 100% }
#warnings { background: #fff6e0; padding: 0.5rem 1rem; border-left: 4px solid #c2481b }
footer { color: #59636e; margin-top: 2rem; font-size: 0.85rem }
"""

# More panels than this would be too small to read.
_MOST_PANELS = 30


@dataclass(frozen=True)
class Checks:
    """How the report checks a fit. An `nsim` or a `holdout` of 0 leaves its section out."""

    # The options with which the model was fitted; None for a saved fit, which does not keep them.
    options: Mapping[str, Any] | None
    seed: int = 0
    ncores: int | None = None
    nsim: int = 100
    holdout: float = 0.2

    def __post_init__(self) -> None:
        if not 0 <= self.holdout < 1:
            raise InputError(f"holdout is {self.holdout}; it must be from 0 to below 1")
        if not (self.nsim == 0 or 19 <= self.nsim <= 1_000_000):
            raise InputError(f"nsim is {self.nsim}; it must be 0, or from 19 to 1000000")


def _picture(figure: Any, about: str) -> str:
    from matplotlib import pyplot

    figure.savefig(image := io.BytesIO(), format="png", dpi=130)
    pyplot.close(figure)
    data = base64.b64encode(image.getvalue()).decode()
    return f'<img alt="{about}" src="data:image/png;base64,{data}">'


def _reworded(html: str, reword: Callable[[str], str]) -> str:
    return re.sub(r"(?<=>)[^<]+", lambda text: escape(reword(unescape(text[0]))), html)


def _text(*lines: str) -> str:
    return "".join(markup.paragraph([" ".join(lines)]))


def _estimates(fit: ModelFit) -> str:
    if not fit.tidy().estimate.notna().any():
        return fit._repr_html_()
    return fit._repr_html_() + _picture(fit.plot()[0], "The coefficients with their 95% intervals")


def _partial_effects(fit: ModelFit) -> str:
    terms = list(fit._terms())
    figure = fit.plot_effects(terms[:_MOST_PANELS] or None)[0]
    return _text(
        "Each curve shows how many times as likely an event is at a value of one term, with the",
        "other terms held fixed. The band is a 95% interval, and the marks show where events lie.",
        f"These are the first {_MOST_PANELS} terms." * (len(terms) > _MOST_PANELS),
    ) + _picture(figure, "The rate ratio of each term")


def _diagnostics(fit: ModelFit, ncores: int | None) -> str:
    found = diagnostics(fit, ncores=ncores)
    ranks = diagnostic_table(found, digits=None).set_index("component").T.reset_index(names="")
    ranks[""] = ranks[""].str.replace("_", " ")
    about = [
        "Each fitted event is ranked among all that could happen. A relative rank of 0 is best."
    ]
    # The knots of a smooth term would each get a panel.
    terms = [it for it in fit.tidy().term if it in fit.names]
    about += [f"The panels show the first {_MOST_PANELS} terms."] * (len(terms) > _MOST_PANELS)
    panels = (found.plot(terms=terms[:_MOST_PANELS]) if terms else found.plot(which=1))[0]
    return markup.frame(ranks, about) + _picture(panels, "Ranks and residuals over time")


def _goodness(fit: ModelFit, checks: Checks) -> str:
    found = gof(fit, nsim=checks.nsim, seed=checks.seed, ncores=checks.ncores)
    about = _text("Under a good model, the observed events look like events simulated from it.")
    return about + found._repr_html_() + _picture(found.plot()[0], "Observed and simulated events")


def _held_out(fit: ModelFit, checks: Checks) -> str:
    parts, options = fit._components.values(), checks.options
    if options is None and any(it.estimator != "likelihood" for it in parts):
        raise InputError("a saved fit does not say how to refit it; report on its events instead")
    if options is None:
        rule = next((it.metadata["ties"] for it in parts if it.metadata["ties"]), "auto")
        options = {"ties": rule, "ncores": checks.ncores}
    scores = held_out_scores({"this model": fit._stats}, options, checks.holdout)
    about = _text(
        f"The model was refitted without the last {100 * checks.holdout:g}% of the time points,",
        "and then ranked each of their events. The three rules below it need no model.",
        "In each column of scores, higher is better.",
    )
    return about + markup.frame(scores.round(3).rename(columns=lambda it: it.replace("_", " ")))


def sections(fit: ModelFit, checks: Checks, in_flags: Callable[[str], str]) -> dict[str, str]:
    def if_possible(section: Callable[..., str], *given: Checks) -> str:
        try:
            return section(fit, *given)
        except RemflowError as error:
            return _text(f"This is left out: {in_flags(str(error))}.")

    found = {
        "Data": _reworded(audit(fit._stats.history)._repr_html_(), in_flags),
        "Estimates": _estimates(fit),
        "Partial effects": if_possible(_partial_effects),
        "Diagnostics": _diagnostics(fit, checks.ncores),
    }
    found |= {"Goodness of fit": if_possible(_goodness, checks)} if checks.nsim else {}
    return found | ({"Held-out scores": if_possible(_held_out, checks)} if checks.holdout else {})


def page(title: str, fit: ModelFit, parts: dict[str, str], warnings: Sequence[str]) -> str:
    formulas = [f"{name} effects: {model}" for name, model in fit._stats._formulas.items()]
    body = [f"<h1>{escape(title)}</h1>", *markup.paragraph(formulas)]
    if warnings:
        lines = markup.paragraph([f"Warning: {warning}" for warning in warnings])
        body.append(f'<section id="warnings">{lines[0]}</section>')
    body += [
        f'<section id="{it.lower().replace(" ", "-")}"><h2>{it}</h2>\n{own}</section>'
        for it, own in parts.items()
    ]
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title)}</title>\n<style>{_STYLE}</style>\n</head>\n<body>",
            *body,
            f"<footer>Made by remflow {_native.VERSION}</footer>\n</body>\n</html>\n",
        ]
    )

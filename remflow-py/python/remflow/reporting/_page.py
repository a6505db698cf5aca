"""One self-contained page about a fit."""

import base64
import io
import re
from collections.abc import Callable, Sequence
from html import escape, unescape
from typing import Any

from remflow import _native
from remflow._render import markup
from remflow.estimate._base import ModelFit
from remflow.estimate._diagnostics.calls import diagnostics
from remflow.history._audit import audit
from remflow.plotting import plot_coefficients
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


def _picture(figure: Any, about: str) -> str:
    from matplotlib import pyplot

    figure.savefig(image := io.BytesIO(), format="png", dpi=130)
    pyplot.close(figure)
    data = base64.b64encode(image.getvalue()).decode()
    return f'<img alt="{about}" src="data:image/png;base64,{data}">'


def _reworded(html: str, reword: Callable[[str], str]) -> str:
    return re.sub(r"(?<=>)[^<]+", lambda text: escape(reword(unescape(text[0]))), html)


def sections(fit: ModelFit, in_flags: Callable[[str], str]) -> dict[str, str]:
    found, count = diagnostics(fit), len(fit.tidy())
    ranks = diagnostic_table(found, digits=None).set_index("component").T.reset_index(names="")
    ranks[""] = ranks[""].str.replace("_", " ")
    about = ["Each fitted event is ranked among all rows at risk. A relative rank of 0 is best."]
    estimates = fit._repr_html_()
    if count:
        figure = plot_coefficients(fit, figsize=(8, 1.4 + 0.35 * min(count, 100)))[0]
        estimates += _picture(figure, "The coefficients with their 95% intervals")
    panels = found.plot(which=(1, 2) if count else 1)[0]
    return {
        "Data": _reworded(audit(fit._stats.history)._repr_html_(), in_flags),
        "Estimates": estimates,
        "Diagnostics": markup.frame(ranks, about)
        + _picture(panels, "Ranks and residuals over time"),
    }


def page(title: str, fit: ModelFit, parts: dict[str, str], warnings: Sequence[str]) -> str:
    formulas = [f"{name} effects: {model}" for name, model in fit._stats._formulas.items()]
    body = [f"<h1>{escape(title)}</h1>", *markup.paragraph(formulas)]
    if warnings:
        lines = markup.paragraph([f"Warning: {warning}" for warning in warnings])
        body.append(f'<section id="warnings">{lines[0]}</section>')
    body += [
        f'<section id="{it.lower()}"><h2>{it}</h2>\n{own}</section>' for it, own in parts.items()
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

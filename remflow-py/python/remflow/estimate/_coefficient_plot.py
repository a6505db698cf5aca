"""The estimates of one model or of several, with their intervals."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from remflow._render.canvas import INK, MUTED, Size, legend, panel, plain, ratio_axis, title_of
from remflow._render.labels import Names, Terms, chosen
from remflow._util import arguments
from remflow.errors import InputError

if TYPE_CHECKING:
    from remflow.estimate._base import ModelFit

_BASELINE = re.compile(r"(.*::)?baseline(\.start|\.end)?")

# Models differ in their markers too, so that a page in grey tells them apart.
_MARKERS = "osD^vPX"


def draw_coefficients(
    fits: "Mapping[Any, ModelFit]",
    *,
    terms: Terms = None,
    labels: Names = None,
    baselines: bool = False,
    exponentiate: bool = False,
    confidence: float = 0.95,
    figsize: Size = None,
    ax: Any = None,
) -> tuple[Any, Any]:
    if not 0 < arguments.number(confidence, "confidence") < 1:
        raise InputError(f"confidence is {confidence}; it must be between 0 and 1, such as 0.95")
    tables = [fit.tidy(confidence, exponentiate).set_index("term") for fit in fits.values()]
    names = list(dict.fromkeys(term for it in tables for term in it.estimate.dropna().index))
    if not names and any(map(len, tables)):
        raise InputError("all terms are smooth, and have no single estimate; use plot_effects")
    names = chosen(terms, names)
    if not arguments.flag(baselines, "baselines") and terms is None:
        names = [it for it in names if not _BASELINE.fullmatch(it)] or names
    height = 1.2 + min(len(names), 150) * max(0.36, 0.16 * (len(fits) + 1))
    figure, axes = panel(figsize, ax, (7, max(height, 2.2)))
    handles = []
    for at, table in enumerate(tables):
        own = table.reindex(names)
        handles.append(
            axes.errorbar(
                own.estimate,
                np.arange(len(names)) + (at - (len(fits) - 1) / 2) / (len(fits) + 1),
                xerr=np.maximum([own.estimate - own.conf_low, own.conf_high - own.estimate], 0),
                fmt=_MARKERS[at % len(_MARKERS)],
                color=INK if len(fits) == 1 else f"C{at}",
                markersize=5,
                capsize=2,
            )
        )
    axes.axvline(float(exponentiate), color=MUTED, linewidth=1, zorder=0)
    if exponentiate:
        axes.set_xscale("log")
        ratio_axis(axes.xaxis, *axes.get_xlim())
    axes.set_yticks(range(len(names)), [title_of(it, labels) for it in names])
    has_intervals = any(it.conf_low.notna().any() for it in tables)
    interval = f", with its {100 * confidence:g}% interval" * has_intervals
    what = "rate ratio" if exponentiate else "estimate"
    axes.set(xlabel=what + interval, ylim=(len(names) - 0.5, -0.5))
    axes.grid(axis="y", color=MUTED, alpha=0.2)
    if len(fits) > 1:
        legend(axes, handles, list(map(plain, fits)))
    return figure, axes

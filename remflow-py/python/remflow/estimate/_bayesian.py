"""The draws of a Bayesian fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow._render.canvas import MUTED, Size, grid, title_of
from remflow._render.labels import Names, Terms, chosen
from remflow.errors import MissingPackageError
from remflow.estimate._fit import RemEstimate
from remflow.stats._base import Floats

_DENSITY_POINTS = 256


class Sampled:
    """What a fit with draws offers, whether it has one part or two."""

    names: list[str]
    metadata: dict[str, Any]
    draws: Floats
    log_posterior: Floats
    _divergent: NDArray[np.bool_]

    def _by_chain(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(self.metadata["nchains"], -1, *values.shape[1:])

    def _panels(
        self, terms: Terms, labels: Names, figsize: Size, ax: Any
    ) -> tuple[Any, Any, list[Floats]]:
        """A figure, a titled panel for each term, and the draws of each."""
        names = chosen(terms, self.names)
        figure, all_axes = grid(len(names), figsize, ax)
        for axes, name in zip(all_axes, names, strict=True):
            axes.set_title(title_of(name, labels))
        return figure, all_axes, [self.draws[:, self.names.index(it)] for it in names]

    def plot_trace(
        self, *, terms: Terms = None, labels: Names = None, figsize: Size = None, ax: Any = None
    ) -> tuple[Any, Any]:
        """Draw each coefficient's draws in order, a line for each chain."""
        figure, all_axes, columns = self._panels(terms, labels, figsize, ax)
        for axes, draws in zip(all_axes, columns, strict=True):
            axes.plot(self._by_chain(draws).T, linewidth=0.5, alpha=0.7)
            axes.set(xlabel="draw")
        return figure, all_axes

    def plot_density(
        self, *, terms: Terms = None, labels: Names = None, figsize: Size = None, ax: Any = None
    ) -> tuple[Any, Any]:
        """Draw each coefficient's density, a line for each chain, and shade the central 95%."""
        figure, all_axes, columns = self._panels(terms, labels, figsize, ax)
        for axes, draws in zip(all_axes, columns, strict=True):
            for chain in self._by_chain(draws):
                axes.plot(*_density(chain))
            axes.axvspan(*np.quantile(draws, [0.025, 0.975]), color=MUTED, alpha=0.15, linewidth=0)
            axes.set(xlabel="coefficient", ylabel="density", ylim=(0, None))
        return figure, all_axes

    def to_arviz(self) -> Any:
        """Return the draws for ArviZ, as the variable `coef` with the dimension `term`."""
        try:
            import arviz
        except ImportError:
            raise MissingPackageError("to_arviz needs ArviZ: install remflow[arviz]") from None
        statistics = {"lp": -self.log_posterior, "diverging": self._divergent}
        groups: Any = {
            "posterior": {"coef": self._by_chain(self.draws)},
            "sample_stats": {name: self._by_chain(it) for name, it in statistics.items()},
        }
        labels: Any = {"coords": {"term": self.names}, "dims": {"coef": ["term"]}}
        # ArviZ 1 takes the groups as one dict.
        if arviz.__version__.startswith("0."):
            return arviz.from_dict(**groups, **labels)
        return arviz.from_dict(groups, **labels)


def _density(draws: Floats) -> tuple[Floats, Floats]:
    """A normal kernel with Scott's bandwidth, on binned draws."""
    bandwidth = 1.06 * draws.std() * len(draws) ** -0.2 or 1e-6
    bounds = (draws.min() - 3 * bandwidth, draws.max() + 3 * bandwidth)
    counts, edges = np.histogram(draws, _DENSITY_POINTS, bounds)
    centres = (edges[1:] + edges[:-1]) / 2
    kernel = np.exp(-((np.subtract.outer(centres, centres) / bandwidth) ** 2) / 2)
    return centres, kernel @ counts / (len(draws) * bandwidth * np.sqrt(2 * np.pi))


class RemEstimateBayesian(Sampled, RemEstimate):
    """Draws from the posterior. Its tables show posterior means and credible intervals.

    Attributes:
        draws: Draws by coefficients, one chain after another.
        posterior_mean, posterior_sd, covariance: Their moments. `se` is `posterior_sd`.
        r_hat, ess_bulk, ess_tail: Rank-normalised split R-hat, and effective sample sizes.
        converged: Whether no R-hat is above 1.05.
        log_posterior: For each draw, minus the log posterior, up to a constant.
        coef, log_likelihood: The posterior mean, and the log posterior there.
        AIC, AICC, BIC: NaN.
    """

    _METHOD, _APPROACH, _TITLE = "HMC", "Bayesian", "posterior means"
    _COLUMNS = ("estimate", "std_error", "conf_low", "conf_high", "r_hat", "ess_bulk")

    def _take(self, details: Any) -> None:
        self.draws, self.log_posterior = details["draws"], -details["log_densities"]
        self._divergent = np.array(details["divergent"])
        self.posterior_mean: Floats = details["mean"]
        self.posterior_sd: Floats = self.se
        self.r_hat: Floats = details["r_hat"]
        self.ess_bulk: Floats = details["bulk_size"]
        self.ess_tail: Floats = details["tail_size"]
        self.acceptance_rate = float(details["acceptance_rate"])
        self.divergences: int = details["divergences"]
        fixed = details["leapfrog"] or {}
        self.metadata |= {
            "sampler": "HMC" if fixed else "NUTS",
            "nsim": self.iterations - details["warm_up"],
            "nchains": details["chains"],
            "burnin": details["warm_up"],
            "thin": details["thin"],
            "L": fixed.get("steps"),
            "epsilon": fixed.get("step_size"),
            "acceptance_rate": self.acceptance_rate,
            "divergences": self.divergences,
        }

    def _remarks(self) -> list[str]:
        return [
            "{draws:,} draws by {sampler} in {nchains} chains; acceptance {acceptance_rate:.2f}; "
            "{divergences} divergences".format(draws=len(self.draws), **self.metadata)
        ]

    def tidy(self, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Return each posterior mean, sd and central interval, and how well its chains mixed."""
        table = super().tidy(conf_level, exponentiate)
        return table.assign(r_hat=self.r_hat, ess_bulk=self.ess_bulk, ess_tail=self.ess_tail)

    def summary(self) -> dict[str, Any]:
        """Return the posterior's summaries as a dict."""
        arrays = ("posterior_mean", "posterior_sd", "r_hat", "ess_bulk", "ess_tail")
        return {
            "coefficients": self._by_name(self.coef),
            **{name: self._by_name(getattr(self, name)) for name in arrays},
            "draws": len(self.draws),
            **{key: self.metadata[key] for key in ("acceptance_rate", "divergences", "backend")},
            "converged": self.converged,
            **({} if self.WAIC is None else {"WAIC": self.WAIC}),
        }

    def _keys(self) -> Mapping[str, str]:
        own = {key: key for key in ("draws", "log_posterior", "r_hat", "ess_bulk", "ess_tail")}
        return {**super()._keys(), **own, "post.mean": "posterior_mean", "sd": "posterior_sd"}

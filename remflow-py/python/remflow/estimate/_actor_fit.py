"""A fitted actor-oriented model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from remflow import _native
from remflow.estimate._base import ModelFit
from remflow.estimate._bayesian import Sampled
from remflow.estimate._classes import estimate_of
from remflow.estimate._fit import RemEstimate
from remflow.history._storable import Content
from remflow.stats._base import ModelStats


class ActorRemEstimate(ModelFit):
    """The estimates of who sends next and of whom that sender chooses, which are fitted apart.

    Hyperevents with `sender_effects` have their sets as the receivers.

    Attributes:
        sender_model, receiver_model: A `RemEstimate`, or None for a part without a formula.
        names, coef, se, covariance: Of both parts, named `sender::x` and `receiver::x`.
        log_likelihood, AIC, AICC, BIC, WAIC: The sums over the parts.
    """

    _KEYS = ("sender_model", "receiver_model")

    def __init__(self, fits: Sequence[_native.Fit], stats: ModelStats, seed: int | None) -> None:
        self._stats, self._fits = stats, {}
        for fit, (kind, part) in zip(fits, stats._parts.items(), strict=True):
            notes = {"has_senders": True} if part.part() == "set" else {}
            own = stats._of(stats.history, [part], {kind: stats._formulas.get(kind)}, notes)
            self._fits[kind] = estimate_of(fit, own, seed)
        self.sender_model, self.receiver_model = map(self._fits.get, ("sender", "receiver"))
        parts = list(self._fits.values())
        self.names = stats._coefficient_names()[0]
        self._take_estimates(_native.joined_fields(list(fits)))
        self.coef = np.concatenate(
            [part.coef for part in parts]
        )  # a mixture has a column for each class
        if any(part.se is None for part in parts):
            self.se = self.covariance = None
        waics = [part.WAIC for part in parts if part.WAIC is not None]
        self.WAIC = sum(waics) if waics else None
        self.converged = all(part.converged for part in parts)
        self.ordinal = stats.history.ordinal
        self.model, self.approach = stats.history.model, parts[0].approach
        self.method = " and ".join(dict.fromkeys(part.method for part in parts))
        self.metadata = {
            **{
                key: " and ".join(dict.fromkeys(part.metadata[key] for part in parts))
                for key in ("backend", "device", "evaluator", "precision")
            },
            **{
                key: parts[0].metadata[key]
                for key in ("n_events", "n_observations", "n_unscored", "seed")
            },
            "timing": "ordinal" if self.ordinal else "exact",
        }

    @property
    def _components(self) -> dict[str, RemEstimate]:
        return self._fits

    def _content(self) -> Content:
        fits = [part._native for part in self._fits.values()]
        return Content(self._stats.history, self._stats, fits, self.metadata["seed"])

    def tidy(self, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """Return the rows of `RemEstimate.tidy` for both parts."""
        tables = {kind: part.tidy(conf_level, exponentiate) for kind, part in self._fits.items()}
        named = [
            table.assign(term=[f"{kind}::{term}" for term in table.term])
            for kind, table in tables.items()
        ]
        return pd.concat(named, ignore_index=True).fillna({"df": 1.0})

    def summary(self) -> dict[str, Any]:
        """Return the summary of each part, and the criteria of the whole."""
        parts = {key: self[key] and self[key].summary() for key in self._KEYS}
        totals = ("log_likelihood", "AIC", "AICC", "BIC", "converged")
        return parts | {name: getattr(self, name) for name in totals}


class ActorRemEstimateBayesian(Sampled, ActorRemEstimate):
    """The same with the draws of both parts side by side, as `RemEstimateBayesian` has them."""

    def __init__(self, fits: Sequence[_native.Fit], stats: ModelStats, seed: int | None) -> None:
        super().__init__(fits, stats, seed)
        parts: list[Any] = list(self._fits.values())
        for name in ("draws", "posterior_mean", "posterior_sd", "r_hat", "ess_bulk", "ess_tail"):
            setattr(self, name, np.concatenate([getattr(part, name) for part in parts], axis=-1))
        self.log_posterior = np.sum([part.log_posterior for part in parts], axis=0)
        self._divergent = np.any([part._divergent for part in parts], axis=0)
        self.metadata["nchains"] = parts[0].metadata["nchains"]


def fit_of(
    stats: ModelStats, fits: Sequence[_native.Fit], seed: int | None, *, is_part: bool = False
) -> ModelFit:
    if not {"sender", "receiver"} & stats._parts.keys() or is_part:
        return estimate_of(fits[0], stats, seed)
    is_sampled = all(fit.fields()["estimator"] == "posterior" for fit in fits)
    return (ActorRemEstimateBayesian if is_sampled else ActorRemEstimate)(fits, stats, seed)

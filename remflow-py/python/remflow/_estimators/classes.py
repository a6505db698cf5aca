"""Which class holds the fit of which estimator."""

from remflow import _native
from remflow._estimators.bayesian import RemEstimateBayesian
from remflow._estimators.mixture import RemEstimateMixture
from remflow._estimators.penalised import RemEstimateGlmnet, RemEstimateShrinkage
from remflow._estimators.random_effects import RemEstimateGLMM
from remflow._model_stats import ModelStats
from remflow._remestimate import RemEstimate, RemEstimateDuration


class RemEstimateDurationBayesian(RemEstimateBayesian, RemEstimateDuration):
    """The posterior of a duration model."""


class RemEstimateDurationGlmnet(RemEstimateGlmnet, RemEstimateDuration):
    """The elastic net of a duration model."""


class RemEstimateDurationShrinkage(RemEstimateShrinkage, RemEstimateDuration):
    """The shrunk estimate of a duration model."""


class RemEstimateDurationGLMM(RemEstimateGLMM, RemEstimateDuration):
    """A duration model with random effects."""


class RemEstimateDurationMixture(RemEstimateMixture, RemEstimateDuration):
    """A mixture of duration models."""


_CLASSES: dict[str, tuple[type[RemEstimate], type[RemEstimate]]] = {
    "likelihood": (RemEstimate, RemEstimateDuration),
    "posterior": (RemEstimateBayesian, RemEstimateDurationBayesian),
    "elastic_net": (RemEstimateGlmnet, RemEstimateDurationGlmnet),
    "shrinkage": (RemEstimateShrinkage, RemEstimateDurationShrinkage),
    "random": (RemEstimateGLMM, RemEstimateDurationGLMM),
    "mixture": (RemEstimateMixture, RemEstimateDurationMixture),
}


def estimate_of(fit: _native.Fit, stats: ModelStats, seed: int | None) -> RemEstimate:
    return _CLASSES[fit.fields()["estimator"]]["duration" in stats._parts](fit, stats, seed)

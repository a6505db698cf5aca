"""Which class holds the fit of which estimator."""

from remflow import _native
from remflow.estimate._bayesian import RemEstimateBayesian
from remflow.estimate._fit import RemEstimate, RemEstimateDuration
from remflow.estimate._mixture import RemEstimateMixture
from remflow.estimate._penalised import RemEstimateGlmnet, RemEstimateShrinkage
from remflow.estimate._random_effects import RemEstimateGLMM
from remflow.stats._base import ModelStats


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

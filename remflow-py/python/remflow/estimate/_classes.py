"""Which class holds the fit of which estimator."""

from remflow import _native
from remflow.estimate._bayesian import RemEstimateBayesian
from remflow.estimate._fit import RemEstimate, RemEstimateDuration
from remflow.estimate._fixed_effects import RemEstimateFixed
from remflow.estimate._mixture import RemEstimateMixture
from remflow.estimate._penalised import RemEstimateGlmnet, RemEstimateShrinkage
from remflow.estimate._random_effects import RemEstimateGLMM
from remflow.stats._base import ModelStats

_CLASSES: dict[str, type[RemEstimate]] = {
    "likelihood": RemEstimate,
    "posterior": RemEstimateBayesian,
    "elastic_net": RemEstimateGlmnet,
    "shrinkage": RemEstimateShrinkage,
    "fixed": RemEstimateFixed,
    "random": RemEstimateGLMM,
    "mixture": RemEstimateMixture,
}


def _of_durations(kind: type[RemEstimate]) -> type[RemEstimate]:
    """The class of any estimator, with what a duration model adds."""
    name = kind.__name__.replace("RemEstimate", "RemEstimateDuration")
    return (
        RemEstimateDuration if kind is RemEstimate else type(name, (kind, RemEstimateDuration), {})
    )


_OF_DURATIONS = {name: _of_durations(kind) for name, kind in _CLASSES.items()}
RemEstimateDurationGlmnet = _OF_DURATIONS["elastic_net"]


def estimate_of(fit: _native.Fit, stats: ModelStats, seed: int | None) -> RemEstimate:
    classes = _OF_DURATIONS if "duration" in stats._parts else _CLASSES
    return classes[fit.fields()["estimator"]](fit, stats, seed)

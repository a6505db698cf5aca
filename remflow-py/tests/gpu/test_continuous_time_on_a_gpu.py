"""Pieces and nodes of continuous time on a GPU, against the twin's own integrals."""

import pytest
from helpers.studies import (
    MODELS,
    assert_likelihood_matches,
    grid_option,
    random_study,
    statistics_of,
)

pytestmark = pytest.mark.filterwarnings("ignore::remflow.RemflowWarning")

ROUTES = [{"backend": "cuda"}, {"backend": "cuda", "evaluator": "dense"}]
CASES = [
    *((model, "exact", False) for model in MODELS),
    *(("directed", "rounded night", False), ("duration", "aligned", True)),
]


@pytest.mark.parametrize(("model", "timing", "ordinal"), CASES)
def test_random_studies(model, timing, ordinal):
    study = random_study(model, timing, "gpu", ordinal=ordinal, events=12)
    stats = statistics_of(study, of_history=grid_option(study, timing))
    assert_likelihood_matches(study, stats, ROUTES)

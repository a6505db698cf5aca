import pandas as pd
import pytest
from helpers.events import uniform_events

import remflow


@pytest.fixture
def events():
    return uniform_events(5, 80)


@pytest.fixture
def history(events):
    return remflow.remify(events)


@pytest.fixture
def stats(history):
    return remflow.remstats(history, "~ inertia() + reciprocity()")


@pytest.fixture
def fit(history, stats):
    return remflow.remstimate(history, stats)


@pytest.fixture
def people():
    return pd.DataFrame(
        {"name": range(5), "age": [31.0, 45.0, 28.0, 52.0, 39.0], "team": list("xyxyz")}
    )

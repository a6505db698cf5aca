"""Random effects and classes come by the user's labels, and a variance of 0 is named."""

import numpy as np
import pytest
from helpers.events import table_of, uniform_events
from helpers.messages import warned

import remflow

# Labels that look like ids, but in another order. Half of the events are calls from 1 to 3.
EVENTS = uniform_events(5, 300).assign(type=["call", "mail"] * 150)
EVENTS.loc[::2, ["sender", "receiver"]] = [1, 3]
EVENTS = EVENTS.assign(room=np.where(EVENTS.index < 150, "b", "a"), end=EVENTS.time + 0.01)
EVENTS = EVENTS.drop(EVENTS.index[150::2])


def fit(**options):
    part = {"tie_effects": "~ 1"} if not any(it.endswith("effects") for it in options) else {}
    return remflow.fit_rem(EVENTS, ordinal=False, actors=[4, 3, 2, 1, 0], **part, **options)


@pytest.mark.parametrize(
    ("group", "options", "busiest"),
    [
        ("actor1", {}, 1),
        ("receiver", {}, 3),
        ("dyad", {}, (1, 3)),
        ("dyad", {"riskset": "manual", "manual_riskset": EVENTS[["sender", "receiver"]]}, (1, 3)),
        ("dyad", {"directed": False}, (3, 1)),
        ("actor1:type", {"extend_riskset_by_type": True}, (1, "call")),
        ("actor1", {"sequence": "room"}, ("b", 1)),
        ("dyad", {"sequence": "room"}, ("b", 1, 3)),
        ("actor", {"model": "actor", "sender_effects": "~ 1"}, 1),
        ("actor1:process", {"duration": True, "start_effects": "~ 1"}, (1, "start")),
    ],
)
@pytest.mark.filterwarnings("ignore:class 2 has too few events")
def test_levels_have_labels(group, options, busiest):
    random = f"~ (1 | {group})"
    found, mixture = (
        fit(random=random, **options),
        fit(mixture={"random": random}, seed=1, **options),
    )
    for each in (found, type(found).from_json(found.to_json())):
        (modes,) = getattr(each, "sender_model", each).random_effects.values()
        assert modes.idxmax() == busiest
    mixture = getattr(mixture, "sender_model", mixture)
    assert mixture.assignments.index.equals(modes.index)
    assert mixture.assignments[busiest] == mixture.coef[0].argmax() + 1


def test_dyads_of_a_restricted_risk_set():
    events = EVENTS[EVENTS.sender != 0]
    found = remflow.fit_rem(events, "~ 1", ordinal=False, riskset="active", random="~ (1 | dyad)")
    (modes,) = found.random_effects.values()
    assert set(modes.index) == set(zip(events.sender, events.receiver, strict=True))
    assert (modes.idxmax(), found.singular) == ((1, 3), [])


def test_a_variance_of_zero_is_singular():
    with warned("singular", "actor1::(Intercept)"):
        found = remflow.fit_rem(
            table_of("ab bc ca " * 20), "~ 1", ordinal=False, random="~ (1 | actor1)"
        )
    again = remflow.RemEstimate.from_json(found.to_json())
    assert found.singular == again.singular == ["actor1::(Intercept)"]
    assert "Singular" in str(again)
    assert "(singular)" in remflow.model_table([found])

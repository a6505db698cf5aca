"""Hands the brute-force histories and terms to remflow."""

import functools
import operator
import warnings

import numpy as np
import pandas as pd

import remflow

DEPRECATED = ("tie", "spUnique")


def prepared(history, *, ends=None, **options):
    """These twins hold one value for each wait. `helpers.studies` serves continuous time."""
    options = {"convention": "remstats"} | options
    if history.riskset == "manual":
        options["manual_riskset"] = pd.DataFrame(history.manual, columns=["actor1", "actor2"])
    elif count := history.senders:
        options |= {"senders": history.actors[:count], "receivers": history.actors[count:]}
    else:
        options["actors"] = history.actors
    options |= {"two_mode": bool(history.senders), "presence": history.presence}
    if isinstance(history.presence, list):
        options["presence"] = pd.DataFrame(history.presence).replace([-np.inf, np.inf], np.nan)
    return remflow.remify(
        pd.DataFrame(history.events).assign(**({} if ends is None else {"end": ends})),
        directed=history.directed,
        ordinal=history.ordinal,
        riskset=history.riskset,
        extend_riskset_by_type=history.extended,
        **options,
    )


def _effect(history, term):
    data = {}
    if term.effect == "event":
        data["event_attr"] = [event.mood for event in history.events]
    if term.effect == "userStat":
        data["x"] = np.array(history.user_values)
    return getattr(remflow, term.effect)(**term.options, **data)


def formula_of(history, terms, products=()):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        effects = [_effect(history, term) for term in terms]
        interactions = [
            functools.reduce(operator.mul, [effects[at] for at in positions]).terms[-1]
            for positions in products
        ]
    return remflow.Formula((*effects, *interactions))


def tables_for(history, terms):
    variables, tables = {term.options.get("variable") for term in terms}, {}
    if variables & {"age", "party"}:
        tables["attr_actors"] = pd.DataFrame(history.actor_records)
    if "liking" in variables:
        tables["attr_dyads"] = pd.DataFrame(history.dyad_records)
    return tables


def statistics(history, terms, products=(), **options):
    """What remflow makes of the arguments of `dense_design`, by default from time point 1."""
    with warnings.catch_warnings():
        if any(term.effect in DEPRECATED for term in terms):
            warnings.simplefilter("ignore", DeprecationWarning)
        model, tables = formula_of(history, terms, products), tables_for(history, terms)
        return remflow.remstats(prepared(history), model, **{"first": 1, **tables, **options})

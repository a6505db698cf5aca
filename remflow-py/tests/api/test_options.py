"""An option takes one value, and options must not contradict each other."""

import pytest
from helpers.messages import refused

import remflow
from remflow._cli import main


@pytest.mark.parametrize(
    "options",
    [
        {"model": ["tie", "actor"]},
        {"riskset": ("full", "active")},
        {"memory": ["window", "decay"]},
        {"ties": ["efron", "exact"]},
        {"approach": ["frequentist", "Bayesian"]},
        {"backend": ["cpu", "ndarray"]},
        {"evaluator": []},
        {"cluster": ["sender", "time"]},
        {"cluster": ["sender", "sender"]},
    ],
    ids=str,
)
def test_a_list_is_refused(events, options):
    with refused(*options, "one value"):
        remflow.fit_rem(events, "inertia", **options)


@pytest.mark.parametrize("argument", ["scaling=c('std', 'prop')", "transform=('sqrt', 'log1p')"])
def test_a_list_in_a_formula_is_refused(history, argument):
    with refused(argument.partition("=")[0], "one value"):
        remflow.remstats(history, f"inertia({argument})")


@pytest.mark.parametrize(
    ("function", "options", "cause"),
    [
        ("rempenalty", {"alpha": 1.0, "penalty": {"alpha": 0.5}}, "alpha"),
        ("rempenalty", {"nfolds": 10, "penalty": {"nfolds": 5}}, "nfolds"),
        ("rempenalty", {"lambda_select": "1se", "penalty": {"lambda": 0.1}}, "lambda_select"),
        ("rempenalty", {"prior": "horseshoe"}, "prior"),
        ("remstimate", {"approach": "Bayesian", "method": "MLE"}, "contradicts"),
        ("remstimate", {"approach": "frequentist", "method": "HMC"}, "contradicts"),
        ("remstimate", {"method": "HMC", "nsim": 9, "bayes": {"nsim": 8}}, "nsim"),
        ("remwindow", {"n_windows": 5, "window_width": 60}, "n_windows"),
    ],
)
def test_contradictions_are_refused(history, stats, function, options, cause):
    with refused(cause):
        getattr(remflow, function)(history, stats, **options)


def test_the_same_value_twice_is_no_contradiction(history, stats):
    penalty = {"alpha": 1, "lambda": 0.1}
    assert remflow.rempenalty(history, stats, alpha=1.0, penalty=penalty).alpha == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--directed --undirected", "contradicts"),
        ("--no-directed --directed", "contradicts"),
        ("--ties efron --ties exact", "contradicts"),
        ("--effects otp", "contradicts"),
        ("--penalty alpha=1 alpha=0", "two values"),
        ("--cluster time dyad", "one value"),
        ("--no-directed --undirected --first 3 --first 3", None),
        ("--cluster sender receiver", None),
    ],
)
def test_flags(events, tmp_path, capsys, flags, cause):
    events.to_csv(path := tmp_path / "events.csv", index=False)
    status = main(["fit", str(path), "--effects", "inertia", *flags.split()])
    assert status == (2 if cause else 0)
    assert (cause or "") in capsys.readouterr().err

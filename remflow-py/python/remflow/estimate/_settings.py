"""From the options of `remstimate` to the core's estimator for each part of a model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from remflow import _native
from remflow._util import arguments
from remflow.errors import InputError, InputTypeError, UnsupportedError
from remflow.stats._base import ModelStats
from remflow.stats._covariates import float_array

_WAIC_DRAWS = 100
_ALL_DRAWS = 2**62
_PARTS = ("sender", "receiver")
_SAMPLER = {"nsim": "iterations", "burnin": "warm_up", "nchains": "chains", "thin": "thin"}
_SELECTION = ["lambda", "penalized", "unpenalized"]
_VALIDATION = ["nfolds", "foldid", "lambda_select"]


@dataclass(frozen=True)
class Settings:
    """How the core fits one part."""

    estimator: str | dict[str, Any]
    concomitant: _native.Statistics | None
    waic: tuple[int, int] | None
    max_iterations: int
    cluster: str | None


def given(options: object, name: str) -> dict[str, Any]:
    """The items of a dict of options that are not None."""
    if not isinstance(options, Mapping | None):
        raise InputTypeError(f"{name} must be a dict, not {type(options).__name__}")
    return {key: value for key, value in (options or {}).items() if value is not None}


def merged(options: object, name: str, **keywords: Any) -> dict[str, Any]:
    """The same, with options that were given as keywords."""
    own, others = given(options, name), given(keywords, name)
    for key in sorted(own.keys() & others.keys()):
        if not (np.isscalar(own[key]) and np.isscalar(others[key]) and own[key] == others[key]):
            raise InputError(f"{key} is given twice: as a keyword, and in {name}")
    return own | others


def clusters_of(cluster: object) -> str | None:
    if not isinstance(cluster, list | tuple) or len(cluster) < 2:
        return None if cluster is None else arguments.choice(cluster, "cluster")
    if sorted(arguments.choice(it, "cluster") for it in cluster) != ["receiver", "sender"]:
        raise InputError("cluster takes one value, or ['sender', 'receiver'] for two-way clusters")
    return "sender and receiver"


def _only(options: Mapping[str, Any], name: str, known: Sequence[str], estimator: str) -> None:
    if others := [key for key in options if key not in known]:
        choices = f"; it takes {', '.join(known)}" if known else ""
        raise InputError(f"{name} has {others[:10]}, which do not apply to {estimator}{choices}")


def _finite(value: object, name: str) -> Any:
    values = float_array(value, name)
    if not np.isfinite(values).all():
        raise InputError(f"{name} must be finite")
    return values


def _number(value: object, name: str) -> float:
    return float(_finite(arguments.number(value, name), name))


def _counts(options: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, int]:
    return {
        field: arguments.whole(options[key], key, least=0 if key == "burnin" else 1)
        for key, field in names.items()
        if key in options
    }


class Request:
    """The choice of an estimator, with its types checked."""

    def __init__(
        self,
        stats: ModelStats,
        *,
        is_bayesian: bool,
        fixed: Any,
        random: Any,
        penalty: Any,
        mixture: Any,
        bayes: dict[str, Any],
        has_waic: bool,
        seed: Any,
    ) -> None:
        kinds = {"fixed": fixed, "random": random, "penalty": penalty, "mixture": mixture}
        chosen = [name for name, value in kinds.items() if value is not None]
        if len(chosen) > 1:
            raise InputError(f"{' and '.join(chosen)} exclude one another")
        self._stats, self._random, self._bayes = stats, random, dict(bayes)
        self._fixed = fixed
        self._penalty, self._mixture = given(penalty, "penalty"), given(mixture, "mixture")
        kind = (chosen[0] if chosen else None, is_bayesian)
        if kind not in self._BUILDERS:
            raise UnsupportedError(f"{chosen[0]} does not apply with approach='Bayesian'")
        self._title, self._build = self._BUILDERS[kind]
        self._draws = self._bayes.pop("nsimWAIC", None)
        if self._draws is not None and not has_waic:
            raise InputError("nsimWAIC applies only with WAIC=True")
        if has_waic and self._draws is None:
            self._draws = _ALL_DRAWS if is_bayesian else _WAIC_DRAWS
        if not is_bayesian:
            _only(self._bayes, "bayes", [], self._title)
        is_random = has_waic or is_bayesian or chosen not in ([], ["fixed"], ["random"])
        self.seed = None if seed is None and not is_random else arguments.seed_or_random(seed)

    def settings(self, max_iterations: object, cluster: object) -> list[Settings]:
        limit, seed = arguments.whole(max_iterations, "max_iterations"), self.seed or 0
        waic = None if self._draws is None else (arguments.whole(self._draws, "nsimWAIC"), seed)
        by = clusters_of(cluster)
        # With one seed, the independent draws of two parts would be correlated.
        return [
            Settings(self._build(self, kind, own), self._concomitant(kind), waic, limit, by)
            for own, kind in enumerate(self._stats._parts, seed)
        ]

    def _of_part(self, value: Any, name: str, kind: str) -> Any:
        """In an actor model, an option may be a dict with a value for each part."""
        if not (isinstance(value, Mapping) and value and set(value) <= set(_PARTS)):
            return value
        roles = {it: "receiver" if it == "set" else it for it in self._stats._parts}
        if absent := set(given(value, name)) - set(roles.values()):
            raise InputError(f"{name} has a value for the {min(absent)} model, but there is none")
        return value.get(roles[kind])

    def _formula(self, value: Any, kind: str) -> str | None:
        formula = self._of_part(value, "random", kind)
        if not isinstance(formula, str | None):
            raise InputTypeError(
                "random must be a formula such as '~ (1 | dyad)', or in an actor model a dict "
                "of them for 'sender' and 'receiver'"
            )
        return formula

    def _likelihood(self, kind: str, seed: int) -> Any:
        return "maximum_likelihood"

    def _fixed_effects(self, kind: str, seed: int) -> Any:
        groups = self._of_part(self._fixed, "fixed", kind)
        if groups is None:
            return "maximum_likelihood"
        names = groups if isinstance(groups, list | tuple) else [groups]
        if not all(isinstance(it, str) for it in names):
            raise InputTypeError("fixed must name groups, as in 'sender + receiver'")
        return {"fixed": " + ".join(names)}

    def _random_effects(self, kind: str, seed: int) -> Any:
        formula = self._formula(self._random, kind)
        return "maximum_likelihood" if formula is None else {"random": formula}

    def _posterior(self, kind: str, seed: int) -> Any:
        bayes, count = self._bayes, len(self._stats._parts[kind].coefficient_names())
        _only(bayes, "bayes", [*_SAMPLER, "L", "epsilon", "init", "prior"], self._title)
        fields: dict[str, Any] = {"seed": seed, **_counts(bayes, _SAMPLER)}
        if "L" in bayes or "epsilon" in bayes:
            size = {"step_size": _number(bayes["epsilon"], "epsilon")} if "epsilon" in bayes else {}
            fields["leapfrog"] = _counts(bayes, {"L": "steps"}) | size
        if (init := self._of_part(bayes.get("init"), "init", kind)) is not None:
            starts = np.atleast_2d(_finite(init, "init"))
            if starts.ndim > 2:
                raise InputError("init must be a vector, or a matrix with a row for each chain")
            fields["starts"] = starts.tolist()
        prior = given(self._of_part(bayes.get("prior"), "prior", kind), "prior")
        _only(prior, "prior", ["mean", "vcov"], "a normal prior")
        mean, vcov = (
            _finite(prior[key], key) if key in prior else None for key in ("mean", "vcov")
        )
        if mean is not None:
            mean = (np.full(count, mean) if mean.ndim == 0 else mean.ravel()).tolist()
        if vcov is not None:
            vcov = np.full(count, vcov) if vcov.ndim == 0 else vcov
            vcov = (np.diag(vcov) if vcov.ndim == 1 else vcov.reshape(len(vcov), -1)).tolist()
        return {"bayes": fields | {"prior": {"mean": mean, "covariance": vcov}}}

    def _selection(self, kind: str, seed: int) -> dict[str, Any]:
        penalty, parts = self._penalty, self._stats._parts
        own = parts[kind].coefficient_names()
        elsewhere = {name for part in parts.values() for name in part.coefficient_names()} - set(
            own
        )
        spared, added = (
            [name for name in arguments.names(penalty.get(key, []), key) if name not in elsewhere]
            for key in ("unpenalized", "penalized")
        )
        weight = _number(penalty["lambda"], "lambda") if "lambda" in penalty else None
        return {"seed": seed, "lambda": weight, "penalised": {"except": spared, "also": added}}

    def _elastic_net(self, kind: str, seed: int) -> Any:
        penalty, fields = self._penalty, self._selection(kind, seed)
        if "lambda" in penalty:
            _only(penalty, "penalty", ["alpha", *_SELECTION], "the elastic net at a given lambda")
        _only(penalty, "penalty", ["alpha", *_SELECTION, *_VALIDATION], self._title)
        fields["alpha"] = _number(penalty.get("alpha", 1), "alpha")
        rule = penalty.get("lambda_select", "1se")
        fields["rule"] = arguments.choice(rule, "lambda_select", ["1se", "min"])
        fields["folds"] = {"random": arguments.whole(penalty.get("nfolds", 10), "nfolds")}
        if (labels := self._of_part(penalty.get("foldid"), "foldid", kind)) is not None:
            if np.ndim(labels) != 1 or pd.isna(np.asarray(labels)).any():
                raise InputError("foldid must be a vector without missing values")
            codes, distinct = pd.factorize(np.asarray(labels))
            if penalty.get("nfolds", len(distinct)) != len(distinct):
                raise InputError(f"foldid has {len(distinct)} folds, which contradicts nfolds")
            fields["folds"] = {"given": codes.tolist()}
        return {"elastic_net": fields}

    def _shrinkage(self, kind: str, seed: int) -> Any:
        _only(self._penalty, "penalty", ["prior", *_SELECTION], self._title)
        _only(self._bayes, "bayes", ["nsim", "burnin"], self._title)
        known = ["horseshoe", "lasso", "ridge"]
        prior = arguments.choice(self._penalty.get("prior", "horseshoe"), "prior", known)
        fields = self._selection(kind, seed) | _counts(self._bayes, _SAMPLER)
        return {"shrinkage": fields | {"prior": prior}}

    def _classes(self, kind: str, seed: int) -> Any:
        mixture, counts = self._mixture, {"k": "classes", "nrep": "starts", "maxiter": "max_rounds"}
        _only(mixture, "mixture", ["random", "concomitant", "tol", *counts], self._title)
        if (group := self._formula(mixture.get("random"), kind)) is None:
            raise InputError("a mixture needs a group for each part, as in random='~ (1 | dyad)'")
        tolerance = {"tolerance": _number(mixture["tol"], "tol")} if "tol" in mixture else {}
        return {"mixture": {"seed": seed, "group": group, **_counts(mixture, counts), **tolerance}}

    def _concomitant(self, kind: str) -> _native.Statistics | None:
        value = self._of_part(self._mixture.get("concomitant"), "concomitant", kind)
        if isinstance(value, ModelStats):
            value._check_history(self._stats.history)
            return value._parts.get(kind)
        if isinstance(value, str):
            terms = re.split(r"\s*\+\s*", value.replace("()", "").strip("~ "))
            value = [term for term in terms if term != "1"]
        if value is None or not (wanted := arguments.names(value, "concomitant")):
            return None
        part = self._stats._parts[kind]
        names = part.coefficient_names()
        picks = [
            (0, names.index(arguments.choice(it, "concomitant", names or [""]))) for it in wanted
        ]
        return _native.Statistics.pick([part], picks, None)

    # By the option that is given, and whether the approach is Bayesian.
    _BUILDERS: Mapping[tuple[str | None, bool], tuple[str, Any]] = {
        (None, False): ("maximum likelihood", _likelihood),
        (None, True): ("a Bayesian fit", _posterior),
        ("fixed", False): ("fixed effects", _fixed_effects),
        ("random", False): ("random effects", _random_effects),
        ("penalty", False): ("the elastic net", _elastic_net),
        ("penalty", True): ("Bayesian shrinkage", _shrinkage),
        ("mixture", False): ("a mixture", _classes),
    }

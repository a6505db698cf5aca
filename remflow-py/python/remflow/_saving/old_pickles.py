"""Opens pickles of 0.2.0, which name classes by private modules that have since moved."""

import sys
from types import ModuleType

_MODULES = """
_actor_estimate _aomstats _audit _containers _covariates _diagnostics _duration_diagnostics
_duration_stats _estimators _estimators.attribute _estimators.bayesian _estimators.classes
_estimators.diagnostics _estimators.mixture _estimators.penalised _estimators.random_effects
_estimators.settings _estimators.windows _event_history _event_table _forecasts _goodness _input
_input.options _likelihood _model_fit _model_stats _remestimate _remstats _results _stacks
_storable
"""


def _class_named(name: str) -> type:
    """A class has kept its name, wherever it now lives."""
    for path, module in list(sys.modules.items()):
        if path.startswith("remflow.") and isinstance(found := vars(module).get(name), type):
            return found
    raise AttributeError(name)


def serve_modules() -> None:
    for name in _MODULES.split():
        module = sys.modules.setdefault(f"remflow.{name}", ModuleType(f"remflow.{name}"))
        vars(module)["__getattr__"] = _class_named

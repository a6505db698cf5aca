"""Relational event models, fitted exactly on the full risk set.

history = remflow.remify("events.csv")
stats = remflow.remstats(history, "~ inertia() + reciprocity()")
print(remflow.remstimate(history, stats))
"""

from remflow import (
    _native,
    backends,
    errors,
    estimate,
    forecasting,
    history,
    inference,
    misinformation,
    model,
    plotting,
    reporting,
    stats,
)
from remflow._saving import load
from remflow.backends import *  # noqa: F403
from remflow.effects import *  # noqa: F403
from remflow.errors import *  # noqa: F403
from remflow.estimate import *  # noqa: F403
from remflow.forecasting import *  # noqa: F403
from remflow.history import *  # noqa: F403
from remflow.inference import *  # noqa: F403
from remflow.misinformation import *  # noqa: F403
from remflow.model import *  # noqa: F403
from remflow.plotting import *  # noqa: F403
from remflow.reporting import *  # noqa: F403
from remflow.stats import *  # noqa: F403

__version__ = _native.VERSION

__all__ = ["__version__", "load"]
__all__ += backends.__all__
__all__ += errors.__all__
__all__ += estimate.__all__
__all__ += forecasting.__all__
__all__ += history.__all__
__all__ += inference.__all__
__all__ += misinformation.__all__
__all__ += model.__all__
__all__ += plotting.__all__
__all__ += reporting.__all__
__all__ += stats.__all__

# Pickles then name public classes by their public path, wherever their code moves.
for _class in (globals()[name] for name in __all__):
    if isinstance(_class, type):
        _class.__module__ = __name__

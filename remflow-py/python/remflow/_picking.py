"""New statistics from the columns of others. They stay as lazy and as fast as those."""

from collections.abc import Sequence

from remflow import _arguments as arguments
from remflow import _native
from remflow._formula import Effect, Formula
from remflow._remstats import RemStats
from remflow._warn import warn
from remflow.errors import InputError, InputTypeError


def select_stats(stats: RemStats, names: str | Sequence[str]) -> RemStats:
    """Keep these columns, in this order. The baseline stays only if it is among them."""
    _check([stats])
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, Sequence) and not hasattr(names, "tolist"):
        raise InputTypeError(f"names must be a list of strings, not {type(names).__name__}")
    if stats.history.ordinal and "baseline" in names and "baseline" not in stats.names:
        warn("ordinal statistics have no baseline, so it is not selected")
        names = [name for name in names if name != "baseline"]
    for name in names:
        if stats.names.count(arguments.choice(name, "statistic", stats.names or [""])) > 1:
            raise InputError(f"several statistics are called {name!r}; tell them apart with name=")
    return _picked([stats], [(0, str(name)) for name in names])


def bind_remstats(*stats: RemStats) -> RemStats:
    """Join the columns of statistics with the same history, time points and rows."""
    _check(stats)
    return _picked(stats, [(at, name) for at, own in enumerate(stats) for name in own.names])


def _check(sources: Sequence[object]) -> None:
    if not sources or not all(isinstance(source, RemStats) for source in sources):
        raise InputTypeError("columns are picked from the statistics of tie-oriented models")


def _picked(sources: Sequence[RemStats], wanted: list[tuple[int, str]]) -> RemStats:
    kept: dict[str, int] = {}
    repeated = []
    for source, name in wanted:
        if name in kept:
            repeated.append(name)
        kept.setdefault(name, source)
    if not kept:
        raise InputError("no statistic is selected")
    if repeated:
        warn(f"duplicate statistics are kept once: {', '.join(dict.fromkeys(repeated))}")
    natives, history = [source._native for source in sources], sources[0].history
    picks = [
        (source, natives[source].names().index(name))
        for name, source in kept.items()
        if name in natives[source].names()
    ]
    native = _native.Statistics.pick(natives, picks, history._preparation.threads)
    terms = tuple(Effect(name) for name in kept if name != "baseline")
    model = Formula(terms, None if "baseline" in kept or history.ordinal else False)
    return RemStats._of(history, [native], {"tie": model}, {"names": list(kept)})

"""New statistics from the columns of others. They stay as lazy and as fast as those."""

from collections.abc import Sequence
from typing import overload

from remflow import _native
from remflow._formula import Effect, Formula
from remflow._util import arguments
from remflow._util.warnings import warn
from remflow.errors import InputError, InputTypeError
from remflow.history._event_history import EventHistory
from remflow.stats._base import ModelStats
from remflow.stats._hyper import HyperStats
from remflow.stats._tie import RemStats


@overload
def select_stats(stats: RemStats, names: str | Sequence[str]) -> RemStats: ...
@overload
def select_stats(stats: HyperStats, names: str | Sequence[str]) -> HyperStats: ...
def select_stats(stats: RemStats | HyperStats, names: str | Sequence[str]) -> ModelStats:
    """Keep these columns, in this order. The baseline stays only if it is among them.

    Of a model of hyperevents, they are those of the sets, which keep any sample.
    """
    if not isinstance(stats, HyperStats):
        _check([stats])
    if isinstance(names, str):
        names = [names]
    if not isinstance(names, Sequence) and not hasattr(names, "tolist"):
        raise InputTypeError(f"names must be a list of strings, not {type(names).__name__}")
    if stats.history.ordinal and "baseline" in names and "baseline" not in stats.names:
        warn("ordinal statistics have no baseline, so it is not selected")
        names = [name for name in names if name != "baseline"]
    wanted = [arguments.choice(name, "statistic", stats.names or [""]) for name in names]
    if not (kept := list(dict.fromkeys(wanted))):
        raise InputError("no statistic is selected")
    _warn_of_repeats([name for name in kept if wanted.count(name) > 1])
    source = stats._of_sets() if isinstance(stats, HyperStats) else stats._native
    own = source.names()
    picks = [(0, own.index(name)) for name in kept if name in own]
    native = _native.Statistics.pick([source], picks, stats.history._preparation.threads)
    if isinstance(stats, HyperStats):
        parts = [native if it is source else it for it in stats._parts.values()]
        return HyperStats._of(stats.history, parts, {}, stats._notes)
    offsets = own[len(source.coefficient_names()) :]
    return _picked(stats.history, native, sorted(kept, key=offsets.__contains__))


def bind_remstats(*stats: RemStats) -> RemStats:
    """Join the columns of statistics with the same history, time points and rows.

    A statistic that is given twice is kept once. Different ones of one name get `#2` and so on.
    """
    _check(stats)
    history, natives = stats[0].history, [own._native for own in stats]
    native, repeated = _native.Statistics.bind(natives, history._preparation.threads)
    _warn_of_repeats(repeated)
    # The intercept of ordinal matrices cancels, so only Python shows it.
    shows_baseline = any(own._dropped for own in stats) and "baseline" not in native.names()
    if not (names := ["baseline"] * shows_baseline + native.names()):
        raise InputError("no statistic is selected")
    return _picked(history, native, names)


def _check(sources: Sequence[object]) -> None:
    if not sources or not all(isinstance(source, RemStats) for source in sources):
        raise InputTypeError("columns are picked from the statistics of tie-oriented models")


def _warn_of_repeats(names: list[str]) -> None:
    if names:
        warn(f"duplicate statistics are kept once: {', '.join(dict.fromkeys(names))}")


def _picked(history: EventHistory, native: _native.Statistics, names: list[str]) -> RemStats:
    terms = tuple(Effect(name) for name in names if name != "baseline")
    model = Formula(terms, None if "baseline" in names or history.ordinal else False)
    return RemStats._of(history, [native], {"tie": model}, {"names": names})

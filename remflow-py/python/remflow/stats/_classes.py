"""Which classes of statistics and of stacks belong to which model."""

from collections.abc import Mapping, Sequence
from typing import Any

from remflow import _native
from remflow._util import arguments
from remflow.history._event_history import EventHistory
from remflow.stats._actor import AomStats
from remflow.stats._base import Formulas, ModelStats, check_stats
from remflow.stats._duration import RemStatsDuration
from remflow.stats._hyper import HyperStats
from remflow.stats._stacks import AomStatsStacked, RemStatsStacked, RemStatsStackedDuration
from remflow.stats._tie import RemStats, TomStats, TomStatsSampled


def stats_of(
    history: EventHistory,
    parts: Sequence[_native.Statistics],
    formulas: Formulas,
    notes: Mapping[str, Any],
) -> ModelStats:
    if history.model == "hyper":
        return HyperStats._of(history, parts, formulas, notes)
    is_computed = notes.get("is_computed", "names" not in notes)
    of_ties = TomStatsSampled if parts[0].sampling()[1] else TomStats
    classes: dict[str, type[ModelStats]] = {
        "tie": of_ties if is_computed else RemStats,
        "duration": RemStatsDuration,
    }
    return classes.get(parts[0].part(), AomStats)._of(history, parts, formulas, notes)


def stack_stats(
    stats: ModelStats,
    history: EventHistory | None = None,
    *,
    add_actors: bool = False,
    max_bytes: int | None = None,
) -> Any:
    """Put all rows of all time points into one table, as a GLM or a Cox model takes them.

    No fit needs it, and it is refused above `max_bytes`, by default 16 GiB, or the available
    memory. `add_actors` adds the ids `actor1` and `actor2`, or `actor` in an actor model. The
    result is a `RemStatsStacked`, an `AomStatsStacked` or a `RemStatsStackedDuration`.
    """
    check_stats(stats)._check_history(stats.history if history is None else history)
    add_actors = arguments.flag(add_actors, "add_actors")
    limit = None if max_bytes is None else arguments.whole(max_bytes, "max_bytes", least=0)
    if isinstance(stats, RemStatsDuration):
        stack = RemStatsStackedDuration(stats, add_actors=add_actors, max_bytes=limit)
        _ = stack.remstats_stack  # so that a refusal comes from this call
        return stack
    kind = AomStatsStacked if isinstance(stats, AomStats | HyperStats) else RemStatsStacked
    return kind(stats, add_actors=add_actors, max_bytes=limit)

"""`RelationalEventModel` with scores for logs of posts, shares and stances."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from remflow._formula import Effect
from remflow._io import labels_of
from remflow._util import arguments
from remflow._util.containers import pick
from remflow.errors import InputError
from remflow.history import remify
from remflow.history._event_history import EventHistory
from remflow.model import RelationalEventModel

__all__ = ["MisinformationModel"]

Integers = NDArray[np.int64]


class MisinformationModel(RelationalEventModel):
    """Tuples are `(time, sender, receiver[, action[, stance]])`, and the action is the type.

    It adds the aliases "recent_exposure" (`recencyReceiveReceiver`) and "stance_similarity":
    whether the stances that two actors last sent before an event are known and equal.
    The scores describe the whole log in retrospect, and ignore weights and the fit.
    """

    _ALIASES: ClassVar[Mapping[str, str]] = {
        **RelationalEventModel._ALIASES,
        "recent_exposure": "recencyReceiveReceiver",
        "stance_similarity": "same",
    }
    _TUPLE = ("time", "sender", "receiver", "action", "stance")
    _TYPE_COLUMNS = ("action", "event_type", "type")

    def _term(self, effect: str | Effect, history: EventHistory, events: pd.DataFrame) -> Effect:
        if effect != "stance_similarity":
            return super()._term(effect, history, events)
        log = _Log(history, events)
        stances, (start, later) = log.stances(), _start_and_just_after(log, events)
        sent = pd.DataFrame({"name": log.senders, "time": later, "stance": stances})
        # Until an actor sends a stance, it has one of its own, which matches nobody's.
        actors = np.arange(history.N)
        unknown = pd.DataFrame({"name": actors, "time": start, "stance": -1 - actors})
        table = pd.concat(
            [unknown, sent[stances >= 0].drop_duplicates(["name", "time"], keep="last")]
        )
        table["name"] = pick(history._labels, table["name"].to_numpy())
        return Effect("same", ("stance",), (("attr_actors", table),))

    def _log(self) -> "_Log":
        _, stats, events = self._fitted()
        return _Log(stats.history, events)

    def actor_roles(self) -> pd.DataFrame:
        """Score each actor by the numbers of events s and r that it sends and receives.

        `source_score` is s / (s + r), `amplifier_score` s / max(r, 1) and `intermediary_score`
        2sr / (s + r).
        """
        log = self._log()
        sent, received = (
            np.bincount(side, minlength=log.history.N)[log.order]
            for side in (log.senders, log.receivers)
        )
        total = np.maximum(sent + received, 1)
        table = {
            "actor": pick(log.history._labels, log.order),
            "source_score": sent / total,
            "amplifier_score": sent / np.maximum(received, 1),
            "intermediary_score": 2 * sent * received / total,
        }
        return pd.DataFrame(table).sort_values(
            "source_score", ascending=False, kind="stable", ignore_index=True
        )

    def detect_sources(self, top_k: int | None = None) -> pd.DataFrame:
        """Rank the actors by how early they first send and how many others they reach.

        `downstream_reach`, which enters `source_score`, follows paths in any order of time.
        `temporal_reach` counts only paths along which something could have spread.
        """
        count, log = arguments.whole_or_all(top_k, "top_k"), self._log()
        reach, temporal = (np.array(counts)[log.order] for counts in log.reach())
        senders, place = len(np.unique(log.senders)), np.arange(len(log.order))
        earliness = np.where(place < senders, 1 - place / max(senders - 1, 1), 0)
        table = {
            "actor": pick(log.history._labels, log.order),
            "first_send_time": log.first_times(log.senders),
            "first_receive_time": log.first_times(log.receivers),
            "downstream_reach": reach,
            "source_score": earliness / 2 + reach / (2 * max(len(log.order) - 1, 1)),
            "temporal_reach": temporal,
        }
        ranked = pd.DataFrame(table).sort_values(
            "source_score", ascending=False, kind="stable", ignore_index=True
        )
        return ranked[:count]

    def echo_chamber_metrics(self, stance: str = "final") -> dict[str, Any]:
        """Count the events between equal and between different stances, w and c.

        The score is (w - c) / (w + c). An actor's stance is the last one that it sends: in the
        whole log, or with `stance="current"` up to and including the event.
        """
        is_final = arguments.choice(stance, "stance", ["final", "current"]) == "final"
        log = self._log()
        of_senders, of_receivers = log.stances_of_both_ends(is_final)
        is_comparable = (of_senders >= 0) & (of_receivers >= 0)
        within = np.cumsum(is_comparable & (of_senders == of_receivers))
        comparable = np.cumsum(is_comparable)
        scores = (2 * within - comparable) / np.maximum(comparable, 1)
        trajectory = {
            "time": log.times,
            "within_stance_events": within,
            "cross_stance_events": comparable - within,
            "echo_chamber_score": scores,
        }
        return {
            "echo_chamber_score": float(scores[-1]),
            "within_stance_share": float(within[-1] / comparable[-1]) if comparable[-1] else np.nan,
            "comparable_events": int(comparable[-1]),
            "trajectory": pd.DataFrame(trajectory),
        }

    def simulate_intervention(self, *, blocked_actors: Any) -> dict[str, Any]:
        """Return the next event's probabilities without some actors. No cascade is simulated."""
        history = self._fitted()[1].history
        blocked = [blocked_actors] if np.isscalar(blocked_actors) else list(blocked_actors)
        labels = [history._labels[own - 1] for own in history._ids_of(blocked, "blocked_actors")]
        events = self.predict_next_events(None)
        is_blocked = events.sender.isin(labels) | events.receiver.isin(labels)
        kept = events[~is_blocked].reset_index(drop=True)
        kept["probability"] /= kept["probability"].sum()
        return {
            "blocked_actors": blocked,
            "probability_mass_removed": float(events.probability[is_blocked].sum()),
            "next_events": kept,
        }


def _start_and_just_after(log: "_Log", events: pd.DataFrame) -> tuple[Any, NDArray[Any]]:
    """The first time, and a time just after each event, as a table of attributes gives them."""
    if log.history.convention == "remstats":
        clock = log.history._native.clock()[0][log.points]
        return min(clock[0], 0.0), np.nextafter(clock, np.inf)
    times = events["time"].to_numpy() if "time" in events else log.history._native.input_rows() + 1
    # A row within rounding error of an event would count for that event itself.
    if times.dtype.kind == "M":
        return times[0], times + (times[-1] - times[0]) // 10**14 + np.timedelta64(1, "ns")
    size = np.abs(times).max()
    return times[0], times + (1 if times.dtype.kind in "iu" and size > 1e12 else 2e-15 * size)


class _Log:
    """The fitted events in time order, each from its own sender even in an undirected model."""

    def __init__(self, history: EventHistory, events: pd.DataFrame) -> None:
        self.history, self._events, self.points = history, events, history._native.points()
        self.times = events["time"] if "time" in events else pd.Series(self.points + 1)
        self.senders, self.receivers = (
            history._ids_of(events[side], side) - 1 for side in ("sender", "receiver")
        )
        # By first appearance, senders before pure receivers.
        self.order: Integers = pd.unique(np.concatenate([self.senders, self.receivers]))

    def first_times(self, side: Integers) -> Any:
        return self.times.groupby(side).first().reindex(self.order).array

    def reach(self) -> list[list[int]]:
        directed = self.history
        if not directed.directed:
            events = {"time": self.points + 1, "sender": self.senders, "receiver": self.receivers}
            directed = remify(events, actors=range(directed.N))
        return directed._native.reach(None)

    def stances(self) -> Integers:
        """A code for the stance that each event carries, or -1."""
        if "stance" not in self._events:
            raise InputError("the events have no column 'stance'")
        labels = labels_of(self._events["stance"], argument="stance")
        texts = pd.Series([*(text.strip() or None for text in labels.texts), None], dtype=object)
        return np.asarray(pd.factorize(texts)[0][labels.codes], dtype=np.int64)

    def stances_of_both_ends(self, is_final: bool) -> tuple[Integers, Integers]:
        stances, count = self.stances(), len(self.senders)
        # Each event, as its sender and then as its receiver, who sends no stance.
        actors = np.column_stack([self.senders, self.receivers]).ravel()
        sent = np.column_stack([np.where(stances < 0, np.nan, stances), np.full(count, np.nan)])
        by_actor = pd.Series(sent.ravel()).groupby(actors)
        known = (by_actor.transform("last") if is_final else by_actor.ffill()).fillna(-1)
        of_senders, of_receivers = known.to_numpy(dtype=np.int64).reshape(count, 2).T
        return of_senders, of_receivers

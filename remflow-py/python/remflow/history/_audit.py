"""What a careful analyst checks first."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import pandas as pd

from remflow._io.messages import listed
from remflow._render import markup
from remflow._util.containers import Keyed
from remflow.history._event_history import EventHistory, check_history

# Below this share, simultaneous events or absent actors get no advice.
_NOTABLE = 0.1


@dataclass(frozen=True, repr=False)
class Audit(Keyed):
    """Counts that bear on the choice of a model. It prints as a short report.

    Attributes:
        dropped_missing, dropped_self_loops, out_of_order, duplicates: Rows of the input.
        simultaneous_share: The share of events that have their time in common with another.
        idle_actors, late_joiners, early_leavers: The actors in no event, those first seen after
            half of the events, and those last seen before that.
        seen_once, list_like_ids: The actors in exactly one event, and the ids that might be lists.
        period, longest_gap_from: The first and last time, and when the longest gap began, written
            as the events' times are.
        night: The times of day between which no day has an event, if there are such.
        pauses: The `pauses=` that would remove the nights and long gaps, or None.
        long_gaps: The gaps that a constant rate would hardly give: above ln(100 n) times the mean
            of all n. Like the other figures on gaps, it is None in ordinal time.
        resolution, unit: The step to which the times are rounded, or 0, and what it and the gaps
            are counted in.
        riskset_rows, observed_rows: The rows at risk, and those with an event.
        censored: In a duration model, the events without an end.
        has_presence: Whether `remify` was told when actors are present.
    """

    events: int
    dropped_missing: int
    dropped_self_loops: int
    out_of_order: int
    duplicates: int
    simultaneous_share: float
    most_simultaneous: int
    actors: int
    idle_actors: int
    seen_once: int
    list_like_ids: list[str]
    late_joiners: int
    early_leavers: int
    busiest_actor_share: float
    long_gaps: int | None
    median_gap: float | None
    longest_gap: float | None
    longest_gap_start: float | None
    period: list[float | str]
    longest_gap_from: float | str | None
    night: list[str] | None
    pauses: list[dict[str, float | str]] | None
    resolution: float
    unit: str
    riskset_rows: int
    observed_rows: int
    censored: int | None
    has_presence: bool

    def _keys(self) -> Mapping[str, str]:
        return {field.name: field.name for field in fields(self)}

    def _findings(self) -> dict[str, str]:
        found = {
            "Events": f"{self.events:,} among {self.actors:,} actors; the busiest actor is in "
            f"{self.busiest_actor_share:.1%}",
            "Period": " to ".join(map(_shown, self.period)),
            "Dropped rows": f"{self.dropped_missing:,} with a missing value, "
            f"{self.dropped_self_loops:,} self-loops",
            "Out of order": f"{self.out_of_order:,} rows",
            "Duplicates": f"{self.duplicates:,}",
            "Simultaneous": f"{self.simultaneous_share:.1%} of events; at most "
            f"{self.most_simultaneous:,} at one time",
            "Resolution": f"{self.resolution:.6g} ({self.unit})" if self.resolution else "none",
            "Idle actors": f"{self.idle_actors:,} in no event",
            "Seen once": f"{self.seen_once:,} in one event",
            "Late joiners": f"{self.late_joiners:,} first seen after half of the events",
            "Early leavers": f"{self.early_leavers:,} last seen before that",
            "Risk set": f"{self.riskset_rows:,} rows, {self.observed_rows:,} with an event",
        }
        if self.long_gaps is not None:
            found["Long gaps"] = (
                f"{self.long_gaps:,}; the longest gap is {self.longest_gap:.6g} from "
                f"{_shown(self.longest_gap_from)}, the median {self.median_gap:.6g} ({self.unit})"
            )
        if self.night:
            found["Nights"] = "no event between {} and {} on any day".format(*self.night)
        if ids := self.list_like_ids:
            found["Like lists"] = f"{len(ids):,} ids, such as {listed(ids[:3])}"
        if self.censored is not None:
            found["Censored"] = f"{self.censored:,} events without an end"
        return found

    def _advice(self) -> list[str]:
        absent = self.idle_actors + self.late_joiners + self.early_leavers
        advice = {
            "Duplicates count as separate events. Remove them if they are logging errors.": (
                self.duplicates > 0
            ),
            "Simultaneous events are not in each other's past, so a coarse clock hides quick "
            "replies.": self.simultaneous_share > _NOTABLE,
            "Actors are at risk throughout. If they were absent for part of the time, effects of "
            "degree and inertia also measure who is present; see presence=.": absent
            > _NOTABLE * self.actors
            and not self.has_presence,
            "Actors who are seen once are at risk from the start only because they appear later, "
            "so a risk set of the observed actors conditions on the future. If you know who was "
            "there, list them all in actors=, or use presence='first_event'.": self.seen_once > 0
            and not (self.has_presence or self.idle_actors),
            "An id that is a list counts as one actor of its own. If these are several, give each "
            "its own row, or see receiver_sep=.": bool(self.list_like_ids),
        }
        if self.pauses:
            first = ", ".join(
                f"{_shown(it['start'])} to {_shown(it['end'])}" for it in self.pauses[:2]
            )
            advice[
                "Exact time treats nights and long gaps as time at risk. If nobody was at risk "
                f"then, pauses= removes them: this audit's field 'pauses' lists "
                f"{len(self.pauses):,}, beginning with {first}. Otherwise consider clock() or "
                "ordinal=True."
            ] = True
        elif self.long_gaps:
            advice[
                "Exact time treats a long gap as time at risk; consider clock() or ordinal=True."
            ] = True
        return [text for text, applies in advice.items() if applies]

    def __repr__(self) -> str:
        lines = [f"{name:<14} {text}" for name, text in self._findings().items()]
        notes = [textwrap.fill(f"- {text}", 88, subsequent_indent="  ") for text in self._advice()]
        return "\n".join([*lines, *([""] if notes else []), *notes])

    def _repr_html_(self) -> str:
        return markup.facts("Audit", self._findings(), self._advice())


def _shown(time: float | str | None) -> str:
    return time if isinstance(time, str) else f"{time:.13g}"


def audit(history: EventHistory) -> Audit:
    """Report what bears on the choice of a model: repairs, ties, absent actors and pauses."""
    found = check_history(history)._native.audit()
    has_dates, night, gap = found.pop("has_dates"), found["night"], found["longest_gap_from"]

    def written(time: float) -> Any:
        return str(pd.Timestamp(round(time * 1e6), unit="us")) if has_dates else time

    found["period"] = list(map(written, found["period"]))
    found["longest_gap_from"] = None if gap is None else written(gap)
    found["night"] = night and [written(it)[11:16] for it in night]
    found["pauses"] = [{"start": written(a), "end": written(b)} for a, b in found["pauses"]] or None
    return Audit(**found)

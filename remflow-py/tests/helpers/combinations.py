"""Seeded random combinations of options. Each is valid, so remflow has to accept all of them."""

import math
import random
from dataclasses import dataclass, replace

from brute_force.continuous import Study
from brute_force.design import Term
from helpers.studies import (
    MODELS,
    TIMINGS,
    grid_option,
    random_study,
    retimed,
    routes_of,
    statistics_of,
)


@dataclass(frozen=True)
class Combination:
    # With sequences, it holds the events of one after those of another.
    study: Study
    convention: str
    form: str
    ties: str
    is_sampled: bool
    # A label for each event, or none.
    sequences: tuple
    of_history: dict

    def statistics(self):
        options = {"convention": self.convention, "sequences": self.sequences, **self.of_history}
        kind = "uniform" if self.ties == "exact" else True
        sample = {"sampling": kind, "samp_num": 7, "seed": 1} if self.is_sampled else {}
        return statistics_of(self.study, self.form, of_history=options, **sample)

    @property
    def routes(self):
        if self.is_sampled:
            return [{"backend": "ndarray"}, {"backend": "cpu", "evaluator": "dense"}]
        return routes_of(self.study)

    @property
    def can_predict(self):
        return all(it.effect != "event" for it in self.study.terms)

    @property
    def has_a_next_event(self):
        """In the last sequence. A model of ends alone needs an event that goes on."""
        study = self.study
        count = self.sequences.count(self.sequences[-1]) if self.sequences else len(study.ends)
        return list(study.models) != ["end"] or math.inf in study.ends[-count:]

    @property
    def can_simulate(self):
        models = self.study.models
        return self.can_predict and ("tie" in models or len(models) == 2)

    def shifted(self, by):
        study = retimed(self.study, lambda time: time + by)
        if self.convention == "remstats" and self.form == "numbers":
            # There, numbers in a table of covariates count from the origin.
            tables = {
                it: getattr(self.study.history, it) for it in ("actor_records", "dyad_records")
            }
            study = replace(study, history=replace(study.history, **tables), clock=self.study.clock)
        return replace(self, study=study)

    def relabelled(self, rng):
        """The actors swap labels and ids. The second result has each one's new label."""
        history, count = self.study.history, self.study.history.senders
        new = dict(
            zip(history.actors, rng.sample(history.actors, len(history.actors)), strict=True)
        )

        def renamed(records, *fields):
            return [it._replace(**{f: new[getattr(it, f)] for f in fields}) for it in records]

        modes = history.actors[:count], history.actors[count:]
        changes = {
            "actors": [new[it] for mode in modes for it in rng.sample(mode, len(mode))],
            "events": renamed(history.events, "sender", "receiver"),
            "manual": [(new[i], new[j]) for i, j in history.manual],
            "actor_records": renamed(history.actor_records, "name"),
            "dyad_records": renamed(history.dyad_records, "actor1", "actor2"),
        }
        if isinstance(history.presence, list):
            changes["presence"] = renamed(history.presence, "name")
        return replace(self, study=replace(self.study, history=replace(history, **changes))), new


def _in_sequences(rng, study):
    """Parts of the events keep to the stays and the pauses. The last part lacks an actor."""
    events, absent = study.history.events, rng.choice(study.history.actors)
    parts = {
        "b": range(len(events)),
        "c": [k for k in range(len(events)) if rng.random() < 0.7],
        "a": [k for k, it in enumerate(events) if absent not in it[1:3]],
    }
    kept = [(label, k) for label, own in parts.items() if len(own) >= 12 for k in own]
    history = replace(study.history, events=[events[k] for _, k in kept])
    ends = tuple(study.ends[k] for _, k in kept if study.ends)
    return replace(study, history=history, ends=ends), tuple(label for label, _ in kept)


def _with_open_stays(study):
    """Those who are there at the last event stay, so that there is something to forecast."""
    history = study.history
    if not isinstance(history.presence, list):
        return study
    last = history.events[-1].time
    stays = [it._replace(exit=math.inf) if it.exit >= last else it for it in history.presence]
    return replace(study, history=replace(history, presence=stays))


def _without_signed_differences(study):
    """Between undirected partners, the sign depends on who has the smaller id."""

    def unsigned(it):
        return Term(it.effect, {k: v for k, v in it.options.items() if k != "absolute"})

    models = {part: (list(map(unsigned, it[0])), it[1]) for part, it in study.models.items()}
    return replace(study, models=models)


def random_combination(seed):
    rng = random.Random(f"combination {seed}")
    # Durations and actors have code of their own, so they are drawn more often.
    model, timing = rng.choice([*MODELS, "actor", "duration"]), rng.choice(TIMINGS)
    ordinal, convention = rng.random() < 0.4, rng.choice(["continuous"] * 2 + ["remstats"])
    study = random_study(model, timing, f"combination {seed}", ordinal=ordinal, events=30)
    # Then a shift rounds no time.
    study = retimed(study, lambda time: round(time * 2**24) / 2**24)
    options, sequences = grid_option(study, timing), ()
    form = random.Random(f"form {seed}").choice(["numbers", "numbers", "dates", "epoch_s"])
    if convention == "remstats":
        # Its default origin for date-times may lie before the first row of a table.
        # So may the wait of 1 that it makes up for a first event at the origin.
        keeps_origin = form == "numbers" and study.first > 1
        study = replace(study, end=None, pauses=(), origin=study.origin * keeps_origin)
        options = {"overlap": None} if study.ends else {}
    if not study.history.directed:
        study = _without_signed_differences(study)
    if model != "two-mode" and rng.random() < 0.15:
        riskset = rng.choice(["active", "active_saturated"])
        study = replace(study, history=replace(study.history, riskset=riskset))
    if rng.random() < 0.35:
        study, sequences = _in_sequences(rng, study)
        options |= {"actors": None} if model != "two-mode" else {}
    study = _with_open_stays(study)
    has_clock = any(it.effect == "clock" for it in study.terms)
    can_sample = "tie" in study.models and not (sequences and has_clock and not ordinal)
    return Combination(
        study,
        convention,
        form=form,
        ties=rng.choice(["auto", "breslow", "efron", "exact"]) if ordinal else "auto",
        is_sampled=can_sample and rng.random() < 0.4,
        sequences=sequences,
        of_history=options,
    )

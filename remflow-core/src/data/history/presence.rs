//! When each actor is at risk.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::clock::{Clock, Times};
use super::events::{Convention, Source};
use super::labels::Labels;
use super::riskset::RiskSet;
use super::{Event, History, HistoryContent};
use crate::support::{Intervals, Result, Warning, counted, listed, lock, quoted, refuse};

/// When actors enter and leave. A row is at risk while both of its actors are present.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Presence {
    /// From after the time point of its first event. Events with a newcomer are not scored.
    FirstEvent,
    /// As a table says. An actor without a row is always present.
    Stays(Stays),
}

/// A row for each stay of an actor. Both bounds belong to it, and a missing one is open.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stays {
    /// Who stays.
    pub names: Labels,
    /// From when, as the times of the events are given.
    pub enter: Option<Times>,
    /// Until when.
    pub exit: Option<Times>,
    /// How messages refer to the table.
    pub source: Source,
}

impl Stays {
    /// Stays without bounds.
    pub fn new(names: Labels) -> Self {
        Self { names, enter: None, exit: None, source: Source::new("presence") }
    }

    pub(super) fn select(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let bounds = [&self.enter, &self.exit];
        if bounds.into_iter().flatten().any(|times| times.len() != self.names.len()) {
            return self.clone();
        }
        let rows = &Vec::from_iter((0..self.names.len()).filter(|&row| is_kept(row)));
        let [enter, exit] = bounds.map(|times| times.as_ref().map(|times| times.select(rows)));
        Self { names: self.names.select(rows), enter, exit, source: self.source.select(rows) }
    }

    fn read(
        &self,
        content: &HistoryContent,
        clock: &Clock,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Stay>> {
        let (source, actors) = (&self.source, &content.actors);
        let is_continuous = content.convention == Convention::Continuous;
        let bounds = |given: Option<&Times>| match given {
            None => Ok(vec![f64::NAN; self.names.len()]),
            Some(times) if times.len() == self.names.len() => {
                clock.read_table(times, source.name())
            }
            Some(_) => refuse!("the columns of {} differ in length", source.name()),
        };
        let entries = self.enter.as_ref().filter(|it| !(is_continuous && it.is_all_zero()));
        let (mut stays, mut strangers) = (Vec::new(), Vec::new());
        let mut is_listed = vec![false; actors.names().len()];
        for (row, (enter, exit)) in
            bounds(entries)?.into_iter().zip(bounds(self.exit.as_ref())?).enumerate()
        {
            let Some(name) = self.names.get(row).filter(|name| !name.is_empty()) else {
                refuse!("{}: the actor's id is missing or empty", source.row(row));
            };
            if exit < enter {
                refuse!("{}: {} exits before it enters", source.row(row), quoted(name));
            }
            let Some(actor) = actors.only_id(name, || source.row(row))? else {
                strangers.push(name);
                continue;
            };
            is_listed[actor as usize] = true;
            let (enter, exit) = (enter.max(f64::NEG_INFINITY), exit.min(f64::INFINITY));
            let (from, to) = match is_continuous {
                true => (content.rounding.from(enter), content.rounding.after(exit)),
                false => (enter, exit.next_up()),
            };
            stays.push(Stay { actor, from, to });
        }
        if !strangers.is_empty() {
            let strangers = Vec::from_iter(strangers.into_iter().unique());
            warnings.push(Warning::input(format!(
                "{}: ignored {} not in the history ({}); actors= puts them at risk",
                source.name(),
                counted(strangers.len(), "actor"),
                listed(strangers)
            )));
        }
        let always =
            |actor| Stay { actor: actor as u32, from: f64::NEG_INFINITY, to: f64::INFINITY };
        stays.extend(is_listed.iter().positions(|is| !is).map(always));
        Ok(stays)
    }
}

/// An actor is present at the dates from `from` and below `to`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stay {
    pub actor: u32,
    pub from: f64,
    pub to: f64,
}

/// An *era* is the time between two changes of who is present. They count from 0.
#[derive(Debug)]
pub(crate) struct PresenceIntervals {
    pub stays: Vec<Stay>,
    /// The eras in which each actor is present.
    pub intervals: Intervals<u32>,
    /// The actor, the first era and that after the last of each interval, sorted.
    by_actor: Vec<(u32, u32, u32)>,
    /// The rising dates at which the eras after the first begin.
    pub changes: Vec<f64>,
    /// The risk sets that were last asked for, each with its era and the whole that it is a part of.
    recent: Mutex<VecDeque<(usize, RiskSet, RiskSet)>>,
}

impl PartialEq for PresenceIntervals {
    fn eq(&self, other: &Self) -> bool {
        self.by_actor == other.by_actor && self.changes == other.changes
    }
}

impl PresenceIntervals {
    /// `dates` are those of the time points.
    pub(super) fn new(
        presence: &Presence,
        content: &HistoryContent,
        dates: &[f64],
        clock: &Clock,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let stays = match presence {
            Presence::Stays(table) => table.read(content, clock, warnings)?,
            Presence::FirstEvent => {
                let events = content.starts.windows(2).zip(dates).flat_map(|(own, &date)| {
                    let actors = content.events[own[0]..own[1]].iter().flat_map(Event::actors);
                    actors.map(move |actor| Stay { actor, from: date.next_up(), to: f64::INFINITY })
                });
                events.unique_by(|stay| stay.actor).collect()
            }
        };
        let bounds = stays.iter().flat_map(|stay| [stay.from, stay.to]).filter(|it| it.is_finite());
        let changes = Vec::from_iter(bounds.sorted_unstable_by(f64::total_cmp).dedup());
        let era = |date: f64| {
            changes.partition_point(|&change| change <= date) + usize::from(date == f64::INFINITY)
        };
        let within = stays.iter().map(|stay| (stay.actor, era(stay.from)..era(stay.to)));
        let intervals = Intervals::new(changes.len() + 1, within, std::iter::empty());
        let by_actor =
            intervals.all.iter().map(|it| (it.key, it.from, it.to)).sorted_unstable().collect();
        Ok(Self { stays, intervals, by_actor, changes, recent: Mutex::default() })
    }

    pub fn era(&self, date: f64) -> usize {
        self.changes.partition_point(|&change| change <= date)
    }

    pub fn is_present(&self, actor: u32, era: usize) -> bool {
        self.eras_from(actor, era).next().is_some_and(|eras| eras.start == era)
    }

    /// The runs of eras, from `era` on, in which the actor is present.
    fn eras_from(&self, actor: u32, era: usize) -> impl Iterator<Item = Range<usize>> {
        let at = self.by_actor.partition_point(|it| (it.0, it.2 as usize) <= (actor, era));
        let own = self.by_actor[at..].iter().take_while(move |it| it.0 == actor);
        own.map(move |it| era.max(it.1 as usize)..it.2 as usize)
    }

    /// The rows of `whole` whose actors are present.
    pub fn riskset(&self, whole: &RiskSet, era: usize) -> RiskSet {
        if let Some(known) = lock(&self.recent).iter().find(|it| it.0 == era && it.1 == *whole) {
            return known.2.clone();
        }
        let riskset = whole.among(self.intervals.at(era).collect());
        let mut recent = lock(&self.recent);
        recent.truncate(4 * rayon::current_num_threads());
        recent.push_front((era, whole.clone(), riskset.clone()));
        riskset
    }
}

impl History {
    pub(crate) fn presence(&self) -> Option<&PresenceIntervals> {
        self.0.content.presence.as_deref()
    }

    pub(crate) fn enters_by_event(&self) -> bool {
        matches!(self.options().presence, Some(Presence::FirstEvent))
    }

    pub(crate) fn era_of(&self, point: usize) -> usize {
        self.presence().map_or(0, |it| it.era(self.0.unranked[point]))
    }

    /// The first time point, from `first` on, at which the actor is present, or with `in_waits`
    /// during the wait before which. The number of time points stands for the wait after the last.
    pub(crate) fn first_presence(&self, actor: u32, first: usize, in_waits: bool) -> Option<usize> {
        let Some(presence) = self.presence() else { return Some(first) };
        let dates = &self.0.unranked;
        let start = self.rounding().after(self.start_of_wait(first)).min(dates[first]);
        let from = if in_waits { presence.era(start) } else { self.era_of(first) };
        presence.eras_from(actor, from).find_map(|eras| {
            let point = first.max(dates.partition_point(|&date| presence.era(date) < eras.start));
            let date = dates.get(point).or(self.period().end.as_ref().filter(|_| in_waits))?;
            let era = presence.era(*date);
            (era >= eras.start && (in_waits || era < eras.end)).then_some(point)
        })
    }

    /// Whether both actors of an event are present at a time point.
    pub(crate) fn is_at_risk(&self, event: &Event, point: usize) -> bool {
        if let Some(own) = self.sequence_at(point) {
            let ([sender, receiver], place) = (event.actors(), own.member());
            let dyad =
                super::riskset::Dyad::new(sender - place.first_actor, receiver - place.first_actor);
            return own.is_at_risk(&Event { dyad, ..*event }, point - place.first_point);
        }
        self.presence().is_none_or(|it| {
            event.actors().into_iter().all(|actor| it.is_present(actor, self.era_of(point)))
        })
    }

    /// The events of a time point whose actors are both present, so that they can be scored.
    ///
    /// # Panics
    /// If `point` is not below [`time_points`](Self::time_points).
    pub fn scorable(&self, point: usize) -> impl Iterator<Item = usize> {
        self.event_range(point).filter(move |&event| self.is_at_risk(&self.events()[event], point))
    }

    pub(super) fn refuse_absent_actors(&self) -> Result<()> {
        let Some(presence) = self.presence().filter(|_| !self.enters_by_event()) else {
            return Ok(());
        };
        for point in 0..self.time_points() {
            let era = self.era_of(point);
            for event in self.event_range(point) {
                let mut actors = self.events()[event].actors().into_iter();
                if let Some(absent) = actors.find(|&actor| !presence.is_present(actor, era)) {
                    refuse!(
                        "{}: {} is absent at the time of this event; change its enter or exit in presence",
                        self.table().source.row(self.input_rows()[event]),
                        quoted(&self.actors()[absent as usize])
                    );
                }
            }
        }
        Ok(())
    }
}

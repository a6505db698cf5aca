//! When each actor is at risk.

use std::collections::VecDeque;
use std::sync::Mutex;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::{Content, Event, History, Labels, RiskSet, Source, Times};
use crate::control::lock;
use crate::error::{Result, Warning, counted, listed, quoted, refuse};
use crate::intervals::Intervals;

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
        content: &Content,
        clock: &Clock,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Stay>> {
        let (source, actors) = (&self.source, &content.actors);
        let bounds = |given: &Option<Times>| match given {
            None => Ok(vec![f64::NAN; self.names.len()]),
            Some(times) => match clock.read(times).filter(|_| times.len() == self.names.len()) {
                Some(readings) => Ok(readings),
                None => refuse!(
                    "{} needs a time for each row of the kind that the events have: numbers or date-times",
                    source.name()
                ),
            },
        };
        let (mut stays, mut strangers) = (Vec::new(), Vec::new());
        let mut is_listed = vec![false; actors.names().len()];
        for (row, (enter, exit)) in
            bounds(&self.enter)?.into_iter().zip(bounds(&self.exit)?).enumerate()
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
            let (from, to) = (enter.max(f64::NEG_INFINITY), exit.min(f64::INFINITY).next_up());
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

#[derive(Debug)]
pub(crate) struct Attendance {
    pub stays: Vec<Stay>,
    pub intervals: Intervals<u32>,
    /// The actor, the first time point and that after the last of each interval, sorted.
    by_actor: Vec<(u32, u32, u32)>,
    /// The time points at which someone enters or leaves.
    changes: Vec<u32>,
    /// The risk sets that were last asked for, each with the number of changes before it.
    recent: Mutex<VecDeque<(usize, RiskSet)>>,
}

impl PartialEq for Attendance {
    fn eq(&self, other: &Self) -> bool {
        self.by_actor == other.by_actor
    }
}

impl Attendance {
    /// `dates` are those of the time points.
    pub(super) fn new(
        presence: &Presence,
        content: &Content,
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
        let point = |date: f64| dates.partition_point(|&other| other < date);
        let within = stays.iter().map(|stay| (stay.actor, point(stay.from)..point(stay.to)));
        let intervals = Intervals::new(dates.len(), within, std::iter::empty());
        let by_actor =
            intervals.all.iter().map(|it| (it.key, it.from, it.to)).sorted_unstable().collect();
        let changes = intervals
            .all
            .iter()
            .flat_map(|it| [it.from, it.to])
            .sorted_unstable()
            .dedup()
            .collect();
        Ok(Self { stays, intervals, by_actor, changes, recent: Mutex::default() })
    }

    pub fn is_present(&self, actor: u32, point: usize) -> bool {
        self.next_point(actor, point) == Some(point)
    }

    /// The first time point from `point` on at which the actor is present.
    pub fn next_point(&self, actor: u32, point: usize) -> Option<usize> {
        let at = self.by_actor.partition_point(|it| (it.0, it.2 as usize) <= (actor, point));
        self.by_actor.get(at).filter(|it| it.0 == actor).map(|it| point.max(it.1 as usize))
    }

    fn riskset(&self, whole: &RiskSet, point: usize) -> RiskSet {
        let era = self.changes.partition_point(|&change| change as usize <= point);
        if let Some((_, known)) = lock(&self.recent).iter().find(|it| it.0 == era) {
            return known.clone();
        }
        let riskset = whole.among(self.intervals.at(point).collect());
        let mut recent = lock(&self.recent);
        recent.truncate(4 * rayon::current_num_threads());
        recent.push_front((era, riskset.clone()));
        riskset
    }
}

impl History {
    pub(crate) fn attendance(&self) -> Option<&Attendance> {
        self.0.content.attendance.as_deref()
    }

    pub(crate) fn enters_by_event(&self) -> bool {
        matches!(self.options().presence, Some(Presence::FirstEvent))
    }

    /// The rows at risk at a time point. Without [`Presence`] they are those of [`riskset`](Self::riskset).
    pub(crate) fn riskset_at(&self, point: usize) -> RiskSet {
        self.attendance()
            .map_or_else(|| self.riskset().clone(), |it| it.riskset(self.riskset(), point))
    }

    /// Whether both actors of an event are present at a time point.
    pub(crate) fn is_at_risk(&self, event: &Event, point: usize) -> bool {
        if let Some(own) = self.sequence_at(point) {
            let ([sender, receiver], place) = (event.actors(), own.member());
            let dyad = super::Dyad::new(sender - place.first_actor, receiver - place.first_actor);
            return own.is_at_risk(&Event { dyad, ..*event }, point - place.first_point);
        }
        self.attendance()
            .is_none_or(|it| event.actors().into_iter().all(|actor| it.is_present(actor, point)))
    }

    /// The events of a time point whose actors are both present, so that they can be scored.
    ///
    /// # Panics
    /// If `point` is not below [`time_points`](Self::time_points).
    pub fn scorable(&self, point: usize) -> impl Iterator<Item = usize> {
        self.event_range(point).filter(move |&event| self.is_at_risk(&self.events()[event], point))
    }

    pub(super) fn refuse_absent_actors(&self) -> Result<()> {
        let Some(attendance) = self.attendance().filter(|_| !self.enters_by_event()) else {
            return Ok(());
        };
        for point in 0..self.time_points() {
            for event in self.event_range(point) {
                let mut actors = self.events()[event].actors().into_iter();
                if let Some(absent) = actors.find(|&actor| !attendance.is_present(actor, point)) {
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

//! When each actor is at risk.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::clock::{Clock, Times};
use super::events::{Convention, HistoryOptions, Source};
use super::labels::Labels;
use super::riskset::RiskSet;
use super::{History, HistoryContent};
use crate::support::{
    Control, Intervals, PresentKeys, RankedIntervals, Result, Warning, counted, floats, listed,
    lock, quoted, refuse,
};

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
        let spans =
            read_spans([&self.enter, &self.exit], self.names.len(), source, content, clock)?;
        let (mut stays, mut strangers) = (Vec::new(), Vec::new());
        let mut is_listed = vec![false; actors.names().len()];
        for (row, span) in spans.into_iter().enumerate() {
            let Some(name) = self.names.get(row).filter(|name| !name.is_empty()) else {
                refuse!("{}: the actor's id is missing or empty", source.row(row));
            };
            let Some(span) = span else {
                refuse!("{}: {} exits before it enters", source.row(row), quoted(name))
            };
            let Some(actor) = actors.only_id(name, || source.row(row))? else {
                strangers.push(name);
                continue;
            };
            is_listed[actor as usize] = true;
            stays.push(Stay { actor, from: span.start, to: span.end });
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
        stays.extend(is_listed.iter().positions(|is| !is).map(Stay::always));
        Ok(stays)
    }
}

/// For each of `length` rows, the dates from its entry to its exit, unless it exits first.
pub(super) fn read_spans(
    [enter, exit]: [&Option<Times>; 2],
    length: usize,
    source: &Source,
    content: &HistoryContent,
    clock: &Clock,
) -> Result<Vec<Option<Range<f64>>>> {
    let is_continuous = content.convention == Convention::Continuous;
    let bounds = |given: Option<&Times>| match given {
        None => Ok(vec![f64::NAN; length]),
        Some(times) if times.len() == length => clock.read_table(times, source.name()),
        Some(_) => refuse!("the columns of {} differ in length", source.name()),
    };
    let span = |(enter, exit): (f64, f64)| {
        let (enter, exit) = (enter.max(f64::NEG_INFINITY), exit.min(f64::INFINITY));
        (enter <= exit).then(|| match is_continuous {
            true => content.rounding.from(enter)..content.rounding.after(exit),
            false => enter..exit.next_up(),
        })
    };
    let entries = enter.as_ref().filter(|it| !(is_continuous && it.is_all_zero()));
    Ok(bounds(entries)?.into_iter().zip(bounds(exit.as_ref())?).map(span).collect())
}

/// An actor lacks an attribute at the dates from `from` and below `to`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Absence {
    /// The label of its sequence, if there are several.
    pub sequence: Option<String>,
    pub actor: u32,
    #[serde(with = "floats")]
    pub from: f64,
    #[serde(with = "floats")]
    pub to: f64,
}

/// An actor is present at the dates from `from` and below `to`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stay {
    pub actor: u32,
    pub from: f64,
    pub to: f64,
}

impl Stay {
    fn always(actor: usize) -> Self {
        Self { actor: actor as u32, from: f64::NEG_INFINITY, to: f64::INFINITY }
    }
}

/// An *era* is the time between two changes of who is present. They count from 0.
#[derive(Debug)]
pub(crate) struct PresenceIntervals {
    pub stays: Vec<Stay>,
    /// When actors are not at risk whatever their stays, and their events are not scored.
    pub absences: Vec<Stay>,
    /// The eras in which each actor is present.
    pub actors: Arc<RankedIntervals>,
    /// The same for the rows of each listed risk set that has been asked for, by their positions.
    rows: Mutex<Vec<(RiskSet, Arc<RankedIntervals>)>>,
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
        options: &HistoryOptions,
        content: &HistoryContent,
        dates: &[f64],
        clock: &Clock,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let actors = content.actors.names().len();
        if options
            .absences
            .iter()
            .any(|it| it.actor as usize >= actors || it.from.is_nan() || it.to.is_nan())
        {
            refuse!("the absences are not of these actors");
        }
        let absences =
            Vec::from_iter(options.absences.iter().map(|&Absence { actor, from, to, .. }| Stay {
                actor,
                from,
                to,
            }));
        let stays: Vec<_> = match &options.presence {
            None => (0..actors).map(Stay::always).collect(),
            Some(Presence::Stays(table)) => table.read(content, clock, warnings)?,
            Some(Presence::FirstEvent) => {
                let events = content.starts.windows(2).zip(dates).flat_map(|(own, &date)| {
                    let actors = (own[0]..own[1]).flat_map(|event| content.log().actors(event));
                    actors.map(move |actor| Stay { actor, from: date.next_up(), to: f64::INFINITY })
                });
                events.unique_by(|stay| stay.actor).collect()
            }
        };
        let bounds = stays
            .iter()
            .chain(&absences)
            .flat_map(|stay| [stay.from, stay.to])
            .filter(|it| it.is_finite());
        let changes = Vec::from_iter(bounds.sorted_unstable_by(f64::total_cmp).dedup());
        let era = |date: f64| {
            changes.partition_point(|&change| change <= date) + usize::from(date == f64::INFINITY)
        };
        let eras = |stay: &Stay| (stay.actor, era(stay.from)..era(stay.to));
        let intervals =
            Intervals::new(changes.len() + 1, stays.iter().map(eras), absences.iter().map(eras));
        let by_actor =
            intervals.all.iter().map(|it| (it.key, it.from, it.to)).sorted_unstable().collect();
        let (actors, (rows, recent)) = (RankedIntervals::new(intervals), Default::default());
        Ok(Self { stays, absences, actors, rows, by_actor, changes, recent })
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

    /// The runs of dates at which the actor is not present.
    pub(super) fn gaps(&self, actor: u32) -> impl Iterator<Item = Range<f64>> {
        let date = |era: usize| {
            era.checked_sub(1).map_or(f64::NEG_INFINITY, |it| {
                self.changes.get(it).map_or(f64::INFINITY, |&it| it)
            })
        };
        let bounds =
            self.eras_from(actor, 0).flat_map(move |eras| [date(eras.start), date(eras.end)]);
        [f64::NEG_INFINITY]
            .into_iter()
            .chain(bounds)
            .chain([f64::INFINITY])
            .tuples()
            .map(|(from, to)| from..to)
    }

    /// The rows of `whole` whose actors are present.
    pub fn riskset(&self, whole: &RiskSet, era: usize) -> RiskSet {
        if let Some(known) = lock(&self.recent).iter().find(|it| it.0 == era && it.1.is(whole)) {
            return known.2.clone();
        }
        let riskset = match whole.is_full() {
            true => whole.among(PresentKeys::new(&self.actors, era)),
            false => whole.keeping(PresentKeys::new(&self.of_rows(whole), era)),
        };
        let mut recent = lock(&self.recent);
        recent.truncate(4 * rayon::current_num_threads());
        recent.push_front((era, whole.clone(), riskset.clone()));
        riskset
    }

    fn of_rows(&self, whole: &RiskSet) -> Arc<RankedIntervals> {
        let mut known = lock(&self.rows);
        if let Some((_, rows)) = known.iter().find(|it| it.0.is(whole)) {
            return rows.clone();
        }
        let shared = (0..).zip(whole.rows()).flat_map(|(position, row)| {
            self.eras_from(row.dyad.sender, 0).flat_map(move |own| {
                let others = self.eras_from(row.dyad.receiver, own.start);
                let others = others.take_while(move |it| it.start < own.end);
                others.map(move |it| (position, it.start..it.end.min(own.end)))
            })
        });
        let rows = Intervals::new(self.changes.len() + 1, shared, std::iter::empty());
        known.push((whole.clone(), RankedIntervals::new(rows)));
        known[known.len() - 1].1.clone()
    }
}

impl History {
    pub(crate) fn presence(&self) -> Option<&PresenceIntervals> {
        self.0.content.presence.as_deref()
    }

    /// The same with further absences.
    pub(crate) fn with_absences(&self, absences: Vec<Absence>, control: &Control) -> Result<Self> {
        let mut options = self.options().clone();
        let key =
            |it: &Absence| (it.sequence.clone(), it.actor, it.from.to_bits(), it.to.to_bits());
        options.absences = options.absences.into_iter().chain(absences).unique_by(key).collect();
        if options.absences.len() == self.options().absences.len() {
            return Ok(self.clone());
        }
        let whole = Self::new(self.table(), &options, control)?;
        Ok(self.membership().map_or(&whole, |it| &whole.sequences()[it.index]).clone())
    }

    /// Whether some actors are at times not at risk, since a model reads an attribute that they lack.
    pub fn has_absences(&self) -> bool {
        !self.options().absences.is_empty()
    }

    /// Whether it is `other`, or that with actors left out for their missing attributes.
    pub fn comes_from(&self, other: &Self, control: &Control) -> Result<bool> {
        let is_derived = self.has_absences() && self.actors() == other.actors();
        Ok(self == other
            || (is_derived
                && *self == other.with_absences(self.options().absences.clone(), control)?))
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

    /// Whether all of some actors are present at a time point.
    pub(crate) fn are_present(&self, mut actors: impl Iterator<Item = u32>, point: usize) -> bool {
        let own = self.sequence_at(point);
        let (first_actor, first_point) =
            own.map_or((0, 0), |it| (it.member().first_actor, it.member().first_point));
        let own = own.unwrap_or(self);
        own.presence().is_none_or(|it| {
            let era = own.era_of(point - first_point);
            actors.all(|actor| it.is_present(actor - first_actor, era))
        })
    }

    /// The events of a time point whose actors are all present, so that they can be scored.
    ///
    /// # Panics
    /// If `point` is not below [`time_points`](Self::time_points).
    pub fn scorable(&self, point: usize) -> impl Iterator<Item = usize> {
        self.event_range(point)
            .filter(move |&event| self.are_present(self.log().actors(event), point))
    }

    pub(super) fn refuse_absent_actors(&self) -> Result<()> {
        let Some(presence) = self.presence().filter(|_| !self.enters_by_event()) else {
            return Ok(());
        };
        for point in 0..self.time_points() {
            let era = self.era_of(point);
            for event in self.event_range(point) {
                let (mut actors, date) = (self.log().actors(event), self.0.unranked[point]);
                let lacks = |actor: u32| {
                    presence
                        .absences
                        .iter()
                        .any(|it| it.actor == actor && (it.from..it.to).contains(&date))
                };
                if let Some(absent) =
                    actors.find(|&actor| !presence.is_present(actor, era) && !lacks(actor))
                {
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

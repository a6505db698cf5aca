//! Events that end, and the histories of starts and ends on which their effects are followed.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::clock::{Clock, differ_by_rounding};
use super::events::{Events, Model};
use super::riskset::RiskSet;
use super::{Event, History, HistoryContent, Prepared};
use crate::support::{Error, Result, Warning, limits, refuse};

/// The two kinds of thing that happen in a duration model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Process {
    /// An event starts.
    Start,
    /// An active event ends.
    End,
}

impl Process {
    pub(crate) const BOTH: [Self; 2] = [Self::Start, Self::End];

    /// What the names of its statistics end in.
    pub fn suffix(self) -> &'static str {
        [".start", ".end"][self as usize]
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Ending {
    /// The history's events, as directed as the end process is.
    pub events: Vec<Event>,
    /// The time point of each one's end, unless it is censored.
    pub points: Vec<Option<usize>>,
    pub riskset: RiskSet,
    pub type_exclusive: bool,
    /// Whether a dyad with an active event is at risk of starting another.
    pub overlap: bool,
}

/// The input row of the first event that starts while an active one would block its row.
fn first_overlap(Prepared { content, input_rows, .. }: &Prepared) -> Option<usize> {
    let ending = content.ending.as_ref()?;
    let is_by_type = content.riskset.blocks() > 1 && !ending.type_exclusive;
    let key = |event: usize| {
        (content.events[event].dyad, if is_by_type { content.events[event].kind } else { 0 })
    };
    // For each row, the last time point at which it is blocked.
    let mut blocked = FxHashMap::<_, usize>::default();
    for (point, events) in content.starts.windows(2).map(|own| own[0]..own[1]).enumerate() {
        let is_blocked =
            |&event: &usize| blocked.get(&key(event)).is_some_and(|&last| last >= point);
        if let Some(event) = events.clone().find(is_blocked) {
            return Some(input_rows[event]);
        }
        for event in events {
            let last = blocked.entry(key(event)).or_default();
            *last = ending.points[event].unwrap_or(usize::MAX).max(*last);
        }
    }
    None
}

/// One rule holds for all sequences of a table.
pub(super) fn settle_overlap(sequences: &mut [Prepared]) -> Result<()> {
    let given = sequences[0].given.clone();
    let first = sequences.iter().find_map(first_overlap).map(|row| given.0.source.row(row));
    match (given.1.overlap, &first) {
        (Some(false), Some(place)) => refuse!(
            "{place}: this event starts while its dyad has an active one, or just as that ends, which \
             overlap=False rules out; merge the two, or pass overlap=True"
        ),
        (None, Some(place)) if given.1.type_exclusive => {
            sequences[0].warnings.push(Warning::input(format!(
                "{place}: this event starts while its dyad has an active one, so active events block \
                 no start, whatever dur_type_exclusive says"
            )));
        }
        _ => {}
    }
    for ending in sequences.iter_mut().filter_map(|own| own.content.ending.as_mut()) {
        ending.overlap = given.1.overlap.unwrap_or(first.is_some());
    }
    Ok(())
}

/// The reading of each row's end, or none at all if the events have no ends.
pub(super) fn read_ends(table: &Events, clock: &Clock) -> Result<Vec<f64>> {
    let Some(given) = &table.ends else { return Ok(Vec::new()) };
    let length = given.len();
    if length != table.times.len() {
        refuse!("there are {length} ends, but {} events", table.times.len());
    }
    let mut ends = clock.read_ends(given)?;
    for (row, (end, &start)) in ends.iter_mut().zip(&clock.readings).enumerate() {
        if *end < start && !differ_by_rounding(*end, start) {
            refuse!("{}: the end is before the start", table.source.row(row));
        }
        if *end < start {
            *end = start;
        }
        if end.is_infinite() {
            let place = table.source.row(row);
            refuse!("{place}: the end is infinite; leave it empty if the event had not ended");
        }
    }
    Ok(ends)
}

impl Event {
    pub(crate) fn weight_at_end(&self, length: f64, psi: f64) -> f64 {
        self.weight * (length + 1.0).powf(psi)
    }
}

impl History {
    /// In a duration model, the time point at which each event ends; `None` if it is censored.
    pub fn end_points(&self) -> Option<&[Option<usize>]> {
        Some(&self.0.content.ending.as_ref()?.points)
    }

    /// In a duration model, the rows whose events can end.
    pub fn end_riskset(&self) -> Option<&RiskSet> {
        Some(&self.0.content.ending.as_ref()?.riskset)
    }

    /// In a duration model, whether a dyad with an active event is at risk of starting another.
    pub fn allows_overlap(&self) -> Option<bool> {
        Some(self.0.content.ending.as_ref()?.overlap)
    }

    /// Whether some event starts while an active one would block its row.
    pub(crate) fn has_overlaps(&self) -> bool {
        first_overlap(&self.0).is_some()
    }

    pub(crate) fn ending(&self) -> &Ending {
        self.0.content.ending.as_ref().expect("the model has durations")
    }

    /// What the usual effects count: an event weighs nothing at its start, and at its end its
    /// weight times (length + 1)^`psi`.
    pub(crate) fn weighted_by_length(&self, process: Process, psi: f64) -> Result<Self> {
        let history = self.records(process, 0.0, |event, length| event.weight_at_end(length, psi));
        if history.events().iter().any(|event| {
            event.weight.is_nan() || event.weight.abs() > *limits::LARGEST_WEIGHT.end()
        }) {
            return Err(Error::Limit(format!(
                "with a psi of {psi}, an event weighs more than the limit of {:e}; use a smaller psi or longer time_units",
                limits::LARGEST_WEIGHT.end()
            )));
        }
        Ok(history)
    }

    /// What the active effects count: an end takes back what its start gave.
    pub(crate) fn of_active_events(&self, process: Process) -> Self {
        self.records(process, 1.0, |_, _| -1.0)
    }

    /// A tie-oriented history with a record for each start and each end, the starts first.
    fn records(
        &self,
        process: Process,
        at_start: f64,
        at_end: impl Fn(&Event, f64) -> f64,
    ) -> Self {
        let (content, ending, readings) = (&self.0.content, self.ending(), self.readings());
        let (events, riskset) = match process {
            Process::Start => (&content.events, &content.riskset),
            Process::End => (&ending.events, &ending.riskset),
        };
        let starts = (0..events.len()).map(|index| (self.point_of_event(index), index, at_start));
        let ends = starts.clone().filter_map(|(start, index, _)| {
            let end = ending.points[index]?;
            Some((end, index, at_end(&events[index], readings[end] - readings[start])))
        });
        let records: Vec<_> = starts.chain(ends).sorted_by_key(|&(point, ..)| point).collect();
        let first_record = |point| records.partition_point(|record| record.0 < point);
        Self(Arc::new(Prepared {
            content: HistoryContent {
                events: records
                    .iter()
                    .map(|&(_, at, weight)| Event { weight, ..events[at] })
                    .collect(),
                starts: (0..=readings.len()).map(first_record).collect(),
                riskset: riskset.clone(),
                directed: riskset.is_directed(),
                model: Model::Tie,
                ending: None,
                closures: None,
                ..content.clone()
            },
            input_rows: records.iter().map(|&(_, index, _)| self.input_rows()[index]).collect(),
            ..(*self.0).clone()
        }))
    }
}

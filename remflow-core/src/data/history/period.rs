//! The observed period: its end, its pauses and the grid of its times.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::History;
use super::clock::{Clock, Rounding, Times};
use super::events::{Convention, HistoryOptions, Source};
use crate::support::{Result, refuse};

/// Periods in which nobody is at risk. Each runs from after its start up to and including its end.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Pauses {
    /// As the times of the events are given.
    pub starts: Times,
    /// The same.
    pub ends: Times,
    /// How messages refer to the table.
    pub source: Source,
}

impl Pauses {
    /// They may overlap, and come in any order.
    pub fn new(starts: impl Into<Times>, ends: impl Into<Times>) -> Self {
        Self { starts: starts.into(), ends: ends.into(), source: Source::new("pauses") }
    }

    /// The first reading in each pause and the first after it, rising, with overlaps joined.
    fn read(&self, clock: &Clock, rounding: Rounding) -> Result<Vec<f64>> {
        let name = self.source.name();
        let (starts, ends) =
            (clock.read_table(&self.starts, name)?, clock.read_table(&self.ends, name)?);
        if starts.len() != ends.len() {
            refuse!("the columns of {name} differ in length");
        }
        let mut pauses = Vec::new();
        for (row, (start, end)) in starts.into_iter().zip(ends).enumerate() {
            if start.is_nan() || end.is_nan() {
                refuse!("{}: a pause needs a start and an end", self.source.row(row));
            }
            if end < start {
                refuse!("{}: the pause ends before it starts", self.source.row(row));
            }
            pauses.extend((start < end).then(|| [start, end].map(|it| rounding.after(it))));
        }
        pauses.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let join = |a: [f64; 2], b: [f64; 2]| {
            if b[0] <= a[1] { Ok([a[0], a[1].max(b[1])]) } else { Err((a, b)) }
        };
        Ok(pauses.into_iter().coalesce(join).flatten().collect())
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Period {
    /// The reading at which observation ends, if that is after the last time point.
    pub end: Option<f64>,
    /// The rising readings at which pauses begin and are over, in turn.
    pub pauses: Vec<f64>,
    /// The step of the grid, or 0.
    pub resolution: f64,
}

impl Period {
    /// `dates` are those of the time points. The resolution is left for when all are known.
    pub(super) fn new(
        options: &HistoryOptions,
        dates: &[f64],
        clock: &Clock,
        rounding: Rounding,
    ) -> Result<Self> {
        let last = dates[dates.len() - 1];
        let end = options.end.map(|end| clock.read_one(end, "end")).transpose()?;
        if end.is_some_and(|end| rounding.after(end) <= last) {
            refuse!("end is before the last event; observation cannot end earlier than that");
        }
        let pauses = options.pauses.as_ref().map(|it| it.read(clock, rounding)).transpose()?;
        let end = end.filter(|&end| end >= rounding.after(last));
        Ok(Self { end, pauses: pauses.unwrap_or_default(), resolution: 0.0 })
    }

    pub fn is_paused(&self, reading: f64) -> bool {
        self.pauses.partition_point(|&bound| bound <= reading) % 2 == 1
    }

    /// The next reading at which a pause begins or is over.
    pub fn next_change(&self, reading: f64) -> f64 {
        let next = self.pauses.get(self.pauses.partition_point(|&bound| bound <= reading));
        next.copied().unwrap_or(f64::INFINITY)
    }
}

/// Refuses the options that remverse has no counterpart of.
pub(super) fn check_convention(options: &HistoryOptions) -> Result<()> {
    let given = [
        ("end", options.end.is_some()),
        ("pauses", options.pauses.is_some()),
        ("resolution", options.resolution.is_some()),
        ("overlap", options.overlap.is_some()),
    ];
    match given.into_iter().find(|it| it.1).filter(|_| options.convention == Convention::Remstats) {
        Some((name, _)) => refuse!("{name} does not apply under convention='remstats'"),
        None => Ok(()),
    }
}

impl History {
    pub(crate) fn period(&self) -> &Period {
        &self.0.content.period
    }

    /// The step of the grid to which the times are rounded, in the units of the clock; 0 if they
    /// are exact, and under [`Convention::Remstats`].
    pub fn resolution(&self) -> f64 {
        self.period().resolution
    }

    /// The waiting time before a time point, less any pauses.
    pub(crate) fn time_at_risk(&self, point: usize) -> f64 {
        if let Some(own) = self.sequence_at(point) {
            return own.time_at_risk(point - own.member().first_point);
        }
        let (wait, bounds) = (self.waiting_time(point), &self.period().pauses);
        let place = |reading: f64| bounds.partition_point(|&bound| bound <= reading);
        let (from, to) = (self.start_of_wait(point), self.readings()[point]);
        let pauses =
            bounds[place(from) / 2 * 2..place(to)].chunks(2).filter(|_| !self.is_ordinal());
        pauses.fold(wait, |left, pause| left - (pause[1] - pause[0].max(from))).max(0.0)
    }

    /// The readings at which the rows at risk may change between time points.
    pub(crate) fn changes_of_rows(&self) -> impl Iterator<Item = f64> {
        let stays = self
            .presence()
            .filter(|_| !self.enters_by_event())
            .into_iter()
            .flat_map(|it| &it.stays);
        let stays = stays.chain(self.presence().into_iter().flat_map(|it| &it.absences));
        let listed = self.closures().into_iter().flat_map(|it| &it.listed);
        let bounds = stays
            .flat_map(|it| [it.from, it.to])
            .chain(listed.flat_map(|it| [it.1.start, it.1.end]));
        bounds
            .filter(|it| it.is_finite() && self.is_continuous())
            .chain(self.period().pauses.iter().copied())
    }

    pub(super) fn refuse_events_in_pauses(&self) -> Result<()> {
        if self.period().pauses.is_empty() {
            return Ok(());
        }
        let is_paused = |point: usize| self.period().is_paused(self.readings()[point]);
        for (event, &row) in self.input_rows().iter().enumerate() {
            let end = self.end_points().and_then(|ends| ends[event]);
            let what = match () {
                () if is_paused(self.point_of_event(event)) => "is",
                () if end.is_some_and(is_paused) => "ends",
                () => continue,
            };
            refuse!(
                "{}: this event {what} inside a pause, in which nobody is at risk; shorten the pause or drop the event",
                self.table().source.row(row)
            );
        }
        Ok(())
    }
}

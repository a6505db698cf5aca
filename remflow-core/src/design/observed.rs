//! The rows on which the scored events happened, and their statistics.

use std::ops::Range;

use ndarray::{Array2, Axis, concatenate};
use rayon::prelude::*;

use super::rows::{RiskSets, StoredRows};
use super::tape_columns::TapeColumns;
use crate::support::{Result, limits, refuse};

#[derive(Debug)]
pub(crate) struct Observed {
    /// The time point of each step.
    pub points: Vec<usize>,
    pub waiting_times: Vec<f64>,
    /// The first event of each step, then the number of events.
    pub(crate) starts: Vec<usize>,
    /// For each event, its row in the matrix of its step.
    pub(crate) rows: Vec<u64>,
    /// Events by statistics, in standard layout.
    pub values: Array2<f64>,
    /// Reference rows by statistics, unless each is the row of an event.
    references: Option<Array2<f64>>,
    /// For each step, which of those rows or events is its reference. It is empty if each step has a
    /// row, or a first event, of its own.
    places: Vec<u32>,
}

impl Observed {
    pub(crate) fn of_design(columns: &TapeColumns) -> Result<Self> {
        let (risk_sets, steps) = (&columns.risk_sets, 0..columns.risk_sets.steps());
        let (mut starts, mut rows) = (vec![0], Vec::new());
        for step in steps.clone() {
            rows.extend(risk_sets.observed_positions(step));
            starts.push(rows.len());
        }
        limits::check_memory(
            "holding the statistics of the events",
            8.0 * rows.len() as f64 * columns.len() as f64,
        )?;
        let mut values = Array2::zeros((rows.len(), columns.len()));
        let length = rows.len().div_ceil(columns.parts_for(rows.len())).max(1);
        let parts = Vec::from_iter(values.axis_chunks_iter_mut(Axis(0), length));
        parts.into_par_iter().enumerate().for_each(|(part, values)| {
            let (first, count) = (part * length, values.nrows());
            let later = starts.partition_point(|&start| start <= first) - 1..steps.end;
            let events =
                later.clone().flat_map(|step| risk_sets.observed(step).map(move |row| (step, row)));
            columns.fill(values, events.skip(first - starts[later.start]).take(count));
        });
        Self::of_events(columns, starts, rows, values)
    }

    /// The same events among the nodes of their waits, where they have the same rows and values.
    pub(crate) fn at_nodes(&self, columns: &TapeColumns) -> Result<Self> {
        let (risk_sets, mut points) = (&columns.risk_sets, 0);
        let ends = (0..risk_sets.steps()).map(|step| {
            points += usize::from(risk_sets.has_events(step));
            self.starts[points]
        });
        let starts = [0].into_iter().chain(ends).collect();
        Self::of_events(columns, starts, self.rows.clone(), self.values.clone())
    }

    fn of_events(
        columns: &TapeColumns,
        starts: Vec<usize>,
        rows: Vec<u64>,
        values: Array2<f64>,
    ) -> Result<Self> {
        let (risk_sets, (own, mut places)) = (&columns.risk_sets, columns.reference_steps());
        let references = own.iter().any(|&step| starts[step] == starts[step + 1]).then(|| {
            columns.matrix(own.len(), own.iter().map(|&step| (step, risk_sets.reference(step))))
        });
        if references.is_none() {
            places.iter_mut().for_each(|place| *place = starts[own[*place as usize]] as u32);
        }
        let (points, waiting_times) = times_of(risk_sets);
        Self { points, waiting_times, starts, rows, values, references, places }.checked()
    }

    /// `events` has the rows of each step's events.
    pub(crate) fn of_sample(
        points: Vec<usize>,
        waiting_times: Vec<f64>,
        stored: &StoredRows,
        events: &[Vec<u64>],
    ) -> Result<Self> {
        let value = |step, row, statistic| stored.value(step, row, statistic);
        Self::of_rows(points, waiting_times, events, stored.statistics(), value).checked()
    }

    fn checked(self) -> Result<Self> {
        if self
            .values
            .iter()
            .chain(self.references.iter().flatten())
            .any(|value| !value.is_finite())
        {
            refuse!(
                "a statistic is beyond the range of a float; rescale the weights or covariates"
            );
        }
        Ok(self)
    }

    /// Those of sequences, each with the number of its first time point.
    pub(crate) fn joined<'a>(parts: impl Iterator<Item = (&'a Self, usize)> + Clone) -> Self {
        let all = || parts.clone().map(|part| part.0);
        let values = concatenate(Axis(0), &Vec::from_iter(all().map(|own| own.values.view())));
        let values = values.expect("they have the same columns").as_standard_layout().into_owned();
        let mut starts = vec![0];
        for own in all() {
            let before = starts[starts.len() - 1];
            starts.extend(own.starts[1..].iter().map(|start| before + start));
        }
        let references =
            all().any(|own| own.references.is_some() || !own.places.is_empty()).then(|| {
                let rows = all()
                    .flat_map(|own| (0..own.points.len()).flat_map(|step| own.reference(step)));
                Array2::from_shape_vec((starts.len() - 1, values.ncols()), rows.copied().collect())
                    .expect("each step has a reference")
            });
        Self {
            points: parts
                .clone()
                .flat_map(|(own, first)| own.points.iter().map(move |it| first + it))
                .collect(),
            waiting_times: all().flat_map(|own| &own.waiting_times).copied().collect(),
            rows: all().flat_map(|own| &own.rows).copied().collect(),
            starts,
            values,
            references,
            places: Vec::new(),
        }
    }

    /// `value` takes a step, a row and a statistic, and gives 0 where the step has no rows.
    pub(crate) fn of_rows(
        points: Vec<usize>,
        waiting_times: Vec<f64>,
        observed: &[Vec<u64>],
        count: usize,
        value: impl Fn(usize, u64, usize) -> f64,
    ) -> Self {
        let mut starts = vec![0];
        observed.iter().for_each(|rows| starts.push(starts[starts.len() - 1] + rows.len()));
        let matrix = |rows: Vec<(usize, u64)>| {
            Array2::from_shape_fn((rows.len(), count), |(at, k)| value(rows[at].0, rows[at].1, k))
        };
        let by_step = || observed.iter().enumerate();
        let events = by_step().flat_map(|(step, rows)| rows.iter().map(move |&row| (step, row)));
        let firsts = by_step().map(|(step, rows)| (step, rows.first().map_or(0, |&row| row)));
        let references = observed.iter().any(Vec::is_empty).then(|| matrix(firsts.collect()));
        Self {
            points,
            waiting_times,
            starts,
            rows: observed.concat(),
            values: matrix(events.collect()),
            references,
            places: Vec::new(),
        }
    }

    pub fn events(&self, step: usize) -> Range<usize> {
        self.starts[step]..self.starts[step + 1]
    }

    pub fn rows(&self, step: usize) -> &[u64] {
        &self.rows[self.events(step)]
    }

    /// The statistics of each event of a step.
    pub fn at(&self, step: usize) -> impl Iterator<Item = &[f64]> {
        self.events(step).map(|event| self.event(event))
    }

    /// What the rows of a step are measured from: the first event of it or of its wait, or else a row.
    pub fn reference(&self, step: usize) -> &[f64] {
        let place = self.places.get(step).map(|&it| it as usize);
        match &self.references {
            None => self.event(place.unwrap_or(self.starts[step])),
            Some(rows) => {
                rows.row(place.unwrap_or(step)).to_slice().expect("the layout is standard")
            }
        }
    }

    fn event(&self, event: usize) -> &[f64] {
        let count = self.values.ncols();
        &self.flat().0[event * count..][..count]
    }

    pub fn flat(&self) -> (&[f64], &[usize]) {
        (self.values.as_slice().expect("the layout is standard"), &self.starts)
    }

    pub(crate) fn bytes(&self) -> f64 {
        8.0 * (self.values.len() + self.rows.len() + 3 * self.points.len()) as f64
    }
}

/// The time point and the waiting time of each step. The wait after the last point counts to it.
fn times_of(risk_sets: &RiskSets) -> (Vec<usize>, Vec<f64>) {
    let point = |step: usize| risk_sets.point(step).min(risk_sets.points.end - 1);
    (0..risk_sets.steps()).map(|step| (point(step), risk_sets.waiting_time(step))).unzip()
}

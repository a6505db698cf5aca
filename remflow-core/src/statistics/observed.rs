//! The rows on which the scored events happened, and their statistics.

use std::ops::Range;

use ndarray::Array2;

use crate::design::Columns;
use crate::error::{Result, refuse};
use crate::limits;

#[derive(Debug)]
pub(crate) struct Observed {
    /// The time point of each step.
    pub points: Vec<usize>,
    /// The first event of each step, then the number of events.
    pub(super) starts: Vec<usize>,
    /// For each event, its row in the matrix of its step.
    pub(super) rows: Vec<u64>,
    /// Events by statistics, in standard layout.
    pub values: Array2<f64>,
}

impl Observed {
    pub(super) fn of_design(columns: &Columns) -> Result<Self> {
        let (frame, history) = (&columns.frame, &columns.frame.history);
        let queries = || {
            (0..frame.steps()).flat_map(|step| {
                frame.events(step).iter().map(move |event| (step, history.row_of(event)))
            })
        };
        let position = |(_, row)| history.riskset().position(row).expect("every event is at risk");
        let rows: Vec<u64> = queries().map(position).collect();
        let first = history.event_range(frame.points.start).start;
        let starts = frame
            .points
            .clone()
            .map(|point| history.event_range(point).start - first)
            .chain([rows.len()])
            .collect();
        limits::check_memory(
            "holding the statistics of the events",
            8.0 * rows.len() as f64 * columns.len() as f64,
        )?;
        let values = columns.matrix(rows.len(), queries());
        if values.iter().any(|value| !value.is_finite()) {
            refuse!(
                "a statistic is beyond the range of a float; rescale the weights or covariates"
            );
        }
        Ok(Self { points: frame.points.clone().collect(), starts, rows, values })
    }

    fn events(&self, step: usize) -> Range<usize> {
        self.starts[step]..self.starts[step + 1]
    }

    pub fn rows(&self, step: usize) -> &[u64] {
        &self.rows[self.events(step)]
    }

    /// The statistics of each event of a step.
    pub fn at(&self, step: usize) -> impl Iterator<Item = &[f64]> {
        self.events(step).map(|event| self.event(event))
    }

    /// The statistics of the first event of a step.
    pub fn reference(&self, step: usize) -> &[f64] {
        self.event(self.starts[step])
    }

    fn event(&self, event: usize) -> &[f64] {
        let count = self.values.ncols();
        &self.flat().0[event * count..][..count]
    }

    pub fn flat(&self) -> (&[f64], &[usize]) {
        (self.values.as_slice().expect("the layout is standard"), &self.starts)
    }

    pub(super) fn bytes(&self) -> f64 {
        8.0 * (self.values.len() + self.rows.len() + 2 * self.points.len()) as f64
    }
}

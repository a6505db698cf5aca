//! Looking at statistics: one time point on demand, or the whole array on request.

use ndarray::{Array1, Array2, Array3, ArrayView1, Axis};
use rayon::prelude::*;

use super::{RowCursor, Source, Statistics};
use crate::control::{Control, lock};
use crate::error::{Result, refuse};
use crate::limits;

/// What is known about one selected time point without computing its matrix.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Step<'a> {
    /// The time point in the history, from 0.
    pub point: usize,
    /// The number of rows of its matrix.
    pub rows: u64,
    /// The row of each of its events.
    pub observed: &'a [u64],
    /// In a sample, the position of each row in the risk set.
    pub positions: Option<&'a [u64]>,
    /// In a sample, how many rows each row stands for.
    pub weights: Option<&'a [f64]>,
}

impl Statistics {
    /// Describes a selected time point.
    pub fn step(&self, step: usize) -> Result<Step<'_>> {
        let Some(&point) = self.0.observed.points.get(step) else {
            refuse!("there is no step {step}: {} time points are selected", self.time_points());
        };
        let positions = match &self.0.source {
            Source::Stored(stored) => {
                stored.positions.as_ref().map(|positions| &positions[stored.range(step)])
            }
            Source::Design(_) => None,
        };
        Ok(Step {
            point,
            rows: self.rows_at(step),
            observed: self.0.observed.rows(step),
            positions,
            weights: self.weights(step),
        })
    }

    pub(super) fn weights(&self, step: usize) -> Option<&[f64]> {
        let Source::Stored(stored) = &self.0.source else { return None };
        Some(&stored.weights.as_ref()?[stored.range(step)])
    }

    /// Computes the matrix of one step: rows by statistics. Reading steps in order is fastest.
    pub fn matrix(&self, step: usize) -> Result<Array2<f64>> {
        let bytes = 16.0 * self.step(step)?.rows as f64 * self.names().len().max(1) as f64;
        limits::check_memory("the matrix of one time point", bytes)?;
        let mut cursor = RowCursor::new(self);
        cursor.reader = lock(&self.0.view).take();
        let matrix = cursor.rows(step).matrix().as_standard_layout().into_owned();
        *lock(&self.0.view) = cursor.reader;
        Ok(matrix)
    }

    /// Each row's share of the total rate at one step.
    pub fn probabilities(&self, step: usize, coefficients: &[f64]) -> Result<Array1<f64>> {
        self.check_coefficients(coefficients)?;
        let predictors = self.matrix(step)?.dot(&ArrayView1::from(coefficients));
        let top = predictors.fold(f64::NEG_INFINITY, |top, &predictor| top.max(predictor));
        let mut rates = (predictors - top).exp();
        if let Some(weights) = self.weights(step).filter(|_| !self.history().is_ordinal()) {
            rates *= &ArrayView1::from(weights);
        }
        Ok(&rates / rates.sum())
    }

    /// Builds the dense array of time points by rows by statistics, which no fit needs.
    ///
    /// It is refused above `max_bytes`: by default 16 GiB, or the available memory if less.
    pub fn to_array(&self, max_bytes: Option<u64>, control: &Control) -> Result<Array3<f64>> {
        let (steps, rows, count) = (self.time_points(), self.most_rows(), self.names().len());
        if (0..steps).any(|step| self.rows_at(step) != rows) {
            refuse!(
                "the time points differ in their numbers of rows, so they do not form one array"
            );
        }
        let (what, bytes) = (
            format!("an array of {steps} x {rows} x {count} statistics"),
            8.0 * steps as f64 * rows as f64 * count as f64,
        );
        limits::check_export(&what, bytes, max_bytes)?;
        limits::check_memory(&what, bytes)?;
        let mut array = Array3::zeros((steps, rows as usize, count));
        control.begin("export", steps);
        control.install(|| {
            let per_thread = steps.div_ceil(rayon::current_num_threads());
            array
                .axis_chunks_iter_mut(Axis(0), per_thread)
                .into_par_iter()
                .enumerate()
                .try_for_each(|(index, mut part)| {
                    let mut cursor = RowCursor::new(self);
                    (index * per_thread..).zip(part.outer_iter_mut()).try_for_each(
                        |(step, mut matrix)| {
                            matrix.assign(&cursor.rows(step).matrix());
                            control.advance(1);
                            control.check()
                        },
                    )
                })
        })?;
        Ok(array)
    }

    pub(crate) fn check_coefficients(&self, coefficients: &[f64]) -> Result<()> {
        if coefficients.len() != self.names().len() {
            let names = crate::error::listed(self.names());
            refuse!(
                "{} coefficients are given for {} statistics: {names}",
                coefficients.len(),
                self.names().len()
            );
        }
        if coefficients.iter().any(|coefficient| !coefficient.is_finite()) {
            refuse!("the coefficients must be finite");
        }
        Ok(())
    }
}

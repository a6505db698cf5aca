//! Looking at statistics: one time point on demand, or the whole array on request.

use ndarray::{Array1, Array2, Array3, ArrayView1, Axis};
use rayon::prelude::*;

use super::{Part, RowSource, Statistics};
use crate::design::RowCursor;
use crate::support::control::{Control, lock};
use crate::support::error::{Result, refuse};
use crate::support::limits;

/// What is known about one selected time point without computing its matrix.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Step<'a> {
    /// The time point in the history, from 0.
    pub point: usize,
    /// The time since the time point before; after [`Statistics::split`], the weight of its node.
    pub waiting_time: f64,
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
        Ok(Step {
            point,
            waiting_time: self.observed().waiting_times[step],
            rows: self.rows_at(step),
            observed: self.0.observed.rows(step),
            positions: self.stored_ids(step),
            weights: self.weights(step),
        })
    }

    pub(super) fn stored_ids(&self, step: usize) -> Option<&[u64]> {
        let RowSource::Stored(stored) = &self.0.source else { return None };
        Some(&stored.positions.as_ref()?[stored.range(step)])
    }

    /// What each row of a step is, counted from 0.
    ///
    /// A dyad is its position in the risk set, and a sender or a receiver its id. In a duration
    /// model an end is the size of the risk set plus its id in [`History::end_riskset`](crate::data::history::History::end_riskset).
    pub fn row_ids(&self, step: usize) -> Result<Vec<u64>> {
        let rows = self.step(step)?.rows;
        limits::check_memory("the rows of one time point", 8.0 * rows as f64)?;
        if let Some((own, step)) = self.pool().map(|pool| pool.at(step)) {
            return Ok(own.row_ids(step)?.into_iter().map(|id| self.id_in_pool(own, id)).collect());
        }
        Ok(match (self.columns(), self.stored_ids(step)) {
            (Some(columns), _) => {
                columns.risk_sets.rows(step, None).map(|row| columns.risk_sets.id(row)).collect()
            }
            (None, Some(ids)) => ids.to_vec(),
            (None, None) => (0..rows).collect(),
        })
    }

    /// The same for the row of each scored event.
    pub fn observed_ids(&self) -> Vec<u64> {
        if let Some(pool) = self.pool() {
            let ids =
                |own| Self::observed_ids(own).into_iter().map(move |id| self.id_in_pool(own, id));
            return pool.members.iter().flat_map(ids).collect();
        }
        let of_step = |step: usize| -> Vec<u64> {
            let rows = self.observed().rows(step);
            match (self.columns(), self.stored_ids(step)) {
                (Some(columns), _) => {
                    columns.risk_sets.observed(step).map(|row| columns.risk_sets.id(row)).collect()
                }
                (None, Some(ids)) => rows.iter().map(|&row| ids[row as usize]).collect(),
                (None, None) => rows.to_vec(),
            }
        };
        (0..self.time_points()).flat_map(of_step).collect()
    }

    pub(super) fn weights(&self, step: usize) -> Option<&[f64]> {
        let RowSource::Stored(stored) = &self.0.source else { return None };
        Some(&stored.weights.as_ref()?[stored.range(step)])
    }

    /// Computes the matrix of one step: rows by statistics. Reading steps in order is fastest.
    pub fn matrix(&self, step: usize) -> Result<Array2<f64>> {
        self.check_known()?;
        let bytes = 16.0 * self.step(step)?.rows as f64 * self.names().len().max(1) as f64;
        limits::check_memory("the matrix of one time point", bytes)?;
        let mut cursor = RowCursor::new(self);
        cursor.reader = lock(&self.0.view).take();
        let matrix = cursor.rows(step).matrix().as_standard_layout().into_owned();
        *lock(&self.0.view) = cursor.reader;
        Ok(matrix)
    }

    /// In a tie-oriented model, statistic `k` of the rows with some ids: steps by ids. It is NaN
    /// where a step has no such row.
    pub fn trajectories(&self, k: usize, ids: &[u64]) -> Result<Array2<f64>> {
        if self.part() != Part::Tie || k >= self.names().len() {
            refuse!("there is no statistic {k} of a tie-oriented model");
        }
        self.check_known()?;
        let (steps, history) = (self.time_points(), self.history());
        limits::check_memory("following these rows", 8.0 * steps as f64 * ids.len() as f64)?;
        let mut values = Array2::from_elem((steps, ids.len()), f64::NAN);
        let Some(columns) = self.columns() else {
            for (step, mut values) in values.outer_iter_mut().enumerate() {
                let (matrix, present) = (self.matrix(step)?, self.row_ids(step)?);
                let rows = ids.iter().map(|id| present.iter().position(|own| own == id));
                values
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(value, row)| *value = row.map_or(f64::NAN, |row| matrix[[row, k]]));
            }
            return Ok(values);
        };
        let Some(rows) = ids.iter().map(|&id| history.row_with_id(id)).collect::<Option<Vec<_>>>()
        else {
            refuse!("the risk set has only {} rows", history.riskset().size());
        };
        let queries = (0..steps).flat_map(|step| rows.iter().map(move |&row| (step, row)));
        let flat = values.as_slice_mut().expect("the layout is standard");
        columns.read(&mut columns.reader(), queries, |first, statistic, run| {
            if statistic == k {
                flat[first..][..run.len()].copy_from_slice(run);
            }
        });
        Ok(values)
    }

    /// Each row's x·β at one step.
    pub fn predictors(&self, step: usize, coefficients: &[f64]) -> Result<Array1<f64>> {
        self.check_coefficients(coefficients)?;
        Ok(self.matrix(step)?.dot(&ArrayView1::from(&self.in_likelihood(coefficients))))
    }

    /// Each row's share of the total rate at one step.
    pub fn probabilities(&self, step: usize, coefficients: &[f64]) -> Result<Array1<f64>> {
        let predictors = self.predictors(step, coefficients)?;
        let top = predictors.fold(f64::NEG_INFINITY, |top, &predictor| top.max(predictor));
        let mut rates = (predictors - top).exp();
        if let Some(weights) = self.weights(step).filter(|_| !self.is_ordinal()) {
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
        let stacked = self.stacked(max_bytes, control)?;
        Ok(stacked
            .into_shape_with_order((steps, rows as usize, count))
            .expect("all steps have these rows"))
    }

    /// The matrices of all steps, one below the other. It has the limit of [`to_array`](Self::to_array).
    pub fn stacked(&self, max_bytes: Option<u64>, control: &Control) -> Result<Array2<f64>> {
        self.check_known()?;
        self.stacked_as_they_are(max_bytes, control)
    }

    pub(crate) fn stacked_as_they_are(
        &self,
        max_bytes: Option<u64>,
        control: &Control,
    ) -> Result<Array2<f64>> {
        let (steps, count) = (self.time_points(), self.names().len());
        let rows: f64 = (0..steps).map(|step| self.rows_at(step) as f64).sum();
        let what = format!("an array of {steps} x {} x {count} statistics", self.most_rows());
        limits::check_export(&what, 8.0 * rows * count.max(1) as f64, max_bytes)?;
        limits::check_memory(&what, 8.0 * rows * count as f64)?;
        let mut array = Array2::zeros((rows as usize, count));
        let (mut rest, mut matrices) = (array.view_mut(), Vec::new());
        for step in 0..steps {
            let matrix;
            (matrix, rest) = rest.split_at(Axis(0), self.rows_at(step) as usize);
            matrices.push((step, matrix));
        }
        control.begin("export", steps);
        control.install(|| {
            let per_thread = steps.div_ceil(rayon::current_num_threads());
            matrices.par_chunks_mut(per_thread).try_for_each(|part| {
                let mut cursor = RowCursor::new(self);
                part.iter_mut().try_for_each(|(step, matrix)| {
                    matrix.assign(&cursor.rows(*step).matrix());
                    control.advance(1);
                    control.check()
                })
            })
        })?;
        Ok(array)
    }

    pub(crate) fn check_coefficients(&self, coefficients: &[f64]) -> Result<()> {
        self.check_known()?;
        if coefficients.len() != self.names().len() {
            let names = crate::support::error::listed(self.names());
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

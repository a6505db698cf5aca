//! Looking at statistics: one time point on demand, or the whole array on request.

use ndarray::{Array1, Array2, Array3, ArrayView1, Axis};
use rayon::prelude::*;

use super::Statistics;
use crate::design::{Part, RowCursor};
use crate::math::Isa;
use crate::sums::MutualChoices;
use crate::support::{Control, Result, limits, lock, refuse};

impl Statistics {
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
        let (steps, history) = (self.steps(), self.history());
        limits::check_memory("following these rows", 8.0 * steps as f64 * ids.len() as f64)?;
        let mut values = Array2::from_elem((steps, ids.len()), f64::NAN);
        let Some(columns) = self.tape_columns() else {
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

    /// Each row's x·β at one step; in a coordination model, the log of its probability.
    pub fn predictors(&self, step: usize, coefficients: &[f64]) -> Result<Array1<f64>> {
        self.check_coefficients(coefficients)?;
        let (matrix, beta) = (self.matrix(step)?, self.in_likelihood(coefficients));
        if self.is_of_mutual_choices() {
            let (own, step) = self.pool().map_or((&**self, step), |pool| pool.at(step));
            return Ok(MutualChoices::new(own, false, Isa::best())
                .log_probabilities(step, &beta)
                .into());
        }
        Ok(matrix.dot(&ArrayView1::from(&beta)))
    }

    /// Each row's share of the total rate at one step.
    pub fn probabilities(&self, step: usize, coefficients: &[f64]) -> Result<Array1<f64>> {
        if self.runs().iter().any(|run| !run.0.has_plain_rows()) {
            refuse!(
                "the sets of this model are too many to be given a probability each; predict() finds the likeliest"
            );
        }
        let predictors = self.predictors(step, coefficients)?;
        let top = predictors.fold(f64::NEG_INFINITY, |top, &predictor| top.max(predictor));
        let mut rates = (predictors - top).exp();
        if let Some(weights) = self.weights(step).filter(|_| self.is_weighted()) {
            rates *= &ArrayView1::from(weights);
        }
        Ok(&rates / rates.sum())
    }

    /// Builds the dense array of time points by rows by statistics, which no fit needs.
    ///
    /// It is refused above `max_bytes`: by default 16 GiB, or the available memory if less.
    pub fn to_array(&self, max_bytes: Option<u64>, control: &Control) -> Result<Array3<f64>> {
        let (steps, rows, count) = (self.steps(), self.most_rows(), self.names().len());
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
        let (steps, count) = (self.steps(), self.names().len());
        let rows = self.total_rows();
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
        if coefficients.len() != self.own_columns() {
            let names = crate::support::listed(self.coefficient_names());
            refuse!(
                "{} coefficients are given for {} statistics: {names}",
                coefficients.len(),
                self.own_columns()
            );
        }
        if coefficients.iter().any(|coefficient| !coefficient.is_finite()) {
            refuse!("the coefficients must be finite");
        }
        Ok(())
    }
}

//! The unweighted spread of each statistic over the rows of each fold, at the times of the events.

use super::folds::Assignment;
use crate::design::{Design, RowCursor};
use crate::math::packed;
use crate::sums::fold_steps;
use crate::support::{Control, Result};

/// Within this, the mean of x² − x over a risk set is rounding error.
const ROUNDING: f64 = 1e-12;

#[derive(Clone)]
pub(super) struct Spread {
    pub rows: f64,
    means: Vec<f64>,
    /// The sums of squares around the means.
    squares: Vec<f64>,
    /// Whether all values are 0 or 1.
    pub is_binary: Vec<bool>,
}

impl Spread {
    fn empty(count: usize) -> Self {
        Self {
            rows: 0.0,
            means: vec![0.0; count],
            squares: vec![0.0; count],
            is_binary: vec![true; count],
        }
    }

    /// Adds `rows` rows. `column` gives a statistic's mean and variance there, and if it is binary.
    fn add(&mut self, rows: f64, column: impl Fn(usize) -> (f64, f64, bool)) {
        if rows == 0.0 {
            return;
        }
        let share = rows / (self.rows + rows);
        for k in 0..self.means.len() {
            let (mean, variance, is_binary) = column(k);
            let gap = mean - self.means[k];
            self.means[k] += share * gap;
            self.squares[k] += rows * variance + self.rows * share * gap * gap;
            self.is_binary[k] &= is_binary;
        }
        self.rows += rows;
    }

    pub fn pooled<'a>(parts: impl IntoIterator<Item = &'a Self>, count: usize) -> Self {
        let mut all = Self::empty(count);
        for part in parts {
            all.add(part.rows, |k| (part.means[k], part.squares[k] / part.rows, part.is_binary[k]));
        }
        all
    }

    pub fn deviation(&self, k: usize) -> f64 {
        let deviation = (self.squares[k] / self.rows).max(0.0).sqrt();
        if deviation > 1e-14 * self.means[k].abs() { deviation } else { 0.0 }
    }

    pub fn of_folds(design: &Design, folds: &Assignment, control: &Control) -> Result<Vec<Self>> {
        control.begin("spread of the statistics", design.steps());
        let empty = vec![Self::empty(design.names().len()); folds.count];
        match folds.of_steps().filter(|_| !design.is_stored()) {
            Some(of_steps) => Self::from_moments(design, of_steps, empty, control),
            None => Self::from_rows(design, folds, empty, control),
        }
    }

    /// At β = 0 all rows weigh the same, so the evaluators need not visit the background.
    fn from_moments(
        design: &Design,
        folds: &[u32],
        empty: Vec<Self>,
        control: &Control,
    ) -> Result<Vec<Self>> {
        let (observed, count) = (design.observed(), design.names().len());
        let counted = design.steps_of_events();
        let parts = fold_steps(
            &design.within(None),
            &vec![0.0; count],
            control,
            || empty.clone(),
            |spreads, step, moments| {
                let rows = counted.binary_search(&step).map_or(0, |_| design.rows_at(step));
                spreads[folds[step] as usize].add(rows as f64, |k| {
                    let mean = observed.reference(step)[k] + moments.mean[k];
                    let variance = moments.covariance[packed::at(k, k)];
                    let looks_binary = observed.at(step).all(|event| is_binary(event[k]));
                    (
                        mean,
                        variance,
                        looks_binary && (variance + mean * mean - mean).abs() <= ROUNDING,
                    )
                });
                control.advance(1);
            },
        )?;
        Ok((0..empty.len())
            .map(|fold| Self::pooled(parts.iter().map(|part| &part[fold]), count))
            .collect())
    }

    fn from_rows(
        design: &Design,
        folds: &Assignment,
        mut spreads: Vec<Self>,
        control: &Control,
    ) -> Result<Vec<Self>> {
        let mut cursor = RowCursor::new(design);
        // Folds of rows are those of the long form, which has a row for each node.
        let all = || (0..design.steps()).collect();
        for step in folds.of_steps().map_or_else(all, |_| design.steps_of_events()) {
            control.check()?;
            let rows = cursor.rows(step);
            for row in 0..rows.len {
                let column = |k: usize| (rows.column(k)[row], 0.0, is_binary(rows.column(k)[row]));
                spreads[folds.of_row(step, row)].add(1.0, column);
            }
            control.advance(1);
        }
        Ok(spreads)
    }
}

fn is_binary(value: f64) -> bool {
    value == 0.0 || value == 1.0
}

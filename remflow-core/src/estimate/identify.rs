//! Finds constant and collinear statistics, from the information where all rows weigh the same.

use ndarray::Axis;

use super::Centring;
use crate::error::{Error, Result};
use crate::likelihood::Derivatives;
use crate::linalg;
use crate::statistics::Statistics;

/// Values whose spread is below this share of their size differ only by rounding.
const ROUNDING: f64 = 1e-14;

/// What is left of a variance that was taken as a difference of mean squares.
const CANCELLED: f64 = 1e-12;

/// An eigenvalue of the correlation matrix below this is a linear dependence.
const SINGULAR: f64 = 1e-11;

/// A statistic takes part in a dependence if its weight in the eigenvector is above this.
const INVOLVED: f64 = 1e-5;

/// Returns about how far each statistic ranges, which is the scale of its coefficient.
pub(super) fn check(
    statistics: &Statistics,
    centring: &Centring,
    centre: &[f64],
    at_start: &Derivatives,
    exposure: f64,
) -> Result<Vec<f64>> {
    let (values, ordinal) = (&statistics.observed().values, statistics.is_ordinal());
    let (information, events) = (at_start.information_matrix(), values.nrows() as f64);
    // The number of events that the starting point expects.
    let expected = if ordinal || !statistics.baselines().is_empty() { events } else { exposure };
    let names = |has_fault: &dyn Fn(usize) -> bool| -> Vec<String> {
        statistics
            .names()
            .iter()
            .enumerate()
            .filter(|&(k, _)| has_fault(k))
            .map(|(_, name)| name.clone())
            .collect()
    };
    let observed_sum =
        |k: usize| values.column(k).fold(0.0, |sum, value| sum + (value - centre[k]));
    let expected_mean = |k: usize| (observed_sum(k) - at_start.gradient[k]) / expected;
    let square = |k: usize| information[[k, k]] / expected;

    let constant = names(&|k| {
        let (low, high) = centring.bounds[k];
        let noise = ROUNDING * low.abs().max(high.abs());
        match ordinal {
            true => square(k) <= noise * noise,
            false => {
                let variance = square(k) - expected_mean(k).powi(2);
                !statistics.baselines().contains(&k)
                    && high - low <= noise
                    && variance <= CANCELLED * square(k) + noise * noise
            }
        }
    });
    if !constant.is_empty() {
        return Err(Error::Constant { names: constant, ordinal });
    }

    let deviations = information.diag().sqrt();
    let correlation = &information / &deviations / deviations.view().insert_axis(Axis(1));
    if let Some((eigenvalues, vectors)) = linalg::eigen(&correlation) {
        let is_involved = |k: usize| {
            eigenvalues
                .iter()
                .zip(vectors.row(k))
                .any(|(&value, weight)| value < SINGULAR && weight.abs() > INVOLVED)
        };
        let collinear = names(&is_involved);
        if !collinear.is_empty() {
            return Err(Error::Collinear { names: collinear });
        }
    }

    let range = |(k, &(low, high)): (usize, &(f64, f64))| {
        let surprise = if ordinal {
            at_start.gradient[k] / events
        } else {
            observed_sum(k) / events - expected_mean(k)
        };
        (high - low).max(square(k).sqrt()).max(surprise.abs())
    };
    Ok(centring.bounds.iter().enumerate().map(range).collect())
}

//! Finds constant and collinear statistics, from the information where all rows weigh the same.

use ndarray::Axis;

use super::centring::Centring;
use crate::math::{Derivatives, linalg};
use crate::statistics::Statistics;

/// Values whose spread is below this share of their size differ only by rounding.
const ROUNDING: f64 = 1e-14;

/// What is left of a variance that was taken as a difference of mean squares.
const CANCELLED: f64 = 1e-12;

/// An eigenvalue of the correlation matrix below this is a linear dependence.
const SINGULAR: f64 = 1e-11;

/// A statistic takes part in a dependence if its weight in the eigenvector is above this.
const INVOLVED: f64 = 1e-5;

/// What the data can tell about each coefficient.
pub(super) struct Identification {
    /// The statistics that never vary.
    pub constant: Vec<usize>,
    /// About how far each statistic ranges, which is the scale of its coefficient.
    pub ranges: Vec<f64>,
}

impl Identification {
    /// Whether this survey of a `rough` pass shows that all coefficients are identified. More time
    /// points only add to the information, and the ranges then rest on the events of all of them.
    pub fn holds_for_whole(
        &self,
        statistics: &Statistics,
        centring: &Centring,
        rough: &Derivatives,
    ) -> bool {
        let all = Vec::from_iter(0..self.ranges.len());
        let varies = |k: &usize| {
            let (low, high) = centring.bounds[*k];
            statistics.baselines().contains(k) || high - low > ROUNDING * low.abs().max(high.abs())
        };
        self.constant.is_empty()
            && all.iter().all(varies)
            && linalg::cholesky(&rough.information_matrix()).is_some()
            && collinear(rough, &all).is_empty()
    }
}

pub(super) fn survey(
    statistics: &Statistics,
    centring: &Centring,
    centre: &[f64],
    at_start: &Derivatives,
    exposure: f64,
) -> Identification {
    let (values, ordinal) = (&statistics.observed().values, statistics.is_ordinal());
    let (information, events) = (at_start.information_matrix(), values.nrows() as f64);
    // The number of events that the starting point expects.
    let expected = if ordinal || !statistics.baselines().is_empty() { events } else { exposure };
    let observed_sum =
        |k: usize| values.column(k).fold(0.0, |sum, value| sum + (value - centre[k]));
    let expected_mean = |k: usize| (observed_sum(k) - at_start.gradient[k]) / expected;
    let square = |k: usize| information[[k, k]] / expected;

    let is_constant = |&k: &usize| {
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
    };
    let range = |(k, &(low, high)): (usize, &(f64, f64))| {
        let surprise = if ordinal {
            at_start.gradient[k] / events
        } else {
            observed_sum(k) / events - expected_mean(k)
        };
        (high - low).max(square(k).sqrt()).max(surprise.abs())
    };
    Identification {
        constant: (0..centre.len()).filter(is_constant).collect(),
        ranges: centring.bounds.iter().enumerate().map(range).collect(),
    }
}

/// Those of `among` that take part in a linear dependence among them.
pub(super) fn collinear(at: &Derivatives, among: &[usize]) -> Vec<usize> {
    let information = at.among(among).information_matrix();
    let deviations = information.diag().sqrt();
    let correlation = &information / &deviations / deviations.view().insert_axis(Axis(1));
    let Some((eigenvalues, vectors)) = linalg::eigen(&correlation) else { return Vec::new() };
    let is_involved = |&k: &usize| {
        let mut directions = eigenvalues.iter().zip(vectors.row(k));
        directions.any(|(&value, weight)| value < SINGULAR && weight.abs() > INVOLVED)
    };
    (0..among.len()).filter(is_involved).map(|k| among[k]).collect()
}

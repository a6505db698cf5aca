//! Tests whose statistic is χ².

use ndarray::{Array1, Array2, Axis};
use statrs::distribution::{ChiSquared, ContinuousCDF};

use super::linalg;

/// A test whose statistic is χ² under its hypothesis.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Test {
    /// The statistic.
    pub statistic: f64,
    /// Its degrees of freedom.
    pub df: usize,
    /// The probability of a larger one.
    pub p_value: f64,
}

impl Test {
    pub(crate) fn new(statistic: f64, df: usize) -> Self {
        let chi = ChiSquared::new(df as f64).ok().filter(|_| !statistic.is_nan());
        Self { statistic, df, p_value: chi.map_or(f64::NAN, |chi| chi.sf(statistic)) }
    }

    /// Wald's test that the estimates `among` are all 0.
    pub(crate) fn of_estimates(
        estimates: &Array1<f64>,
        covariance: &Array2<f64>,
        among: &[usize],
    ) -> Self {
        let own = estimates.select(Axis(0), among);
        let inverse = linalg::inverse(&covariance.select(Axis(0), among).select(Axis(1), among));
        Self::new(inverse.map_or(f64::NAN, |inverse| own.dot(&inverse.dot(&own))), among.len())
    }

    /// The joint test of independent ones.
    pub fn joined(tests: impl IntoIterator<Item = Self>) -> Self {
        let (statistic, df) =
            tests.into_iter().fold((0.0, 0), |sum, it| (sum.0 + it.statistic, sum.1 + it.df));
        Self::new(statistic, df)
    }
}

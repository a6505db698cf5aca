//! What an estimator sees of a model.

use super::derivatives::Derivatives;
use crate::support::error::Result;

pub(crate) trait Objective {
    /// One pass over the data. A value out of range is −∞.
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives>;
}

impl<F: FnMut(&[f64]) -> Result<Derivatives>> Objective for F {
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        self(beta)
    }
}

//! What an estimator sees of a model.

use super::derivatives::Derivatives;
use crate::support::Result;

/// The highest derivative that is wanted. Higher ones may be left at 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    /// The value alone.
    Value,
    /// The value and the gradient.
    Score,
    /// Those and the negative Hessian.
    Information,
}

pub(crate) trait Objective {
    /// One pass over the data. A value out of range is −∞.
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives>;

    /// A pass that may save the work of derivatives above `order`.
    fn evaluate_to(&mut self, _order: Order, beta: &[f64]) -> Result<Derivatives> {
        self.evaluate(beta)
    }
}

impl<F: FnMut(&[f64]) -> Result<Derivatives>> Objective for F {
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        self(beta)
    }
}

//! A likelihood as an objective for estimators.

use super::backend::Wanted;
use super::prepared::Likelihood;
use crate::math::{Derivatives, Objective, Order};
use crate::support::{Control, Result};

/// A likelihood during one call.
pub(crate) struct Running<'a>(pub &'a mut Likelihood, pub &'a Control);

impl Objective for Running<'_> {
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        self.evaluate_to(Order::Information, beta)
    }

    fn evaluate_to(&mut self, order: Order, beta: &[f64]) -> Result<Derivatives> {
        Ok(self.0.sum(&[beta], Wanted { order, with_terms: false }, self.1)?.remove(0))
    }
}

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

/// The likelihood of a share of the time points. Its maximum is a cheap start for the whole.
pub(crate) struct Rough<'a>(pub &'a mut Likelihood, pub &'a Control);

impl Objective for Rough<'_> {
    /// Not finite if the engine has no rough pass.
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        let Self(likelihood, control) = self;
        control.begin("first estimate", 0);
        let unavailable = Derivatives { value: f64::NEG_INFINITY, ..Derivatives::zeros(0) };
        likelihood.engine.rough_pass(beta, control).unwrap_or(Ok(unavailable))
    }
}

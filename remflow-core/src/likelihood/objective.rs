//! What an estimator sees of a model.

use super::{Derivatives, Likelihood};
use crate::control::Control;
use crate::error::Result;

pub(crate) trait Objective {
    /// One pass over the data. A value out of range is −∞.
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives>;
}

impl<F: FnMut(&[f64]) -> Result<Derivatives>> Objective for F {
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        self(beta)
    }
}

/// A likelihood during one call.
pub(crate) struct Running<'a>(pub &'a mut Likelihood, pub &'a Control);

impl Objective for Running<'_> {
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        Ok(self.0.sum(&[beta], false, self.1)?.remove(0))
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

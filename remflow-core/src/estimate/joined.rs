//! The fits of the parts of one model, as one. An actor model has two parts.

use ndarray::{Array1, Array2, s};

use super::summary::Fit;
use crate::math::Test;

/// The parts share no coefficient, so their vectors are joined, their matrices are block diagonal,
/// and their criteria add up.
#[derive(Debug, Clone, Copy)]
pub struct JoinedFit<'a>(pub &'a [&'a Fit]);

impl JoinedFit<'_> {
    /// The sum of a quantity such as [`Fit::aic`].
    pub fn sum(self, of_part: impl Fn(&Fit) -> f64) -> f64 {
        self.0.iter().map(|fit| of_part(fit)).sum()
    }

    /// A vector such as [`Fit::standard_errors`], for all coefficients.
    pub fn vector(self, of_part: impl Fn(&Fit) -> Array1<f64>) -> Array1<f64> {
        self.0.iter().flat_map(|fit| of_part(fit)).collect()
    }

    /// A matrix such as the covariance, for all coefficients.
    pub fn matrix(self, of_part: impl Fn(&Fit) -> &Array2<f64>) -> Array2<f64> {
        let size = self.0.iter().map(|fit| of_part(fit).nrows()).sum();
        let (mut whole, mut end) = (Array2::zeros((size, size)), 0);
        for block in self.0.iter().map(|fit| of_part(fit)) {
            let own = end..end + block.nrows();
            end = own.end;
            whole.slice_mut(s![own.clone(), own]).assign(block);
        }
        whole
    }

    /// The test of all parts against their baselines alone.
    pub fn model_test(self) -> Test {
        Test::joined(self.0.iter().map(|fit| fit.model_test()))
    }
}

//! The estimates of the elastic net along falling λ.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::descent::Penalty;
use super::elastic_net::LambdaRule;
use super::folds::CrossValidation;
use super::spread::Spread;

const LENGTH: usize = 100;

/// The ridge sets nothing to 0, so its path starts where that of this α does.
const LEAST_ALPHA: f64 = 0.001;

/// What the elastic net adds to a fit.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Path {
    /// The share of the lasso in the penalty.
    pub alpha: f64,
    /// The λ of the fit.
    pub lambda: f64,
    /// How it was chosen, unless it was given.
    pub rule: Option<LambdaRule>,
    /// For each statistic, whether it is penalised.
    pub is_penalised: Vec<bool>,
    /// The falling values of λ; only one if it was given.
    #[serde(with = "crate::support::floats")]
    pub lambdas: Array1<f64>,
    /// Values of λ by statistics.
    #[serde(with = "crate::support::floats")]
    pub coefficients: Array2<f64>,
    /// The loss at each of them, unless λ was given.
    pub validation: Option<CrossValidation>,
}

impl Path {
    pub(crate) fn is_whole(&self, count: usize) -> bool {
        let length = self.lambdas.len();
        (self.is_penalised.len(), self.coefficients.dim()) == (count, (length, count))
            && self
                .validation
                .as_ref()
                .is_none_or(|it| [it.loss.len(), it.error.len()] == [length; 2])
    }
}

/// The penalty of one training set on the scale of its log-likelihood, but for λ.
pub(super) struct Scales {
    alpha: f64,
    /// The rows times the factor by which glmnet makes up for the unpenalised statistics.
    weight: f64,
    /// 0 for an unpenalised statistic.
    deviations: Vec<f64>,
    /// The statistics that are held at 0.
    constant: Vec<usize>,
}

impl Scales {
    pub fn new(alpha: f64, spread: &Spread, is_penalised: &[bool], constant: &[usize]) -> Self {
        let varying =
            Vec::from_iter((0..is_penalised.len()).filter(|&k| spread.deviation(k) > 0.0));
        let penalised = varying.iter().filter(|&&k| is_penalised[k]).count();
        let deviation =
            |(k, &is_penalised): (usize, &bool)| f64::from(is_penalised) * spread.deviation(k);
        Self {
            alpha,
            weight: spread.rows * varying.len() as f64 / penalised.max(1) as f64,
            deviations: is_penalised.iter().enumerate().map(deviation).collect(),
            constant: constant.to_vec(),
        }
    }

    /// The statistics that the penalty acts on.
    pub fn shrunk(&self) -> Vec<usize> {
        (0..self.deviations.len())
            .filter(|&k| self.deviations[k] > 0.0 && !self.constant.contains(&k))
            .collect()
    }

    pub fn penalty(&self, lambda: f64) -> Penalty {
        let (weight, deviations) = (lambda * self.weight, self.deviations.iter());
        let mut absolute = Vec::from_iter(deviations.clone().map(|it| weight * self.alpha * it));
        self.constant.iter().for_each(|&k| absolute[k] = f64::INFINITY);
        Penalty {
            absolute,
            squared: deviations.map(|it| weight * (1.0 - self.alpha) * it * it).collect(),
        }
    }

    /// From the least λ that keeps all penalised coefficients at 0, given the `score` there.
    pub fn lambdas(&self, score: &[f64], rows: f64) -> Array1<f64> {
        let of = |k: usize| {
            score[k].abs() / (self.weight * self.deviations[k] * self.alpha.max(LEAST_ALPHA))
        };
        let largest = self.shrunk().into_iter().map(of).fold(0.0, f64::max);
        let ratio: f64 = if rows < score.len() as f64 { 1e-2 } else { 1e-4 };
        Array1::linspace(0.0, 1.0, LENGTH).mapv(|power| largest * ratio.powf(power))
    }
}

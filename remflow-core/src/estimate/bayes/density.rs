//! The log posterior, in the coordinates that a sampler moves in.

use ndarray::{Array1, Array2, ArrayView1};

use super::NormalPrior;
use crate::data::Convention;
use crate::likelihood::{Likelihood, Running};
use crate::math::newton::Maximum;
use crate::math::{Derivatives, Objective, Order, linalg, packed};
use crate::statistics::Statistics;
use crate::support::{Control, Result, refuse};

const DEFAULT_VARIANCE: f64 = 100.0;

/// A covariance may be this far from symmetric, as correlations go.
const ASYMMETRY: f64 = 1e-8;

/// The prior of the centred coefficients.
pub(super) struct Prior {
    mean: Array1<f64>,
    precision: Array2<f64>,
}

impl Prior {
    /// `forth` takes centred coefficients to the caller's, and `back` undoes that.
    pub fn new(
        given: &NormalPrior,
        statistics: &Statistics,
        forth: &Array2<f64>,
        back: &Array2<f64>,
    ) -> Result<Self> {
        let count = forth.nrows();
        let mean = given.mean.clone().map_or_else(|| Array1::zeros(count), Array1::from);
        if mean.len() != count || mean.iter().any(|value| !value.is_finite()) {
            refuse!("the prior's mean must have a finite value for each of {count} coefficients");
        }
        let covariance = match &given.covariance {
            None => DEFAULT_VARIANCE * Array2::eye(count),
            Some(rows) if rows.len() == count && rows.iter().all(|row| row.len() == count) => {
                Array2::from_shape_fn((count, count), |(k, l)| rows[k][l])
            }
            Some(_) => refuse!("the prior's vcov must be a matrix of {count} by {count}"),
        };
        let is_symmetric = packed::entries(count).all(|(k, l)| {
            let scale = (covariance[[k, k]] * covariance[[l, l]]).sqrt();
            (covariance[[k, l]] - covariance[[l, k]]).abs() <= ASYMMETRY * scale
        });
        let Some(mut precision) = is_symmetric.then(|| linalg::inverse(&covariance)).flatten()
        else {
            refuse!("the prior's vcov must be symmetric and positive definite");
        };
        for &baseline in flat_baselines(given, statistics)? {
            precision[[baseline, baseline]] = 0.0;
        }
        Ok(Self { mean: back.dot(&mean), precision: forth.t().dot(&precision).dot(forth) })
    }

    pub fn added_to(&self, mut likelihood: Derivatives, beta: &[f64]) -> Derivatives {
        let distance = &ArrayView1::from(beta) - &self.mean;
        let pull = self.precision.dot(&distance);
        likelihood.value -= distance.dot(&pull) / 2.0;
        packed::add_scaled(&mut likelihood.gradient, -1.0, &pull.to_vec());
        packed::add_scaled(&mut likelihood.information, 1.0, &packed::pack(&self.precision));
        likelihood
    }
}

/// The default prior leaves baselines free, so that no slope depends on where a covariate's zero lies.
fn flat_baselines<'a>(given: &NormalPrior, statistics: &'a Statistics) -> Result<&'a [usize]> {
    let is_default = given.mean.is_none() && given.covariance.is_none();
    if !is_default || statistics.history().convention() == Convention::Remstats {
        return Ok(&[]);
    }
    for &k in statistics.baselines() {
        let events = statistics.observed().values.column(k);
        // In ordinal time a baseline is a ratio of two rates.
        if events.sum() == 0.0 || (statistics.is_ordinal() && events.sum() == events.len() as f64) {
            refuse!(
                "under a flat prior {} has no posterior, since a process has no scored event; give a prior",
                statistics.names()[k]
            );
        }
    }
    Ok(statistics.baselines())
}

/// The centred coefficients are `origin` plus `factor` times the position.
pub(super) struct Coordinates {
    pub origin: Array1<f64>,
    pub factor: Array2<f64>,
    pub inverse: Array2<f64>,
}

impl Coordinates {
    /// Those in which the posterior is standard normal near its mode.
    pub fn whitening(mode: &Maximum) -> Result<Self> {
        let precision = mode.derivatives.information_matrix();
        let Some(factor) = linalg::inverse(&precision).as_ref().and_then(linalg::cholesky) else {
            refuse!(
                "the posterior is too flat to sample; give a narrower prior or rescale the statistics"
            );
        };
        Ok(Self { origin: mode.beta.clone().into(), inverse: factor.t().dot(&precision), factor })
    }

    pub fn coefficients_at(&self, position: ArrayView1<f64>) -> Vec<f64> {
        (self.factor.dot(&position) + &self.origin).to_vec()
    }

    pub fn position_of(&self, coefficients: &Array1<f64>) -> Array1<f64> {
        self.inverse.dot(&(coefficients - &self.origin))
    }
}

pub(super) struct Density<'a> {
    pub likelihood: Likelihood,
    pub prior: &'a Prior,
    pub coordinates: &'a Coordinates,
    pub control: &'a Control,
}

impl Density<'_> {
    /// The log posterior and its gradient, unless they are out of range.
    pub fn at(&mut self, position: ArrayView1<f64>) -> Result<Option<(f64, Array1<f64>)>> {
        let beta = self.coordinates.coefficients_at(position);
        if beta.iter().any(|value| !value.is_finite()) {
            return Ok(None);
        }
        let there = self.prior.added_to(
            Running(&mut self.likelihood, self.control).evaluate_to(Order::Score, &beta)?,
            &beta,
        );
        let gradient = self.coordinates.factor.t().dot(&ArrayView1::from(&there.gradient));
        Ok(there.is_finite().then_some((there.value, gradient)))
    }
}

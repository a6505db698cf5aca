//! A fitted model and the quantities that are reported with it.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};

use super::details::Details;
use super::half_lives::HalfLife;
use super::sandwich::Clusters;
use super::smooths::SmoothTerm;
use crate::likelihood::Ties;
use crate::likelihood::backend::Plan;
use crate::math::Test;
use crate::math::newton::Stop;
use crate::support::Warning;

/// A fitted model. It prints as a table. What has no meaning for its estimator is NaN.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fit {
    /// The statistics.
    pub names: Vec<String>,
    /// Their coefficients.
    #[serde(with = "crate::support::floats")]
    pub coefficients: Array1<f64>,
    /// The inverse of the information; NaN if that is singular.
    #[serde(with = "crate::support::floats")]
    pub covariance: Array2<f64>,
    /// The value at the estimate.
    #[serde(with = "crate::support::floats")]
    pub log_likelihood: f64,
    /// The score at the estimate.
    #[serde(with = "crate::support::floats")]
    pub gradient: Array1<f64>,
    /// The negative Hessian at the estimate.
    #[serde(with = "crate::support::floats")]
    pub information: Array2<f64>,
    /// −2ℓ of one constant rate for each process, or of equal chances in ordinal time.
    #[serde(with = "crate::support::floats")]
    pub null_deviance: f64,
    /// The baselines, which are the parameters of the null model. `None` if the model lacks one
    /// that it needs to include the null model.
    #[serde(default = "no_parameters")]
    pub null_parameters: Option<usize>,
    /// What the deviance falls by if each process of a duration model has a rate of its own, where
    /// `null_deviance` gives them one together.
    #[serde(default, with = "crate::support::floats")]
    pub baseline_deviance: f64,
    /// WAIC, if it was asked for.
    #[serde(with = "crate::support::floats")]
    pub waic: Option<f64>,
    /// The number of scored time points; in a model of receivers, of choices.
    pub time_points: usize,
    /// The n of BIC: the time points; in an ordinal duration model the events; in a mixture the rows.
    pub observations: usize,
    /// The number of scored events.
    pub events: usize,
    /// The events that only joined the past, since an actor of theirs was not yet at risk.
    #[serde(default)]
    pub unscored: usize,
    /// Those that were estimated. The covariance allows for them, and the criteria count them.
    #[serde(default)]
    pub half_lives: Vec<HalfLife>,
    /// The terms with a penalty on their roughness. The gradient and the information include it, and
    /// the log-likelihood does not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub smooths: Vec<SmoothTerm>,
    /// If the covariance is a sandwich, its clusters.
    pub clusters: Option<Clusters>,
    /// The Monte Carlo error of each estimate, from a guided sample or from the log determinant of
    /// many random intercepts. The covariance includes it.
    #[serde(default, with = "crate::support::floats")]
    pub sampling_errors: Option<Array1<f64>>,
    /// The rule for simultaneous events; none in exact time.
    pub ties: Option<Ties>,
    /// Why the optimiser stopped.
    pub stop: Stop,
    /// The steps taken on the whole likelihood.
    pub iterations: usize,
    /// The passes over the data.
    pub passes: usize,
    /// How the likelihood was computed.
    pub plan: Plan,
    /// Why the fit did not converge, if it did not, and what else needs attention.
    pub warnings: Vec<Warning>,
    /// The [`remarks`](crate::statistics::Statistics::remarks) of its statistics.
    #[serde(default)]
    pub remarks: Vec<String>,
    /// What an estimator other than maximum likelihood adds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub details: Option<Details>,
}

fn no_parameters() -> Option<usize> {
    Some(0)
}

impl Fit {
    /// Whether the estimate is a maximum, with finite standard errors.
    pub fn converged(&self) -> bool {
        self.stop == Stop::Converged
    }

    /// The square roots of the diagonal of the covariance.
    pub fn standard_errors(&self) -> Array1<f64> {
        self.covariance.diag().sqrt()
    }

    /// −2ℓ.
    pub fn residual_deviance(&self) -> f64 {
        -2.0 * self.log_likelihood
    }

    /// The null deviance less the residual deviance.
    pub fn model_deviance(&self) -> f64 {
        self.null_deviance - self.residual_deviance()
    }

    /// The likelihood-ratio test against the model with the baselines alone. It holds for maximum
    /// likelihood without clusters and smooth terms only, and is NaN otherwise.
    pub fn model_test(&self) -> Test {
        let applies = self.details.is_none() && self.clusters.is_none() && self.smooths.is_empty();
        let Some(baselines) = self.null_parameters.filter(|_| applies) else {
            return Test::new(f64::NAN, 0);
        };
        let statistic = (self.model_deviance() - self.baseline_deviance).max(0.0);
        Test::new(statistic, (self.parameters() as usize).saturating_sub(baselines))
    }

    /// The p-value of that test.
    pub fn model_p_value(&self) -> f64 {
        self.model_test().p_value
    }

    /// Akaike's criterion.
    pub fn aic(&self) -> f64 {
        self.residual_deviance() + 2.0 * self.parameters()
    }

    /// Akaike's criterion, corrected for the number of time points.
    pub fn aicc(&self) -> f64 {
        self.aicc_for(self.time_points as f64)
    }

    /// The same for `n` observations.
    pub fn aicc_for(&self, n: f64) -> f64 {
        let parameters = self.parameters();
        self.aic() + 2.0 * parameters * (parameters + 1.0) / (n - parameters - 1.0).max(1.0)
    }

    /// The Bayesian criterion, for [`observations`](Self::observations).
    pub fn bic(&self) -> f64 {
        self.bic_for(self.observations as f64)
    }

    /// The same for `n` observations.
    pub fn bic_for(&self, n: f64) -> f64 {
        self.residual_deviance() + self.parameters() * n.ln()
    }

    /// What the criteria count. A Bayesian fit has no such number.
    pub fn parameters(&self) -> f64 {
        let removed: f64 = self.smooths.iter().map(|it| it.columns.len() as f64 - it.df).sum();
        let count = (self.names.len() + self.half_lives.len()) as f64 - removed;
        match &self.details {
            None | Some(Details::Shrinkage(_)) => count,
            Some(Details::Posterior(_)) => f64::NAN,
            Some(Details::ElasticNet(_)) => {
                self.coefficients.iter().filter(|&&it| it != 0.0).count() as f64
            }
            Some(Details::Fixed(effects)) => count + effects.parameters as f64,
            Some(Details::Random(terms)) => {
                count + terms.iter().map(|it| it.parameters()).sum::<usize>() as f64
            }
            Some(Details::Mixture(classes)) => classes.parameters() as f64,
        }
    }
}

//! A fitted model and the quantities that are reported with it.

use ndarray::{Array1, Array2};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};

use super::Stop;
use crate::backend::Plan;
use crate::error::{Result, Warning, refuse};
use crate::likelihood::Ties;

/// The maximum-likelihood estimate. It prints as a table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fit {
    /// The statistics.
    pub names: Vec<String>,
    /// Their coefficients.
    #[serde(with = "crate::floats")]
    pub coefficients: Array1<f64>,
    /// The inverse of the information; NaN if that is singular.
    #[serde(with = "crate::floats")]
    pub covariance: Array2<f64>,
    /// The value at the estimate.
    #[serde(with = "crate::floats")]
    pub log_likelihood: f64,
    /// The score at the estimate.
    #[serde(with = "crate::floats")]
    pub gradient: Array1<f64>,
    /// The negative Hessian at the estimate.
    #[serde(with = "crate::floats")]
    pub information: Array2<f64>,
    /// −2ℓ of one constant rate, or of equal chances in ordinal time.
    #[serde(with = "crate::floats")]
    pub null_deviance: f64,
    /// WAIC, if it was asked for.
    #[serde(with = "crate::floats")]
    pub waic: Option<f64>,
    /// The number of scored time points; in a model of receivers, of choices.
    pub time_points: usize,
    /// The n of BIC: the time points, but in an ordinal duration model the events.
    pub observations: usize,
    /// The number of scored events.
    pub events: usize,
    /// The rule for simultaneous events; none in exact time.
    pub ties: Option<Ties>,
    /// Why the optimiser stopped.
    pub stop: Stop,
    /// The Newton steps taken on the whole likelihood.
    pub iterations: usize,
    /// The passes over the data.
    pub passes: usize,
    /// How the likelihood was computed.
    pub plan: Plan,
    /// Why the fit did not converge, if it did not.
    pub warnings: Vec<Warning>,
}

/// One row of a table of coefficients.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coefficient {
    /// The statistic.
    pub term: String,
    /// Its coefficient.
    pub estimate: f64,
    /// The standard error.
    pub std_error: f64,
    /// z, the estimate over its standard error.
    pub statistic: f64,
    /// The two-sided p-value of z.
    pub p_value: f64,
    /// The lower end of the normal confidence interval.
    pub conf_low: f64,
    /// The upper end.
    pub conf_high: f64,
    /// The approximate posterior probability that the coefficient is 0: B / (1 + B), with the
    /// Bayes factor B = √n exp(−z² / 2).
    pub probability_of_zero: f64,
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

    /// The coefficients with tests and with intervals at `conf_level`, such as 0.95.
    pub fn table(&self, conf_level: f64) -> Result<Vec<Coefficient>> {
        if !(conf_level > 0.0 && conf_level < 1.0) {
            refuse!("conf_level is {conf_level}; it must be between 0 and 1, such as 0.95");
        }
        let normal = Normal::standard();
        let width = -normal.inverse_cdf((1.0 - conf_level) / 2.0);
        let row = |((term, &estimate), std_error): ((&String, &f64), f64)| {
            let z = estimate / std_error;
            let bayes_factor = (self.time_points as f64).sqrt() * (-z * z / 2.0).exp();
            Coefficient {
                term: term.clone(),
                estimate,
                std_error,
                statistic: z,
                p_value: 2.0 * normal.sf(z.abs()),
                conf_low: estimate - width * std_error,
                conf_high: estimate + width * std_error,
                probability_of_zero: bayes_factor / (1.0 + bayes_factor),
            }
        };
        Ok(self.names.iter().zip(&self.coefficients).zip(self.standard_errors()).map(row).collect())
    }

    /// −2ℓ.
    pub fn residual_deviance(&self) -> f64 {
        -2.0 * self.log_likelihood
    }

    /// The null deviance less the residual deviance.
    pub fn model_deviance(&self) -> f64 {
        self.null_deviance - self.residual_deviance()
    }

    /// The p-value of the model deviance under χ² with one degree of freedom per coefficient.
    pub fn model_p_value(&self) -> f64 {
        ChiSquared::new(self.parameters()).map_or(f64::NAN, |chi| chi.sf(self.model_deviance()))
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

    fn parameters(&self) -> f64 {
        self.names.len() as f64
    }
}

impl std::fmt::Display for Fit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let width = self.names.iter().map(|name| name.chars().count()).fold(4, usize::max);
        let number = |value: f64| {
            if (1e-3..1e6).contains(&value.abs()) {
                format!("{value:.5}")
            } else {
                format!("{value:.3e}")
            }
        };
        writeln!(
            f,
            "{:width$} {:>12} {:>12} {:>9} {:>11}",
            "term", "estimate", "std. error", "z", "p"
        )?;
        for row in self.table(0.95).map_err(|_| std::fmt::Error)? {
            let [estimate, error, p] = [row.estimate, row.std_error, row.p_value].map(number);
            writeln!(
                f,
                "{:width$} {estimate:>12} {error:>12} {:>9.2} {p:>11}",
                row.term, row.statistic
            )?;
        }
        write!(
            f,
            "log-likelihood {:.2}, AIC {:.2}, BIC {:.2}, {} events",
            self.log_likelihood,
            self.aic(),
            self.bic(),
            self.events
        )?;
        if let Some(ties) = self.ties.filter(|_| self.events > self.time_points) {
            write!(f, ", ties: {ties}")?;
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))
    }
}

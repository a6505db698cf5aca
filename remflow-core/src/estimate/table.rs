//! A fit as a table of coefficients, and as text.

use ndarray::{ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal};
use statrs::statistics::{Data, OrderStatistics};

use super::details::Details;
use super::summary::Fit;
use crate::support::{Result, refuse};

/// One row of a table of coefficients. What has no meaning for the estimator is NaN.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Coefficient {
    /// The statistic.
    pub term: String,
    /// Its coefficient; in a Bayesian fit, the posterior mean.
    pub estimate: f64,
    /// The standard error, or the posterior standard deviation.
    pub std_error: f64,
    /// z, the estimate over its standard error. A smooth term has a χ² here, and no estimate.
    pub statistic: f64,
    /// The two-sided p-value of z.
    pub p_value: f64,
    /// The lower end of the normal confidence interval, or of the central credible interval.
    pub conf_low: f64,
    /// The upper end.
    pub conf_high: f64,
    /// The approximate posterior probability that the coefficient is 0: B / (1 + B), with the
    /// Bayes factor B = √n exp(−z² / 2).
    pub probability_of_zero: f64,
}

/// The share of a distribution below a central interval.
pub(crate) fn tail(conf_level: f64) -> Result<f64> {
    if !(conf_level > 0.0 && conf_level < 1.0) {
        refuse!("conf_level is {conf_level}; it must be between 0 and 1, such as 0.95");
    }
    Ok((1.0 - conf_level) / 2.0)
}

pub(super) fn central_interval(draws: ArrayView1<f64>, tail: f64) -> (f64, f64) {
    let mut draws = Data::new(draws.to_vec());
    (draws.quantile(tail), draws.quantile(1.0 - tail))
}

impl Coefficient {
    /// With a z test and a normal interval, from `n` observations.
    pub(super) fn wald(term: String, estimate: f64, std_error: f64, tail: f64, n: usize) -> Self {
        let (normal, z) = (Normal::standard(), estimate / std_error);
        let width = -normal.inverse_cdf(tail) * std_error;
        let bayes_factor = (n as f64).sqrt() * (-z * z / 2.0).exp();
        Self {
            term,
            estimate,
            std_error,
            statistic: z,
            p_value: 2.0 * normal.sf(z.abs()),
            conf_low: estimate - width,
            conf_high: estimate + width,
            probability_of_zero: bayes_factor / (1.0 + bayes_factor),
        }
    }

    /// A posterior has no test. Without draws it is normal.
    fn make_credible(&mut self, draws: ArrayView1<f64>, tail: f64) {
        (self.statistic, self.p_value, self.probability_of_zero) = (f64::NAN, f64::NAN, f64::NAN);
        if !draws.is_empty() {
            (self.conf_low, self.conf_high) = central_interval(draws, tail);
        }
    }
}

impl Fit {
    /// The same as [`coefficient_table`](Self::coefficient_table), with one row for each smooth term.
    pub fn table(&self, conf_level: f64) -> Result<Vec<Coefficient>> {
        Ok(self.with_smooths(self.coefficient_table(conf_level)?))
    }

    /// The coefficients with tests and with intervals at `conf_level`, such as 0.95.
    ///
    /// A mixture has rows `class1::name` and so on.
    pub fn coefficient_table(&self, conf_level: f64) -> Result<Vec<Coefficient>> {
        let tail = tail(conf_level)?;
        let rows = |prefix: &str, estimates: ArrayView1<f64>| {
            let row = |((name, &estimate), error): ((&String, &f64), f64)| {
                Coefficient::wald(
                    format!("{prefix}{name}"),
                    estimate,
                    error,
                    tail,
                    self.time_points,
                )
            };
            Vec::from_iter(self.names.iter().zip(estimates).zip(self.standard_errors()).map(row))
        };
        let credible = |estimates: ArrayView1<f64>, draws: ArrayView2<f64>| {
            let mut rows = rows("", estimates);
            rows.iter_mut()
                .zip(draws.columns())
                .for_each(|(row, draws)| row.make_credible(draws, tail));
            rows
        };
        Ok(match &self.details {
            Some(Details::Posterior(it)) => credible(it.mean.view(), it.draws.view()),
            Some(Details::Shrinkage(it)) => credible(self.coefficients.view(), it.draws.view()),
            Some(Details::Mixture(it)) => {
                let classes = (1..).zip(it.coefficients.columns());
                classes.flat_map(|(class, own)| rows(&format!("class{class}::"), own)).collect()
            }
            _ => rows("", self.coefficients.view()),
        })
    }

    /// Puts one row in the place of those of each smooth term.
    fn with_smooths(&self, rows: Vec<Coefficient>) -> Vec<Coefficient> {
        let row = |(k, own)| match self.smooths.iter().find(|it| it.columns.contains(&k)) {
            None => Some(own),
            Some(smooth) => (smooth.columns[0] == k).then(|| Coefficient {
                statistic: smooth.statistic,
                p_value: smooth.test().p_value,
                ..Coefficient::wald(smooth.term.clone(), f64::NAN, f64::NAN, 0.5, 0)
            }),
        };
        rows.into_iter().enumerate().filter_map(row).collect()
    }
}

fn number(value: f64) -> String {
    match value.abs() {
        size if size.is_nan() => String::new(),
        size if size == 0.0 || (1e-3..1e6).contains(&size) => format!("{value:.5}"),
        _ => format!("{value:.3e}"),
    }
}

pub(super) fn write_table(
    f: &mut std::fmt::Formatter<'_>,
    rows: &[Coefficient],
) -> std::fmt::Result {
    let width = rows.iter().map(|row| row.term.chars().count()).fold(4, usize::max);
    writeln!(
        f,
        "{:width$} {:>12} {:>12} {:>9} {:>11}",
        "term", "estimate", "std. error", "z", "p"
    )?;
    rows.iter().try_for_each(|row| {
        let [estimate, error, p] = [row.estimate, row.std_error, row.p_value].map(number);
        let z =
            if row.statistic.is_nan() { String::new() } else { format!("{:.2}", row.statistic) };
        writeln!(f, "{:width$} {estimate:>12} {error:>12} {z:>9} {p:>11}", row.term)
    })
}

impl std::fmt::Display for Fit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write_table(f, &self.table(0.95).map_err(|_| std::fmt::Error)?)?;
        match &self.details {
            Some(Details::Posterior(it)) => {
                let (r_hat, size) = it.worst_mixing();
                write!(f, "R-hat up to {r_hat:.3}, effective size from {size:.0}, ")?;
            }
            Some(Details::ElasticNet(it)) => writeln!(f, "lambda {}", number(it.lambda))?,
            Some(Details::Fixed(effects)) => {
                for term in &effects.terms {
                    let idle = term.values.iter().filter(|it| it.is_infinite()).count();
                    writeln!(
                        f,
                        "fixed effects of {}: {} levels, {idle} without events",
                        term.group,
                        term.values.len()
                    )?;
                }
            }
            Some(Details::Random(terms)) => {
                for term in terms {
                    for (name, &variance) in term.names.iter().zip(term.covariance.diag()) {
                        writeln!(f, "variance of {}::{name} {}", term.group, number(variance))?;
                    }
                }
            }
            Some(Details::Mixture(it)) => writeln!(f, "shares of the classes {:.3}", it.shares)?,
            Some(Details::Shrinkage(_)) | None => {}
        }
        for it in &self.smooths {
            writeln!(f, "degrees of freedom of {} {:.2}", it.term, it.df)?;
        }
        for it in &self.half_lives {
            writeln!(f, "half-life of {} {}", it.term, number(it.estimate))?;
        }
        if self.parameters().is_finite() {
            let (value, aic, bic) = (self.log_likelihood, self.aic(), self.bic());
            write!(f, "log-likelihood {value:.2}, AIC {aic:.2}, BIC {bic:.2}, ")?;
        }
        write!(f, "{} events", self.events)?;
        if let Some(ties) = self.ties.filter(|_| self.events > self.time_points) {
            write!(f, ", ties: {ties}")?;
        }
        if let Some(errors) = &self.sampling_errors {
            let share = (errors / self.standard_errors()).fold(0.0, |most, &it| it.max(most));
            write!(f, "\nThe Monte Carlo error is up to {share:.2} of a standard error.")?;
        }
        self.remarks.iter().try_for_each(|remark| write!(f, "\n{remark}"))?;
        self.warnings.iter().try_for_each(|warning| write!(f, "\nwarning: {warning}"))
    }
}

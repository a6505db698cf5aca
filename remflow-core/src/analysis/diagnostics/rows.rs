//! Residuals of the number of events on every row, in exact time.

use ndarray::ArrayView1;

use crate::statistics::Statistics;
use crate::support::{Control, Result, limits, refuse};

/// An item for each row of [`Statistics::stacked`], after [`Statistics::split`].
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct RowResiduals {
    /// μ, the expected number of events.
    pub expected: Vec<f64>,
    /// (y − μ) / √μ, for y observed events.
    pub pearson: Vec<f64>,
    /// The signed root of 2 (y log(y / μ) − y + μ).
    pub deviance: Vec<f64>,
}

/// It takes 24 bytes for every row of every time point, and is refused if they do not fit.
pub fn row_residuals(
    statistics: &Statistics,
    coefficients: &[f64],
    control: &Control,
) -> Result<RowResiduals> {
    if statistics.is_ordinal() {
        refuse!("residuals by row need exact time");
    }
    statistics.check_coefficients(coefficients)?;
    let statistics = &statistics.split_for(coefficients, control)?;
    let steps = 0..statistics.steps();
    let rows = statistics.total_rows();
    limits::check_memory("a residual for every row of every time point", 24.0 * rows)?;
    let empty = || Vec::with_capacity(rows as usize);
    let mut found = RowResiduals { expected: empty(), pearson: empty(), deviance: empty() };
    control.begin("residuals", steps.len());
    for step in steps {
        control.check()?;
        let about = statistics.step(step)?;
        let mut expected = statistics.predictors(step, coefficients)?.exp() * about.waiting_time;
        about.weights.into_iter().for_each(|weights| expected *= &ArrayView1::from(weights));
        let mut counts = vec![0.0; expected.len()];
        about.observed.iter().for_each(|&row| counts[row as usize] += 1.0);
        for (y, mu) in counts.into_iter().zip(expected) {
            let half = if y == 0.0 { mu } else { y * (y / mu).ln() - y + mu };
            found.expected.push(mu);
            found.pearson.push(if y == 0.0 { -mu.sqrt() } else { (y - mu) / mu.sqrt() });
            found.deviance.push((2.0 * half.max(0.0)).sqrt().copysign(y - mu));
        }
        control.advance(1);
    }
    Ok(found)
}

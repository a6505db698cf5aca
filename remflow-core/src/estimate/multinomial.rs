//! The multinomial logit on a plain table, for event attributes and for the classes of a mixture.

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut1, Axis, s};

use super::identify;
use crate::math::newton::{self, Maximum};
use crate::math::{Derivatives, Objective, packed};
use crate::support::{Control, Error, Result};

/// Turns logs of weights into shares, and returns the log of their total.
pub(super) fn normalise(mut logs: ArrayViewMut1<f64>) -> f64 {
    let top = logs.fold(f64::NEG_INFINITY, |top, &log| top.max(log));
    logs.mapv_inplace(|log| (log - top).exp());
    let total = logs.sum();
    logs /= total;
    top + total.ln()
}

pub(super) fn is_constant(values: ndarray::ArrayView1<f64>) -> bool {
    values.iter().all(|value| (value - values[0]).abs() <= 1e-14 * value.abs())
}

/// A column of ones, and then the columns of a table with mean 0 and variance 1.
pub(super) struct Predictors {
    pub values: Array2<f64>,
    /// Takes coefficients of these to those of ones and the table.
    pub unscaling: Array2<f64>,
}

impl Predictors {
    /// Constant or collinear columns are errors.
    pub fn new(table: Array2<f64>, names: &[String]) -> Result<Self> {
        let (rows, count) = table.dim();
        let constant = Vec::from_iter(
            (0..count).filter(|&k| is_constant(table.column(k))).map(|k| names[k].clone()),
        );
        if !constant.is_empty() {
            return Err(Error::Constant { names: constant, ordinal: false });
        }
        let (means, deviations) =
            (table.sum_axis(Axis(0)) / rows as f64, table.std_axis(Axis(0), 0.0));
        let (mut values, mut unscaling) = (Array2::ones((rows, count + 1)), Array2::eye(count + 1));
        values.slice_mut(s![.., 1..]).assign(&((table - &means) / &deviations));
        unscaling.diag_mut().slice_mut(s![1..]).assign(&deviations.recip());
        unscaling.slice_mut(s![0, 1..]).assign(&(-means / deviations));
        let products = Derivatives {
            information: packed::pack(&values.t().dot(&values)),
            ..Derivatives::zeros(count + 1)
        };
        match identify::collinear(&products, &Vec::from_iter(1..=count)).as_slice() {
            [] => Ok(Self { values, unscaling }),
            found => Err(Error::Collinear {
                names: found.iter().map(|&k| names[k - 1].clone()).collect(),
            }),
        }
    }

    pub fn ranges(&self) -> Vec<f64> {
        self.values.abs().fold_axis(Axis(0), 0.0, |&top: &f64, &size| top.max(size)).to_vec()
    }
}

/// Its coefficients are those of each level but the first, one level after another.
pub(super) struct Multinomial<'a> {
    pub predictors: &'a Predictors,
    /// Rows by levels. Each row sums to 1.
    pub targets: &'a Array2<f64>,
    pub control: &'a Control,
}

impl Multinomial<'_> {
    pub fn maximise(mut self, start: Vec<f64>, max_iterations: usize) -> Result<Maximum> {
        let (at_start, ranges) =
            (self.evaluate(&start)?, self.predictors.ranges().repeat(self.targets.ncols() - 1));
        newton::maximise(&mut self, start, at_start, ranges, max_iterations)
    }
}

impl Objective for Multinomial<'_> {
    fn evaluate(&mut self, beta: &[f64]) -> Result<Derivatives> {
        let (x, others) = (&self.predictors.values, self.targets.ncols() - 1);
        let (count, mut shares) = (x.ncols(), Array2::zeros(self.targets.dim()));
        let by_level =
            ArrayView2::from_shape((others, count), beta).expect("each level has all predictors");
        shares.slice_mut(s![.., 1..]).assign(&x.dot(&by_level.t()));
        let value =
            (&shares * self.targets).sum() - shares.outer_iter_mut().map(normalise).sum::<f64>();
        let gradient = (self.targets - &shares).slice(s![.., 1..]).t().dot(x);
        let mut information = Array2::zeros((beta.len(), beta.len()));
        for (a, b) in packed::entries(others) {
            self.control.check()?;
            let weights: Array1<f64> =
                &shares.column(a + 1) * (f64::from(a == b) - &shares.column(b + 1));
            let block = s![a * count..(a + 1) * count, b * count..(b + 1) * count];
            information.slice_mut(block).assign(&(&x.t() * &weights).dot(x));
        }
        Ok(Derivatives {
            value,
            gradient: gradient.into_iter().collect(),
            information: packed::pack(&information),
            terms: Vec::new(),
        })
    }
}

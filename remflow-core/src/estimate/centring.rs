//! Moves statistics that lie far from zero next to it, and the results back.
//!
//! A covariate near 1e6 is all but collinear with the baseline. Subtracting a constant from it
//! changes only the baseline, so the fit is done there.

use ndarray::{Array1, Array2, ArrayViewMut1};

use crate::statistics::Statistics;

pub(super) struct Centring {
    /// The smallest and largest observed value of each statistic.
    pub bounds: Vec<(f64, f64)>,
    /// The observed value nearest to zero, or 0 without a baseline to take up the difference.
    pub centre: Array1<f64>,
    baseline: Option<usize>,
}

impl Centring {
    pub fn new(statistics: &Statistics) -> Self {
        let widen = |(low, high): (f64, f64), &value: &f64| (low.min(value), high.max(value));
        let columns = statistics.observed().values.columns().into_iter();
        let bounds: Vec<_> =
            columns.map(|column| column.fold((f64::INFINITY, f64::NEG_INFINITY), widen)).collect();
        let baseline = statistics.baseline();
        let centre = |(k, &(low, high))| {
            if baseline.is_some_and(|baseline| baseline != k) { 0f64.clamp(low, high) } else { 0.0 }
        };
        Self { centre: bounds.iter().enumerate().map(centre).collect(), bounds, baseline }
    }

    pub fn coefficients(&self, mut centred: Array1<f64>) -> Array1<f64> {
        self.move_coefficients(centred.view_mut());
        centred
    }

    pub fn gradient(&self, mut centred: Array1<f64>) -> Array1<f64> {
        self.move_gradient(centred.view_mut());
        centred
    }

    pub fn covariance(&self, centred: Array2<f64>) -> Array2<f64> {
        on_both_sides(centred, |line| self.move_coefficients(line))
    }

    pub fn information(&self, centred: Array2<f64>) -> Array2<f64> {
        on_both_sides(centred, |line| self.move_gradient(line))
    }

    fn move_coefficients(&self, mut line: ArrayViewMut1<f64>) {
        if let Some(baseline) = self.baseline {
            line[baseline] -= line.dot(&self.centre);
        }
    }

    fn move_gradient(&self, mut line: ArrayViewMut1<f64>) {
        if let Some(baseline) = self.baseline {
            let of_baseline = line[baseline];
            line.scaled_add(of_baseline, &self.centre);
        }
    }
}

fn on_both_sides(mut matrix: Array2<f64>, change: impl Fn(ArrayViewMut1<f64>)) -> Array2<f64> {
    matrix.rows_mut().into_iter().for_each(&change);
    matrix.columns_mut().into_iter().for_each(&change);
    (&matrix + &matrix.t()) / 2.0
}

//! Moves statistics that lie far from zero next to it, and the results back.
//!
//! A covariate near 1e6 is all but collinear with the baseline. Subtracting a constant from it
//! changes only the baseline, so the fit is done there.

use ndarray::{Array1, Array2, ArrayViewMut1};

use crate::data::Process;
use crate::design::Part;
use crate::statistics::Statistics;

pub(super) struct Centring {
    /// The smallest and largest observed value of each statistic.
    pub bounds: Vec<(f64, f64)>,
    /// The observed value nearest to zero, or 0 without a baseline to take up the difference.
    pub centre: Array1<f64>,
    /// For each statistic that is moved, the baseline that takes up the difference.
    baselines: Vec<Option<usize>>,
}

impl Centring {
    pub fn new(statistics: &Statistics) -> Self {
        let (observed, count) = (statistics.observed(), statistics.names().len());
        let mut bounds = vec![(f64::INFINITY, f64::NEG_INFINITY); count];
        let processes = Vec::from_iter((0..count).map(|k| statistics.process_of(k)));
        for step in 0..statistics.steps() {
            for (&row, values) in observed.rows(step).iter().zip(observed.at(step)) {
                let process = Process::BOTH[usize::from(row >= statistics.rows_before_ends(step))];
                for k in (0..count).filter(|&k| processes[k].is_none_or(|own| own == process)) {
                    bounds[k] = (bounds[k].0.min(values[k]), bounds[k].1.max(values[k]));
                }
            }
        }
        bounds.iter_mut().filter(|(low, high)| low > high).for_each(|unseen| *unseen = (0.0, 0.0));
        let can_move = !(statistics.part() == Part::Duration && statistics.is_stored());
        let baseline = |k| statistics.baseline_of(k).filter(|&baseline| can_move && baseline != k);
        let baselines = Vec::from_iter((0..count).map(baseline));
        let centre = |k: usize| baselines[k].map_or(0.0, |_| 0f64.clamp(bounds[k].0, bounds[k].1));
        Self { centre: (0..count).map(centre).collect(), bounds, baselines }
    }

    /// The statistics to fit, and what the likelihood has still to take off them.
    ///
    /// A statistic of a duration model is moved only on its own process's rows, so that is done in
    /// the design.
    pub fn apply(
        &self,
        statistics: &Statistics,
        control: &crate::support::Control,
    ) -> crate::support::Result<(Statistics, Vec<f64>)> {
        let centre = self.centre.to_vec();
        if statistics.part() != Part::Duration || centre.iter().all(|&value| value == 0.0) {
            return Ok((statistics.clone(), centre));
        }
        Ok((statistics.shifted(&centre, control)?, vec![0.0; centre.len()]))
    }

    /// Moves nothing.
    pub fn undone(self) -> Self {
        Self { centre: 0.0 * self.centre, baselines: vec![None; self.bounds.len()], ..self }
    }

    /// The matrix that takes centred coefficients to the caller's, and its inverse.
    pub fn matrices(&self) -> [Array2<f64>; 2] {
        let identity = Array2::eye(self.bounds.len());
        let mut forth = identity.clone();
        forth.columns_mut().into_iter().for_each(|column| self.move_coefficients(column));
        let back = 2.0 * identity - &forth;
        [forth, back]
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

    /// Each moved statistic with its baseline.
    fn moved(&self) -> impl Iterator<Item = (usize, usize)> {
        self.baselines.iter().enumerate().filter_map(|(k, baseline)| Some((k, (*baseline)?)))
    }

    fn move_coefficients(&self, mut line: ArrayViewMut1<f64>) {
        self.moved().for_each(|(k, baseline)| line[baseline] -= line[k] * self.centre[k]);
    }

    fn move_gradient(&self, mut line: ArrayViewMut1<f64>) {
        self.moved().for_each(|(k, baseline)| line[k] += line[baseline] * self.centre[k]);
    }
}

fn on_both_sides(mut matrix: Array2<f64>, change: impl Fn(ArrayViewMut1<f64>)) -> Array2<f64> {
    matrix.rows_mut().into_iter().for_each(&change);
    matrix.columns_mut().into_iter().for_each(&change);
    (&matrix + &matrix.t()) / 2.0
}

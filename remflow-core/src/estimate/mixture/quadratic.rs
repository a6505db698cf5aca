//! The M step of a mixture: one Newton step for all classes together.

use ndarray::{Array1, Array2, Array3, ArrayView2, Axis, aview1, s};

use crate::math::newton::FIRST_RADIUS;
use crate::math::{linalg, packed};

/// A step's intercept moves by at most this in one round.
const INTERCEPT_RADIUS: f64 = 10.0;

/// The share that is added to the diagonal of the information, for a class that is dying out.
const DAMPING: f64 = 1e-10;

/// A coefficient whose standard error is above this, in units of the predictor, is running off.
const UNDETERMINED: f64 = 100.0;

/// Its variables are each class's intercept and coefficients. The intercepts of steps are eliminated.
pub(super) struct Quadratic {
    side: usize,
    score: Array1<f64>,
    information: Array2<f64>,
    /// For each step: how its intercept would move alone, and how the variables move it.
    alone: Array1<f64>,
    means: Array2<f64>,
}

impl Quadratic {
    /// From each class's sums of (1, x) over its events, and its packed moments over the rows.
    pub fn new(of_events: Array2<f64>, moments: ArrayView2<f64>) -> Self {
        let (side, length) = (of_events.ncols(), of_events.len());
        let mut information = Array2::zeros((length, length));
        for (first, own) in (0..).step_by(side).zip(moments.outer_iter()) {
            let block = s![first..first + side, first..first + side];
            information.slice_mut(block).assign(&packed::unpack(&own.to_vec(), side));
        }
        let (alone, means) = (Array1::zeros(0), Array2::zeros((0, length)));
        Self { side, score: of_events.into_iter().collect(), information, alone, means }
    }

    /// In exact time a row's mean is its variance.
    pub fn subtract_rates(&mut self) {
        for (at, score) in self.score.iter_mut().enumerate() {
            *score -= self.information[[at, at - at % self.side]];
        }
    }

    /// `sums` has for each step the sums of the variables under the means and under the variances.
    pub fn add_steps(&mut self, sums: &Array3<f64>, events: &[f64]) {
        let [expected, mut means] = [0, 1].map(|kind| sums.index_axis(Axis(1), kind).to_owned());
        let [totals, variances] =
            [&expected, &means].map(|all| all.slice(s![.., ..;self.side]).sum_axis(Axis(1)));
        let divisors = variances.mapv(|it| it.max(f64::MIN_POSITIVE));
        means /= &divisors.view().insert_axis(Axis(1));
        self.score += &((&totals - &aview1(events)).dot(&means) - expected.sum_axis(Axis(0)));
        self.information -= &(&means.t() * &variances).dot(&means);
        // Newton's step near the maximum, and exact from afar while successes are rare.
        let alone = |step: usize| {
            let change = (events[step] / totals[step]).ln() * totals[step] / divisors[step];
            if change.is_nan() { 0.0 } else { change.clamp(-INTERCEPT_RADIUS, INTERCEPT_RADIUS) }
        };
        (self.alone, self.means) = ((0..events.len()).map(alone).collect(), means);
    }

    /// The free variables and their covariance. In exact time the baselines are the intercepts, and
    /// in ordinal time the steps hold that of the first class.
    fn covariance(&self) -> Option<(Vec<usize>, Array2<f64>)> {
        let is_free = |&at: &usize| at % self.side > 0 || (at > 0 && !self.alone.is_empty());
        let free = Vec::from_iter((0..self.score.len()).filter(is_free));
        let mut information = self.information.select(Axis(0), &free).select(Axis(1), &free);
        information.diag_mut().mapv_inplace(|it| it * (1.0 + DAMPING) + f64::MIN_POSITIVE.sqrt());
        Some((free, linalg::inverse(&information)?))
    }

    /// The change of the parameters of [`ClassLikelihood`](super::em::ClassLikelihood).
    pub fn newton_step(&self, ranges: &[f64]) -> Array2<f64> {
        let (count, mut change) = (self.side - 1, Array1::zeros(self.score.len()));
        if let Some((free, covariance)) = self.covariance() {
            let found = covariance.dot(&self.score.select(Axis(0), &free));
            free.into_iter().zip(found).for_each(|(at, value)| change[at] = value);
        }
        let reaches = change.exact_chunks(self.side).into_iter();
        let reaches =
            reaches.map(|own| own[0].abs() + own.slice(s![1..]).abs().dot(&aview1(ranges)));
        change *= (FIRST_RADIUS / reaches.fold(0.0, f64::max)).min(1.0);
        let of_steps = &self.alone - self.means.dot(&change);
        let shape = (change.len() / self.side, count + of_steps.len());
        Array2::from_shape_fn(shape, |(class, at)| match at.checked_sub(count) {
            None => change[class * self.side + at + 1],
            Some(step) => change[class * self.side] + of_steps[step],
        })
    }

    /// The classes whose events leave a coefficient open.
    pub fn undetermined(&self, ranges: &[f64]) -> Vec<usize> {
        let classes = self.score.len() / self.side;
        let Some((free, covariance)) = self.covariance() else { return vec![classes - 1] };
        let mut open = Vec::new();
        for (at, variance) in free.into_iter().zip(covariance.diag()) {
            let range = (at % self.side).checked_sub(1).map_or(1.0, |k| ranges[k]);
            open.extend((variance.sqrt() * range > UNDETERMINED).then_some(at / self.side));
        }
        open.dedup();
        open
    }
}

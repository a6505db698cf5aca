//! What every likelihood needs from a risk set.

use crate::math::packed;

/// A variance below this share of the sums of squares that it came from is rounding error.
pub const ROUNDING: f64 = 1e-13;

/// With z a row's statistics less those of the time point's first event, and weights exp(z·β):
/// the log of the total weight, and the weighted mean and covariance of z.
#[derive(Debug, Clone)]
pub(crate) struct Moments {
    pub log_total: f64,
    pub mean: Vec<f64>,
    /// A [`packed`] matrix.
    pub covariance: Vec<f64>,
    /// For each statistic, the mean squares from which its variance was taken.
    pub squares: Vec<f64>,
    scratch: Vec<f64>,
}

impl Moments {
    pub fn new(statistics: usize) -> Self {
        let zeros = vec![0.0; statistics];
        let covariance = vec![0.0; packed::len(statistics)];
        Self {
            log_total: 0.0,
            mean: zeros.clone(),
            covariance,
            squares: zeros,
            scratch: Vec::new(),
        }
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.log_total = other.log_total;
        self.mean.copy_from_slice(&other.mean);
        self.covariance.copy_from_slice(&other.covariance);
    }

    /// Takes the first statistics of `whole`, whose others are offsets with these `reference` values.
    pub fn lead(&mut self, whole: &Self, reference: &[f64]) {
        self.log_total = whole.log_total + reference.iter().sum::<f64>();
        for (own, all) in [(&mut self.mean, &whole.mean), (&mut self.covariance, &whole.covariance)]
        {
            own.iter_mut().zip(all).for_each(|(own, all)| *own = *all);
        }
    }

    /// Those of no rows at all.
    pub fn clear(&mut self) {
        self.log_total = crate::design::ABSENT;
        self.mean.fill(0.0);
        self.covariance.fill(0.0);
    }

    /// From the [`packed`] `sums` of (1, features), whose weights leave out exp(`log_scale`).
    /// Feature f adds to statistic `statistics[f]`, if there is one, and z is `offsets` where all
    /// features are 0. The sums of a pass for the score leave the covariance as it is.
    pub fn set(
        &mut self,
        sums: &[f64],
        log_scale: f64,
        statistics: &[usize],
        offsets: &[f64],
        beta: &[f64],
    ) {
        self.log_total = sums[0].ln() + log_scale + packed::dot(offsets, beta);
        self.mean.copy_from_slice(offsets);
        if sums.len() < packed::len(statistics.len() + 1) {
            for (&k, sum) in statistics.iter().zip(&sums[1..]).filter(|it| *it.0 < offsets.len()) {
                self.mean[k] += sum / sums[0];
            }
            return;
        }
        self.covariance.fill(0.0);
        self.squares.fill(0.0);
        let (per_weight, means) = (sums[0].recip(), &mut self.scratch);
        means.clear();
        for (feature, &k) in statistics.iter().enumerate() {
            let row = &sums[packed::len(feature + 1)..packed::len(feature + 2)];
            let (mean, square) = (row[0] * per_weight, row[feature + 1] * per_weight);
            means.push(mean);
            if k >= offsets.len() {
                continue;
            }
            let others = row[1..].iter().zip(&means[..feature]).zip(statistics);
            for ((&sum, &other_mean), &l) in others.filter(|&(_, &l)| l < offsets.len()) {
                let covariance = sum * per_weight - mean * other_mean;
                self.covariance[packed::at(k, l)] +=
                    if k == l { 2.0 * covariance } else { covariance };
            }
            self.covariance[packed::at(k, k)] += square - mean * mean;
            self.mean[k] += mean;
            self.squares[k] += square.abs();
        }
        // Features may cancel to a constant, which must come out as one, not as noise.
        for (k, &squares) in self.squares.iter().enumerate() {
            if squares > 0.0
                && squares.is_finite()
                && self.covariance[packed::at(k, k)] <= ROUNDING * squares
            {
                (0..self.mean.len()).for_each(|l| self.covariance[packed::at(k, l)] = 0.0);
                if self.mean[k].abs() <= ROUNDING * squares.sqrt() {
                    self.mean[k] = 0.0;
                }
            }
        }
    }

    /// Adds other rows of the same time point.
    pub fn merge(&mut self, other: &Self) {
        let gap = other.log_total - self.log_total;
        let (own, theirs) = (1.0 / (1.0 + gap.exp()), 1.0 / (1.0 + (-gap).exp()));
        self.log_total = self.log_total.max(other.log_total) + (-gap.abs()).exp().ln_1p();
        self.scratch.clear();
        self.scratch.extend(other.mean.iter().zip(&self.mean).map(|(theirs, own)| theirs - own));
        for (mine, other) in
            [(&mut self.mean, &other.mean), (&mut self.covariance, &other.covariance)]
        {
            mine.iter_mut()
                .zip(other)
                .for_each(|(mine, other)| *mine = own * *mine + theirs * other);
        }
        packed::add_outer(&mut self.covariance, own * theirs, &self.scratch);
    }
}

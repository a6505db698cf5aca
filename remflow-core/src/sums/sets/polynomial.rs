//! Sums over all sets of d rows, each set weighted by the product of its rows' weights exp(z·β).
//!
//! The total is the elementary symmetric polynomial e_d of the weights. Taking in one row after
//! another is always accurate, but slow. Newton's identities get it from a few power sums, with
//! SIMD, but cancel if some rows dominate. So those rows are taken in one by one, after the rest.

use crate::design::Rows;
use crate::math::{Buffer, Isa, packed};
use crate::support::{Control, Result};

/// A row this far above the d-th largest predictor is in every set that matters, and a row this
/// far below is in none.
const DECISIVE: f64 = 200.0;

/// A row is light if d times its weight is at most this share of all light rows' weight. The
/// terms of Newton's identities then shrink by this factor each.
const LIGHT: f64 = 0.25;

/// Later terms are below rounding error.
const MOST_POWERS: usize = 34;

/// Beyond this d, the normalised totals of light rows could underflow.
const LARGEST_SIZE_FOR_POWERS: usize = 1000;

/// Dropping heavy rows may make others heavy. After this many rounds, all count as heavy.
const MOST_ROUNDS: usize = 8;

/// The log of the total weight of the sets, and the mean and covariance of their sum of z.
pub(crate) struct Sets {
    pub log_total: f64,
    pub mean: Vec<f64>,
    pub covariance: Vec<f64>,
}

/// The sets of k rows among those taken in so far, in a form that neither overflows nor cancels.
#[derive(Clone)]
struct OfSize {
    /// e_k / e_(k−1); 0 while there are fewer than k rows.
    ratio: f64,
    mean: Vec<f64>,
    covariance: Vec<f64>,
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct SetSums {
    /// The columns of z.
    centred: Buffer,
    weights: Buffer,
    powers: Buffer,
    predictors: Vec<f64>,
}

impl SetSums {
    /// For the sets of `size` rows, with z a row less `origin`.
    pub fn of(
        &mut self,
        rows: &Rows,
        origin: &[f64],
        beta: &[f64],
        size: usize,
        control: &Control,
    ) -> Result<Sets> {
        let (count, stride) = (beta.len(), rows.stride);
        let log_scale = self.weigh(rows, origin, beta, size);
        let empty = OfSize {
            ratio: 0.0,
            mean: vec![0.0; count],
            covariance: vec![0.0; packed::len(count)],
        };
        let mut by_size = vec![empty; size + 1];
        let light = light_rows(&self.weights[..rows.len], size);
        if let Some((limit, total)) = light {
            let sums = self.power_sums(stride, count, size, limit, total);
            from_power_sums(&sums, total, &mut by_size, control)?;
        }
        let (mut row, mut gap) = (vec![0.0; count], vec![0.0; count]);
        let is_heavy = |&index: &usize| light.is_none_or(|(limit, _)| self.weights[index] > limit);
        for (taken, index) in (0..rows.len).filter(is_heavy).enumerate() {
            control.check()?;
            row.iter_mut()
                .enumerate()
                .for_each(|(k, value)| *value = self.centred[k * stride + index]);
            let largest = if light.is_some() { size } else { size.min(taken + 1) };
            take_in(&mut by_size[..=largest], self.weights[index], &row, &mut gap);
        }
        let log_total = log_scale + by_size[1..].iter().map(|sets| sets.ratio.ln()).sum::<f64>();
        let OfSize { mean, covariance, .. } = by_size.swap_remove(size);
        Ok(Sets { log_total, mean, covariance })
    }

    /// Fills the columns and the weights. Returns the log of what the weights leave out of e_d.
    fn weigh(&mut self, rows: &Rows, origin: &[f64], beta: &[f64], size: usize) -> f64 {
        self.centred.reserve(beta.len() * rows.stride);
        self.weights.reserve(rows.stride);
        let predictors = &mut self.weights[..rows.stride];
        predictors.fill(0.0);
        for (k, centred) in self.centred.chunks_mut(rows.stride).take(beta.len()).enumerate() {
            for ((centred, predictor), value) in
                centred.iter_mut().zip(&mut *predictors).zip(rows.padded_column(k))
            {
                *centred = value - origin[k];
                *predictor += *centred * beta[k];
            }
        }
        predictors[..rows.len].clone_into(&mut self.predictors);
        let (above, &mut shift, _) =
            self.predictors.select_nth_unstable_by(size - 1, |a, b| b.total_cmp(a));
        let clipped: f64 =
            above.iter().map(|predictor| (predictor - shift - DECISIVE).max(0.0)).sum();
        predictors
            .iter_mut()
            .for_each(|predictor| *predictor = (*predictor - shift).clamp(-DECISIVE, DECISIVE));
        Isa::best().exp(predictors);
        predictors[rows.len..].fill(0.0);
        size as f64 * shift + clipped
    }

    /// With v a light row's share of `total`: for i = 1, 2, ..., the [`packed`] sums of (1, i z)
    /// with weights v (d v)^(i−1). Those are a power sum and its first two derivatives.
    fn power_sums(
        &mut self,
        stride: usize,
        count: usize,
        size: usize,
        limit: f64,
        total: f64,
    ) -> Vec<Vec<f64>> {
        self.powers.reserve(stride);
        let (powers, weights) = (&mut self.powers[..stride], &self.weights[..stride]);
        for (power, &weight) in powers.iter_mut().zip(weights) {
            *power = if weight > limit { 0.0 } else { weight / total };
        }
        let next = |i: usize| {
            let mut sums = vec![0.0; packed::len(count + 1)];
            Isa::best().gram(powers, count, &|k| &self.centred[k * stride..], &mut sums);
            for (sum, (row, column)) in sums.iter_mut().zip(packed::entries(count + 1)) {
                *sum *= (i as f64).powi(i32::from(row > 0) + i32::from(column > 0));
            }
            powers
                .iter_mut()
                .zip(weights)
                .for_each(|(power, weight)| *power *= weight * (size as f64 / total));
            sums
        };
        (1..=size.min(MOST_POWERS)).map(next).collect()
    }
}

/// The largest weight of a light row, and the light rows' total, if there are any.
fn light_rows(weights: &[f64], size: usize) -> Option<(f64, f64)> {
    let mut limit = f64::INFINITY;
    for _ in (0..MOST_ROUNDS).filter(|_| size <= LARGEST_SIZE_FOR_POWERS) {
        let light = weights.iter().filter(|&&weight| weight <= limit);
        let (total, largest) = light
            .fold((0.0, 0.0), |(total, largest), &weight| (total + weight, weight.max(largest)));
        if largest * size as f64 <= LIGHT * total {
            return (total > 0.0).then_some((largest, total));
        }
        // Below the bound, so that the next round rarely finds more.
        limit = 0.5 * LIGHT * total / size as f64;
    }
    None
}

/// Newton's identities, k e_k = Σ_i (−1)^(i−1) e_(k−i) p_i, on k! e_k / total^k and its derivatives.
fn from_power_sums(
    sums: &[Vec<f64>],
    total: f64,
    by_size: &mut [OfSize],
    control: &Control,
) -> Result<()> {
    let (size, count) = (by_size.len() - 1, by_size[0].mean.len());
    let mut totals = vec![vec![0.0; packed::len(count + 1)]; size + 1];
    totals[0][0] = 1.0;
    for k in 1..=size {
        control.check()?;
        let (smaller, rest) = totals.split_at_mut(k);
        let (next, mut factor) = (&mut rest[0], 1.0);
        for (before, (e, p)) in smaller.iter().rev().zip(sums).enumerate() {
            for (at, (a, b)) in packed::entries(count + 1).enumerate() {
                let (first_a, first_b) = (packed::len(a), packed::len(b));
                next[at] += factor
                    * match (a, b) {
                        (0, 0) => e[0] * p[0],
                        (_, 0) => e[0] * p[at] + e[at] * p[0],
                        _ => {
                            e[0] * p[at]
                                + e[at] * p[0]
                                + e[first_a] * p[first_b]
                                + e[first_b] * p[first_a]
                        }
                    };
            }
            factor *= -((k - 1 - before) as f64) / size as f64;
        }
        let mean: Vec<f64> = (1..=count).map(|a| next[packed::len(a)] / next[0]).collect();
        let covariance =
            |(a, b): (usize, usize)| next[packed::at(a + 1, b + 1)] / next[0] - mean[a] * mean[b];
        let ratio = total * next[0] / (k as f64 * smaller[k - 1][0]);
        by_size[k] =
            OfSize { ratio, covariance: packed::entries(count).map(covariance).collect(), mean };
    }
    Ok(())
}

/// e_k ← e_k + w e_(k−1): a set of k rows either holds the new row or does not.
fn take_in(by_size: &mut [OfSize], weight: f64, row: &[f64], gap: &mut [f64]) {
    for k in (1..by_size.len()).rev() {
        let [smaller, sets] = by_size.get_disjoint_mut([k - 1, k]).expect("the sizes differ");
        let total = sets.ratio + weight;
        let (with, without) = (weight / total, sets.ratio / total);
        sets.ratio =
            if k == 1 { total } else { total * (smaller.ratio / (smaller.ratio + weight)) };
        for (((gap, mean), smaller), value) in
            gap.iter_mut().zip(&mut sets.mean).zip(&smaller.mean).zip(row)
        {
            *gap = smaller + value - *mean;
            *mean += with * *gap;
        }
        for (own, smaller) in sets.covariance.iter_mut().zip(&smaller.covariance) {
            *own = without * *own + with * smaller;
        }
        packed::add_outer(&mut sets.covariance, with * without, gap);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::math::padded;

    #[test]
    fn power_sums_agree_with_taking_in_every_row() {
        let control = Control::default();
        // A smooth column, and one with a few large values.
        let value = |(row, k): (usize, usize)| {
            if k == 0 {
                (row as f64).sin()
            } else {
                f64::from(row % 400 == 7) * (1 + row / 400) as f64
            }
        };
        let matrix = Array2::from_shape_fn((2003, 2), value);
        let columns =
            Array2::from_shape_fn((2, padded(2003)), |(k, row)| matrix[[row.min(2002), k]]);
        let (rows, mut sums) = (Rows::new(columns.as_slice().unwrap(), 2003), SetSums::default());

        for (size, beta) in
            itertools::iproduct!([2, 3, 9, 60], [[0.0, 0.0], [1.0, 2.0], [-0.5, 9.0]])
        {
            let got = sums.of(&rows, &[0.0; 2], &beta, size, &control).unwrap();
            assert!(light_rows(&sums.weights[..rows.len], size).is_some());

            let mut by_size =
                vec![OfSize { ratio: 0.0, mean: vec![0.0; 2], covariance: vec![0.0; 3] }; size + 1];
            for (taken, row) in matrix.outer_iter().map(|row| row.to_vec()).enumerate() {
                let weight = packed::dot(&row, &beta).exp();
                take_in(&mut by_size[..=size.min(taken + 1)], weight, &row, &mut [0.0; 2]);
            }
            let log_total = by_size[1..].iter().map(|sets| sets.ratio.ln()).sum::<f64>();
            let want = [&[log_total], &by_size[size].mean[..], &by_size[size].covariance].concat();
            for (got, want) in
                [&[got.log_total], &got.mean[..], &got.covariance].concat().iter().zip(want)
            {
                assert!((got - want).abs() < 1e-11 * want.abs().max(1.0), "{got} is not {want}");
            }
        }
    }
}

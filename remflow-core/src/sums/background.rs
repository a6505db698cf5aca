//! The background: all pairs of actors, less the cells.
//!
//! With A, B and C the factors of sender, receiver and cell, the total weight of a block is
//! (Σ A)(Σ B) − Σ A B + Σ A B C, where the last two sums run over the cells and the diagonal. The
//! other moments factor in the same way. The difference can cancel, so whoever takes it must ask
//! [`keeps_digits`], and otherwise sum the rows concerned directly.
//!
//! With pair features, whose factor K depends on the classes g and h of the two actors, the first
//! term becomes Σ A_g K_gh B_h, where A_g and B_h are summed by class.

use std::ops::Range;

use crate::math::Order;

/// For each sum of (1, some `features`), the two sums whose product it is: one of (1, the `own`
/// features) and one of (1, the others).
///
/// The sums of leading features come first, in all three.
pub(super) fn factors(own: Range<usize>, features: usize, order: Order) -> Vec<(u32, u32)> {
    let split = |index: usize| match index.checked_sub(1) {
        Some(feature) if own.contains(&feature) => (index - own.start, 0),
        Some(feature) if feature >= own.end => (0, index - own.len()),
        _ => (0, index),
    };
    let factor = |(row, column)| {
        let (row, column) = (split(row), split(column));
        (order.at(row.0, column.0) as u32, order.at(row.1, column.1) as u32)
    };
    order.entries(features).map(factor).collect()
}

/// Within this bound on the factors and on 1 / total, no product overflows, and what underflows
/// does not matter.
pub(super) const LARGEST_FACTOR: f64 = 1e70;

/// A difference that leaves less than this share of a sum has lost too many digits.
const SMALLEST_REMAINDER: f64 = 1e-3;

/// Whether a `result` is accurate, if no sum that went into it exceeded `largest`. It is false for
/// sums that have overflowed or underflowed.
#[inline(always)]
pub(crate) fn keeps_digits(result: f64, largest: f64) -> bool {
    largest.is_finite() && result > SMALLEST_REMAINDER * largest
}

/// The weight of a sender's background: that of `all` receivers less that of its `cells`, unless
/// this cancels.
pub(super) fn remainder(all: f64, cells: f64) -> Option<f64> {
    Some(all - cells).filter(|&left| keeps_digits(left, all))
}

/// Adds the sums over all pairs of one of some rows and one of some others. Each sum has `N` lanes.
#[inline(always)]
pub(super) fn add_pairs<const N: usize>(
    sums: &mut [[f64; N]],
    [own, others]: [&[[f64; N]]; 2],
    factors: &[(u32, u32)],
) {
    for (sum, &(first, second)) in sums.iter_mut().zip(factors) {
        let (own, other) = (&own[first as usize], &others[second as usize]);
        *sum = std::array::from_fn(|lane| sum[lane] + own[lane] * other[lane]);
    }
}

/// The same for sums without lanes.
#[inline(always)]
pub(super) fn add_plain_pairs(sums: &mut [f64], both: [&[f64]; 2], factors: &[(u32, u32)]) {
    add_pairs::<1>(sums.as_chunks_mut().0, both.map(|sums| sums.as_chunks().0), factors);
}

/// Adds `all` pairs less the `cells` to `sums`.
#[inline(always)]
pub(super) fn add_pairs_less_cells(sums: &mut [f64], all: &[f64], cells: &[f64]) {
    for ((sum, all), cells) in sums.iter_mut().zip(all).zip(cells) {
        *sum += all - cells;
    }
}

//! The background: all pairs of actors, less the cells.
//!
//! With A, B and C the factors of sender, receiver and cell, the total weight of a block is
//! (Σ A)(Σ B) − Σ A B + Σ A B C, where the last two sums run over the cells and the diagonal. The
//! other moments factor in the same way. The difference can cancel, so whoever takes it must ask
//! [`keeps_digits`], and otherwise sum the rows concerned directly.

use crate::data::Side;
use crate::design::{Role, RowBlock};
use crate::math::packed;

/// For each entry of the [`packed`] sums of (1, all features), the two entries whose product it
/// is: one of (1, the actor's features) and one of (1, the partner's features, cell features).
///
/// The entries without cell features come first, in both.
pub(super) fn factors(block: &RowBlock, side: Side) -> Vec<(u32, u32)> {
    let own = block.features(Role::from(side));
    let split = |index: usize| match index.checked_sub(1) {
        Some(feature) if own.contains(&feature) => (index - own.start, 0),
        Some(feature) if feature >= own.end => (0, index - own.len()),
        _ => (0, index),
    };
    let factor = |(row, column)| {
        let (row, column) = (split(row), split(column));
        (packed::at(row.0, column.0) as u32, packed::at(row.1, column.1) as u32)
    };
    packed::entries(block.statistics.len() + 1).map(factor).collect()
}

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

/// Adds all pairs less the `cells` to `sums`. Each of the [`packed`] entries has `N` lanes, and
/// `factors` are those of the senders.
#[inline(always)]
pub(super) fn add_pairs_less_cells<const N: usize>(
    sums: &mut [[f64; N]],
    [senders, receivers]: [&[[f64; N]]; 2],
    cells: &[[f64; N]],
    factors: &[(u32, u32)],
) {
    for ((sum, cells), &(own, other)) in sums.iter_mut().zip(cells).zip(factors) {
        let (own, other) = (&senders[own as usize], &receivers[other as usize]);
        *sum = std::array::from_fn(|lane| sum[lane] + (own[lane] * other[lane] - cells[lane]));
    }
}

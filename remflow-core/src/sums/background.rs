//! How the sums over an actor's rows factor into the actor's part and the rest.

use crate::data::history::Side;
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

//! Arithmetic on one value per time point of a block, as plain loops that the compiler vectorises.

use crate::packed;
use crate::simd::LANES;

pub(super) type Lanes = [f64; LANES];

pub(super) const ZERO: Lanes = [0.0; LANES];

#[inline(always)]
pub(super) fn view(values: &[f64]) -> &[Lanes] {
    values.as_chunks().0
}

#[inline(always)]
pub(super) fn view_mut(values: &mut [f64]) -> &mut [Lanes] {
    values.as_chunks_mut().0
}

#[inline(always)]
pub(super) fn zip(mut a: Lanes, b: Lanes, operation: impl Fn(f64, f64) -> f64) -> Lanes {
    for lane in 0..LANES {
        a[lane] = operation(a[lane], b[lane]);
    }
    a
}

#[inline(always)]
pub(super) fn add(a: Lanes, b: Lanes) -> Lanes {
    zip(a, b, |a, b| a + b)
}

#[inline(always)]
pub(super) fn sub(a: Lanes, b: Lanes) -> Lanes {
    zip(a, b, |a, b| a - b)
}

#[inline(always)]
pub(super) fn mul(a: Lanes, b: Lanes) -> Lanes {
    zip(a, b, |a, b| a * b)
}

/// Ignores NaN in `b`, in one instruction.
#[inline(always)]
pub(super) fn max(a: Lanes, b: Lanes) -> Lanes {
    zip(a, b, |a, b| if b > a { b } else { a })
}

/// Adds `weight` times the outer product of (1, `features`) to [`packed`] `sums`.
#[inline(always)]
pub(super) fn add_outer(sums: &mut [Lanes], weight: Lanes, features: &[Lanes]) {
    sums[0] = add(sums[0], weight);
    for (index, &feature) in features.iter().enumerate() {
        let (row, weighted) =
            (&mut sums[packed::len(index + 1)..packed::len(index + 2)], mul(weight, feature));
        row[0] = add(row[0], weighted);
        for (sum, &other) in row[1..].iter_mut().zip(features) {
            *sum = add(*sum, mul(weighted, other));
        }
    }
}

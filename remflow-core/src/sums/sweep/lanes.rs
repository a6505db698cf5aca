//! Arithmetic on one value per time point of a strip.
//!
//! It is explicit SIMD. Given plain loops, the compiler vectorises across cells instead, with
//! gathers that are several times slower.

use crate::math::Buffer;
use pulp::Simd;

use crate::math::{LANES, Order, packed};

pub(in crate::sums) type Lanes = [f64; LANES];

pub(in crate::sums) const ZERO: Lanes = [0.0; LANES];

#[inline(always)]
pub(in crate::sums) fn view(values: &[f64]) -> &[Lanes] {
    values.as_chunks().0
}

#[inline(always)]
pub(in crate::sums) fn view_mut(values: &mut [f64]) -> &mut [Lanes] {
    values.as_chunks_mut().0
}

/// Defines a function of `Lanes` from the method of [`Simd`] that does the same for a vector.
macro_rules! lanewise {
    ($name:ident = $method:ident($first:ident $(, $other:ident)*)) => {
        #[inline(always)]
        pub(in crate::sums) fn $name<S: Simd>(simd: S, mut $first: Lanes $(, $other: Lanes)*) -> Lanes {
            for (_at, vector) in S::as_mut_simd_f64s(&mut $first).0.iter_mut().enumerate() {
                *vector = simd.$method(*vector $(, S::as_simd_f64s(&$other).0[_at])*);
            }
            $first
        }
    };
}
lanewise!(add = add_f64s(a, b));
lanewise!(sub = sub_f64s(a, b));
lanewise!(mul = mul_f64s(a, b));
lanewise!(max = max_f64s(a, b));
lanewise!(min = min_f64s(a, b));
lanewise!(abs = abs_f64s(a));
lanewise!(mul_add = mul_add_e_f64s(a, b, c));

/// 1 where `a` is greater than `b`, and else 0.
#[inline(always)]
pub(in crate::sums) fn is_greater<S: Simd>(simd: S, mut a: Lanes, b: Lanes) -> Lanes {
    for (a, &b) in S::as_mut_simd_f64s(&mut a).0.iter_mut().zip(S::as_simd_f64s(&b).0) {
        let is_greater = simd.greater_than_f64s(*a, b);
        *a = simd.select_f64s(is_greater, simd.splat_f64s(1.0), simd.splat_f64s(0.0));
    }
    a
}

#[inline(always)]
pub(in crate::sums) fn least<S: Simd>(simd: S, values: Lanes) -> f64 {
    let mut least = simd.splat_f64s(f64::INFINITY);
    for &vector in S::as_simd_f64s(&values).0 {
        least = simd.min_f64s(least, vector);
    }
    simd.reduce_min_f64s(least)
}

#[inline(always)]
pub(in crate::sums) fn greatest<S: Simd>(simd: S, values: Lanes) -> f64 {
    -least(simd, sub(simd, ZERO, values))
}

/// Adds `weight` times the outer product of (1, `features`) to the `sums` of an `order`.
#[inline(always)]
pub(in crate::sums) fn add_outer(
    simd: impl Simd,
    order: Order,
    sums: &mut [Lanes],
    weight: Lanes,
    features: &[Lanes],
) {
    sums[0] = add(simd, sums[0], weight);
    if order < Order::Information {
        for (sum, &feature) in sums[1..].iter_mut().zip(features) {
            *sum = mul_add(simd, weight, feature, *sum);
        }
        return;
    }
    for (index, &feature) in features.iter().enumerate() {
        let row = &mut sums[packed::len(index + 1)..packed::len(index + 2)];
        let weighted = mul(simd, weight, feature);
        row[0] = add(simd, row[0], weighted);
        for (sum, &other) in row[1..].iter_mut().zip(features) {
            *sum = mul_add(simd, weighted, other, *sum);
        }
    }
}

/// Makes the `sums` of an `order` those that they would be if `amount` were added to one feature.
#[inline(always)]
pub(in crate::sums) fn shift_feature(
    simd: impl Simd,
    order: Order,
    sums: &mut [Lanes],
    feature: usize,
    amount: Lanes,
) {
    if order < Order::Information {
        sums[feature] = mul_add(simd, amount, sums[0], sums[feature]);
        return;
    }
    // The square takes the sum of the feature once before that has moved, and once after.
    let (square, mean) = (packed::at(feature, feature), packed::at(feature, 0));
    sums[square] = mul_add(simd, amount, sums[mean], sums[square]);
    let mut other = 0;
    while packed::len(other) < sums.len() {
        let at = packed::at(feature, other);
        sums[at] = mul_add(simd, amount, sums[packed::len(other)], sums[at]);
        other += 1;
    }
}

#[inline(always)]
pub(in crate::sums) fn largest(values: Lanes) -> f64 {
    values.into_iter().fold(f64::NEG_INFINITY, f64::max)
}

/// Makes `buffer` begin with this many sums of 0.
#[inline(always)]
pub(in crate::sums) fn zeros(buffer: &mut Buffer, count: usize) -> &mut [Lanes] {
    buffer.reserve(count * LANES);
    buffer[..count * LANES].fill(0.0);
    view_mut(&mut buffer[..count * LANES])
}

#[inline(always)]
pub(in crate::sums) fn dot<S: Simd>(simd: S, a: Lanes, b: Lanes) -> f64 {
    let mut sum = simd.splat_f64s(0.0);
    for (&a, &b) in S::as_simd_f64s(&a).0.iter().zip(S::as_simd_f64s(&b).0) {
        sum = simd.mul_add_e_f64s(a, b, sum);
    }
    simd.reduce_sum_f64s(sum)
}

#[inline(always)]
pub(in crate::sums) fn is_zero(values: &Lanes) -> bool {
    values.iter().fold(0, |bits, value| bits | value.to_bits() << 1) == 0
}

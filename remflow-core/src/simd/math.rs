//! Branch-free `exp` and `log1p`, within two units in the last place.
//!
//! The coefficients are Chebyshev fits whose error is below 2e-17 on the reduced range.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::{Simd, WithSimd};

use super::Isa;

/// (exp(r) − 1 − r) / r² for |r| ≤ ln(2) / 2, highest power first.
const EXP_TAIL: [f64; 10] = [
    2.510038549551032e-8,
    2.7620088445409746e-7,
    2.7557268459997064e-6,
    2.4801521295954376e-5,
    1.9841269863053618e-4,
    1.3888888917213717e-3,
    8.333333333330062e-3,
    4.166666666662413e-2,
    0.16666666666666669,
    0.5000000000000001,
];

/// (2 atanh(s) / s − 2) / s², in powers of s², for |s| ≤ 0.1716.
const ATANH_TAIL: [f64; 7] = [
    0.14617807153417325,
    0.15331611722055008,
    0.1818289243253687,
    0.22222211089379496,
    0.28571428626253836,
    0.3999999999989889,
    0.666666666666667,
];

/// What `LN_2` lacks.
const LN_2_REST: f64 = 2.3190468138462996e-17;

/// Adding and then subtracting this rounds to a whole number.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// A small whole number added to this lands in the low bits of the float's upper half. pulp
/// shifts only 32-bit lanes, and from there a shift by 20 reaches the exponent.
const UPPER_HALF: f64 = (1 << 20) as f64;

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(simd: S, coefficients: [f64; N], x: S::f64s) -> S::f64s {
    let mut sum = simd.splat_f64s(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = simd.mul_add_e_f64s(sum, x, simd.splat_f64s(coefficient));
    }
    sum
}

/// 2^n for a whole number n in −1022..=1023.
#[inline(always)]
fn power_of_two<S: Simd>(simd: S, n: S::f64s) -> S::f64s {
    let biased = simd.add_f64s(n, simd.splat_f64s(UPPER_HALF + 1023.0));
    bytemuck::cast(simd.wrapping_dyn_shl_u32s(bytemuck::cast(biased), simd.splat_u32s(20)))
}

/// 0 below −708 and infinite above 709. NaN stays NaN.
#[inline(always)]
pub(super) fn exp<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    if S::IS_SCALAR {
        return simd.splat_f64s(simd.reduce_sum_f64s(x).exp());
    }
    let rounder = simd.splat_f64s(ROUNDER);
    let n = simd.sub_f64s(simd.mul_add_e_f64s(x, simd.splat_f64s(LOG2_E), rounder), rounder);
    let r = simd.mul_add_e_f64s(n, simd.splat_f64s(-LN_2), x);
    let r = simd.mul_add_e_f64s(n, simd.splat_f64s(-LN_2_REST), r);
    let one = simd.splat_f64s(1.0);
    let reduced = simd.mul_add_e_f64s(polynomial(simd, EXP_TAIL, r), r, one);
    let value = simd.mul_f64s(simd.mul_add_e_f64s(reduced, r, one), power_of_two(simd, n));
    let is_tiny = simd.less_than_f64s(x, simd.splat_f64s(-708.0));
    let is_huge = simd.greater_than_f64s(x, simd.splat_f64s(709.0));
    let value = simd.select_f64s(is_tiny, simd.splat_f64s(0.0), value);
    simd.select_f64s(is_huge, simd.splat_f64s(f64::INFINITY), value)
}

/// For 0 ≤ x < 2^1021.
#[inline(always)]
fn log1p<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    if S::IS_SCALAR {
        return simd.splat_f64s(simd.reduce_sum_f64s(x).ln_1p());
    }
    // 1 + x = 2^n (1 + f) with 1 + f between √½ and √2. The bits of (1 + x) √½ hold n + 1022.
    let root = simd.splat_f64s(FRAC_1_SQRT_2);
    let bits: S::u64s = bytemuck::cast(simd.mul_add_e_f64s(x, root, root));
    let bits = simd.and_u64s(bits, simd.splat_u64s(0x7ff << 52));
    let bits = simd.wrapping_dyn_shr_u32s(bytemuck::cast(bits), simd.splat_u32s(20));
    let biased = simd.or_u64s(bytemuck::cast(bits), simd.splat_u64s(UPPER_HALF.to_bits()));
    let minus_n = simd.sub_f64s(simd.splat_f64s(UPPER_HALF + 1022.0), bytemuck::cast(biased));
    // 1 + x is never rounded, so a tiny x keeps its digits.
    let scale = power_of_two(simd, minus_n);
    let f = simd.mul_add_e_f64s(x, scale, simd.sub_f64s(scale, simd.splat_f64s(1.0)));
    let two = simd.splat_f64s(2.0);
    let s = simd.div_f64s(f, simd.add_f64s(f, two));
    let square = simd.mul_f64s(s, s);
    let series = simd.mul_add_e_f64s(polynomial(simd, ATANH_TAIL, square), square, two);
    simd.mul_add_e_f64s(s, series, simd.mul_f64s(minus_n, simd.splat_f64s(-LN_2)))
}

struct Exp<'a>(&'a mut [f64]);

impl WithSimd for Exp<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for value in S::as_mut_simd_f64s(self.0).0 {
            *value = exp(simd, *value);
        }
    }
}

struct Log1p<'a>(&'a [f64], &'a mut [f64]);

impl WithSimd for Log1p<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        for (out, &value) in S::as_mut_simd_f64s(self.1).0.iter_mut().zip(S::as_simd_f64s(self.0).0)
        {
            *out = log1p(simd, value);
        }
    }
}

impl Isa {
    pub fn exp(self, values: &mut [f64]) {
        self.0.dispatch(Exp(values));
    }

    pub fn log1p(self, values: &[f64], out: &mut [f64]) {
        self.0.dispatch(Log1p(values, out));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_within_ulps(got: f64, want: f64, ulps: f64) {
        assert!((got - want).abs() <= ulps * f64::EPSILON * want, "{got:e} is not {want:e}");
    }

    #[test]
    fn exp_matches_the_standard_library() {
        let inputs: Vec<f64> = (0..80_000).map(|k| -708.0 + f64::from(k) * 0.017_712).collect();
        for isa in Isa::all() {
            let mut values = inputs.clone();
            isa.exp(&mut values);
            values.iter().zip(&inputs).for_each(|(&got, x)| assert_within_ulps(got, x.exp(), 2.0));
        }
    }

    #[test]
    fn exp_saturates_and_keeps_nan() {
        for isa in Isa::all() {
            let mut values =
                [0.0, -800.0, -1e300, f64::NEG_INFINITY, 800.0, 1e300, f64::INFINITY, f64::NAN];
            isa.exp(&mut values);
            assert_eq!(
                values[..7],
                [1.0, 0.0, 0.0, 0.0, f64::INFINITY, f64::INFINITY, f64::INFINITY]
            );
            assert!(values[7].is_nan());
        }
    }

    #[test]
    fn log1p_matches_the_standard_library() {
        let wide = (0..40_000).map(|k| (-700.0 + f64::from(k) * 0.035).exp());
        let inputs: Vec<f64> = wide.chain((0..40_000).map(|k| f64::from(k) / 4096.0)).collect();
        for isa in Isa::all() {
            let mut values = vec![0.0; inputs.len()];
            isa.log1p(&inputs, &mut values);
            values
                .iter()
                .zip(&inputs)
                .for_each(|(&got, x)| assert_within_ulps(got, x.ln_1p(), 2.0));
        }
    }
}

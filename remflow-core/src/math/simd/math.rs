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

/// Independent vectors that are worked on side by side. Each function below is one long chain
/// of dependent steps, which alone would leave the processor waiting half of the time.
pub(super) const CHAINS: usize = 4;

/// An array of `$value` for each `$chain` below N. A closure here would lose the instruction set.
macro_rules! each {
    ($like:expr, $chain:ident => $value:expr) => {{
        let mut out = $like;
        for $chain in 0..N {
            out[$chain] = $value;
        }
        out
    }};
}

#[inline(always)]
fn polynomial<S: Simd, const N: usize>(
    simd: S,
    coefficients: &[f64],
    x: [S::f64s; N],
) -> [S::f64s; N] {
    let mut sum = [simd.splat_f64s(coefficients[0]); N];
    for &coefficient in &coefficients[1..] {
        sum = each!(x, k => simd.mul_add_e_f64s(sum[k], x[k], simd.splat_f64s(coefficient)));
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
pub(super) fn exp<S: Simd, const N: usize>(simd: S, x: [S::f64s; N]) -> [S::f64s; N] {
    if S::IS_SCALAR {
        return x.map(|x| simd.splat_f64s(simd.reduce_sum_f64s(x).exp()));
    }
    let (rounder, one) = (simd.splat_f64s(ROUNDER), simd.splat_f64s(1.0));
    let n = each!(x, k => simd.mul_add_e_f64s(x[k], simd.splat_f64s(LOG2_E), rounder));
    let n = each!(x, k => simd.sub_f64s(n[k], rounder));
    let r = each!(x, k => simd.mul_add_e_f64s(n[k], simd.splat_f64s(-LN_2), x[k]));
    let r = each!(x, k => simd.mul_add_e_f64s(n[k], simd.splat_f64s(-LN_2_REST), r[k]));
    let sum = polynomial(simd, &EXP_TAIL, r);
    let sum = each!(x, k => simd.mul_add_e_f64s(sum[k], r[k], one));
    let sum = each!(x, k => simd.mul_add_e_f64s(sum[k], r[k], one));
    each!(x, k => {
        let is_tiny = simd.less_than_f64s(x[k], simd.splat_f64s(-708.0));
        let is_huge = simd.greater_than_f64s(x[k], simd.splat_f64s(709.0));
        let value = simd.mul_f64s(sum[k], power_of_two(simd, n[k]));
        let value = simd.select_f64s(is_tiny, simd.splat_f64s(0.0), value);
        simd.select_f64s(is_huge, simd.splat_f64s(f64::INFINITY), value)
    })
}

/// −n, where 1 + x = 2^n (1 + f) with 1 + f between √½ and √2.
#[inline(always)]
fn minus_exponent<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    // The bits of (1 + x) √½ hold n + 1022.
    let root = simd.splat_f64s(FRAC_1_SQRT_2);
    let bits: S::u64s = bytemuck::cast(simd.mul_add_e_f64s(x, root, root));
    let bits = simd.and_u64s(bits, simd.splat_u64s(0x7ff << 52));
    let bits = simd.wrapping_dyn_shr_u32s(bytemuck::cast(bits), simd.splat_u32s(20));
    let biased = simd.or_u64s(bytemuck::cast(bits), simd.splat_u64s(UPPER_HALF.to_bits()));
    simd.sub_f64s(simd.splat_f64s(UPPER_HALF + 1022.0), bytemuck::cast(biased))
}

/// For 0 ≤ x < 2^1021.
#[inline(always)]
fn log1p<S: Simd, const N: usize>(simd: S, x: [S::f64s; N]) -> [S::f64s; N] {
    if S::IS_SCALAR {
        return x.map(|x| simd.splat_f64s(simd.reduce_sum_f64s(x).ln_1p()));
    }
    let (one, two) = (simd.splat_f64s(1.0), simd.splat_f64s(2.0));
    let minus_n = each!(x, k => minus_exponent(simd, x[k]));
    // 1 + x is never rounded, so a tiny x keeps its digits.
    let scale = each!(x, k => power_of_two(simd, minus_n[k]));
    let f = each!(x, k => simd.mul_add_e_f64s(x[k], scale[k], simd.sub_f64s(scale[k], one)));
    let s = each!(x, k => simd.div_f64s(f[k], simd.add_f64s(f[k], two)));
    let square = each!(x, k => simd.mul_f64s(s[k], s[k]));
    let series = polynomial(simd, &ATANH_TAIL, square);
    let series = each!(x, k => simd.mul_add_e_f64s(series[k], square[k], two));
    each!(x, k => simd.mul_add_e_f64s(s[k], series[k], simd.mul_f64s(minus_n[k], simd.splat_f64s(-LN_2))))
}

struct Exp<'a>(&'a mut [f64]);

impl WithSimd for Exp<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (groups, rest) = S::as_mut_simd_f64s(self.0).0.as_chunks_mut::<CHAINS>();
        for values in groups {
            *values = exp(simd, *values);
        }
        for value in rest {
            [*value] = exp(simd, [*value]);
        }
    }
}

struct Log1p<'a>(&'a [f64], &'a mut [f64]);

impl WithSimd for Log1p<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (groups, rest) = S::as_simd_f64s(self.0).0.as_chunks::<CHAINS>();
        let (group_outs, rest_outs) = S::as_mut_simd_f64s(self.1).0.as_chunks_mut::<CHAINS>();
        for (out, &values) in group_outs.iter_mut().zip(groups) {
            *out = log1p(simd, values);
        }
        for (out, &value) in rest_outs.iter_mut().zip(rest) {
            [*out] = log1p(simd, [value]);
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

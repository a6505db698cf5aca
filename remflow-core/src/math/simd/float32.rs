//! The sums of one tile of rows, in float32.

use std::f32::consts::{LN_2, LOG2_E};

use pulp::{Simd, WithSimd};

use super::{Buffer, Isa, prefetch_far};
use crate::math::packed;

/// The widest vector, in float32.
pub(crate) const SINGLE_WIDTH: usize = 16;

/// No weight exceeds the `exp` of this, which leaves a float32 room for the squares.
const HEADROOM: f64 = 30.0;

/// Adding and then subtracting this rounds to a whole number. In between, its low bits hold that
/// number with the bias of an exponent.
const ROUNDER: f32 = 1.5 * (1 << 23) as f32 + 127.0;

/// The sums that share one load of a weighted column.
const GROUP: usize = 5;

/// [`packed`] sums of (1, z), with weights exp(z·β − `shift`).
pub(crate) struct SingleSums {
    pub sums: Vec<f64>,
    pub shift: f64,
    /// Room for the rates and for (1, z) of a tile.
    pub scratch: Buffer,
}

impl Isa {
    /// Adds `rows` rows with z = x − `origin`. `columns` holds each x, padded, and any weights.
    pub fn add_single_tile(
        self,
        columns: &[f32],
        rows: usize,
        origin: &[f64],
        beta: &[f64],
        out: &mut SingleSums,
    ) {
        self.0.dispatch(Tile { columns, rows, origin, beta, out });
    }
}

struct Tile<'a> {
    columns: &'a [f32],
    rows: usize,
    origin: &'a [f64],
    beta: &'a [f64],
    out: &'a mut SingleSums,
}

impl WithSimd for Tile<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (SingleSums { sums, shift, scratch }, count) = (self.out, self.beta.len());
        let length = self.rows.next_multiple_of(SINGLE_WIDTH) / S::F32_LANES;
        let columns = S::as_simd_f32s(self.columns).0;
        let (rates, z) =
            S::as_mut_simd_f32s(bytemuck::cast_slice_mut(scratch)).0.split_at_mut(length);

        rates.fill(simd.splat_f32s(0.0));
        z[..length].fill(simd.splat_f32s(1.0));
        for k in 0..count {
            let [origin, beta] = [self.origin[k] as f32, self.beta[k] as f32];
            let (origin, beta) = (simd.splat_f32s(origin), simd.splat_f32s(beta));
            let (column, centred) = (&columns[k * length..][..length], &mut z[(k + 1) * length..]);
            for ((rate, centred), &value) in rates.iter_mut().zip(centred).zip(column) {
                *centred = simd.sub_f32s(value, origin);
                *rate = simd.mul_add_e_f32s(*centred, beta, *rate);
            }
        }
        let mut top = rates[0];
        for &rate in &*rates {
            top = simd.max_f32s(top, rate);
        }
        let top = f64::from(simd.reduce_max_f32s(top));
        if top - *shift > HEADROOM {
            let factor = (std::mem::replace(shift, top) - top).exp();
            sums.iter_mut().for_each(|sum| *sum *= factor);
        }
        for rate in rates.iter_mut() {
            *rate = exp(simd, simd.sub_f32s(*rate, simd.splat_f32s(*shift as f32)));
        }
        for (rate, &weight) in rates.iter_mut().zip(&columns[count * length..]) {
            *rate = simd.mul_f32s(*rate, weight);
        }
        bytemuck::cast_slice_mut::<_, f32>(rates)[self.rows..].fill(0.0);

        for row in 0..=count {
            for first in (0..=row).step_by(GROUP) {
                let column = |k: usize| &z[k.min(row) * length..][..length];
                let (own, others) =
                    (column(row), std::array::from_fn::<_, GROUP, _>(|k| column(first + k)));
                let mut group = [simd.splat_f32s(0.0); GROUP];
                for at in 0..length {
                    // The next tile arrives while this one is summed.
                    prefetch_far(columns, columns.len() + row * length + at);
                    let weighted = simd.mul_f32s(rates[at], own[at]);
                    for k in 0..GROUP {
                        group[k] = simd.mul_add_e_f32s(weighted, others[k][at], group[k]);
                    }
                }
                for (column, sum) in (first..=row).zip(group) {
                    sums[packed::at(row, column)] += f64::from(simd.reduce_sum_f32s(sum));
                }
            }
        }
    }
}

/// For x up to [`HEADROOM`]. It is 0 below −60, where products would be too small for a float32.
#[inline(always)]
fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    if S::IS_SCALAR {
        return simd.splat_f32s(simd.reduce_sum_f32s(x).exp());
    }
    let biased = simd.mul_add_e_f32s(x, simd.splat_f32s(LOG2_E), simd.splat_f32s(ROUNDER));
    let n = simd.sub_f32s(biased, simd.splat_f32s(ROUNDER));
    let r = simd.mul_add_e_f32s(n, simd.splat_f32s(-LN_2), x);
    let mut sum = simd.splat_f32s(1.0 / 720.0);
    for factorial in [120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        sum = simd.mul_add_e_f32s(sum, r, simd.splat_f32s(1.0 / factorial));
    }
    let power = simd.wrapping_dyn_shl_u32s(bytemuck::cast(biased), simd.splat_u32s(23));
    let is_tiny = simd.less_than_f32s(x, simd.splat_f32s(-60.0));
    simd.select_f32s(is_tiny, simd.splat_f32s(0.0), simd.mul_f32s(sum, bytemuck::cast(power)))
}

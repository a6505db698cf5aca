//! A [`Dual`] for each step of a strip.

use pulp::Simd;

use super::dual::Dual;
use crate::math::LANES;
use crate::sums::sweep::lanes::{self, Lanes, ZERO};

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct DualLanes<const N: usize> {
    pub value: Lanes,
    pub slopes: [Lanes; N],
}

impl<const N: usize> DualLanes<N> {
    pub const ZERO: Self = Self { value: ZERO, slopes: [ZERO; N] };

    pub fn get(&self, lane: usize) -> Dual<N> {
        Dual { value: self.value[lane], slopes: std::array::from_fn(|k| self.slopes[k][lane]) }
    }

    pub fn set(&mut self, lane: usize, own: Dual<N>) {
        self.value[lane] = own.value;
        self.slopes.iter_mut().zip(own.slopes).for_each(|(all, slope)| all[lane] = slope);
    }

    /// Adds `factor` times `other`.
    #[inline(always)]
    pub fn add_scaled(&mut self, simd: impl Simd, factor: Lanes, other: &Self) {
        self.value = lanes::mul_add(simd, factor, other.value, self.value);
        for k in 0..N {
            self.slopes[k] = lanes::mul_add(simd, factor, other.slopes[k], self.slopes[k]);
        }
    }

    /// Adds `values` times the slopes of `factor` to the slopes.
    #[inline(always)]
    pub fn add_slopes(&mut self, simd: impl Simd, factor: &Dual<N>, values: Lanes) {
        for k in 0..N {
            self.slopes[k] =
                lanes::mul_add(simd, [factor.slopes[k]; LANES], values, self.slopes[k]);
        }
    }

    /// Adds `other` times a `factor` that is the same at all steps.
    #[inline(always)]
    pub fn add_multiple(&mut self, simd: impl Simd, factor: &Dual<N>, other: &Self) {
        self.add_scaled(simd, [factor.value; LANES], other);
        self.add_slopes(simd, factor, other.value);
    }

    #[inline(always)]
    pub fn add_product(&mut self, simd: impl Simd, one: &Self, other: &Self) {
        self.add_scaled(simd, one.value, other);
        for k in 0..N {
            self.slopes[k] = lanes::mul_add(simd, one.slopes[k], other.value, self.slopes[k]);
        }
    }

    /// The sum of its products with `other` over the steps.
    #[inline(always)]
    pub fn dot(&self, simd: impl Simd, other: &Self) -> Dual<N> {
        let mut sum = Dual::constant(lanes::dot(simd, self.value, other.value));
        for k in 0..N {
            let both = lanes::mul_add(
                simd,
                self.slopes[k],
                other.value,
                lanes::mul(simd, self.value, other.slopes[k]),
            );
            sum.slopes[k] = lanes::dot(simd, both, [1.0; LANES]);
        }
        sum
    }
}

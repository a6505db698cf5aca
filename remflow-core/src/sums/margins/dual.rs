//! A number with its derivatives in a few directions.

use std::ops::{Add, AddAssign, Mul, Neg, Sub, SubAssign};

/// The order of the fields and the padding let the compiler keep the slopes in one vector.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(C, align(16))]
pub(super) struct Dual<const N: usize> {
    pub slopes: [f64; N],
    pub value: f64,
}

impl<const N: usize> Dual<N> {
    pub const ZERO: Self = Self::constant(0.0);

    #[inline(always)]
    pub const fn constant(value: f64) -> Self {
        Self { slopes: [0.0; N], value }
    }

    /// A function of it that has this `value` and `derivative`.
    #[inline(always)]
    pub fn chain(self, value: f64, derivative: f64) -> Self {
        Self { slopes: std::array::from_fn(|k| self.slopes[k] * derivative), value }
    }

    #[inline(always)]
    pub fn exp(self) -> Self {
        let value = self.value.exp();
        self.chain(value, value)
    }

    #[inline(always)]
    pub fn ln(self) -> Self {
        self.chain(self.value.ln(), self.value.recip())
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        // The square of the reciprocal may be out of range.
        self.chain(1.0, -self.value.recip()) * self.value.recip()
    }

    pub fn is_finite(&self) -> bool {
        self.value.is_finite() && self.slopes.iter().all(|it| it.is_finite())
    }
}

impl<const N: usize> Default for Dual<N> {
    fn default() -> Self {
        Self::ZERO
    }
}

impl<const N: usize> Add for Dual<N> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            slopes: std::array::from_fn(|k| self.slopes[k] + other.slopes[k]),
            value: self.value + other.value,
        }
    }
}

impl<const N: usize> Sub for Dual<N> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self {
            slopes: std::array::from_fn(|k| self.slopes[k] - other.slopes[k]),
            value: self.value - other.value,
        }
    }
}

impl<const N: usize> Neg for Dual<N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self * -1.0
    }
}

impl<const N: usize> Mul<f64> for Dual<N> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        self.chain(self.value * factor, factor)
    }
}

impl<const N: usize> Mul for Dual<N> {
    type Output = Self;

    #[inline(always)]
    #[expect(clippy::suspicious_arithmetic_impl, reason = "it is the product rule")]
    fn mul(self, other: Self) -> Self {
        let slopes =
            std::array::from_fn(|k| self.value * other.slopes[k] + other.value * self.slopes[k]);
        Self { slopes, value: self.value * other.value }
    }
}

impl<const N: usize> AddAssign for Dual<N> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<const N: usize> SubAssign for Dual<N> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
